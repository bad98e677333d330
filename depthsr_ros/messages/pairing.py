"""Which colour image goes with a depth frame, live or in a bag."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from depthsr_ros.base.colour import checked_colour
from depthsr_ros.base.errors import FrameError
from depthsr_ros.geometry.calibrations import same_frame
from depthsr_ros.messages.colour_image import decode_colour
from depthsr_ros.messages.image_message import stamp_seconds

UNPAIRED = "no colour of that time"
OTHER_FRAME = "other frame"
OTHER_SHAPE = "other shape"


class Arrival(NamedTuple):
    """A message, and when it was received or recorded."""

    time_s: float
    message: Any

    @property
    def stamp_s(self) -> float:
        """Where a driver stamps nothing, the arrival stands in."""
        return stamp_seconds(self.message) or self.time_s


class Colour(NamedTuple):
    """The colour image that goes with a depth frame."""

    name: str
    read: Callable[[], np.ndarray]
    """uint8 RGB (rows, columns, 3) or grey (rows, columns). May raise FrameError."""
    frame_id: str = ""
    message: Any = None

    def picture_for(self, depth_shape: tuple[int, ...], frame_id: str) -> np.ndarray:
        """Its pixels, or FrameError if they cannot be read or do not show that depth frame's view."""
        if not same_frame(self.frame_id, frame_id):
            raise FrameError(
                OTHER_FRAME,
                f"it is in the frame '{self.frame_id}' and the depth in '{frame_id}'; use depth that is "
                "aligned to the colour, or set rgb.any_frame if the two do share a view",
            )
        picture = self.read()
        try:
            return checked_colour(picture, depth_shape)
        except ValueError as error:
            raise FrameError(OTHER_SHAPE, str(error)) from None


def nearest_colour(
    topic: str, colours: Iterable[Arrival], depth: Arrival, max_offset_s: float
) -> Colour | None:
    """The one stamped nearest to `depth`, if that is near enough. Of equals, the one that came nearest."""

    def offsets_s(colour: Arrival) -> tuple[float, float]:
        return abs(colour.stamp_s - depth.stamp_s), abs(colour.time_s - depth.time_s)

    nearest = min(colours, key=offsets_s, default=None)
    if nearest is None or offsets_s(nearest)[0] > max_offset_s:
        return None
    return Colour(
        topic, partial(decode_colour, nearest.message), nearest.message.header.frame_id, nearest.message
    )
