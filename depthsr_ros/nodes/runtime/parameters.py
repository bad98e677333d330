"""A group of settings as ROS parameters."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor, SetParametersResult
from rclpy.node import Node
from rclpy.parameter import Parameter

from depthsr_ros.base.declaration import Declaration, G
from depthsr_ros.files.parameter_file import BUILT_IN_PARAMETERS


def declare_settings(node: Node, defaults: G, *, changeable: bool = False) -> G:
    """Declare every setting as a parameter of `node`, and return the values that it was started with.

    Raises ValueError for a bad value. Call it once, on a node from `run_node`.
    """
    declared = defaults.declarations()
    given = {name: parameter.value for name, parameter in node.get_parameters_by_prefix("").items()}
    for name in sorted(given.keys() - declared.keys()):
        if name.split(".")[0] not in BUILT_IN_PARAMETERS:
            _warn_of_unknown(node, defaults, name)
    settings = defaults.updated({name: value for name, value in given.items() if name in declared})
    for name, value in settings.values().items():
        if name in given:
            node.undeclare_parameter(name)
        node.declare_parameter(name, value, _descriptor(declared[name], changeable), ignore_override=True)
    return settings


@contextmanager
def qos_overrides(node: Node) -> Iterator[None]:
    """Create publishers inside. They declare their overrides, typed and read-only; the rest are warned of."""
    given = [f"qos_overrides.{name}" for name in node.get_parameters_by_prefix("qos_overrides")]
    given = [name for name in given if not node.describe_parameter(name).read_only]
    for name in given:
        node.undeclare_parameter(name)
    yield
    for name in given:
        if not node.has_parameter(name):
            node.get_logger().warning(f"Ignored a parameter: {name} names no output, or no policy of one")


def follow_settings(node: Node, settings: G, apply: Callable[[G], None]) -> None:
    """Call `apply` with the new settings at each change. It refuses one by raising ValueError."""
    declared = settings.declarations()

    def on_set(parameters: list[Parameter]) -> SetParametersResult:
        nonlocal settings
        changes = {parameter.name: parameter.value for parameter in parameters if parameter.name in declared}
        try:
            changed = settings.updated(changes)
            if changes:
                apply(changed)
        except (ValueError, OSError) as error:
            node.get_logger().warning(f"Refused a change of {', '.join(changes)}: {error}")
            return SetParametersResult(successful=False, reason=str(error))
        settings = changed
        return SetParametersResult(successful=True)

    # Callbacks may overrule each other, but the only other one is rclpy's check of use_sim_time's
    # type, which the descriptors have made before this runs.
    node.add_on_set_parameters_callback(on_set)


def _warn_of_unknown(node: Node, defaults: G, name: str) -> None:
    # Not an error, because a parameter file may address several nodes with one wildcard.
    try:
        defaults.updated({name: None})
    except ValueError as error:
        node.get_logger().warning(f"Ignored a parameter: {error}")


def _descriptor(declared: Declaration, changeable: bool) -> ParameterDescriptor:
    is_float = isinstance(declared.default, float)
    # Dynamic typing lets 0 stand for 0.0; `Declaration.checked` refuses what is not a number.
    descriptor = ParameterDescriptor(
        description=declared.help, read_only=not changeable, dynamic_typing=is_float
    )
    if declared.choices:
        descriptor.additional_constraints = "One of: " + ", ".join(declared.choices)
    if declared.limits:
        low, high = declared.limits
        if is_float:
            descriptor.floating_point_range = [
                FloatingPointRange(from_value=float(low), to_value=float(high))
            ]
        else:
            descriptor.integer_range = [IntegerRange(from_value=int(low), to_value=int(high), step=1)]
    return descriptor
