"""One frame's colour guidance: whether the picture may guide, and then its choices."""

from __future__ import annotations

import numpy as np

from depthsr_ros.base.colour import Guidance
from depthsr_ros.compute.workers import Workers
from depthsr_ros.filters.preprocessing import Prepared
from depthsr_ros.reconstruction.colour.alignment import MOST_SHIFT_PX, align
from depthsr_ros.reconstruction.colour.evidence import Contest, Scene, find_contest
from depthsr_ros.reconstruction.colour.network import log_odds, shipped_layers
from depthsr_ros.reconstruction.colour.picture import LEAST_SIDE_PX, place_picture, shifted
from depthsr_ros.reconstruction.output import UNCHANGED, Blocks
from depthsr_ros.reconstruction.snap import snap_blocks

LEAST_JUMPS = 50
LEAST_AGREEMENT, CHANCE_AGREEMENT = 0.15, 1.5
"""Agreement must exceed the first, plus the second over the root of the jumps: few can agree by chance."""
REFILL_ODDS = 0.25
"""A fill is overruled only at log-odds above this: the vote knows of shadows, and the network does not."""
SURE_LEAN = 0.8
"""Colour is not asked about an estimate that is this part of the way from the middle to its side."""


class Guide:
    """Checks `rgb` against the frame, as `report` then tells. Use it only if that says `used`.

    `offsets` is `Output.block_offsets`. Unless `sharp`, an estimate becomes
    the mean of the two surfaces by their odds, which is the least-squares answer.
    """

    def __init__(
        self, rgb: np.ndarray, frame: Prepared, offsets: np.ndarray, scale: int, sharp: bool
    ) -> None:
        self._frame, self._offsets, self._sharp = frame, offsets, sharp
        if min(rgb.shape[:2]) < LEAST_SIDE_PX:
            self.report = Guidance("the picture is too small")
            return
        picture = place_picture(rgb, frame.planes)
        right, down, agreement, mixing, jumps = align(picture, frame.surfaces.depth, frame.edge_pixels)
        fineness = min(float(picture.across) / scale, 1.0)
        frame_clues = tuple(np.array([3 * mixing, 2 / scale, fineness], np.float32) - np.float32(0.7))
        places = np.ascontiguousarray(offsets[:, : scale**2])
        self.scene = Scene(frame.surfaces, shifted(picture, right, down), places, frame_clues)
        doubt = ""
        if jumps < LEAST_JUMPS:
            doubt = "too few depth edges to check the alignment by"
        elif (
            agreement < LEAST_AGREEMENT + CHANCE_AGREEMENT / jumps**0.5
            or max(abs(right), abs(down)) > MOST_SHIFT_PX
        ):
            doubt = f"the picture's edges do not match the depth's within {MOST_SHIFT_PX:g} depth pixels"
        shift_px = (0.0, 0.0) if doubt else (round(right * scale, 1), round(down * scale, 1))
        self.report = Guidance(doubt, shift_px, agreement)

    def steer(self, blocks: Blocks) -> None:
        """Move each estimate that would be snapped to the wrong side to the other surface, in place."""
        snapped = Blocks(blocks.pixels, blocks.values.copy())
        snap_blocks(snapped, self._offsets, self._frame)
        (outputs, sides, _), odds = self._odds(snapped, blocks.values, "edges")
        if self._sharp:
            blocks.values.put(*_moves(snapped, outputs, sides, odds, least_odds=0.0))
        else:
            near, far = sides.T
            blocks.values.put(outputs, (near + far + (near - far) * np.tanh(odds / 2)) / 2)

    def refill(self, workers: Workers) -> list[Blocks]:
        """Blocks to draw over the filled pixels that colour gives, wholly or partly, to another surface."""
        pixels, refilled = self._frame.filled_pixels, []

        def refill(start: int, stop: int) -> None:
            fills = self.level_blocks(pixels[start:stop])
            (outputs, sides, _), odds = self._odds(fills, fills.values, "fills")
            moved, depths = _moves(fills, outputs, sides, odds, REFILL_ODDS)
            fills.values[:] = UNCHANGED
            fills.values.put(moved, depths)
            rows = np.unique(moved // fills.values.shape[1])
            refilled.append(Blocks(fills.pixels[rows], fills.values[rows]))

        workers.run(refill, len(pixels), least=2048, most=8192)
        return refilled

    def level_blocks(self, pixels: np.ndarray) -> Blocks:
        depths = self._frame.surfaces.depth.take(pixels)
        return Blocks(pixels, depths.repeat(self._offsets.shape[1]).reshape(-1, self._offsets.shape[1]))

    def contest(self, snapped: Blocks, soft: np.ndarray, kind: str) -> Contest:
        """`kind` is one of `KINDS`."""
        return find_contest(snapped, soft, SURE_LEAN if kind == "edges" else np.inf, self.scene)

    def _odds(self, snapped: Blocks, soft: np.ndarray, kind: str) -> tuple[Contest, np.ndarray]:
        contest = self.contest(snapped, soft, kind)
        return contest, log_odds(contest.clues, shipped_layers(kind))[: len(contest.outputs)]


def _moves(
    blocks: Blocks, outputs: np.ndarray, sides: np.ndarray, odds: np.ndarray, least_odds: float
) -> tuple[np.ndarray, np.ndarray]:
    """Those `outputs` of `blocks` for which the log-`odds` name the other side, and that side's depths."""
    chosen = np.where(odds > 0, sides[:, 0], sides[:, 1])
    moved = np.flatnonzero((chosen != blocks.values.take(outputs)) & (np.abs(odds) > least_odds))
    return outputs[moved], chosen[moved]
