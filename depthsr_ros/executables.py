"""The installed programs. Each takes charge of signals and failures before it imports anything slow."""

from __future__ import annotations

import importlib
from functools import partial

from depthsr_ros.base.interrupts import exit_on_stop, ignore_stops
from depthsr_ros.base.program import INTERRUPTED, report_failure


def _start(name: str, module: str, interrupted_status: int) -> int:
    exit_on_stop(interrupted_status)
    try:
        return importlib.import_module(f"depthsr_ros.{module}").main()
    except Exception as error:
        return report_failure(name, error)
    finally:
        ignore_stops()


# A stop is how a node is meant to end, but it leaves a command or a training unfinished.
depthsr = partial(_start, "depthsr", "cli.main", INTERRUPTED)
trainer_node = partial(_start, "depthsr_trainer", "nodes.trainer_node", INTERRUPTED)
upscaler_node = partial(_start, "depthsr", "nodes.upscaler_node", 0)
replay_node = partial(_start, "depthsr_replay", "nodes.replay_node", 0)
preview_node = partial(_start, "depthsr_preview", "nodes.preview_node", 0)
in_camera_frame = partial(_start, "depthsr_frame_finder", "nodes.in_camera_frame", 0)
