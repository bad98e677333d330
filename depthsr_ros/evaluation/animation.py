"""A simulated stereo camera's frames beside what a `Stream` makes of them, as a GIF."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import cv2
from PIL import Image

from depthsr_ros.evaluation.figures import lit_side_by_side
from depthsr_ros.messages.preview import depth_range
from depthsr_ros.settings import Settings
from depthsr_ros.simulation.sensors import STEREO
from depthsr_ros.simulation.sequence import SWAY_PERIOD_S, Rig, room_sequence
from depthsr_ros.stream import Stream

_RIG = Rig(STEREO, truth_scale=1)
_RATE_HZ = 20
"""A GIF counts in hundredths of a second."""
_SETTLING_FRAMES = 10
_COLOURS = 128
_NO_DITHER: Any = 0
"""Pillow 9.0 has no `Image.Dither`."""


def write_fusion_animation(path: Path, settings: Settings) -> None:
    """One sway of the camera through a room, which loops."""
    stream = Stream(settings, intrinsics=_RIG.intrinsics(), output={"encoding": "32FC1"})
    shots = list(room_sequence(_RIG, round(SWAY_PERIOD_S * _RATE_HZ), rate_hz=_RATE_HZ))
    whole_range, pictures = depth_range(shots[0].truth), []
    for index in range(-_SETTLING_FRAMES, len(shots)):
        raw = shots[index].depth
        fused = stream(raw, SWAY_PERIOD_S + index / _RATE_HZ).depth
        if index >= 0:
            panels = {"Raw": (raw, _RIG.intrinsics()), "Fused": (fused, _RIG.intrinsics(settings.scale))}
            bgr = lit_side_by_side(panels, whole_range)
            pictures.append(Image.fromarray(cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB)))
    # One palette for all, or the colours themselves would flicker.
    palette = pictures[0].quantize(_COLOURS)
    first, *others = (picture.quantize(palette=palette, dither=_NO_DITHER) for picture in pictures)
    first.save(path, "GIF", save_all=True, append_images=others, duration=1000 // _RATE_HZ, loop=0)
