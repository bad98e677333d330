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
from depthsr_ros.base.depth import ENCODINGS, depth_dtype, has_depth
from depthsr_ros.base.limits import check_frame_size
from depthsr_ros.base.mask import NO_DEPTH
from depthsr_ros.compute.planes import flagged_pixels
from depthsr_ros.compute.pool import Images
from depthsr_ros.compute.workers import Workers
from depthsr_ros.dictionary.file import load_dictionary
from depthsr_ros.filters.preprocessing import Prepared, Preprocessor
from depthsr_ros.fusion.fuser import Fuser
from depthsr_ros.reconstruction.colour.guide import Guide
from depthsr_ros.reconstruction.method import choose_method
from depthsr_ros.reconstruction.outlines import Outlines
from depthsr_ros.reconstruction.output import Blocks, Output, Reconstruction
from depthsr_ros.reconstruction.snap import snap_blocks
from depthsr_ros.reconstruction.wires import WireKeeper
from depthsr_ros.settings import Settings


@dataclass(frozen=True)
class Result:
    depth: np.ndarray
    """uint16 millimetres or float32 metres. No depth is 0 or NaN; ±Inf pass through floats."""
    _draw_mask: Callable[[], np.ndarray] | None = field(repr=False)
    _draw_metres: Callable[[], np.ndarray] | None = field(repr=False)
    guidance: Guidance | None = None
    """What the colour image did; None without one, or with `rgb.guide` false."""

    @cached_property
    def mask(self) -> np.ndarray:
        """uint8, as large as `depth`: 255 where the camera saw this surface, 128 a guess, 0 no depth."""
        assert self._draw_mask
        return self._draw_mask()

    @cached_property
    def metres(self) -> np.ndarray:
        """float32 metres before any rounding, not finite where there is no depth. A float `depth` is this."""
        return self._draw_metres() if self._draw_metres else self.depth

    def __getstate__(self) -> dict[str, Any]:
        """Threads cannot go to another process, so what they would draw goes instead."""
        return {
            **vars(self),
            "mask": self.mask,
            "metres": self.metres,
            "_draw_mask": None,
            "_draw_metres": None,
        }


class Upscaler:
    """Fills holes in depth frames, denoises them and upscales them.

    Takes `Settings`, keywords such as `scale=4` or `holes={"max_width_px": 0}`, or both. Every kernel but
    colour's is compiled before the constructor returns. Bad input raises ValueError.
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
        self._outlines = Outlines(self._output.block_offsets)
        self.new_image = Images()
        """Makes the arrays that results are written to."""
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
            guide = self._check_colour(rgb, frame)
            edges, outlines = self._rebuild_edges(frame, guide if guide and guide.report.used else None)
            self._finished("edges and outlines")
            result = self._encode(frame, edges, outlines, out, fuser)
        return replace(result, guidance=guide.report) if guide else result

    def compile_guidance(self) -> None:
        """Compile the kernels of colour guidance now, so that no frame with colour waits for that."""
        frame = np.kron(np.indices((8, 8)).sum(0) % 2 + 1.0, np.ones((8, 8)))
        self(frame, (100 * frame).astype(np.uint8))

    def _check_colour(self, rgb: np.ndarray | None, frame: Prepared) -> Guide | None:
        settings, guide = self.settings, None
        if rgb is not None and settings.rgb.guide:
            guide = Guide(rgb, frame, self._output.block_offsets, settings.scale, settings.edges == "sharp")
        self._finished("colour alignment")
        return guide

    def _rebuild_edges(self, frame: Prepared, guide: Guide | None) -> tuple[list[Blocks], list[Blocks]]:
        """The blocks of the pixels at edges between surfaces, and of those at outlines against holes."""
        pixels, estimate = self._method.pixels(frame), self._method.estimator(frame, self.workers)
        edges, outlines = [], []

        def rebuild(start: int, stop: int) -> None:
            if start == 0 and self.settings.scale > 1:  # Meanwhile the other threads take more of the edges.
                outlines.append(self._outlines.reshape(frame))
            blocks = Blocks(pixels[start:stop], estimate(pixels[start:stop]))
            if guide:
                guide.steer(blocks)
            if self.settings.edges == "sharp":
                snap_blocks(blocks, self._output.block_offsets, frame)
                self._wires.keep(blocks, frame.surfaces)
            edges.append(blocks)

        self.workers.run(rebuild, max(len(pixels), 1), least=512, most=2048)
        return edges + guide.refill(self.workers) if guide else edges, outlines

    def _encode(
        self,
        frame: Prepared,
        edges: list[Blocks],
        outlines: list[Blocks],
        out: np.ndarray,
        fuser: Fuser | None,
    ) -> Result:
        surfaces, output, is_float = frame.surfaces, self._output, out.dtype.kind == "f"
        if is_float:
            near, far = flagged_pixels(frame.decoded.too_near), flagged_pixels(frame.decoded.too_far)
            edges = [*edges, output.infinite(near, -1), output.infinite(far, 1)]
        rebuilt = Reconstruction(*surfaces[:3], surfaces.mask, edges, outlines)
        draw_mask = partial(output.draw_mask, rebuilt, out.shape)
        draw_metres = partial(output.draw_floats, rebuilt, out.shape)
        is_whole = output.draw(rebuilt, out)
        self._finished("output")
        if fuser:
            if held := fuser.steady(out, surfaces.mask):
                draw_metres = partial(held.drawn_over, draw_metres)
            self._finished("steady edges")
        if not is_whole:
            draw_mask = partial(np.copy, np.where(has_depth(out), draw_mask(), np.uint8(NO_DEPTH)))
        return Result(out, draw_mask, None if is_float else draw_metres)

    def _checked_output(self, depth: np.ndarray, out: np.ndarray | None) -> np.ndarray:
        dtype = depth_dtype(depth, self.settings.output.encoding)
        (height, width), scale = depth.shape, self.settings.scale
        check_frame_size(height, width, scale)
        shape = (height * scale, width * scale)
        if out is None:
            return self.new_image(shape, dtype)
        if out.shape != shape or out.dtype not in ENCODINGS.values() or not out.flags.carray:
            raise ValueError(
                f"out must be a writable, contiguous uint16 or float32 array of the shape {shape}"
            )
        return out

    def _finished(self, stage: str) -> None:
        now = time.perf_counter()
        self.stage_seconds[stage], self._stage_start = now - self._stage_start, now

    def _compile(self) -> None:
        """Run noise, a hole, a speckle, an edge and mixed pixels, so that no real frame waits for numba."""
        frame = np.random.default_rng(0).normal([1000] * 24 + [2000] + [3000] * 23, 40, (48, 48))
        frame[8, 8], frame[8, 40] = 0, 500
        for dtype in ENCODINGS.values():
            out = np.empty(np.multiply(frame.shape, self.settings.scale), dtype)
            _ = self(frame.astype(dtype), out=out).mask
