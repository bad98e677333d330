"""What every kind of recording offers."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from depthsr_ros.base.depth import to_metres
from depthsr_ros.base.errors import FrameError
from depthsr_ros.geometry.camera import Camera
from depthsr_ros.messages.pairing import Colour

_Kind = TypeVar("_Kind", bound="Recording")
FIND_COLOUR = "auto"
MAX_COLOUR_GAP_S = 0.02
"""At 30 Hz the nearest colour frame is at most 17 ms away."""


@dataclass(frozen=True)
class RecordedFrame:
    """Nothing is decoded until it is read, so stepping over a frame is cheap."""

    name: str
    read: Callable[[], np.ndarray]
    """The stored values: uint16 or float32 (rows, columns). May raise FrameError."""
    unit_m: float
    """Metres per stored value, as `input.unit_m` has it: 0 means mm for integers and metres for floats."""
    stamp_s: float | None = None
    """The header's stamp, or the time recorded if that is 0. For a file, the time in its name, if any."""
    frame_id: str = ""
    colour: Colour | None = None
    path: Path | None = None
    """Files only; the rest are for bags only."""
    recorded_ns: int | None = None
    message: Any = None
    """None if it cannot be deserialised."""
    info: Any = None
    """The latest CameraInfo; for frames before the first, the first."""

    @property
    def camera(self) -> Camera | None:
        """None if the recording has no usable calibration."""
        try:
            return Camera.from_info(self.info) if self.info else None
        except ValueError:
            return None

    def read_metres(self) -> np.ndarray:
        """float32, NaN for no depth. A frame with no depth at all raises FrameError too."""
        metres = to_metres(self.read(), self.unit_m)
        if np.isnan(metres).all():
            raise FrameError("empty", f"{self.name} holds no depth")
        return metres


class Recording(ABC):
    """Use it as a context manager."""

    path: Path
    frame_count: int
    unit_m: float
    """As in each of its frames."""
    topic: str = ""
    """A bag's depth topic, whose name says whether it is rectified. Empty for files."""
    colour_source: str = ""
    """The topic or folder that colour comes from; empty if there is none."""
    passed_over: list[str]
    """For the user: a sentence for each kind of image that is not taken as depth."""

    def __enter__(self: _Kind) -> _Kind:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @abstractmethod
    def frames(self) -> Iterator[RecordedFrame]:
        """In order, and from the start at each call."""

    @abstractmethod
    def close(self) -> None: ...
