"""What replay_node can play. Each source yields its frames, from the start, at every call of `shots`."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from sensor_msgs.msg import CameraInfo, CompressedImage, Image, RegionOfInterest

from depthsr_ros.base.depth import depth_dtype, from_metres, to_metres
from depthsr_ros.base.errors import FrameError
from depthsr_ros.files.calibration import read_calibration
from depthsr_ros.geometry.camera import Camera
from depthsr_ros.nodes.runtime.messages import image_message, info_message
from depthsr_ros.nodes.runtime.settings import ReplaySettings
from depthsr_ros.recordings.recording import FIND_COLOUR, RecordedFrame, Recording

_CACHE_BYTES = 256 << 20
# Rendering is slower than the camera, so one period of its motion is rendered ahead.
_MAX_SIMULATED_FRAMES = 60


@dataclass(frozen=True)
class Shot:
    image: Any
    info: CameraInfo | None
    recorded_ns: int | None = None
    """When a bag recorded it. Without this, it is stamped as it goes out."""
    colour: Any = None


class SimulatedSource:
    def __init__(self, settings: ReplaySettings) -> None:
        from depthsr_ros.simulation.camera import SimulatedCamera

        if settings.rgb not in ("", FIND_COLOUR):
            raise ValueError(
                f"the simulated camera has its own colour, so set rgb to {FIND_COLOUR}, or give a source"
            )
        camera = SimulatedCamera(settings.width, settings.height, settings.seed)
        info = info_message(Camera.pinhole(settings.width, settings.height, *camera.intrinsics))
        count = min(max(round(camera.period_s * settings.rate_hz), 1), _MAX_SIMULATED_FRAMES)
        times_s = np.linspace(0, camera.period_s, count, endpoint=False)[: settings.max_frames or None]
        self._shots = [
            Shot(
                _in_ros_units(camera.frame(t), 0.0, settings.encoding),
                info,
                colour=image_message(camera.picture(t)) if settings.rgb else None,
            )
            for t in times_s
        ]

    def shots(self) -> Iterator[Shot]:
        return iter(self._shots)


class FileSource:
    """A file that cannot be read is left out, and `warn` is told once."""

    def __init__(self, recording: Recording, settings: ReplaySettings, warn: Callable[[str], object]) -> None:
        self._recording, self._settings, self._warn = recording, settings, warn
        self._camera = read_calibration(settings.calibration) if settings.calibration else None
        self._cache: dict[str, Shot | None] = {}
        self._cached_bytes = 0

    def shots(self) -> Iterator[Shot]:
        return filter(None, map(self._shot, self._recording.frames()))

    def _shot(self, frame: RecordedFrame) -> Shot | None:
        if frame.name in self._cache:
            return self._cache[frame.name]
        try:
            image = _in_ros_units(frame.read(), frame.unit_m, self._settings.encoding)
        except FrameError as error:
            if self._recording.frame_count == 1:
                raise
            self._warn(f"Skipped {error}")
            self._cache[frame.name] = None
            return None
        size = image.width, image.height
        camera = self._camera.sized(*size) if self._camera else self._pinhole(*size)
        shot = Shot(image, info_message(camera) if camera else None, colour=self._colour(frame))
        if self._cached_bytes < _CACHE_BYTES:
            self._cache[frame.name] = shot
            self._cached_bytes += len(image.data) + (len(shot.colour.data) if shot.colour else 0)
        return shot

    def _colour(self, frame: RecordedFrame) -> Image | None:
        try:
            return image_message(frame.colour.read()) if frame.colour else None
        except FrameError as error:
            self._warn(f"Skipped {error}")
            return None

    def _pinhole(self, width: int, height: int) -> Camera | None:
        given = self._settings
        cx = (width - 1) / 2 if given.cx < 0 else given.cx
        cy = (height - 1) / 2 if given.cy < 0 else given.cy
        return Camera.pinhole(width, height, given.fx, given.fy or given.fx, cx, cy) if given.fx else None


class BagSource:
    """Frames go out as they were recorded, malformed ones too; but counts of a unit go out as metres."""

    def __init__(self, recording: Recording) -> None:
        self._recording = recording

    def shots(self) -> Iterator[Shot]:
        last_colour = None
        for frame in self._recording.frames():
            if frame.message is None or (image := self._image(frame)) is None:
                continue
            colour = frame.colour and frame.colour.message
            # One image may be the nearest to several frames, but a driver sends it once.
            new_colour = _ros2_image(colour) if colour is not None and colour is not last_colour else None
            last_colour = colour
            info = _ros2_info(frame.info) if frame.info else None
            yield Shot(image, info, frame.recorded_ns, new_colour)

    def _image(self, frame: RecordedFrame) -> Any:
        if not frame.unit_m:
            return _ros2_image(frame.message)
        try:
            return _with_header(_in_ros_units(frame.read(), frame.unit_m, "32FC1"), frame.message.header)
        except FrameError:
            return None


def _ros2_image(recorded: Any) -> Any:
    if hasattr(recorded, "format"):
        image = CompressedImage(format=recorded.format)
    else:
        sizes = {name: int(getattr(recorded, name)) for name in ("height", "width", "step", "is_bigendian")}
        image = Image(encoding=recorded.encoding, **sizes)
    image.data.frombytes(memoryview(recorded.data))
    return _with_header(image, recorded.header)


def _with_header(image: Any, header: Any) -> Any:
    image.header.frame_id = header.frame_id
    image.header.stamp.sec, image.header.stamp.nanosec = int(header.stamp.sec), int(header.stamp.nanosec)
    return image


def _ros2_info(recorded: Any) -> CameraInfo:
    """Field by field, with no judgement: that is for whoever subscribes."""
    matrices = {
        name: list(map(float, getattr(recorded, name if hasattr(recorded, "k") else name.upper())))
        for name in "dkrp"
    }
    sizes = {name: int(getattr(recorded, name)) for name in ("height", "width", "binning_x", "binning_y")}
    roi = {name: int(getattr(recorded.roi, name)) for name in ("x_offset", "y_offset", "height", "width")}
    return CameraInfo(
        distortion_model=recorded.distortion_model,
        roi=RegionOfInterest(do_rectify=bool(recorded.roi.do_rectify), **roi),
        **matrices,
        **sizes,
    )


def _in_ros_units(depth: np.ndarray, unit_m: float, encoding: str) -> Image:
    """16UC1 millimetres or 32FC1 metres."""
    metres = to_metres(depth, unit_m, keep_infinite=True)
    return image_message(from_metres(metres, depth_dtype(depth, encoding)))
