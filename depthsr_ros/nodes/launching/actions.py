"""Turns a `LaunchFile` into actions of ROS's launch system, sealed off from the file that includes it.

Launch configurations are global. An include writes its arguments over its parent's and leaves them for
whatever comes next, and the included file cannot tell them from those that it merely inherits. Nav2's
bring-up has a `params_file` and a `namespace` of its own, so both directions do harm.
"""

from __future__ import annotations

import inspect
from pathlib import Path

from ament_index_python.packages import get_package_prefix
from launch.actions import DeclareLaunchArgument, EmitEvent, IncludeLaunchDescription, RegisterEventHandler
from launch.event_handlers import OnProcessExit
from launch.events.process import ShutdownProcess
from launch.utilities import normalize_to_list_of_substitutions, perform_substitutions
from launch_ros.actions import Node

from depthsr_ros.nodes.launching.model import PACKAGE, Include, LaunchFile, Process, Site
from launch import Action, LaunchContext, LaunchDescription


def describe(file: LaunchFile) -> LaunchDescription:
    return LaunchDescription([_Start(file)])


class _Start(Action):
    def __init__(self, file: LaunchFile) -> None:
        super().__init__()
        self._file = file
        self._include: Include | None = None

    def describe_sub_entities(self) -> list[Action]:
        """The arguments, for --show-args. They are never executed, so their defaults go nowhere.

        An include asks for them just before it writes its own, which is the one moment to take note of it.
        """
        self._include = _executing_include()
        return [
            DeclareLaunchArgument(
                argument.name,
                default_value=str(argument.default).lower(),
                description=" ".join(filter(None, [argument.help, ", ".join(argument.choices or ())])),
            )
            for argument in self._file.arguments
        ]

    def execute(self, context: LaunchContext) -> list[Action]:
        configurations = context.launch_configurations
        site = Site(Path(get_package_prefix(PACKAGE)), configurations.get("ros_namespace", ""))
        processes = self._file.processes(self._arguments(configurations), site)
        nodes = [_node(process) for process in processes]
        # Not Shutdown, which would end the whole robot. A launch with nothing left to run ends by itself.
        stop_ours = EmitEvent(event=ShutdownProcess(process_matcher=lambda action: action in nodes))
        handlers = [
            RegisterEventHandler(OnProcessExit(target_action=node, on_exit=[stop_ours]))
            for node, process in zip(nodes, processes, strict=True)
            if process.essential
        ]
        return [*handlers, *nodes]

    def _arguments(self, configurations: dict[str, str]) -> dict[str, str]:
        if self._include:
            return self._include.take_arguments(configurations)
        # A script runs the description itself, and has set what it means.
        return {name: configurations[name] for name in self._file.argument_names if name in configurations}


def _executing_include() -> Include | None:
    """The innermost include that is being executed. The launch API tells an included file nothing of it."""
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        include, context = frame.f_locals.get("self"), frame.f_locals.get("context")
        if isinstance(include, IncludeLaunchDescription) and isinstance(context, LaunchContext):
            names = [
                perform_substitutions(context, normalize_to_list_of_substitutions(name))
                for name, _ in include.launch_arguments
            ]
            return Include(names, dict(context.launch_configurations))
    return None


def _node(process: Process) -> Node:
    return Node(
        package=process.package,
        executable=process.executable,
        name=process.name or None,
        namespace=process.namespace or None,
        parameters=[dict(process.parameters)] if process.parameters else None,
        remappings=list(process.remappings.items()),
        arguments=list(process.arguments),
        prefix=process.prefix or None,
        output="screen",
    )
