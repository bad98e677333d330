"""Many frames through the real node, with colour and faults mixed in, as fast as it takes them."""

from __future__ import annotations

import contextlib
import json
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from depthsr_ros.nodes.harness.processes import (
    START_TIMEOUT_S,
    node_command,
    private_domain,
    start_process,
)
from depthsr_ros.settings import Settings

TENTHS = 10
_SLOWEST_FRAME_S = 0.5


@dataclass(frozen=True)
class SoakResult:
    sent: int
    faults: int
    unreadable: int
    """Those of the faults that the node has to drop."""
    delivered: int
    """Frames whose cloud reached the subscriber."""
    received: int
    """By the node's diagnostics, like the next three."""
    published: int
    dropped: int
    fusion_resets: int
    seconds: float
    memory_mb: Sequence[float]
    """The node's, after each tenth of the frames."""

    @property
    def unaccounted(self) -> int:
        """0 if the camera, the node and the subscriber agree on what became of every frame."""
        readable = self.sent - self.unreadable
        counts = (self.received, self.sent), (self.dropped, self.unreadable)
        return max(abs(a - b) for a, b in (*counts, (self.published, readable), (self.delivered, readable)))


def run_soak(
    settings: Settings,
    depths: Sequence[np.ndarray],
    pictures: Sequence[np.ndarray],
    intrinsics: Sequence[float],
    frames: int,
) -> SoakResult:
    """Play `depths` and `pictures` in a loop. Raises OSError if a process ends or stalls."""
    with contextlib.ExitStack() as stack:
        clip = Path(stack.enter_context(tempfile.TemporaryDirectory()), "clip.npz")
        np.savez(clip, depths=depths, pictures=pictures, intrinsics=intrinsics)
        environment = stack.enter_context(private_domain())
        parameters = settings.updated({"rgb.enabled": True}).values()
        node = start_process(stack, node_command("upscaler_node", parameters), environment)
        node.wait_for("Upscaling")
        command = node_command("harness.soak_node", {"clip": clip, "frames": frames})
        camera = start_process(stack, command, environment)
        memory_mb, timeout_s = [], START_TIMEOUT_S + _SLOWEST_FRAME_S * frames / TENTHS
        for tenth in range(1, TENTHS + 1):
            camera.wait_for(f"tenth {tenth} sent", node, timeout_s=timeout_s)
            memory_mb.append(node.memory_mb())
        camera.wait_for("} end", node)
        counts = json.loads(camera.output.partition("counts ")[2].partition(" end")[0])
        return SoakResult(**counts, memory_mb=memory_mb)
