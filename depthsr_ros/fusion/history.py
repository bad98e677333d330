"""What earlier frames saw, and the steps by which a frame joins them."""

from __future__ import annotations

import numpy as np

from depthsr_ros.compute.jit import kernel
from depthsr_ros.compute.planes import Planes, flagged_pixels
from depthsr_ros.compute.workers import Workers
from depthsr_ros.filters.preprocessing import Fused
from depthsr_ros.fusion.blend import BAND_ROWS, Bands, blend_row, judge_windows, measure_misses
from depthsr_ros.fusion.memory import Memory
from depthsr_ros.fusion.motion import Motion, find_motion
from depthsr_ros.fusion.optics import NO_MOTION, Optics, rows_of
from depthsr_ros.fusion.recall import ROUTE_ROWS, follow_routes, plan_routes
from depthsr_ros.fusion.residue import Residue
from depthsr_ros.fusion.specks import SPARSE_COUNT, SPARSE_SHARE, find_specks, flag_lone, hold_back
from depthsr_ros.fusion.steady import Evidence

_LEAST_BANDS_A_THREAD = 16


class History:
    """For frames of one size and one lens."""

    def __init__(self, planes: Planes, optics: Optics, frames: int, workers: Workers) -> None:
        self._planes, self.shape, self._optics = planes, (planes.height, planes.width), optics
        self._frames, self._workers = float(frames), workers
        self._old, self._new = Memory.blank(planes.shape), Memory.blank(planes.shape)
        self._bands = Bands.fitting(planes.height, planes.shape[1])
        self._correlation, self._residue = 0.0, Residue(planes, frames)
        self.is_empty, self.fused_share = True, 0.0
        self.motion = Motion()
        self.evidence = Evidence(self._old.w, self._old.w, 0.0)

    def add(self, w: np.ndarray, pace: float) -> Fused:
        """Blend in a plane of inverse depth. The motion should be about `pace` times the last one."""
        old, new, shape, optics = self._old, self._new, self.shape, self._optics
        motion = find_motion(w, old.w, shape, optics, self.motion, pace, self._correlation)
        fused, lone = self._blend(w, motion)
        present, helped = self._bands.tally.sum(0).tolist()

        if motion.known:  # It rises by steps, so that one change of the whole scene cannot pass for noise.
            self._correlation = min(self._bands.shared_variance(), 2 * self._correlation + 0.05, 1.0)
        else:
            self._bands.drift.fill(0)
        left = self._residue.measure(w, fused, new.noise, motion, self._correlation)

        specks = find_specks(lone, w, new)
        if self.is_empty or len(specks) > max(SPARSE_SHARE * present, SPARSE_COUNT):
            specks = specks[:0]
        confirmed = hold_back(specks, w, new.noise, old, shape, optics, motion.pose, fused)
        if motion.checksum == self.motion.checksum:  # A frame that is sent again is no second witness.
            confirmed = confirmed[:0]

        self._old, self._new, self.evidence = new, old, Evidence(w, old.w, motion.noise)
        self.motion, self.is_empty, self.fused_share = motion, False, helped / max(present, 1)
        return Fused(fused, confirmed, left)

    def _blend(self, w: np.ndarray, motion: Motion) -> tuple[np.ndarray, np.ndarray]:
        """Fill the new memory. Returns the fused plane, and the pixels that may be specks."""
        fused, lone_flags = self._planes.new(), self._planes.new_flags()
        planes = w, self._old, self._new, self._bands, fused, lone_flags
        view = self.shape, self._optics, motion.pose, motion.pose is not NO_MOTION
        figures = motion.noise, self._correlation, self._frames if motion.known else 1.0
        count, seams = len(self._bands.tally), []

        def sweep(start: int, stop: int) -> None:
            _sweep((start, stop), (start and start + 1, stop - (stop < count)), planes, view, figures)
            seams.append(start)

        self._workers.run(sweep, count, least=_LEAST_BANDS_A_THREAD)
        # A window reaches into the next band, so those beside another thread's have had to wait.
        for band in {seam + side for seam in seams if seam for side in (-1, 0)}:
            _sweep((band, band), (band, band + 1), planes, view, figures)
        return fused, flagged_pixels(lone_flags)


@kernel
def _sweep(
    to_recall: tuple[int, int],
    to_blend: tuple[int, int],
    planes: tuple[np.ndarray, Memory, Memory, Bands, np.ndarray, np.ndarray],
    view: tuple[tuple[int, int], Optics, np.ndarray, bool],
    figures: tuple[float, float, float],
) -> None:
    """Recall one range of bands and blend another, one band behind, while its rows are still in the cache."""
    current, old, new, bands, fused, lone_flags = planes
    (shape, optics, pose, moving), (frame_noise, correlation, frames) = view, figures
    recalled, pose_rows = new if moving else old, rows_of(pose)
    scratch = np.empty((ROUTE_ROWS, current.shape[1]), np.float32)
    for band in range(to_recall[0], max(to_recall[1], to_blend[1] + 1)):
        if band < to_recall[1]:
            for row in range(band * BAND_ROWS, min((band + 1) * BAND_ROWS, shape[0])):
                if moving:
                    plan_routes(current, old, row, shape, pose_rows, optics, scratch)
                    follow_routes(scratch, old, new, row, frame_noise)
                measure_misses(current, recalled, new, row, frame_noise, bands.sums, fused)
        if to_blend[0] < band <= to_blend[1]:
            judge_windows(bands, band - 1, correlation, scratch)
            present = helped = 0.0
            for row in range((band - 1) * BAND_ROWS, min(band * BAND_ROWS, shape[0])):
                more_present, more_helped = blend_row(current, recalled, new, row, frames, scratch, fused)
                present, helped = present + more_present, helped + more_helped
                flag_lone(current, new, row, lone_flags)
            bands.tally[band - 1, 0], bands.tally[band - 1, 1] = present, helped
