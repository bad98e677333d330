"""The pipeline: section 4 of the paper."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from depthsr_ros.base.colour import Guidance, checked_colour
from depthsr_ros.base.depth import ENCODINGS, MOST_COUNTS, depth_dtype, unit_of
from depthsr_ros.base.limits import check_frame_size
from depthsr_ros.base.mask import NO_DEPTH
from depthsr_ros.compute.workers import Workers
from depthsr_ros.dictionary.file import load_dictionary
from depthsr_ros.filters.preprocessing import Prepared, Preprocessor
from depthsr_ros.fusion.fuser import Fuser
from depthsr_ros.reconstruction.method import choose_method
from depthsr_ros.reconstruction.output import Blocks, Output, Reconstruction
from depthsr_ros.reconstruction.snap import snap_blocks
from depthsr_ros.reconstruction.wires import WireKeeper
from depthsr_ros.settings import Settings


@dataclass(frozen=True)
class Result:
    depth: np.ndarray
    """uint16 millimetres or float32 metres. No depth is 0 or NaN; ±Inf pass through floats."""
    input_mask: np.ndarray
    """The mask at the input's resolution: each of its pixels stands for `scale` × `scale` of `depth`."""
    scale: int
    _draw_metres: Callable[[], np.ndarray] | None = field(repr=False)
    guidance: Guidance | None = None
    """What the colour image did; None without one."""

    @cached_property
    def mask(self) -> np.ndarray:
        """uint8, as large as `depth`: 255 measured, 128 filled in, 0 no depth."""
        return (
            np.stack([self.input_mask] * self.scale, 2)
            .reshape(len(self.input_mask), -1)
            .repeat(self.scale, 0)
        )

    @cached_property
    def metres(self) -> np.ndarray:
        """float32 metres before any rounding, not finite where there is no depth. A float `depth` is this."""
        return self._draw_metres() if self._draw_metres else self.depth

    def __getstate__(self) -> dict[str, Any]:
        """Threads cannot go to another process, so what they would draw goes instead."""
        return {**vars(self), "metres": self.metres, "_draw_metres": None}


class Upscaler:
    """Fills holes in depth frames, denoises them and upscales them.

    Takes `Settings`, keywords such as `scale=4` or `holes={"max_width_px": 0}`, or both. Every kernel is
    compiled before the constructor returns. Bad settings, a bad dictionary and a bad frame raise ValueError.
    """

    def __init__(self, settings: Settings | None = None, **keywords: Any) -> None:
        self.settings = settings = (settings or Settings()).updated(keywords)
        if refused := settings.stream_only():
            raise ValueError(f"an Upscaler cannot act on {', '.join(refused)}; use a Stream, which does")
        self.workers = Workers(settings.threads)
        self.stage_seconds: dict[str, float] = {}
        """How long each stage of the last call took."""
        trained = None
        if settings.scale > 1 or settings.dictionary:
            trained = load_dictionary(settings.dictionary, settings.scale)
        self.dictionary = trained
        self._method = choose_method(settings.method, trained)
        self._preprocess = Preprocessor(settings, trained.shock_steps if trained else 0, self.workers)
        self._output = Output(settings.scale, bool(trained and trained.off_centre), self.workers)
        self._wires = WireKeeper(self._output.block_offsets, settings.scale)
        self._one_frame_at_a_time = threading.Lock()
        self._compile()

    def __call__(
        self,
        depth: np.ndarray,
        rgb: np.ndarray | None = None,
        *,
        out: np.ndarray | None = None,
        fuser: Fuser | None = None,
    ) -> Result:
        """Upscale a 2-D array of uint16 millimetres or float metres, or of counts of `input.unit_m`.

        `rgb` is a uint8 RGB or grey image of the same view, of any size with the same aspect.
        The result has the type that `output.encoding` names. If `out` is given, a contiguous uint16 or
        float32 array such as a message's buffer, the result is written there, in that type.
        `fuser` holds earlier frames, and is for `Stream` to give.
        """
        depth = np.asarray(depth)
        out = self._checked_output(depth, out)
        rgb = None if rgb is None else checked_colour(rgb, depth.shape)
        with self._one_frame_at_a_time:
            self._stage_start = time.perf_counter()
            frame = self._preprocess(depth, self._finished, fuser)
            edges = self._rebuild_edges(frame)
            self._finished("edge pixels")
            result = self._encode(frame, edges, depth.dtype, out)
            self._finished("output")
            if fuser:
                held = fuser.steady(out, result.input_mask)
                if held and result._draw_metres:
                    result = replace(result, _draw_metres=partial(held.drawn_over, result._draw_metres))
                self._finished("steady edges")
        return result

    def _rebuild_edges(self, frame: Prepared) -> list[Blocks]:
        pixels, estimate = self._method.pixels(frame), self._method.estimator(frame, self.workers)
        edges = []

        def rebuild(start: int, stop: int) -> None:
            blocks = Blocks(pixels[start:stop], estimate(pixels[start:stop]))
            if self.settings.edges == "sharp":
                snap_blocks(blocks, self._output.block_offsets, frame)
                self._wires.keep(blocks.values, blocks.pixels, frame.surfaces.depth, frame.surfaces.trusted)
            edges.append(blocks)

        self.workers.run(rebuild, len(pixels), least=512, most=8192)
        return edges

    def _encode(self, frame: Prepared, edges: list[Blocks], given: np.dtype, out: np.ndarray) -> Result:
        unit_m = unit_of(given, self.settings.input.unit_m)
        surfaces, gain = frame.surfaces, unit_m / unit_of(out.dtype)
        rebuilt = Reconstruction(surfaces.depth, surfaces.slope_x, surfaces.slope_y, edges)
        self._output.draw(rebuilt, gain, out, frame.raw)
        if out.dtype.kind == "f":
            return Result(out, frame.mask, self.settings.scale, None)
        if gain > 1 or given.kind == "f":
            frame.mask[frame.planes.interior(surfaces.depth) * gain >= MOST_COUNTS] = NO_DEPTH
        draw_metres = partial(self._output.draw_floats, rebuilt, unit_m, out.shape)
        return Result(out, frame.mask, self.settings.scale, draw_metres)

    def _checked_output(self, depth: np.ndarray, out: np.ndarray | None) -> np.ndarray:
        dtype = depth_dtype(depth, self.settings.output.encoding)
        (height, width), scale = depth.shape, self.settings.scale
        check_frame_size(height, width, scale)
        shape = (height * scale, width * scale)
        if out is None:
            return np.empty(shape, dtype)
        if out.shape != shape or out.dtype not in ENCODINGS.values() or not out.flags.carray:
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
        for dtype in ENCODINGS.values():
            self(frame.astype(dtype), out=np.empty(np.multiply(frame.shape, self.settings.scale), dtype))
