"""How a setting is declared, checked and looked up by its dotted name.

A group of settings is a frozen dataclass that derives from `Group`. Keywords, ROS parameters, command
options and the reference page are all derived from `Group.declarations()`.
"""

from __future__ import annotations

import contextlib
import dataclasses
import difflib
import numbers
import os
from collections.abc import Iterator, Mapping
from typing import Any, TypeVar

G = TypeVar("G", bound="Group")

_KIND_NAMES = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}


@dataclasses.dataclass(frozen=True)
class Declaration:
    """One setting. Its type is that of its default: bool, int, float or str."""

    name: str
    default: Any
    help: str
    limits: tuple[float, float] | None = None
    choices: tuple[str, ...] | None = None

    def checked(self, value: Any) -> Any:
        """Return `value` as this setting's type, or raise ValueError."""
        kind = type(self.default)
        if isinstance(value, os.PathLike):
            value = os.fspath(value)
        if kind in (int, float):
            fits = isinstance(value, numbers.Real) and not isinstance(value, bool)
            fits = fits and (kind is float or value % 1 == 0)
        else:
            fits = isinstance(value, kind)
        if not fits:
            raise ValueError(f"{self.name} must be {_KIND_NAMES[kind]}, not {value!r}")
        if self.limits and not self.limits[0] <= value <= self.limits[1]:
            raise ValueError(f"{self.name} must be from {self.limits[0]} to {self.limits[1]}, not {value}")
        if self.choices and value not in self.choices:
            raise ValueError(f"{self.name} must be one of {', '.join(self.choices)}, not {value!r}")
        return kind(value)

    def parsed(self, text: str) -> Any:
        """Return a value that was typed as text, checked."""
        value: Any = text
        if isinstance(self.default, bool):
            value = {"true": True, "false": False}.get(text.lower(), text)
        elif not isinstance(self.default, str):
            with contextlib.suppress(ValueError):  # `checked` says what it should have been.
                value = int(text) if text.isdecimal() else float(text)
        return self.checked(value)


def setting(
    default: Any,
    help: str,
    limits: tuple[float, float] | None = None,
    choices: tuple[str, ...] | None = None,
) -> Any:
    """Declare a field of a `Group`."""
    return dataclasses.field(default=default, metadata={"help": help, "limits": limits, "choices": choices})


def flatten(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Turn nested mappings into (dotted name, value) pairs."""
    for key, value in values.items():
        if isinstance(value, Mapping):
            yield from flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


@dataclasses.dataclass(frozen=True)
class Group:
    """Settings, and further groups of them. Change them through `updated`, which checks every value."""

    @classmethod
    def declarations(cls, prefix: str = "") -> dict[str, Declaration]:
        """Every setting in this group and below, by dotted name."""
        found = {}
        for field in dataclasses.fields(cls):
            name = prefix + field.name
            if isinstance(field.default, Group):
                found.update(field.default.declarations(name + "."))
            else:
                found[name] = Declaration(name, field.default, **field.metadata)
        return found

    @classmethod
    def parsed(cls, texts: Mapping[str, str]) -> dict[str, Any]:
        """The values of those `texts` that name a setting and are not empty."""
        declared = cls.declarations()
        return {
            name: declared[name].parsed(text) for name, text in texts.items() if name in declared and text
        }

    def values(self) -> dict[str, Any]:
        """The current values, by dotted name."""
        return dict(flatten(dataclasses.asdict(self)))

    def updated(self: G, changes: Mapping[str, Any]) -> G:
        """Return a copy with `changes`, given by dotted name or as nested mappings."""
        declared = self.declarations()
        checked = {}
        for name, value in {**self.values(), **dict(flatten(changes))}.items():
            if name not in declared:
                similar = difflib.get_close_matches(name, declared, n=1)
                hint = f"; did you mean {similar[0]}?" if similar else ""
                raise ValueError(f"there is no setting {name!r}{hint}")
            checked[name] = declared[name].checked(value)
        return self._replaced(checked, "")

    def _replaced(self: G, checked: Mapping[str, Any], prefix: str) -> G:
        # Built in one step, so that a check across settings in __post_init__ sees the final values.
        fields = {}
        for field in dataclasses.fields(self):
            name, value = prefix + field.name, getattr(self, field.name)
            nested = isinstance(value, Group)
            fields[field.name] = value._replaced(checked, name + ".") if nested else checked[name]
        return type(self)(**fields)
