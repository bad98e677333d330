"""The parameters of replay_node and preview_node. The upscaler's are the pipeline's own."""

from __future__ import annotations

from dataclasses import dataclass

from depthsr_ros.base.declaration import Group, setting


@dataclass(frozen=True)
class ReplaySettings(Group):
    source: str = setting("", "A bag, a depth image or a folder of them; empty plays a simulated ToF camera.")
    loop: bool = setting(True, "Start again at the end; false exits there.")
    max_frames: int = setting(0, "Exit after this many frames; 0 means no limit.", (0, 2**31 - 1))
    wait_for_subscriber: bool = setting(False, "Hold the first frame until the images have a subscriber.")
    rgb: str = setting(
        "",
        "Colour to publish on rgb: a topic, a folder, or auto for what the source has; empty is none.",
    )

    speed: float = setting(1.0, "Bags: multiplies the recorded rate.", (0.001, 1000))
    clock: bool = setting(True, "Bags: publish the recorded time on /clock.")
    topic: str = setting("", "Bags: the depth topic; empty finds it.")
    info_topic: str = setting("", "Bags: its camera_info topic; empty finds it.")

    rate_hz: float = setting(30.0, "Files and simulation: frames a second.", (0.01, 1000))
    frame_id: str = setting("camera_depth_optical_frame", "Files and simulation: the frame in each header.")
    encoding: str = setting(
        "auto",
        "Files and simulation: auto publishes integers as 16UC1 and floats as 32FC1.",
        choices=("auto", "16UC1", "32FC1"),
    )
    unit_m: float = setting(
        0.0, "Metres per count; 0 means the bag's own, or else mm for integers and m for floats.", (0, 1000)
    )
    calibration: str = setting("", "Files: a calibration file, instead of fx, fy, cx and cy.")
    fx: float = setting(0.0, "Files: focal length in pixels; 0 publishes no camera_info.", (0, 1e6))
    fy: float = setting(0.0, "Files: vertical focal length; 0 means fx.", (0, 1e6))
    cx: float = setting(-1.0, "Files: principal point's column; -1 means the middle.", (-1, 1e6))
    cy: float = setting(-1.0, "Files: principal point's row; -1 means the middle.", (-1, 1e6))
    width: int = setting(320, "Simulation: columns.", (16, 1920))
    height: int = setting(240, "Simulation: rows.", (16, 1200))
    seed: int = setting(0, "Simulation: chooses the room.", (0, 2**31 - 1))

    def __post_init__(self) -> None:
        if not self.fx and (self.fy or self.cx >= 0 or self.cy >= 0):
            raise ValueError("fy, cx and cy need fx")
        if self.fx and self.calibration:
            raise ValueError("give either calibration or fx, not both")


@dataclass(frozen=True)
class PreviewSettings(Group):
    near_m: float = setting(0.0, "The depth drawn red, if far_m is set.", (0, 1000))
    far_m: float = setting(0.0, "The depth drawn blue; 0 fits both ends to each frame.", (0, 1000))
    max_rate_hz: float = setting(10.0, "Draw at most this many pictures a second; 0 means all.", (0, 1000))

    def __post_init__(self) -> None:
        if 0 < self.far_m <= self.near_m:
            raise ValueError("far_m must be above near_m, or 0 to fit each frame")
