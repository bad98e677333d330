"""What every executable does first and last."""

from __future__ import annotations

import contextlib
import os
import signal
import sys
from collections.abc import Callable
from pathlib import Path

import rclpy
from rclpy.exceptions import NameValidationException
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

from depthsr_ros.base.extras import explain_missing
from depthsr_ros.base.interrupts import dependable_interrupts
from depthsr_ros.nodes.runtime.spinning import BackgroundNode
from depthsr_ros.nodes.transport import keep_freed_memory, shared_memory_profile

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def run_node(name: str, body: Callable[[Node], int | None], interrupted_status: int = 0) -> int:
    """Create the node `name`, call `body` with it, and return the process's exit status.

    Ctrl-C and SIGTERM reach `body` as KeyboardInterrupt, while ROS is still up. A ValueError, an
    OSError or a missing library becomes one line and status 1.
    """
    for number in _STOP_SIGNALS:
        signal.signal(number, signal.default_int_handler)
    keep_freed_memory()
    try:
        with dependable_interrupts(), contextlib.ExitStack() as cleanup:
            cleanup.callback(rclpy.try_shutdown)
            node = _create_node(name)
            cleanup.callback(node.destroy_node)
            # Under `ros2 launch` Ctrl-C arrives twice; the second must not leave the segment in /dev/shm.
            for number in _STOP_SIGNALS:
                cleanup.callback(signal.signal, number, signal.SIG_IGN)
            return body(node) or 0
    except KeyboardInterrupt:
        return interrupted_status
    except (ValueError, OSError, NameValidationException) as error:
        print(f"{name}: {_one_line(error)}", file=sys.stderr)
        return 1
    except ModuleNotFoundError as error:
        print(f"{name}: {explain_missing(error)}", file=sys.stderr)
        return 1


def _create_node(name: str) -> Node:
    arguments = sys.argv if _can_write_logs() else [*sys.argv, "--ros-args", "--disable-external-lib-logs"]
    with shared_memory_profile() as transport:
        try:
            rclpy.init(args=arguments, signal_handler_options=SignalHandlerOptions.NO)
            # Declared, so that `declare_settings` can see every name that the user gave.
            node = BackgroundNode(name, automatically_declare_parameters_from_overrides=True)
        except RuntimeError as error:  # rcl's own errors, such as a parameter file that it cannot parse
            raise ValueError(error) from error
    node.get_logger().info(f"Transport: {transport}.")
    return node


def _can_write_logs() -> bool:
    """ROS refuses to start when it cannot create its log file, as on a read-only system."""
    home = os.environ.get("ROS_HOME") or "~/.ros"
    folder = Path(os.path.expanduser(os.environ.get("ROS_LOG_DIR") or f"{home}/log"))
    if folder.parts[0] == "~":
        return False
    with contextlib.suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    return os.access(folder, os.W_OK)


def _one_line(error: Exception) -> str:
    return " ".join(str(error).split())
