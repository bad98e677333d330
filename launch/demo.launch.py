"""A simulated ToF camera through the upscaler: ros2 launch depthsr_ros demo.launch.py"""

from depthsr_ros.nodes.launching.actions import describe
from depthsr_ros.nodes.launching.plans import DEMO
from launch import LaunchDescription


def generate_launch_description() -> LaunchDescription:
    return describe(DEMO)
