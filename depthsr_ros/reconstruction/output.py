"""The upscaled image and its mask: smooth pixels from their tangent plane, the others from their blocks.

A block is the `scale` × `scale` output pixels of one input pixel, row by row, padded to whole lanes.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from depthsr_ros.base.depth import MOST_COUNTS, unit_of
from depthsr_ros.base.mask import FILLED, MIXED, NO_DEPTH
from depthsr_ros.compute.jit import helper, kernel
from depthsr_ros.compute.lanes import LANES, Lanes, bits, load, pick, store, where
from depthsr_ros.compute.planes import BORDER, row_span, table, whole_lanes
from depthsr_ros.compute.pool import Images
from depthsr_ros.compute.workers import Workers

UNCHANGED = 0.0
"""In a block: the output pixel keeps what was drawn there before."""


class Blocks(NamedTuple):
    pixels: np.ndarray
    values: np.ndarray
    """(pixels, lanes): the block of each, in metres. A single row serves for all."""


class Reconstruction(NamedTuple):
    """An upscaled frame, yet to be drawn: planes of inverse depth, and blocks that overrule them."""

    inverse: np.ndarray
    slope_x: np.ndarray
    slope_y: np.ndarray
    mask: np.ndarray
    edges: list[Blocks]
    outlines: list[Blocks]
    """Drawn last. They alone change which pixels have depth."""


class Output:
    """Draws images `scale` times larger than the input."""

    def __init__(self, scale: int, off_centre: bool, workers: Workers) -> None:
        self._scale, self._workers = scale, workers
        self._new_floats, self._new_mask = Images(), Images()
        offsets = (np.arange(scale) - (scale - 1 + off_centre) / 2) / scale
        y, x = np.divmod(np.arange(whole_lanes(scale**2)) % scale**2, scale)
        self.block_offsets = table(offsets[np.stack([x, y])])
        """x and y of each lane of a block, in input pixels from where the input was sampled."""
        source, within = np.divmod(np.arange(scale * LANES), scale)
        self._columns = table(np.stack([source, offsets[within]]))

    def draw(self, rebuilt: Reconstruction, out: np.ndarray) -> bool:
        """Write every pixel of `out`, in the unit of its type.

        Returns False if some depth may be lost: out of that type's range, or beyond a plane's horizon.
        """
        gain, lost = 1 / unit_of(out.dtype), np.zeros(1, np.bool_)
        rows, planes = len(out) // self._scale, rebuilt[:3]
        self._workers.run(_write_planes, rows, out, gain, self._scale, self._columns, *planes, lost, least=40)
        for pixels, values in rebuilt.edges + rebuilt.outlines:
            _write_blocks(out, gain, self._scale, values, pixels, rebuilt.inverse.shape[1], lost)
        return not lost[0]

    def draw_floats(self, rebuilt: Reconstruction, shape: tuple[int, ...]) -> np.ndarray:
        out = self._new_floats(shape, np.float32)
        self.draw(rebuilt, out)
        return out

    def draw_mask(self, rebuilt: Reconstruction, shape: tuple[int, ...]) -> np.ndarray:
        out = self._new_mask(shape, np.uint8)
        _write_mask(out, self._scale, self._columns, rebuilt.mask)
        for pixels, values in rebuilt.outlines:
            _mark_blocks(out, self._scale, values, pixels, rebuilt.mask.shape[1])
        return out

    def infinite(self, pixels: np.ndarray, sign: int) -> Blocks:
        """Blocks that are ±Inf throughout."""
        return Blocks(pixels, table(np.full((1, self.block_offsets.shape[1]), sign * np.inf)))


@helper
def _encoded(depth: Lanes, out: np.ndarray) -> Lanes:
    if out.itemsize == 4:
        return depth
    return where((depth > 0) & (depth < MOST_COUNTS), depth + 0.5, 0)


@helper
def _is_lost(depth: Lanes, out: np.ndarray) -> bool:
    """Whether a finite `depth` has no place in `out`."""
    if out.itemsize == 4:
        return False
    return bits((depth > 0) & (depth < 0.5) | (depth >= MOST_COUNTS)) != 0


@helper
def _place(pixel: int, stride: int, width: int, scale: int) -> int:
    """The flat index, in an output `width` pixels wide, of the first pixel of a block."""
    row, column = divmod(np.uint32(pixel), np.uint32(stride))
    return int(((row - BORDER) * width + column - BORDER) * scale)


@kernel
def _write_planes(
    start: int,
    stop: int,
    out: np.ndarray,
    gain: float,
    scale: int,
    columns: np.ndarray,
    inverse: np.ndarray,
    slope_x: np.ndarray,
    slope_y: np.ndarray,
    lost: np.ndarray,
) -> None:
    """out = gain / (w + x · slope_x + y · slope_y), at each offset (x, y) within each input pixel."""
    width, tail = out.shape[1], np.empty(LANES, out.dtype)
    middle, slope = (
        np.empty(inverse.shape[1] * scale, np.float32),
        np.empty(inverse.shape[1] * scale, np.float32),
    )
    # What lies between these at every corner of its pixel is sure to have a place in `out`.
    least, most = (0.0, np.inf) if out.itemsize == 4 else (1.001 * gain / MOST_COUNTS, gain)
    for row in range(start, stop):
        first, end = row_span(inverse, row)
        for pixel in range(first, end, LANES):
            centre, gx, gy = load(inverse, pixel), load(slope_x, pixel), load(slope_y, pixel)
            if bits((centre - 0.5 * (abs(gx) + abs(gy)) <= least) | (centre > most)):
                lost[0] = True
            for lane in range(0, scale * LANES, LANES):
                owner, x = load(columns, lane), load(columns, scale * LANES + lane)
                store(middle, (pixel - first) * scale + lane, pick(centre, owner) + pick(gx, owner) * x)
                store(slope, (pixel - first) * scale + lane, pick(gy, owner))
        whole = width - width % LANES
        for within in range(scale):
            y, out_row = columns[1, within], row * scale + within
            for column in range(0, width, LANES):
                w = load(middle, column) + load(slope, column) * y
                depth = _encoded(gain / w if out.itemsize == 2 else where(w > 0, gain / w, np.nan), out)
                if column < whole:
                    store(out, out_row * width + column, depth)
                else:
                    store(tail, 0, depth)
            for column in range(whole, width):
                out[out_row, column] = tail[column - whole]


@kernel
def _write_blocks(
    out: np.ndarray,
    gain: float,
    scale: int,
    blocks: np.ndarray,
    pixels: np.ndarray,
    stride: int,
    lost: np.ndarray,
) -> None:
    """Write gain · block for each of `pixels`, but for the lanes that are `UNCHANGED`."""
    flat, width, size = out.ravel(), out.shape[1], blocks.shape[1]
    encoded, places = np.empty(size, out.dtype), np.empty(scale * scale, np.uint64)
    for lane in range(scale * scale):
        places[lane] = lane // scale * width + lane % scale
    for index in range(len(pixels)):
        block, corner = min(index, len(blocks) - 1), np.uint64(_place(pixels[index], stride, width, scale))
        for lane in range(0, size, LANES):
            depth = load(blocks, block * size + lane) * gain
            store(encoded, lane, _encoded(depth, out))
            lost[0] |= _is_lost(depth, out)
        for lane in range(len(places)):
            at = corner + places[lane]
            flat[at] = flat[at] if blocks[block, lane] == UNCHANGED else encoded[lane]


@kernel
def _write_mask(out: np.ndarray, scale: int, columns: np.ndarray, mask: np.ndarray) -> None:
    """Repeat each pixel of the plane `mask` over its block, with `FILLED` for `MIXED`."""
    line = np.empty(mask.shape[1] * scale, np.uint8)
    for row in range(len(out) // scale):
        first, end = row_span(mask, row)
        for pixel in range(first, end, LANES):
            marks = load(mask, pixel)
            marks = where(marks == MIXED, FILLED, marks)
            for lane in range(0, scale * LANES, LANES):
                store(line, (pixel - first) * scale + lane, pick(marks, load(columns, lane)))
        for within in range(scale):
            target = out[row * scale + within]
            for column in range(len(target)):
                target[column] = line[column]


@kernel
def _mark_blocks(out: np.ndarray, scale: int, blocks: np.ndarray, pixels: np.ndarray, stride: int) -> None:
    """Mark as `FILLED` the lanes of `blocks` that give depth, and as `NO_DEPTH` those that take it."""
    flat, width = out.ravel(), out.shape[1]
    for index in range(len(pixels)):
        block, corner = blocks[min(index, len(blocks) - 1)], _place(pixels[index], stride, width, scale)
        for row in range(scale):
            for column in range(scale):
                depth = block[row * scale + column]
                if depth != UNCHANGED:
                    flat[corner + row * width + column] = FILLED if 0 < depth < np.inf else NO_DEPTH
