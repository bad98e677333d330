"""A bag through the upscaler, in simulated time: ros2 launch depthsr_ros bag.launch.py bag:=recording"""

from pathlib import Path

from launch.actions import DeclareLaunchArgument, IncludeLaunchDescription, OpaqueFunction, Shutdown
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node

from depthsr_ros.bags.reader import DepthBag
from launch import Action, LaunchContext, LaunchDescription

LIVE = Path(__file__).with_name("depthsr.launch.py")


def generate_launch_description() -> LaunchDescription:
    return LaunchDescription(
        [
            DeclareLaunchArgument("bag", description="A rosbag2 or a ROS 1 bag."),
            DeclareLaunchArgument("image", default_value="", description="Its depth topic; empty finds it."),
            DeclareLaunchArgument("speed", default_value="1.0", description="Multiplies the recorded rate."),
            DeclareLaunchArgument("loop", default_value="true", description="Start again at the end."),
            OpaqueFunction(function=_nodes),
        ]
    )


def _nodes(context: LaunchContext) -> list[Action]:
    given = context.launch_configurations
    path = Path(given["bag"]).expanduser()
    with DepthBag(path, given["image"], given.get("camera_info", "")) as bag:
        topic, info_topic = bag.image_topic, bag.info_topic
    replay = Node(
        package="depthsr_ros",
        executable="replay_node",
        parameters=[
            {
                "source": str(path),
                "topic": topic,
                "info_topic": info_topic,
                "speed": LaunchConfiguration("speed"),
                "loop": LaunchConfiguration("loop"),
                "wait_for_subscriber": True,
            }
        ],
        output="screen",
        on_exit=Shutdown(),
    )
    # replay_node publishes camera_info beside the images, wherever it was recorded.
    arguments = {"image": topic, "camera_info": "", "use_sim_time": "true"}
    live = PythonLaunchDescriptionSource(str(LIVE))
    # The replay comes last, or a bad argument to the upscaler would leave it running.
    return [IncludeLaunchDescription(live, launch_arguments=arguments.items()), replay]
