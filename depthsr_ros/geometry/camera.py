"""A camera's calibration, for one image size. Pixel centres lie at whole coordinates."""

from __future__ import annotations

import re
from dataclasses import asdict, dataclass, replace
from typing import Any

Numbers = tuple[float, ...]

_IDENTITY = (1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0)
# Far beyond any lens, and close enough that no ray overflows float32.
_MIN_FOCAL_PX, _MAX_ENTRY = 1e-3, 1e9
_MOST_OFF_CENTRE = 0.12  # Of a side. An Azure Kinect has 0.107; a 640 wide camera in an 848 image, 0.123.
# Other programs' names for ROS's lens models, in lower case and without punctuation. librealsense undoes its
# "Inverse Brown Conrady" as it does the plain model, and its ROS driver publishes all three as plumb_bob.
_ROS_MODELS = {
    "plumb_bob": "plumbbob|radtan|radialtangential|opencv|(inverse|modified)?brown(conrady)?",
    "rational_polynomial": "rational(polynomial)?",
    "equidistant": "equi(distant)?|(opencv)?fisheye|kannalabrandt[48]?",
}


def ros_model(name: str) -> str:
    """The lens model as ROS names it; an unknown name stays as it is."""
    plain = re.sub("[^a-z0-9]", "", name.lower()).removeprefix("rs2").removeprefix("distortion")
    return next((model for model, names in _ROS_MODELS.items() if re.fullmatch(names, plain)), name.strip())


@dataclass(frozen=True)
class Camera:
    """The fields of a CameraInfo, with binning and ROI folded in. Matrices are flat, row by row."""

    width: int
    height: int
    distortion_model: str
    d: Numbers
    k: Numbers
    r: Numbers
    p: Numbers

    @classmethod
    def pinhole(cls, width: int, height: int, fx: float, fy: float, cx: float, cy: float) -> Camera:
        k = _floats((fx, 0, cx, 0, fy, cy, 0, 0, 1))
        _check_k(k)
        return cls(int(width), int(height), "plumb_bob", (0.0,) * 5, k, _IDENTITY, _projection_from(k))

    @classmethod
    def from_info(cls, message: Any) -> Camera:
        """Read a ROS 1 or ROS 2 CameraInfo; ValueError says why it is of no use."""
        d, k, r, p = (
            _floats(getattr(message, name)) for name in ("dkrp" if hasattr(message, "k") else "DKRP")
        )
        for name, matrix, size in (("K", k, 9), ("R", r, 9), ("P", p, 12)):
            if len(matrix) != size:
                raise ValueError(f"{name} holds {len(matrix)} numbers, not {size}")
        _check_k(k)
        if not _bounded(d):
            raise ValueError("D holds NaN or an absurd value")
        if not (_bounded(p) and min(p[0], p[5]) >= _MIN_FOCAL_PX):
            p = _projection_from(k)
        if not (_bounded(r) and any(r)):
            r = _IDENTITY

        roi = message.roi
        binning_x, binning_y = max(int(message.binning_x), 1), max(int(message.binning_y), 1)
        width = int(roi.width or message.width) // binning_x
        height = int(roi.height or message.height) // binning_y
        if min(width, height) <= 0:
            raise ValueError(f"it gives no image size ({width}x{height})")
        # As image_geometry does it, with no half-pixel term: the other consumers of this info do the same.
        shift_x, shift_y = -int(roi.x_offset) / binning_x, -int(roi.y_offset) / binning_y
        camera = cls(width, height, ros_model(str(message.distortion_model)), d, k, r, p)
        return camera._mapped(1 / binning_x, shift_x, 1 / binning_y, shift_y)

    def resized(self, width: int, height: int) -> Camera:
        """The same view on another grid, whose outer edges are those of this one."""
        x, y = width / self.width, height / self.height
        return replace(self._mapped(x, (x - 1) / 2, y, (y - 1) / 2), width=width, height=height)

    def sized(self, width: int, height: int) -> Camera:
        """For an image of this size, if the calibration gave none. ValueError if it is clearly of another."""
        if self.width:
            return self
        cx, cy = self.k[2] + 0.5, self.k[5] + 0.5
        if max(abs(cx / width - 0.5), abs(cy / height - 0.5)) > _MOST_OFF_CENTRE:
            raise ValueError(
                f"the calibration gives no image size, and its centre ({self.k[2]:g}, {self.k[5]:g}) is far "
                f"from the middle of the {width}x{height} image; add its width and height"
            )
        return replace(self, width=width, height=height)

    def has_shape_of(self, width: int, height: int) -> bool:
        """Whether an image of this size is ours scaled by one factor, but for rounding to whole pixels."""
        return abs(height - self.height * width / self.width) < min(1.0, 0.01 * height)

    def info_fields(self) -> dict[str, Any]:
        """Keywords for a ROS 2 CameraInfo, less header, binning and ROI (which stay zero)."""
        return {
            name: list(value) if isinstance(value, tuple) else value for name, value in asdict(self).items()
        }

    def _mapped(self, gain_x: float, shift_x: float, gain_y: float, shift_y: float) -> Camera:
        """With pixel coordinates taken to gain · coordinate + shift."""

        def mapped(matrix: Numbers) -> Numbers:
            columns = len(matrix) // 3
            top = [gain_x * value for value in matrix[:columns]]
            middle = [gain_y * value for value in matrix[columns : 2 * columns]]
            top[2] += shift_x
            middle[2] += shift_y
            return (*top, *middle, *matrix[2 * columns :])

        return replace(self, k=mapped(self.k), p=mapped(self.p))


def _floats(values: Any) -> Numbers:
    return tuple(map(float, values))


def _bounded(values: Numbers) -> bool:
    return all(abs(value) < _MAX_ENTRY for value in values)


def _check_k(k: Numbers) -> None:
    if not _bounded(k):
        raise ValueError("K holds NaN or an absurd value")
    if min(k[0], k[4]) < 0:
        raise ValueError(
            f"K has a negative focal length ({min(k[0], k[4]):g}), which would mirror the cloud; "
            "drop the minus sign to get ROS's optical frame, with x right and y down"
        )
    if min(k[0], k[4]) < _MIN_FOCAL_PX:
        raise ValueError(f"K has focal lengths {k[0]:g} and {k[4]:g}, so the camera is not calibrated")
    if k[3] or k[6] or k[7]:
        raise ValueError("K is not of the form [fx, skew, cx, 0, fy, cy, 0, 0, 1]; is it transposed?")


def _projection_from(k: Numbers) -> Numbers:
    return (*k[0:3], 0.0, *k[3:6], 0.0, 0.0, 0.0, 1.0, 0.0)
