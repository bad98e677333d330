"""One camera's frames: units, calibration, fusion, upscaling and the cloud. Shared by the node and bags."""

from __future__ import annotations

import math
import numbers
import reprlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from depthsr_ros.base.colour import checked_colour
from depthsr_ros.base.depth import MILLIMETRE_M, MOST_COUNTS, depth_dtype, to_metres, unit_of
from depthsr_ros.base.errors import (
    MALFORMED,
    TOO_LARGE,
    UNCALIBRATED,
    UNSUPPORTED,
    FrameError,
    check_declared_size,
)
from depthsr_ros.base.rate_limit import RateLimit
from depthsr_ros.files.calibration import read_calibration
from depthsr_ros.fusion.fuser import Fuser, FusionReport, Source
from depthsr_ros.geometry import cloud, lens, points
from depthsr_ros.geometry.calibrations import Calibrations
from depthsr_ros.geometry.camera import Camera
from depthsr_ros.geometry.notices import Notices
from depthsr_ros.geometry.points import Allocate
from depthsr_ros.geometry.view import View
from depthsr_ros.messages import rvl
from depthsr_ros.messages.pairing import Colour
from depthsr_ros.messages.topics import is_rectified, is_x_forward
from depthsr_ros.settings import Settings
from depthsr_ros.upscaler import Result, Upscaler

_UINT16_RANGE_M = 0.5 * MILLIMETRE_M, MOST_COUNTS * MILLIMETRE_M  # What the image drops, the cloud drops too.


@dataclass(frozen=True)
class Frame:
    """One upscaled frame, the caller's to keep. The cloud costs nothing until it is asked for."""

    result: Result
    settings: Settings
    stamp_s: float
    frame_id: str
    camera_problem: str
    """Why there is no camera and no cloud, or why the calibration may be out of date; else empty."""
    rgb_problem: FrameError | None
    """Why a `Colour` was left out."""
    notices: list[str]
    """For the log. A stream gives each once."""
    fusion: FusionReport
    _view: View | None
    _cloud_is_due: bool
    _colours: np.ndarray
    _image_dtype: np.dtype

    @property
    def depth(self) -> np.ndarray:
        """uint16 millimetres or float32 metres, as `output.encoding` says."""
        return self.result.depth

    @property
    def mask(self) -> np.ndarray:
        return self.result.mask

    @property
    def camera(self) -> Camera | None:
        """The calibration of `depth`."""
        return self._view.camera if self._view else None

    def cloud(self, allocate: Allocate | None = None, *, coloured: bool | None = None) -> np.ndarray | None:
        """float32 (rows, columns, 3) in metres, one row if compact; None if `cloud.max_rate_hz` skips it.

        `coloured`, which is `rgb.enabled` unless given, adds packed colour as a fourth field.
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
        settings = self.settings.cloud
        return projector(
            self.result.metres,
            mask=None if settings.include_filled else self.mask,
            colours=self._colours if (self.settings.rgb.enabled if coloured is None else coloured) else None,
            x_forward=is_x_forward(self.frame_id, settings.axes),
            within_m=_UINT16_RANGE_M if self._image_dtype == np.uint16 else (0, np.inf),
            allocate=allocate,
        )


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
        self._notices = Notices(settings.input, self.rectified)
        self.upscaler = Upscaler(
            settings.for_upscaler(), **({"input.unit_m": 0} if settings.input.radial else {})
        )
        frames = settings.fusion.frames
        self._fuser = Fuser(frames, self.upscaler.workers) if frames > 1 else None
        if settings.rgb.enabled:
            self.upscaler.compile_guidance()
        cloud.compile_kernels(self.upscaler.workers)
        lens.compile_kernels()
        points.compile_kernels()
        rvl.compile_kernels()
        self.reset()

    def __call__(
        self,
        depth: np.ndarray,
        stamp_s: float = 0.0,
        *,
        rgb: np.ndarray | Colour | None = None,
        frame_id: str = "",
        allocate: Allocate | None = None,
    ) -> Frame:
        """Upscale the next frame, uint16 or float, into `allocate(shape, dtype)`. May raise FrameError.

        An unfit `rgb` array raises too. An unfit `Colour`, as paired from a topic or a folder, is left out.
        """
        if not isinstance(stamp_s, numbers.Real):
            raise FrameError(MALFORMED, f"stamp_s must be a number of seconds, not {reprlib.repr(stamp_s)}")
        if not math.isfinite(stamp_s):  # A wild stamp costs the history, and never the frame.
            stamp_s = math.nan
        depth = np.asarray(depth)
        try:
            dtype = depth_dtype(depth, self.settings.output.encoding)
        except ValueError as error:
            raise FrameError(UNSUPPORTED, str(error)) from None
        scale, (height, width) = self.settings.scale, depth.shape
        check_declared_size(height, width, scale)
        unit_m = unit_of(depth.dtype, self.settings.input.unit_m)
        picture, rgb_problem = self._picture(rgb, depth.shape, frame_id)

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

        out = (allocate or self.upscaler.new_image)((height * scale, width * scale), np.dtype(dtype))
        if self._fuser:
            self._fuser.expect(Source(depth.shape, frame_id, view.optics if view else None), stamp_s)
        result = self.upscaler(z, picture, out=out, fuser=self._fuser)
        cloud_is_due = view is not None and self._rate_limit.admits(stamp_s)
        picture = picture if cloud_is_due else None
        return Frame(
            result,
            self.settings,
            stamp_s,
            frame_id,
            camera_problem=problem,
            rgb_problem=rgb_problem,
            notices=self._notices.about(depth, unit_m, view),
            fusion=self._fuser.report if self._fuser else FusionReport(),
            _view=view,
            _cloud_is_due=cloud_is_due,
            # Packed now, since the caller may reuse the picture's memory.
            _colours=points.GREY if picture is None else points.pack_colours(picture, out.shape),
            _image_dtype=dtype,
        )

    def cloud_is_due(self, stamp_s: float) -> bool:
        """Whether a frame with this stamp would get a cloud, so that one that would not can be spared."""
        return self._rate_limit.is_due(stamp_s)

    def reset(self) -> None:
        """Forget earlier frames. The calibration stays."""
        self._rate_limit = RateLimit(self.settings.cloud.max_rate_hz)
        if self._fuser:
            self._fuser.reset()

    def _picture(
        self, rgb: np.ndarray | Colour | None, shape: tuple[int, ...], frame_id: str
    ) -> tuple[np.ndarray | None, FrameError | None]:
        if isinstance(rgb, Colour):
            try:
                return rgb.picture_for(shape, "" if self.settings.rgb.any_frame else frame_id), None
            except FrameError as error:
                return None, FrameError(error.cause, str(error))  # Without the traceback, which holds frames.
        return None if rgb is None else checked_colour(rgb, shape), None

    def _view_for(self, calibration: Camera, shape: tuple[int, ...]) -> View:
        if self._view is None or (self._view.calibration, self._view.shape) != (calibration, shape):
            self._view = View(calibration, shape, self.rectified, self.settings, self.upscaler.workers)
        return self._view
