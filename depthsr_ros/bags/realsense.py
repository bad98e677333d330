"""What the RealSense SDK's recorder keeps beside the images: their unit and their calibration.

It writes ROS 1 bags up to release 2.56, and .db3 files, with most values as text, in 2.58 and later.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from types import SimpleNamespace
from typing import Any

from depthsr_ros.base.errors import MALFORMED, FrameError

TEXT = "std_msgs/msg/String"
_IMAGE_TOPIC = re.compile(r"(?P<stream>(?P<sensor>.*/device_\d+/sensor_\d+)/\w+)/image/data(/\w+)?")


def unit_topics(image_topic: str) -> list[str]:
    """Where the SDK would record the unit of these images."""
    found = _IMAGE_TOPIC.fullmatch(image_topic)
    return [f"{found['sensor']}/option/Depth{gap}Units/value" for gap in " _"] if found else []


def info_topics(image_topic: str) -> list[str]:
    """Where the SDK would record their calibration. The last holds text."""
    found = _IMAGE_TOPIC.fullmatch(image_topic)
    return [f"{found['stream']}/{part}camera_info" for part in ("info/", "image/", "")] if found else []


def stated_unit_m(messages: Iterable[Any]) -> float:
    """The one unit in these Float32 or String messages; ValueError if there is none, or several."""
    # Six digits undo the rounding to float32.
    units = sorted({float(f"{float(message.data):.6g}") for message in messages})
    if len(units) != 1 or not 0 < units[0] < 1:
        raise ValueError(f"it holds {', '.join(f'{unit:g}' for unit in units) or 'no value'}")
    return units[0]


def info_from_text(text: str) -> SimpleNamespace:
    """A CameraInfo from "width=64;height=48;fx=50;ppx=31;fy=51;ppy=24;model=None;coeffs=0,0,0,0,0"."""
    try:
        fields = dict(entry.split("=", 1) for entry in text.split(";") if entry)
        fx, fy, cx, cy = (float(fields[name]) for name in ("fx", "fy", "ppx", "ppy"))
        return SimpleNamespace(
            header=SimpleNamespace(frame_id=""),
            width=int(fields["width"]),
            height=int(fields["height"]),
            distortion_model=fields["model"],
            d=[float(term) for term in fields["coeffs"].split(",")],
            k=[fx, 0, cx, 0, fy, cy, 0, 0, 1],
            r=[1, 0, 0, 0, 1, 0, 0, 0, 1],
            p=[fx, 0, cx, 0, 0, fy, cy, 0, 0, 0, 1, 0],
            binning_x=0,
            binning_y=0,
            roi=SimpleNamespace(x_offset=0, y_offset=0, width=0, height=0, do_rectify=False),
        )
    except (KeyError, ValueError):
        raise FrameError(MALFORMED, f"{text[:80]!r} is not a calibration") from None
