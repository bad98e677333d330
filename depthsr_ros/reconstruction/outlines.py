"""Outlines against holes, at the output's resolution.

Each output pixel beside an outline has depth if most of the input pixels around it do, by Gaussian weights.
That rounds off the input's stairs and jags. It would also erase thin things and blunt true corners, so those
stay as they are.
"""

from __future__ import annotations

import numpy as np

from depthsr_ros.base.mask import FILLED
from depthsr_ros.compute.jit import helper, kernel
from depthsr_ros.compute.lanes import LANES, bits, load, repeat, store, where
from depthsr_ros.compute.planes import aligned, flagged_pixels, flags_beside, table
from depthsr_ros.filters.preprocessing import Prepared
from depthsr_ros.filters.surfaces import MOST_BENT_SLOPE, Surfaces
from depthsr_ros.reconstruction.output import UNCHANGED, Blocks
from depthsr_ros.reconstruction.wires import RING

BLUR_PX, SURROUND = 1.1, 0.1
"""A pixel's weight is a Gaussian this wide, less this much of one twice as wide, which keeps sizes."""
LEAST_BODY_PX = 8
"""Of 5 × 5 pixels. Anything smaller stays whole."""
_SIDE, _ROW = 5, 0b11111
"""A window is 5 × 5 pixels, held as 25 bits, row by row from the lowest."""
_CENTRE = _SIDE * _SIDE // 2
_RING = tuple(_CENTRE + dy * _SIDE + dx for dy, dx in RING.tolist())


class Outlines:
    def __init__(self, block_offsets: np.ndarray) -> None:
        self._offsets = block_offsets
        row_patterns = np.arange(_ROW + 1)[:, None] >> np.arange(_SIDE) & 1
        distances = np.arange(_SIDE)[:, None] - _SIDE // 2 - block_offsets[:, None]

        def gaussian(sigma_px: float) -> np.ndarray:
            x, y = np.exp(-(distances**2) / (2 * sigma_px**2))
            return y[:, None] * (row_patterns @ x)

        self._votes = table(gaussian(BLUR_PX) - SURROUND * gaussian(2 * BLUR_PX))
        """(row of the window, its bits, lane): the weight of those pixels in each output pixel."""

    def reshape(self, frame: Prepared) -> Blocks:
        """The blocks that change: NaN where depth goes, a neighbour's plane where it comes."""
        stride = frame.planes.shape[1]
        present, empty = frame.present, frame.empty
        pixels = flagged_pixels(_touching(present.view(np.uint64), empty.view(np.uint64), stride))
        blocks = aligned((len(pixels), self._offsets.shape[1]))
        count = _vote(pixels, present, empty, frame.surfaces, self._votes, self._offsets, blocks)
        return Blocks(pixels[:count], blocks[:count])


@kernel
def _touching(present: np.ndarray, empty: np.ndarray, stride: int) -> np.ndarray:
    """The flags of the pixels that have one of the other kind beside them, in their row or their column."""
    found, margin = np.zeros_like(present), (stride >> 6) + 2
    for word in range(margin, len(present) - margin):
        for offset in (-stride, -1, 1, stride):
            found[word] |= present[word] & flags_beside(empty, word, offset) | empty[word] & flags_beside(
                present, word, offset
            )
    return found


@helper
def _window(flags: np.ndarray, pixel: int, stride: int) -> int:
    window = 0
    for row in range(_SIDE):
        first = pixel + (row - _SIDE // 2) * stride - _SIDE // 2
        byte = np.uint64(first >> 3)
        pair = np.int64(flags[byte]) | np.int64(flags[byte + np.uint64(1)]) << 8
        window |= int((pair >> (first & 7) & _ROW) << _SIDE * row)
    return window


@helper
def _is_rectangle(window: int) -> bool:
    """Whether all rows of a window that hold anything are the same."""
    columns, same = 0, True
    for row in range(_SIDE):
        columns |= window >> _SIDE * row & _ROW
    for row in range(_SIDE):
        same &= (window >> _SIDE * row & _ROW) in (0, columns)
    return same


@helper
def _is_slight(own: int) -> bool:
    """Whether the centre of a window, with the pixels of its `own` kind, is a small thing or a thin link.

    A link has two runs of its own kind in the ring of eight around it. A jag on a larger thing has one.
    """
    count = runs = 0
    for place in range(_SIDE * _SIDE):
        count += own >> place & 1
    for place in range(len(_RING)):
        runs += own >> _RING[place] & ~own >> _RING[place - 1] & 1
    return count < LEAST_BODY_PX or runs > 1


@kernel
def _vote(
    pixels: np.ndarray,
    present: np.ndarray,
    empty: np.ndarray,
    surfaces: Surfaces,
    votes: np.ndarray,
    offsets: np.ndarray,
    blocks: np.ndarray,
) -> int:
    """Write the blocks of those `pixels` that change, move those to the front, and return their count.

    A pixel without depth takes the plane of its farthest gentle neighbour.
    """
    stride, size, count = surfaces.inverse.shape[1], blocks.shape[1], 0
    levels, marks = surfaces.inverse.ravel(), surfaces.mask.ravel()
    slopes_x, slopes_y = surfaces.slope_x.ravel(), surfaces.slope_y.ravel()
    for pixel in pixels:
        with_depth, without = _window(present, pixel, stride), _window(empty, pixel, stride)
        has_depth = with_depth >> _CENTRE & 1
        if (
            _is_rectangle(with_depth)
            or _is_rectangle(without)
            or _is_slight(with_depth if has_depth else without)
        ):
            continue
        level, gx, gy = np.float32(np.inf), np.float32(0), np.float32(0)
        for dy, dx in ((-1, 0), (0, -1), (0, 1), (1, 0)):
            other = np.uint64(pixel + dy * stride + dx)
            if not has_depth and marks[other] >= FILLED:
                carried = levels[other] - dx * slopes_x[other] - dy * slopes_y[other]
                if (
                    carried < level
                    and abs(slopes_x[other]) + abs(slopes_y[other]) < MOST_BENT_SLOPE * levels[other]
                ):
                    level, gx, gy = carried, slopes_x[other], slopes_y[other]
        any_covered = any_bare = 0
        for lane in range(0, size, LANES):
            lead = repeat(0)
            for row in range(_SIDE):
                lead += load(votes, (row * (_ROW + 1) + (with_depth >> _SIDE * row & _ROW)) * size + lane)
                lead -= load(votes, (row * (_ROW + 1) + (without >> _SIDE * row & _ROW)) * size + lane)
            any_covered, any_bare = any_covered | bits(lead > 0), any_bare | bits(lead <= 0)
            if has_depth:
                store(blocks, count * size + lane, where(lead > 0, UNCHANGED, np.nan))
            else:
                plane = level + gx * load(offsets, lane) + gy * load(offsets, size + lane)
                store(blocks, count * size + lane, where(lead > 0, 1 / plane, UNCHANGED))
        if any_bare if has_depth else any_covered and level < np.inf:
            pixels[count] = pixel
            count += 1
    return count
