"""A launch file as plain data: its arguments, and a function from their values to processes."""

from __future__ import annotations

import difflib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from depthsr_ros.base.declaration import Declaration, Group

PACKAGE = "depthsr_ros"

# Arguments that the launch system itself reads, some as late as at shutdown.
_BUILT_IN = {"launch-prefix", "launch-prefix-filter", "sigterm_timeout", "sigkill_timeout", "emulate_tty"}

Values = Mapping[str, Any]


@dataclass(frozen=True)
class Include:
    """What starts a launch file: another file's include, or the one that `ros2 launch` makes."""

    argument_names: Sequence[str]
    earlier: Mapping[str, str]
    """The launch configurations before it wrote its arguments into them."""

    def take_arguments(self, configurations: dict[str, str]) -> dict[str, str]:
        """Remove its arguments from `configurations`, and put back what they replaced."""
        names = [name for name in dict.fromkeys(self.argument_names) if name not in _BUILT_IN]
        given = {name: configurations.pop(name) for name in names}
        configurations.update({name: self.earlier[name] for name in names if name in self.earlier})
        return given


@dataclass(frozen=True)
class Site:
    """Where a launch file runs."""

    prefix: Path
    """The package's install prefix."""
    namespace: str = ""
    """What the including file has pushed."""

    def executable(self, name: str) -> Path:
        return self.prefix / "lib" / PACKAGE / name

    def full_name(self, namespace: str, node: str) -> str:
        parts = [namespace, node] if namespace.startswith("/") else [self.namespace, namespace, node]
        return "/" + "/".join(part.strip("/") for part in parts if part.strip("/"))


@dataclass(frozen=True)
class Process:
    executable: str
    parameters: Values = field(default_factory=dict)
    remappings: Mapping[str, str] = field(default_factory=dict)
    namespace: str = ""
    package: str = PACKAGE
    name: str = ""
    arguments: Sequence[str] = ()
    prefix: str = ""
    """A command that runs the executable."""
    essential: bool = True
    """Whether its exit ends the other processes of the same launch file."""


@dataclass(frozen=True)
class LaunchFile:
    name: str
    arguments: Sequence[Declaration]
    settings: type[Group]
    """Each of these is an argument too."""
    plan: Callable[[Values, Values, Site], list[Process]]
    """Takes the value of every argument, and of the settings that were given."""
    required: Sequence[str] = ()

    @property
    def argument_names(self) -> list[str]:
        return list(dict.fromkeys([*(each.name for each in self.arguments), *self.settings.declarations()]))

    def processes(self, given: Mapping[str, str], site: Site) -> list[Process]:
        """What to start for the arguments `given` as text, in order. Empty text stands for the default.

        Raises ValueError, with one line, for an argument that is unknown, missing or bad.
        """
        own = {argument.name: argument for argument in self.arguments}
        for name in given:
            if name not in self.argument_names:
                raise ValueError(self._unknown(name))
        for name in self.required:
            if not given.get(name):
                raise ValueError(f"{self.name} needs the argument {name}. {own[name].help}")
        values = {
            name: argument.parsed(given[name]) if given.get(name) else argument.default
            for name, argument in own.items()
        }
        return self.plan(values, self.settings.parsed(given), site)

    def _unknown(self, name: str) -> str:
        choices = self.argument_names
        similar = difflib.get_close_matches(name, choices, n=1)
        hint = f" (did you mean {similar[0]}?)" if similar else ""
        return f"{self.name} has no argument {name!r}{hint}; the choices are {', '.join(choices)}"
