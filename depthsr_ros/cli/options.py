"""Command options derived from the declared settings."""

from __future__ import annotations

import argparse
from collections.abc import Collection

from depthsr_ros.base.declaration import G, Group


def add_settings(parser: argparse.ArgumentParser, group: type[Group], without: Collection[str] = ()) -> None:
    """Add `--name` for each setting of `group`, less the settings and groups named in `without`."""
    for name, declared in group.declarations().items():
        if name in without or name.split(".")[0] in without:
            continue
        kind = type(declared.default)
        default = str(declared.default).lower() if kind is bool else declared.default
        parser.add_argument(
            f"--{name}",
            dest=name,
            default=argparse.SUPPRESS,
            choices=declared.choices,
            metavar=None if declared.choices else {bool: "true|false", str: "TEXT"}.get(kind, "N"),
            help=(declared.help + (f" Default: {default}." if default != "" else "")).replace("%", "%%"),
        )


def read_settings(arguments: argparse.Namespace, base: G) -> G:
    """Return `base` with the settings that were given on the command line."""
    declared = base.declarations()
    given = {name: value for name, value in vars(arguments).items() if name in declared}
    return base.updated({name: declared[name].parsed(str(value)) for name, value in given.items()})


def add_intrinsics(parser: argparse.ArgumentParser, help: str) -> None:
    parser.add_argument("--intrinsics", nargs=4, type=float, metavar=("FX", "FY", "CX", "CY"), help=help)
