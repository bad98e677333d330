"""A bag through the upscaler, in simulated time: ros2 launch depthsr_ros bag.launch.py bag:=recording"""

from depthsr_ros.nodes.launching.actions import describe
from depthsr_ros.nodes.launching.plans import BAG
from launch import LaunchDescription


def generate_launch_description() -> LaunchDescription:
    return describe(BAG)
