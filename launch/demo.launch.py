"""A simulated ToF camera through the upscaler: ros2 launch depthsr_ros demo.launch.py"""

from pathlib import Path

from launch.actions import DeclareLaunchArgument, IncludeLaunchDescription, Shutdown
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch_ros.actions import Node

from launch import LaunchDescription

LIVE = Path(__file__).with_name("depthsr.launch.py")
TOPIC = "/simulated_camera/depth/image_raw"


def generate_launch_description() -> LaunchDescription:
    camera = Node(
        package="depthsr_ros",
        executable="replay_node",
        remappings=[("image", TOPIC)],
        output="screen",
        on_exit=Shutdown(),
    )
    return LaunchDescription(
        [
            DeclareLaunchArgument("rviz", default_value="true", description="Show the result in rviz."),
            IncludeLaunchDescription(
                PythonLaunchDescriptionSource(str(LIVE)), launch_arguments=[("image", TOPIC)]
            ),
            camera,  # Last, or a bad argument to the upscaler would leave it running.
        ]
    )
