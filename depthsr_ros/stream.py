"""One camera's frames: units, calibration, fusion, upscaling and the cloud. Shared by the node and bags."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from depthsr_ros.base.depth import depth_dtype, has_depth, to_metres, unit_of
from depthsr_ros.base.errors import TOO_LARGE, UNCALIBRATED, UNSUPPORTED, FrameError, check_declared_size
from depthsr_ros.base.mask import FILLED
from depthsr_ros.base.rate_limit import RateLimit
from depthsr_ros.files.calibration import read_calibration
from depthsr_ros.fusion.fuser import Fuser, FusionReport, Source
from depthsr_ros.geometry import cloud, lens
from depthsr_ros.geometry.calibrations import Calibrations
from depthsr_ros.geometry.camera import Camera
from depthsr_ros.geometry.points import Allocate
from depthsr_ros.geometry.view import View
from depthsr_ros.messages import rvl
from depthsr_ros.messages.topics import is_rectified
from depthsr_ros.settings import Settings
from depthsr_ros.upscaler import Result, Upscaler

_PLAUSIBLE_MEDIAN_M = (0.05, 50.0)


@dataclass(frozen=True)
class Frame:
    """One upscaled frame. The mask and the cloud cost nothing until they are asked for."""

    result: Result
    settings: Settings
    stamp_s: float
    frame_id: str
    camera_problem: str
    """Why there is no camera and no cloud, or why the calibration may be out of date; else empty."""
    notices: list[str]
    """For the log. A stream gives each once."""
    fusion: FusionReport
    _view: View | None
    _cloud_is_due: bool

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

    def cloud(self, allocate: Allocate = np.empty) -> np.ndarray | None:
        """float32 (rows, columns, 3) in metres, one row if compact; None if `cloud.max_rate_hz` skips it.

        Raises ValueError without a calibration, and for a cloud over the size limit.
        """
        if self._view is None:
            raise FrameError(UNCALIBRATED, f"a cloud needs a calibration, but {self.camera_problem}")
        if not self._cloud_is_due:
            return None
        try:
            projector = self._view.projector
        except ValueError as error:
            raise FrameError(TOO_LARGE, str(error)) from None
        return projector(self.depth, None if self.settings.cloud.include_filled else self._filled, allocate)

    @cached_property
    def _filled(self) -> np.ndarray:
        return np.ascontiguousarray(self.result.input_mask == FILLED)


class Stream:
    """Follows one camera. Takes `Upscaler`'s settings and keywords, and is ready once constructed.

    The calibration is `intrinsics`, a `Camera` or (fx, fy, cx, cy) in pixels of the first frame; or else the
    file in `input.calibration`; or else the one in `infos` that fits each frame. `topic` tells whether the
    images are rectified.
    """

    def __init__(
        self,
        settings: Settings | None = None,
        *,
        intrinsics: Camera | Sequence[float] | None = None,
        infos: Calibrations | None = None,
        topic: str = "",
        **keywords: Any,
    ) -> None:
        self.settings = settings = (settings or Settings()).updated(keywords)
        self.rectified = is_rectified(topic, settings.input.rectification)
        if settings.input.calibration:
            if intrinsics is not None:
                raise ValueError("give either intrinsics or input.calibration, not both")
            intrinsics = read_calibration(settings.input.calibration)
        self._calibrations = Calibrations(intrinsics) if intrinsics is not None or infos is None else infos
        self._view: View | None = None
        self._reported: deque[str] = deque(maxlen=32)
        self._unit_reported = False
        self.upscaler = Upscaler(
            settings.for_upscaler(), **({"input.unit_m": 0} if settings.input.radial else {})
        )
        frames = settings.fusion.frames
        self._fuser = Fuser(frames, self.upscaler.workers) if frames > 1 else None
        cloud.compile_kernels(self.upscaler.workers)
        lens.compile_kernels()
        rvl.compile_kernels()
        self.reset()

    def __call__(
        self, depth: np.ndarray, stamp_s: float = 0.0, *, frame_id: str = "", allocate: Allocate = np.empty
    ) -> Frame:
        """Upscale the next frame, uint16 or float, into `allocate(shape, dtype)`. May raise FrameError."""
        depth = np.asarray(depth)
        try:
            dtype = depth_dtype(depth, self.settings.output.encoding)
        except ValueError as error:
            raise FrameError(UNSUPPORTED, str(error)) from None
        scale, (height, width) = self.settings.scale, depth.shape
        check_declared_size(height, width, scale)
        unit_m = unit_of(depth.dtype, self.settings.input.unit_m)

        try:
            calibration, _, problem = self._calibrations.fitting(width, height, frame_id)
            view = self._view_for(calibration, depth.shape)
        except ValueError as error:
            view, problem = None, str(error)
        z = depth
        if self.settings.input.radial:
            if view is None:
                raise FrameError(UNCALIBRATED, f"input.radial needs a calibration, but {problem}")
            z = view.range_to_z(to_metres(depth, unit_m, keep_infinite=True))

        out = allocate((height * scale, width * scale), np.dtype(dtype))
        if self._fuser:
            self._fuser.expect(Source(depth.shape, frame_id, view.optics if view else None), stamp_s)
        result = self.upscaler(z, out=out, fuser=self._fuser)
        fusion = self._fuser.report if self._fuser else FusionReport()
        notices = self._view_notices(view) + self._unit_notices(depth, unit_m)
        cloud_is_due = view is not None and self._rate_limit.admits(stamp_s)
        return Frame(result, self.settings, stamp_s, frame_id, problem, notices, fusion, view, cloud_is_due)

    def cloud_is_due(self, stamp_s: float) -> bool:
        """Whether a frame with this stamp would get a cloud, so that one that would not can be spared."""
        return self._rate_limit.is_due(stamp_s)

    def reset(self) -> None:
        """Forget earlier frames. The calibration stays."""
        self._rate_limit = RateLimit(self.settings.cloud.max_rate_hz)
        if self._fuser:
            self._fuser.reset()

    def _view_for(self, calibration: Camera, shape: tuple[int, ...]) -> View:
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
