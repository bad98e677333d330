"""What `evaluate` and `bench` share: the source of their frames, and the way they hand over tables."""

from __future__ import annotations

import argparse
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import cv2
from threadpoolctl import threadpool_limits

from depthsr_ros.base.atomic import atomic_output
from depthsr_ros.cli.options import add_settings
from depthsr_ros.evaluation.tables import Table, format_json
from depthsr_ros.settings import Settings


def add_report_arguments(parser: argparse.ArgumentParser, without: Iterable[str] = ()) -> None:
    """Add the outputs, and the settings that act on a depth file, less those in `without`."""
    parser.add_argument("--json", type=Path, metavar="FILE", help="Write the tables here too.")
    parser.add_argument("--overwrite", action="store_true", help="Replace outputs that exist.")
    add_settings(
        parser, Settings, ("cloud", "input.radial", "input.rectification", "input.calibration", *without)
    )


def given_settings(settings: Settings, arguments: argparse.Namespace) -> dict[str, Any]:
    """Those of `settings` that are on the command line, by dotted name."""
    return {name: value for name, value in settings.values().items() if name in arguments}


def report(tables: Iterable[Table], arguments: argparse.Namespace, threads: int, **context: Any) -> None:
    """Print each table as Markdown as soon as it is ready, and write all of them to `--json`."""
    cv2.setNumThreads(threads)
    with threadpool_limits(threads), ExitStack() as stack:
        # Claimed first, so that an unwritable output is refused before the work.
        path = arguments.json and stack.enter_context(atomic_output(arguments.json, arguments.overwrite))
        done = []
        for table in tables:
            print(table, flush=True)
            done.append(table)
        if path:
            path.write_text(format_json(done, **context), encoding="utf-8")
