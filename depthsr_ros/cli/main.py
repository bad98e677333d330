"""Entry point of `depthsr`. Each command is a module here with `add_arguments` and `run`."""

from __future__ import annotations

import argparse
import importlib
import signal
import sys

from depthsr_ros.base.extras import explain_missing
from depthsr_ros.base.interrupts import dependable_interrupts

COMMANDS = {
    "upscale": "Upscale a bag, a depth image or a folder of images.",
    "train": "Build a dictionary.",
    "evaluate": "Measure accuracy beside the baselines.",
    "bench": "Measure speed beside the peers.",
    "demo": "Run a simulated camera, the node and a subscriber for a few seconds.",
}


def main(argv: list[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    parser = argparse.ArgumentParser(prog="depthsr", description="Get more from a cheap depth camera.")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        if argv[:1] == [name]:  # Only the chosen command pays for its imports.
            try:
                module = importlib.import_module(f"depthsr_ros.cli.{name}")
            except ModuleNotFoundError as error:
                return _missing(name, error)
            module.add_arguments(command)
    arguments = parser.parse_args(argv)
    # These would otherwise leave nodes running, and unfinished outputs in hidden folders. nohup still holds.
    stops = [stop for stop in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(stop) == signal.SIG_DFL]
    for stop in stops:
        signal.signal(stop, signal.default_int_handler)
    try:
        with dependable_interrupts():
            return module.run(arguments) or 0
    except (ValueError, OSError) as error:
        print(f"depthsr {arguments.command}: {error}", file=sys.stderr)
        return 1
    except ModuleNotFoundError as error:
        return _missing(arguments.command, error)
    except KeyboardInterrupt:
        print(f"depthsr {arguments.command}: interrupted", file=sys.stderr)
        return 130
    finally:
        for stop in stops:
            signal.signal(stop, signal.SIG_DFL)


def _missing(command: str, error: ModuleNotFoundError) -> int:
    print(f"depthsr {command}: {explain_missing(error)}", file=sys.stderr)
    return 1
