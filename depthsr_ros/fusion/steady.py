"""While the camera is still, an output pixel keeps the surface that it had.

Which surface a hole or an edge pixel goes to is often a close call, and noise would decide it anew in every
frame. So a pixel that jumps gets its previous value back, provided that the camera still sees that surface
close by and that nothing is moving there. A new measurement overrules an old guess in its second frame.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from depthsr_ros.base.depth import unit_of
from depthsr_ros.base.mask import FILLED, MEASURED
from depthsr_ros.compute.jit import helper, kernel
from depthsr_ros.compute.lanes import LANES, bits, load, lowest_bit, minimum, root
from depthsr_ros.compute.planes import BORDER
from depthsr_ros.compute.workers import Workers

JUMP_SHARE, JUMP_SIGMAS = 0.008, 3.0
"""Depths are on different surfaces if this share, plus this many deviations, lies between them."""
MEASURED_REACH_PX, FILLED_REACH_PX = 1, 5
"""How close by the surface must be seen, for a pixel of either mask."""
MOTION_REACH_PX, MOTION_PIXELS = 4, 4
"""Something moves where this many pixels within this reach have left their surface."""


class Evidence(NamedTuple):
    """What the camera measured, as planes of inverse depth."""

    now: np.ndarray
    before: np.ndarray
    noise: float
    """The deviation of a pixel, over √w."""


class Held(NamedTuple):
    """The blocks of output pixels that were held steady, by their input pixel."""

    rows: np.ndarray
    columns: np.ndarray
    metres: np.ndarray

    def drawn_over(self, draw_metres: Callable[[], np.ndarray]) -> np.ndarray:
        image = draw_metres()
        _blocks(image, self.metres.shape[1])[self.rows, :, self.columns] = self.metres
        return image


def keep_surfaces(
    out: np.ndarray, previous: np.ndarray, input_mask: np.ndarray, evidence: Evidence, workers: Workers
) -> Held:
    """Put values of `previous` back into `out` where they still hold, and then copy `out` to `previous`.

    A block that no longer shows what its input pixel measured becomes a guess in `input_mask`.
    """
    held, mask = np.zeros(input_mask.shape, bool), np.ascontiguousarray(input_mask)
    workers.run(_hold, len(mask), out, previous, mask, 1 / unit_of(out.dtype), evidence, held, least=60)
    input_mask[:] = mask
    rows, columns = np.divmod(np.flatnonzero(held), len(held[0]))
    values = _blocks(out, len(out) // len(mask))[rows, :, columns]
    return Held(
        rows, columns, np.where(values > 0, values * np.float32(unit_of(out.dtype)), np.float32(np.nan))
    )


def _blocks(image: np.ndarray, scale: int) -> np.ndarray:
    return image.reshape(len(image) // scale, scale, -1, scale)


@helper
def _tolerance(w: float, noise: float) -> float:
    return JUMP_SHARE * w + JUMP_SIGMAS * noise * math.sqrt(w)


@helper
def _is_seen(plane: np.ndarray, row: int, column: int, reach: int, w: float, tolerance: float) -> bool:
    for y in range(row - reach, row + reach + 1):
        for x in range(column - reach, column + reach + 1):
            if abs(plane[y, x] - w) < tolerance:
                return True
    return False


@helper
def _is_moving(now: np.ndarray, before: np.ndarray, row: int, column: int, tolerance: float) -> bool:
    changed = 0
    for y in range(row - MOTION_REACH_PX, row + MOTION_REACH_PX + 1):
        for x in range(column - MOTION_REACH_PX, column + MOTION_REACH_PX + 1):
            changed += abs(now[y, x] - before[y, x]) > tolerance
        if changed >= MOTION_PIXELS:
            return True
    return False


@helper
def _is_settled(now: np.ndarray, before: np.ndarray, row: int, column: int, tolerance: float) -> bool:
    """Whether a neighbour shows this pixel's surface, and did so before."""
    for y in range(row - 1, row + 2):
        for x in range(column - 1, column + 2):
            if abs(now[y, x] - now[row, column]) < tolerance and abs(now[y, x] - before[y, x]) < tolerance:
                return True
    return False


@helper
def _find_jumps(
    out: np.ndarray, previous: np.ndarray, row: int, scale: int, noise: float, columns: np.ndarray
) -> int:
    """List the columns of an input row whose blocks may hold a jump, and return their number."""
    width, count = out.shape[1], 0
    for start in range(0, width, LANES):
        x, jumps = max(min(start, width - LANES), 0), 0  # The last lanes overlap, to stay inside the image.
        for y in range(row * scale, (row + 1) * scale if width >= LANES else 0):
            z, old = load(out, y * width + x), load(previous, y * width + x)
            least = minimum(z, old)
            jumps |= bits(
                (abs(z - old) > least * (JUMP_SHARE + JUMP_SIGMAS * noise * root(least))) & (least > 0)
            )
        if width < LANES:
            jumps = (1 << width) - 1
        while jumps:
            column = (x + lowest_bit(jumps)) // scale
            jumps &= jumps - 1
            if count == 0 or column > columns[count - 1]:
                columns[count] = column
                count += 1
    return count


@kernel
def _hold(
    start: int,
    stop: int,
    out: np.ndarray,
    previous: np.ndarray,
    mask: np.ndarray,
    per_metre: float,
    evidence: Evidence,
    held: np.ndarray,
) -> None:
    """`keep_surfaces` for some input rows. The images hold `per_metre` times z."""
    (now, before, noise), scale = evidence, len(out) // len(mask)
    columns, block = np.empty(mask.shape[1], np.int64), np.empty((scale, scale), out.dtype)
    for row in range(start, stop):
        for column in columns[
            : _find_jumps(out, previous, row, scale, noise / math.sqrt(per_metre), columns)
        ]:
            at_row, at_column = row + BORDER, column + BORDER
            own, measured = now[at_row, at_column], mask[row, column] == MEASURED
            reach = MEASURED_REACH_PX if measured else FILLED_REACH_PX
            least_tolerance, showed_own, shows_own = np.inf, False, False
            for dy in range(scale):
                for dx in range(scale):
                    at = row * scale + dy, column * scale + dx
                    block[dy, dx] = out[at]
                    w, old = per_metre / out[at], per_metre / previous[at]
                    tolerance = _tolerance(min(w, old), noise)
                    showed_own |= abs(w - own) < tolerance
                    jumps = w > 0 and old > 0 and tolerance < abs(w - old) < np.inf
                    if jumps and _is_seen(now, at_row, at_column, reach, old, _tolerance(old, noise)):
                        block[dy, dx], w = previous[at], old
                        least_tolerance = min(
                            least_tolerance, _tolerance(max(per_metre / out[at], old), noise)
                        )
                    shows_own |= abs(w - own) < tolerance
            if least_tolerance == np.inf or _is_moving(now, before, at_row, at_column, least_tolerance):
                continue
            if measured and showed_own and not shows_own:
                tolerance = _tolerance(own, noise)
                was_hole = not before[at_row, at_column] > 0
                if not was_hole or not _is_settled(now, before, at_row, at_column, tolerance):
                    continue
                mask[row, column] = FILLED
            held[row, column] = True
            for dy in range(scale):
                for dx in range(scale):
                    out[row * scale + dy, column * scale + dx] = block[dy, dx]
        for y in range(row * scale, (row + 1) * scale):
            values, earlier = out[y], previous[y]
            for x in range(len(values)):
                earlier[x] = values[x]
