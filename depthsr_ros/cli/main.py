"""Entry point of `depthsr`. Each command is a module here with `add_arguments` and `run`."""

from __future__ import annotations

import argparse
import importlib
import sys

from depthsr_ros.base.program import INTERRUPTED, run_program

COMMANDS = {
    "upscale": "Upscale a bag, a depth image or a folder of images.",
    "topics": "Name the depth and camera_info topics that a bag would be read from.",
    "train": "Build a dictionary.",
    "evaluate": "Measure accuracy beside the baselines.",
    "bench": "Measure speed beside the peers.",
    "demo": "Run a simulated camera, the node and a subscriber for a few seconds.",
}


def main(argv: list[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    chosen = argv[0] if argv and argv[0] in COMMANDS else ""
    return run_program(f"depthsr {chosen}".strip(), lambda: _run(chosen, argv), INTERRUPTED)


def _run(chosen: str, argv: list[str]) -> int | None:
    parser = argparse.ArgumentParser(prog="depthsr", description="Get more from a cheap depth camera.")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        if name == chosen:  # Only the chosen command pays for its imports.
            importlib.import_module("numpy")  # OpenCV 4.5 would import it, and swallow a Ctrl-C.
            module = importlib.import_module(f"depthsr_ros.cli.{name}")
            module.add_arguments(command)
    arguments = parser.parse_args(argv)
    return module.run(arguments)
