"""One camera's frames: units, calibration, upscaling and the cloud. Shared by the node and bags."""

from __future__ import annotations

import math
import time
from collections import deque
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from depthsr_ros.base.depth import depth_dtype, has_depth, unit_of
from depthsr_ros.base.errors import TOO_LARGE, UNCALIBRATED, UNSUPPORTED, FrameError, check_declared_size
from depthsr_ros.base.mask import FILLED
from depthsr_ros.files.calibration import read_calibration
from depthsr_ros.geometry import cloud, lens
from depthsr_ros.geometry.camera import Camera
from depthsr_ros.geometry.cloud import Allocate
from depthsr_ros.geometry.view import Calibrations, View
from depthsr_ros.messages import rvl
from depthsr_ros.messages.topics import is_rectified
from depthsr_ros.settings import Settings
from depthsr_ros.upscaler import Result, Upscaler

_PLAUSIBLE_MEDIAN_M = (0.05, 50.0)


class RateLimit:
    """Lets through `rate_hz` frames a second, by their stamps, so that a bag gives the same as live."""

    def __init__(self, rate_hz: float) -> None:
        self._period_s = 1 / rate_hz if rate_hz else 0.0
        self._last_stamp_s = math.inf
        self._due_s = self._last_clock_s = 0.0

    def admits(self, stamp_s: float) -> bool:
        clock_s = time.monotonic()
        if not self._period_s or stamp_s < self._last_stamp_s:  # The first frame, or time has jumped back.
            self._due_s = stamp_s
        elif stamp_s == self._last_stamp_s:  # A driver that stamps nothing: only the clock can tell.
            if clock_s - self._last_clock_s < self._period_s:
                return False
            self._due_s = stamp_s
        elif stamp_s < self._due_s - 0.01 * self._period_s:
            return False
        # Counting from when it was due, not from when it came, keeps jitter from lowering the rate.
        self._due_s = max(self._due_s, stamp_s - self._period_s / 2) + self._period_s
        self._last_stamp_s, self._last_clock_s = stamp_s, clock_s
        return True


@dataclass(frozen=True)
class Frame:
    """One upscaled frame. The mask and the cloud cost nothing until they are asked for."""

    result: Result
    camera_problem: str
    """Why there is no camera and no cloud; empty when there are."""
    notices: list[str]
    """For the log. A stream gives each once."""
    _view: View | None
    _stamp_s: float
    _rate_limit: RateLimit
    _include_filled: bool

    @property
    def depth(self) -> np.ndarray:
        """uint16 millimetres or float32 metres, as the input was integer or float."""
        return self.result.depth

    @property
    def mask(self) -> np.ndarray:
        return self.result.mask

    @property
    def filled_share(self) -> float:
        return np.count_nonzero(self._filled) / self._filled.size

    @property
    def camera(self) -> Camera | None:
        """The calibration of `depth`."""
        return self._view.camera if self._view else None

    def cloud(self, allocate: Allocate | None = None) -> np.ndarray | None:
        """float32 (rows, columns, 3) in metres, one row if compact; None if uncalibrated or rate-limited.

        Raises FrameError for a cloud over the size limit.
        """
        if self._view is None or not self._cloud_is_due:
            return None
        try:
            projector = self._view.projector
        except ValueError as error:
            raise FrameError(TOO_LARGE, str(error)) from None
        return projector(self.depth, None if self._include_filled else self._filled, allocate or np.empty)

    @cached_property
    def _filled(self) -> np.ndarray:
        return np.ascontiguousarray(self.result.input_mask == FILLED)

    @cached_property
    def _cloud_is_due(self) -> bool:
        return self._rate_limit.admits(self._stamp_s)


class Stream:
    """Ready for its first frame once constructed. `topic` tells whether the images are rectified.

    `infos` holds what `set_info` is given. A stream that replaces another shares it, since a camera may
    never send its info again.
    """

    def __init__(self, settings: Settings, topic: str = "", infos: Calibrations | None = None) -> None:
        self.settings = settings
        self.rectified = is_rectified(topic, settings.input.rectification)
        self._infos = self._calibrations = Calibrations() if infos is None else infos
        if settings.input.calibration:
            self._calibrations = Calibrations()
            self._calibrations.add(read_calibration(settings.input.calibration))
        self._view: View | None = None
        self._rate_limit = RateLimit(settings.cloud.max_rate_hz)
        self._reported: deque[str] = deque(maxlen=32)
        self._unit_reported = False
        self.upscaler = Upscaler(settings)
        cloud.compile_kernels(self.upscaler.workers)
        lens.compile_kernels()
        rvl.compile_kernels()

    def set_info(self, message: Any) -> None:
        """Take a CameraInfo. A useless one displaces no good one, and none displaces a calibration file."""
        try:
            self._infos.add(Camera.from_info(message))
        except (ValueError, TypeError, AttributeError) as error:
            self._infos.problem = f"camera_info is unusable: {error}"

    def process(self, depth: np.ndarray, stamp_s: float = 0.0, allocate: Allocate | None = None) -> Frame:
        """Upscale uint16 or float `depth`, into `allocate(shape, dtype)` if given. May raise FrameError."""
        try:
            dtype = depth_dtype(depth)
        except ValueError as error:
            raise FrameError(UNSUPPORTED, str(error)) from None
        scale, (height, width) = self.settings.scale, depth.shape
        check_declared_size(height, width, scale)
        unit_m = unit_of(dtype, self.settings.input.unit_m)

        try:
            view, problem = self._view_for(depth.shape), ""
        except ValueError as error:
            view, problem = None, str(error)
        z = depth
        if self.settings.input.radial:
            if view is None:
                raise FrameError(UNCALIBRATED, f"input.radial needs a calibration, but {problem}")
            z = view.range_to_z(depth)

        out = (allocate or np.empty)((height * scale, width * scale), np.dtype(dtype))
        result = self.upscaler(z, gain=unit_m / unit_of(dtype), out=out)
        notices = self._view_notices(view) + self._unit_notices(depth, unit_m)
        include_filled = self.settings.cloud.include_filled
        return Frame(result, problem, notices, view, stamp_s, self._rate_limit, include_filled)

    def _view_for(self, shape: tuple[int, ...]) -> View:
        if not self._calibrations:
            raise ValueError(f"{self._infos.problem}; input.calibration can supply a calibration file")
        calibration = self._calibrations.fitting(shape[1], shape[0])
        if self._view is None or (self._view.calibration, self._view.shape) != (calibration, shape):
            self._view = View(calibration, shape, self.rectified, self.settings, self.upscaler.workers)
        return self._view

    def _view_notices(self, view: View | None) -> list[str]:
        if view is None:
            return []
        calibration, (height, width) = view.calibration, view.shape
        if self.rectified:
            choice = "rectified: the cloud uses P and ignores D"
        else:
            choice = "not rectified: the cloud uses K" + (
                " and undoes D" if any(calibration.d) else ", as D is zero"
            )
        by_name = self.settings.input.rectification == "auto"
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
