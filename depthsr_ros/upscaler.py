"""The pipeline: section 4 of the paper."""

from __future__ import annotations

import threading
import time
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from depthsr_ros.base.depth import MOST_COUNTS
from depthsr_ros.base.limits import check_frame_size
from depthsr_ros.base.mask import NO_DEPTH
from depthsr_ros.compute.planes import aligned
from depthsr_ros.compute.workers import Workers
from depthsr_ros.dictionary.file import load_dictionary
from depthsr_ros.filters.preprocessing import Prepared, Preprocessor
from depthsr_ros.reconstruction.anchored import AnchoredRegression
from depthsr_ros.reconstruction.output import Output
from depthsr_ros.reconstruction.snap import snap_blocks
from depthsr_ros.reconstruction.sparse import SparseReconstruction
from depthsr_ros.reconstruction.wires import WireKeeper
from depthsr_ros.settings import Settings


@dataclass(frozen=True)
class Result:
    depth: np.ndarray
    input_mask: np.ndarray
    """The mask at the input's resolution: each of its pixels stands for `scale` × `scale` of `depth`."""
    scale: int

    @cached_property
    def mask(self) -> np.ndarray:
        """uint8, as large as `depth`: 255 measured, 128 filled in, 0 no depth."""
        return (
            np.stack([self.input_mask] * self.scale, 2)
            .reshape(len(self.input_mask), -1)
            .repeat(self.scale, 0)
        )


class Upscaler:
    """Fills holes in depth frames, denoises them and upscales them.

    Takes `Settings`, keywords such as `scale=4` or `holes={"max_width_px": 0}`, or both. Every kernel is
    compiled before the constructor returns. Bad settings, a bad dictionary and a bad frame raise ValueError.
    """

    def __init__(self, settings: Settings | None = None, **keywords: Any) -> None:
        self.settings = settings = (settings or Settings()).updated(keywords)
        self.workers = Workers(settings.threads)
        self.stage_seconds: dict[str, float] = {}
        """How long each stage of the last call took."""
        trained = None
        if settings.scale > 1 or settings.dictionary:
            trained = load_dictionary(settings.dictionary, settings.scale)
        self.dictionary = trained
        method = SparseReconstruction if settings.method == "sparse" else AnchoredRegression
        self._method = method(trained) if trained else None
        self._preprocess = Preprocessor(settings, trained.shock_steps if trained else 0, self.workers)
        self._output = Output(settings.scale, bool(trained and trained.off_centre))
        self._wires = WireKeeper(self._output.block_offsets, settings.scale)
        self._one_frame_at_a_time = threading.Lock()
        self._compile()

    def __call__(self, depth: np.ndarray, *, gain: float = 1.0, out: np.ndarray | None = None) -> Result:
        """Upscale a 2-D array of uint16 or floats. The result is in the same unit, times `gain`.

        It is uint16 for uint16 and float32 for floats, unless `out`, a contiguous array of either type,
        is given to hold it. No depth is 0 in uint16 and NaN in float32; ±Inf pass through floats.
        """
        depth = np.asarray(depth)
        out = self._checked_output(depth, out)
        with self._one_frame_at_a_time:
            self._stage_start = time.perf_counter()
            frame = self._preprocess(depth, self._finished)
            self._output.write_planes(out, float(gain), frame.raw, frame.surfaces, self.workers)
            self._finished("smooth pixels")
            pixels = frame.pixels("edge" if self._method else "mixed")
            if isinstance(self._method, SparseReconstruction):
                self._method.prepare(frame.shocked, pixels, self.workers)
            self.workers.run(
                self._rebuild_edges, len(pixels), pixels, frame, out, float(gain), least=512, most=8192
            )
            self._finished("edge pixels")
            if out.dtype == np.uint16 and (gain > 1 or depth.dtype.kind == "f"):
                frame.mask[frame.planes.interior(frame.surfaces.depth) * gain >= MOST_COUNTS] = NO_DEPTH
        return Result(out, frame.mask, self.settings.scale)

    def _rebuild_edges(
        self, start: int, stop: int, pixels: np.ndarray, frame: Prepared, out: np.ndarray, gain: float
    ) -> None:
        pixels, depth = pixels[start:stop], frame.surfaces.depth
        if self._method:
            blocks = self._method.estimate(depth, frame.shocked, pixels)
        else:
            blocks = aligned((len(pixels), self._output.block_offsets.shape[1]))
            blocks[:] = depth.take(pixels)[:, None]
        if self.settings.edges == "sharp":
            snap_blocks(
                blocks, pixels, self._output.block_offsets, tuple(frame.noise), frame.raw, *frame.surfaces
            )
            self._wires.keep(blocks, pixels, depth, frame.surfaces.trusted)
        self._output.write_blocks(out, gain, blocks, pixels, depth.shape[1])

    def _checked_output(self, depth: np.ndarray, out: np.ndarray | None) -> np.ndarray:
        if depth.ndim != 2:
            raise ValueError(f"depth must be a 2-D array with one channel, not of the shape {depth.shape}")
        counts = depth.dtype.kind == "u" and depth.itemsize == 2
        if not counts and depth.dtype.kind != "f":
            raise ValueError(f"depth must be uint16 millimetres or float metres, not {depth.dtype}")
        (height, width), scale = depth.shape, self.settings.scale
        check_frame_size(height, width, scale)
        shape = (height * scale, width * scale)
        if out is None:
            return np.empty(shape, np.uint16 if counts else np.float32)
        if out.shape != shape or out.dtype not in (np.uint16, np.float32) or not out.flags.carray:
            raise ValueError(
                f"out must be a writable, contiguous uint16 or float32 array of the shape {shape}"
            )
        return out

    def _finished(self, stage: str) -> None:
        now = time.perf_counter()
        self.stage_seconds[stage], self._stage_start = now - self._stage_start, now

    def _compile(self) -> None:
        """Run a frame with noise, a hole, an edge and mixed pixels, so that no real frame waits for numba."""
        frame = np.random.default_rng(0).normal([1000] * 16 + [2000] + [3000] * 15, 5, (32, 32))
        frame[8, 8] = 0
        for kind in np.uint16, np.float32:
            self(frame.astype(kind))
