"""Builds a dictionary, and exits: ros2 launch depthsr_ros train.launch.py output:=mine.npz scale:=2"""

from depthsr_ros.nodes.launching.actions import describe
from depthsr_ros.nodes.launching.plans import TRAIN
from launch import LaunchDescription


def generate_launch_description() -> LaunchDescription:
    return describe(TRAIN)
