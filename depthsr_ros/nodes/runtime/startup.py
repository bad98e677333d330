"""What every node does first and last."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Callable
from pathlib import Path

import rclpy
from rclpy.exceptions import NameValidationException
from rclpy.signals import SignalHandlerOptions

from depthsr_ros.base.interrupts import ignore_stops
from depthsr_ros.base.program import run_program
from depthsr_ros.nodes.runtime.spinning import BackgroundNode
from depthsr_ros.nodes.transport.allocator import keep_freed_memory, require_address_space
from depthsr_ros.nodes.transport.choice import Transport, choose_transport


def run_node(
    name: str,
    body: Callable[[BackgroundNode], int | None],
    interrupted_status: int = 0,
    choose: Callable[[], Transport] = choose_transport,
) -> int:
    """Create the node `name`, call `body` with it, and return the exit status, as `run_program` does.

    A stop signal reaches `body` as KeyboardInterrupt, while ROS is still up.
    """

    def run() -> int | None:
        require_address_space()
        keep_freed_memory()
        with contextlib.ExitStack() as cleanup:
            cleanup.callback(rclpy.try_shutdown)
            transport = choose()
            try:
                node = cleanup.enter_context(transport.carrying(lambda: _create_node(name)))
                node.transport = transport
                return body(node)
            except NameValidationException as error:
                raise ValueError(error) from error
            finally:
                ignore_stops()  # A second signal would leave the segment in /dev/shm.

    return run_program(name, run, interrupted_status)


def _create_node(name: str) -> BackgroundNode:
    arguments = sys.argv if _can_write_logs() else [*sys.argv, "--ros-args", "--disable-external-lib-logs"]
    try:
        rclpy.init(args=arguments, signal_handler_options=SignalHandlerOptions.NO)
        # Declared, so that `declare_settings` can see every name that the user gave.
        return BackgroundNode(name, automatically_declare_parameters_from_overrides=True)
    except RuntimeError as error:  # rcl's own errors, such as a parameter file that it cannot parse
        raise ValueError(error) from error


def _can_write_logs() -> bool:
    """ROS refuses to start when it cannot create its log file, as on a read-only system."""
    home = os.environ.get("ROS_HOME") or "~/.ros"
    folder = Path(os.path.expanduser(os.environ.get("ROS_LOG_DIR") or f"{home}/log"))
    if folder.parts[0] == "~":
        return False
    with contextlib.suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    return os.access(folder, os.W_OK)
