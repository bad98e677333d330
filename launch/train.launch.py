"""Builds a dictionary, and exits: ros2 launch depthsr_ros train.launch.py output:=mine.npz scale:=2"""

from pathlib import Path

from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch_ros.actions import Node

from depthsr_ros.files.parameter_file import read_parameters
from depthsr_ros.training.trainer_settings import TrainerSettings
from launch import Action, LaunchContext, LaunchDescription

NAME = "depthsr_trainer"


def generate_launch_description() -> LaunchDescription:
    optional = {
        "scale": "The scale to train for.",
        "source": "What to learn from; without it, generated scenes.",
        "params_file": "A parameter file with further settings.",
    }
    return LaunchDescription(
        [
            DeclareLaunchArgument("output", description="The dictionary file to write."),
            *(
                DeclareLaunchArgument(name, default_value="", description=text)
                for name, text in optional.items()
            ),
            OpaqueFunction(function=_trainer),
        ]
    )


def _trainer(context: LaunchContext) -> list[Action]:
    given = context.launch_configurations
    parameters = (
        read_parameters(Path(given["params_file"]).expanduser(), NAME) if given["params_file"] else {}
    )
    parameters |= TrainerSettings.parsed(given)
    return [
        Node(
            package="depthsr_ros",
            executable="trainer_node",
            name=NAME,
            parameters=[parameters],
            output="screen",
        )
    ]
