"""The upscaled image: smooth pixels from their tangent plane, edge pixels from their blocks.

A block is the `scale` × `scale` output pixels of one input pixel, row by row, padded to whole lanes.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from depthsr_ros.base.depth import MOST_COUNTS
from depthsr_ros.compute.jit import helper, kernel
from depthsr_ros.compute.lanes import LANES, Lanes, load, pick, store, where
from depthsr_ros.compute.planes import BORDER, row_span, table, whole_lanes
from depthsr_ros.compute.workers import Workers


class Blocks(NamedTuple):
    pixels: np.ndarray
    values: np.ndarray
    """(pixels, lanes): the block of each."""


class Reconstruction(NamedTuple):
    """An upscaled frame, yet to be drawn: planes of depth and slopes, and blocks that overrule them."""

    depth: np.ndarray
    slope_x: np.ndarray
    slope_y: np.ndarray
    edges: list[Blocks]


class Output:
    """Writes depth, times a gain, into images `scale` times larger than the input."""

    def __init__(self, scale: int, off_centre: bool, workers: Workers) -> None:
        self._scale, self._workers = scale, workers
        offsets = (np.arange(scale) - (scale - 1 + off_centre) / 2) / scale
        y, x = np.divmod(np.arange(whole_lanes(scale**2)) % scale**2, scale)
        self.block_offsets = table(offsets[np.stack([x, y])])
        """x and y of each lane of a block, in input pixels from where the input was sampled."""
        source, within = np.divmod(np.arange(scale * LANES), scale)
        self._columns = table(np.stack([source, offsets[within]]))

    def draw(self, rebuilt: Reconstruction, gain: float, out: np.ndarray, raw: np.ndarray) -> None:
        """Write every pixel of `out`. Where the plane `raw` is infinite, so is a float image."""
        *planes, edges = rebuilt
        rows, run = len(out) // self._scale, self._workers.run
        run(_write_planes, rows, out, gain, self._scale, self._columns, raw, *planes, least=40)

        def write_blocks(start: int, stop: int) -> None:
            for pixels, values in edges[start:stop]:
                _write_blocks(out, gain, self._scale, values, pixels, raw.shape[1])

        run(write_blocks, len(edges), least=1)

    def draw_floats(self, rebuilt: Reconstruction, gain: float, shape: tuple[int, ...]) -> np.ndarray:
        out = np.empty(shape, np.float32)
        self.draw(rebuilt, gain, out, rebuilt.depth)
        return out


@helper
def _encoded(depth: Lanes, out: np.ndarray) -> Lanes:
    if out.itemsize == 4:
        return depth
    return where((depth > 0) & (depth < MOST_COUNTS), depth + 0.5, 0)


@kernel
def _write_planes(
    start: int,
    stop: int,
    out: np.ndarray,
    gain: float,
    scale: int,
    columns: np.ndarray,
    raw: np.ndarray,
    depth: np.ndarray,
    slope_x: np.ndarray,
    slope_y: np.ndarray,
) -> None:
    width, tail = out.shape[1], np.empty(LANES, out.dtype)
    middle, slope = np.empty(depth.shape[1] * scale, np.float32), np.empty(depth.shape[1] * scale, np.float32)
    for row in range(start, stop):
        first, end = row_span(depth, row)
        for pixel in range(first, end, LANES):
            source = load(raw, pixel)
            centre = where(abs(source) == np.inf, source, load(depth, pixel)) * gain
            gx, gy = load(slope_x, pixel) * gain, load(slope_y, pixel) * gain
            for lane in range(0, scale * LANES, LANES):
                owner, x = load(columns, lane), load(columns, scale * LANES + lane)
                store(middle, (pixel - first) * scale + lane, pick(centre, owner) + pick(gx, owner) * x)
                store(slope, (pixel - first) * scale + lane, pick(gy, owner))
        whole = width - width % LANES
        for within in range(scale):
            y, out_row = columns[1, within], row * scale + within
            for column in range(0, whole, LANES):
                store(
                    out,
                    out_row * width + column,
                    _encoded(load(middle, column) + load(slope, column) * y, out),
                )
            store(tail, 0, _encoded(load(middle, whole) + load(slope, whole) * y, out))
            for column in range(whole, width):
                out[out_row, column] = tail[column - whole]


@kernel
def _write_blocks(
    out: np.ndarray, gain: float, scale: int, blocks: np.ndarray, pixels: np.ndarray, stride: int
) -> None:
    flat, width, size = out.ravel(), out.shape[1], blocks.shape[1]
    encoded, places = np.empty(size, out.dtype), np.empty(scale * scale, np.uint64)
    for lane in range(scale * scale):
        places[lane] = lane // scale * width + lane % scale
    for index in range(len(pixels)):
        for lane in range(0, size, LANES):
            store(encoded, lane, _encoded(load(blocks, index * size + lane) * gain, out))
        row, column = divmod(np.uint32(pixels[index]), np.uint32(stride))
        corner = np.uint64(((row - BORDER) * width + column - BORDER) * scale)
        for lane in range(len(places)):
            flat[corner + places[lane]] = encoded[lane]
