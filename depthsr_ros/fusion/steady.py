"""While the camera is still, an output pixel keeps the surface that it had.

Which surface a hole or an edge pixel goes to is often a close call, and noise would decide it anew in every
frame. So a pixel that jumps gets its previous value back, provided that the camera still sees that surface
close by and that nothing is moving there. A measurement overrules an old guess in its second frame, and an
old measurement at once.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from depthsr_ros.base.depth import unit_of
from depthsr_ros.base.mask import FILLED, MEASURED
from depthsr_ros.compute.jit import helper, kernel
from depthsr_ros.compute.lanes import (
    LANE_NUMBERS,
    LANES,
    bits,
    load,
    lowest_bit,
    minimum,
    repeat,
    root,
    total,
    where,
)
from depthsr_ros.compute.planes import BORDER
from depthsr_ros.compute.workers import Workers

JUMP_SHARE, JUMP_SIGMAS = 0.008, 3.0
"""Depths are on different surfaces if this share, plus this many deviations, lies between them."""
GUESS_REACH_PX, GUESS_SHARE = 8, 0.06
"""A guess needs a measurement this close by, and within this share more: it may lie on a slope."""
MOTION_REACH_PX, MOTION_PIXELS = 4, 4
"""Something moves where this many pixels within this reach have changed by half the jump or more."""
LONGEST_HOLD = 8
"""A new choice that lasts this many frames is no noise."""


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
        """`draw_metres()`, with these blocks in place."""
        image = draw_metres()
        _blocks(image, self.metres.shape[1])[self.rows, :, self.columns] = self.metres
        return image


class SteadyImage:
    """The latest output of a still camera."""

    def __init__(self, out: np.ndarray, input_shape: tuple[int, ...]) -> None:
        self.image = out.copy()
        self._frames_held = np.zeros(input_shape, np.uint8)

    def follow(self, out: np.ndarray, mask: np.ndarray, evidence: Evidence, workers: Workers) -> Held:
        """Put old values back into the next output where they still hold, and keep that as the latest.

        In the plane `mask`, a pixel becomes a guess if its block is no longer what was measured there.
        """
        before, unit_m = self._frames_held, unit_of(out.dtype)
        self._frames_held = after = np.zeros_like(before)
        workers.run(_hold, len(after), out, self.image, 1 / unit_m, mask, evidence, before, after, least=60)
        rows, columns = np.divmod(np.flatnonzero(after > 0), len(after[0]))
        metres = _blocks(out, len(out) // len(after))[rows, :, columns] * np.float32(unit_m)
        return Held(rows, columns, np.where(metres > 0, metres, np.float32(np.nan)))


def _blocks(image: np.ndarray, scale: int) -> np.ndarray:
    return image.reshape(len(image) // scale, scale, -1, scale)


@helper
def _tolerance(w: float, noise: float) -> float:
    return JUMP_SHARE * w + JUMP_SIGMAS * noise * math.sqrt(w)


@helper
def _is_seen(plane: np.ndarray, pixel: int, reach: int, w: float, tolerance: float) -> bool:
    """Whether a pixel within `reach` rows and columns is within `tolerance` of `w`."""
    for dy in range(-reach, reach + 1):
        for dx in range(-reach, reach + 1, LANES):
            alike = abs(load(plane, pixel + dy * plane.shape[1] + dx) - w) < tolerance
            if bits(alike & (load(LANE_NUMBERS, 0) <= reach - dx)):
                return True
    return False


@helper
def _is_moving(evidence: Evidence, pixel: int, tolerance: float) -> bool:
    changed = repeat(0)
    for dy in range(-MOTION_REACH_PX, MOTION_REACH_PX + 1):
        for dx in range(-MOTION_REACH_PX, MOTION_REACH_PX + 1, LANES):
            at = pixel + dy * evidence.now.shape[1] + dx
            left_it = abs(load(evidence.now, at) - load(evidence.before, at)) > tolerance
            changed += where(left_it & (load(LANE_NUMBERS, 0) <= MOTION_REACH_PX - dx), 1, 0)
    return total(changed) >= MOTION_PIXELS


@helper
def _can_wait(evidence: Evidence, row: int, column: int) -> bool:
    """Whether a measurement is the first of its pixel, and only extends a surface that was there before."""
    own = evidence.now[row, column]
    if evidence.before[row, column] > 0:
        return False
    return _is_seen(evidence.before, row * evidence.now.shape[1] + column, 2, own, GUESS_SHARE * own)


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
            tolerance = least * (JUMP_SHARE + JUMP_SIGMAS * noise * root(least))
            jumps |= bits((abs(z - old) > tolerance) & (least > 0))
        if width < LANES:
            jumps = (1 << width) - 1
        while jumps:
            column = (x + lowest_bit(jumps)) // scale
            jumps &= jumps - 1
            if count == 0 or column > columns[count - 1]:
                columns[count] = column
                count += 1
    return count


@helper
def _choose(
    new: np.ndarray,
    old: np.ndarray,
    kept: np.ndarray,
    evidence: Evidence,
    row: int,
    column: int,
    measured: bool,
) -> tuple[bool, bool]:
    """Flag in `kept` the pixels of a block that stay `old`. Both blocks are of inverse depth.

    Returns whether any do, and whether that makes a guess of the block.
    """
    (now, _, noise), pixel = evidence, row * evidence.now.shape[1] + column
    own, may_guess = now[row, column], not measured or _can_wait(evidence, row, column)
    least_change = np.inf
    guesses = showed_own = shows_own = False
    for index in range(len(new)):
        w, earlier = new[index], old[index]
        tolerance = _tolerance(min(w, earlier), noise)
        kept[index] = jumps = w > 0 and earlier > 0 and tolerance < abs(w - earlier) < np.inf
        if jumps and not _is_seen(now, pixel, 1, earlier, tolerance):
            leeway = tolerance + GUESS_SHARE * earlier
            kept[index] = may_guess and _is_seen(now, pixel, GUESS_REACH_PX, earlier, leeway)
            guesses |= kept[index]
        if kept[index]:
            least_change = min(least_change, max(tolerance, abs(w - earlier) / 2))
        showed_own |= abs(w - own) < tolerance
        shows_own |= abs((earlier if kept[index] else w) - own) < tolerance
    guesses |= showed_own and not shows_own
    holds = least_change < np.inf and (may_guess or not guesses)
    return holds and not _is_moving(evidence, pixel, least_change), guesses


@kernel
def _hold(
    start: int,
    stop: int,
    out: np.ndarray,
    previous: np.ndarray,
    per_metre: float,
    mask: np.ndarray,
    evidence: Evidence,
    held_before: np.ndarray,
    held_after: np.ndarray,
) -> None:
    """`SteadyImage.follow` for some input rows. The images hold `per_metre` times z."""
    scale, noise = len(out) // len(held_after), evidence.noise / math.sqrt(per_metre)
    columns, kept = np.empty(held_after.shape[1], np.int64), np.empty(scale * scale, np.bool_)
    new, old = np.empty(scale * scale), np.empty(scale * scale)
    for row in range(start, stop):
        for index in range(_find_jumps(out, previous, row, scale, noise, columns)):
            column = columns[index]
            for dy in range(scale):
                for dx in range(scale):
                    at = row * scale + dy, column * scale + dx
                    new[dy * scale + dx], old[dy * scale + dx] = per_metre / out[at], per_metre / previous[at]
            measured = mask[row + BORDER, column + BORDER] == MEASURED
            holds, guesses = _choose(new, old, kept, evidence, row + BORDER, column + BORDER, measured)
            if holds and held_before[row, column] < LONGEST_HOLD:
                held_after[row, column] = held_before[row, column] + 1
                if measured and guesses:
                    mask[row + BORDER, column + BORDER] = FILLED
                for dy in range(scale):
                    for dx in range(scale):
                        at = row * scale + dy, column * scale + dx
                        out[at] = previous[at] if kept[dy * scale + dx] else out[at]
        for y in range(row * scale, (row + 1) * scale):
            values, earlier = out[y], previous[y]
            for x in range(len(values)):
                earlier[x] = values[x]
