"""What a user should hear, once, about how a camera's frames are being read."""

from __future__ import annotations

from collections import deque

import numpy as np

from depthsr_ros.base.depth import has_depth
from depthsr_ros.geometry.view import View
from depthsr_ros.settings import InputSettings

_PLAUSIBLE_MEDIAN_M = (0.05, 50.0)


class Notices:
    def __init__(self, settings: InputSettings, rectified: bool) -> None:
        self._settings, self._rectified = settings, rectified
        self._reported: deque[str] = deque(maxlen=32)
        self._unit_reported = False

    def about(self, depth: np.ndarray, unit_m: float, view: View | None) -> list[str]:
        """Those that this frame calls for, and no earlier one did."""
        return self._view_notices(view) + self._unit_notices(depth, unit_m)

    def _view_notices(self, view: View | None) -> list[str]:
        if view is None:
            return []
        calibration, (height, width) = view.calibration, view.shape
        if self._rectified:
            choice = "rectified: the cloud uses P and ignores D"
        else:
            choice = "not rectified: the cloud uses K" + (
                " and undoes D" if any(calibration.d) else ", as D is zero"
            )
        by_name = self._settings.rectification == "auto"
        reason = (
            "by its name; input.rectification overrides that" if by_name else "as input.rectification says"
        )
        notices = [f"the input is taken as {choice} ({reason})"]
        if (calibration.height, calibration.width) != view.shape:
            notices.append(
                f"the calibration is for {calibration.width}x{calibration.height}; "
                f"rescaled it to the image's {width}x{height}"
            )
        notices = [notice for notice in notices if notice not in self._reported]
        self._reported.extend(notices)
        return notices

    def _unit_notices(self, depth: np.ndarray, unit_m: float) -> list[str]:
        if self._unit_reported:
            return []
        sample = depth[:: depth.shape[0] // 16 + 1, :: depth.shape[1] // 16 + 1]
        sample = np.sort(sample[has_depth(sample)])
        if not sample.size:
            return []
        median_m = float(sample[sample.size // 2]) * unit_m
        if _PLAUSIBLE_MEDIAN_M[0] <= median_m <= _PLAUSIBLE_MEDIAN_M[1]:
            return []
        self._unit_reported = True
        return [
            f"the median depth is {median_m:.4g} m at {unit_m:g} m per count, which is implausible; "
            "if the camera counts in another unit, set input.unit_m"
        ]
