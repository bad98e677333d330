"""The choices of `camera:=`: each driver's topics under its own launch file's defaults."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Driver:
    depth: str
    rgb: str = ""
    """A picture that shares the depth's view, if the driver has one."""
    depth_for_rgb: str = ""
    """The depth topic that is aligned to `rgb`, where `depth` is not."""
    settings: Mapping[str, Any] = field(default_factory=dict)


_REALSENSE_ALIGNED = "camera/camera/aligned_depth_to_color/image_raw"
_REALSENSE_RGB = "camera/camera/color/image_raw"
# A simulator stamps depth with the sensor's link, whose x is forward, unless the model names another frame.
_SIMULATED = {"cloud.axes": "auto"}

DRIVERS = {
    "azure_kinect": Driver("depth/image_raw", "rgb_to_depth/image_raw"),
    "gazebo": Driver("rgbd_camera/depth_image", "rgbd_camera/image", settings=_SIMULATED),
    "ifm": Driver("ifm3d/camera/distance", settings={"input.radial": True}),
    "kinect": Driver("kinect/depth/image_raw"),
    "kinect2": Driver("kinect2/sd/image_depth_rect", "kinect2/sd/image_color_rect"),
    "oak": Driver("oak/stereo/image_raw", "oak/rgb/image_rect"),
    "openni2": Driver("camera/depth/image_raw", "camera/rgb/image_raw"),
    "orbbec": Driver("camera/depth/image_raw", "camera/color/image_raw"),
    "pmd": Driver("pmd_royale_ros_camera_node/depth_image_0", "pmd_royale_ros_camera_node/gray_image_0"),
    "realsense": Driver("camera/camera/depth/image_rect_raw", _REALSENSE_RGB, _REALSENSE_ALIGNED),
    "realsense_aligned": Driver(_REALSENSE_ALIGNED, _REALSENSE_RGB),
    "webots": Driver("range_finder/image", settings=_SIMULATED),
    "zed": Driver(
        "zed/zed_node/depth/depth_registered",
        "zed/zed_node/rgb/color/rect/image",
        settings={"input.rectification": "rectified"},
    ),
}
