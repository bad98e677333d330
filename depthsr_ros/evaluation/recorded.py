"""The protocols for a real recording: what we do for this camera, beside the filters that people use."""

from __future__ import annotations

import importlib.util
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial

import numpy as np

from depthsr_ros.evaluation import realsense
from depthsr_ros.evaluation.baselines import smoothed
from depthsr_ros.evaluation.clip import Clip
from depthsr_ros.evaluation.figures import surfaces
from depthsr_ros.evaluation.later_frames import Filter, MovingJudge, StillJudge, is_still
from depthsr_ros.evaluation.tables import Table
from depthsr_ros.files.calibration import read_calibration
from depthsr_ros.geometry.calibrations import Calibrations
from depthsr_ros.geometry.camera import Camera
from depthsr_ros.settings import Settings
from depthsr_ros.stream import Stream

RECORDING_PROTOCOLS = ("recording", "still", "moving")
"""The first chooses between the others, from the frames."""
LEAST_SCORED_SHARE = 0.25
"""Of the pixels with depth. With fewer, the reference is not to be trusted."""
_ASSUMED_FOCAL_SHARE = 0.8


def recording_protocol(
    clip: Clip,
    protocol: str,
    settings: Settings,
    intrinsics: Sequence[float] | None,
    say: Callable[[str], None],
    save_picture: Callable[[str, np.ndarray], None] | None = None,
) -> Iterator[Table]:
    camera = _camera(clip, settings, intrinsics, say)
    lens = camera.k[0], camera.k[4], camera.k[2], camera.k[5]
    if protocol == "recording":
        protocol = "still" if is_still(clip.frames) else "moving"
    judge = StillJudge(clip.frames) if protocol == "still" else MovingJudge(clip.frames, lens)
    scored_share = judge.scored_share / np.isfinite(clip.frames[judge.shown]).mean()
    if scored_share < LEAST_SCORED_SHARE:
        advice = "does the camera move?" if protocol == "still" else "move slowly, and check the intrinsics"
        raise ValueError(
            f"later frames agree with only {scored_share:.0%} of the depth, too little to score; {advice}"
        )
    rows, shown = [], {}
    for name, method in _filters(clip, settings, camera, say).items():
        figures, shown[name] = judge(method)
        rows.append({"method": name, **figures})
    if save_picture:
        save_picture(protocol, surfaces({"Reference": judge.reference, **shown}, lens))
    height, width = clip.frames[0].shape
    say(f"{len(clip.frames)} frames of {width}x{height}; {scored_share:.0%} of their depth is scored.")
    yield Table(f"{protocol.capitalize()} recording", rows)


def _camera(
    clip: Clip, settings: Settings, intrinsics: Sequence[float] | None, say: Callable[[str], None]
) -> Camera:
    height, width = clip.frames[0].shape
    if intrinsics and settings.input.calibration:
        raise ValueError("give either --intrinsics or --input.calibration, not both")
    given = read_calibration(settings.input.calibration) if settings.input.calibration else intrinsics
    if not (given or clip.camera):
        focal_px = _ASSUMED_FOCAL_SHARE * max(width, height)
        say(f"No --intrinsics or --input.calibration: assuming a focal length of {focal_px:.0f} pixels.")
        given = focal_px, focal_px, (width - 1) / 2, (height - 1) / 2
    return Calibrations(given or clip.camera).fitting(width, height).camera.resized(width, height)


def _filters(
    clip: Clip, settings: Settings, camera: Camera, say: Callable[[str], None]
) -> Mapping[str, Filter]:
    filters: dict[str, Filter] = {"Raw": iter, "Bilateral, 7 x 7": partial(map, smoothed)}
    if importlib.util.find_spec("pyrealsense2"):
        filters["librealsense spatial"] = partial(realsense.filtered, temporal=False)
        filters["librealsense spatial, temporal"] = partial(realsense.filtered, temporal=True)
    else:
        say("librealsense's filters are left out: pyrealsense2 is not installed.")
    settings = settings.updated({"scale": 1, "input.unit_m": 0.0, "input.calibration": ""})
    stream = Stream(settings, intrinsics=camera, topic=clip.topic)
    filters["depthsr Upscaler"] = lambda frames: (stream.upscaler(frame).depth for frame in frames)
    filters["depthsr Stream"] = lambda frames: (
        stream(frame, stamp_s=stamp_s).depth for frame, stamp_s in zip(frames, clip.stamps_s, strict=False)
    )
    return filters
