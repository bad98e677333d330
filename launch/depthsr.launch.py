"""The upscaler on a live camera: ros2 launch depthsr_ros depthsr.launch.py camera:=realsense rviz:=true"""

from depthsr_ros.nodes.launching.actions import describe
from depthsr_ros.nodes.launching.plans import LIVE
from launch import LaunchDescription


def generate_launch_description() -> LaunchDescription:
    return describe(LIVE)
