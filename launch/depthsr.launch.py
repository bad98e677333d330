"""The upscaler on a live camera: ros2 launch depthsr_ros depthsr.launch.py camera:=realsense rviz:=true"""

import re
from collections.abc import Callable
from pathlib import Path

from launch.actions import DeclareLaunchArgument, OpaqueFunction, RegisterEventHandler, Shutdown
from launch.event_handlers import OnProcessIO
from launch.events.process import ProcessIO
from launch_ros.actions import Node

from depthsr_ros.files.parameter_file import read_parameters
from depthsr_ros.settings import Settings
from launch import Action, LaunchContext, LaunchDescription

CONFIG = Path(__file__).resolve().parents[1] / "config"

# Each driver's depth topic under its own launch file's defaults, and the settings that it needs.
CAMERAS = {
    "azure_kinect": ("depth/image_raw", {}),
    "gazebo": ("rgbd_camera/depth_image", {}),
    "ifm": ("ifm3d/camera/distance", {"input.radial": True}),
    "kinect": ("kinect/depth/image_raw", {}),
    "kinect2": ("kinect2/sd/image_depth_rect", {}),
    "oak": ("oak/stereo/image_raw", {}),
    "openni2": ("camera/depth/image", {}),
    "orbbec": ("camera/depth/image_raw", {}),
    "pmd": ("pmd_royale_ros_camera_node/depth_image_0", {}),
    "realsense": ("camera/camera/depth/image_rect_raw", {}),
    "realsense_aligned": ("camera/camera/aligned_depth_to_color/image_raw", {}),
}

# Name, default, description and choices.
ARGUMENTS = [
    ("camera", "", "The driver, which gives the depth topic.", ["", *CAMERAS]),
    ("image", "", "The depth topic, instead of the camera preset's.", None),
    ("camera_info", "", "Its camera_info topic, if that is not beside it.", None),
    ("preset", "", "Settings for a consumer.", ["", "nav2", "moveit", "rtabmap"]),
    ("params_file", "", "A parameter file, which overrides the presets.", None),
    ("scale", "", "Overrides the files, as any other parameter of the node does when given here.", None),
    ("namespace", "", "The namespace of the nodes, and of relative topic names.", None),
    ("rviz", "false", "Open rviz when the first frame arrives.", ["true", "false", "True", "False"]),
    ("frame", "", "rviz's fixed frame, instead of the camera's own.", None),
    ("use_sim_time", "false", "Take the time from /clock.", ["true", "false", "True", "False"]),
]


def generate_launch_description() -> LaunchDescription:
    declared = [
        DeclareLaunchArgument(name, default_value=default, description=description, choices=choices)
        for name, default, description, choices in ARGUMENTS
    ]
    return LaunchDescription([*declared, OpaqueFunction(function=_nodes)])


def _nodes(context: LaunchContext) -> list[Action]:
    given = {name: context.launch_configurations[name] for name, *_ in ARGUMENTS}
    topic, camera_settings = CAMERAS.get(given["camera"], ("image", {}))
    remappings = [("image", given["image"] or topic)]
    if given["camera_info"]:
        remappings.append(("camera_info", given["camera_info"]))
    clock = {"use_sim_time": given["use_sim_time"].lower() == "true"}
    common = {"namespace": given["namespace"] or None, "remappings": remappings, "output": "screen"}

    # Merged here: ROS would let a file that names the node win over an argument, and would pass in
    # silence over one that is missing or names another node.
    parameters = {**clock, **camera_settings}
    full_name = f"/{given['namespace'].strip('/')}/depthsr".replace("//", "/")
    if given["preset"]:
        parameters |= read_parameters(CONFIG / f"{given['preset']}.yaml", full_name)
    if given["params_file"]:
        parameters |= read_parameters(Path(given["params_file"]).expanduser(), full_name)
    parameters |= Settings.parsed(context.launch_configurations)
    upscaler = Node(
        package="depthsr_ros",
        executable="upscaler_node",
        parameters=[parameters],
        on_exit=Shutdown(),
        **common,
    )
    if given["rviz"].lower() == "false":
        return [upscaler]

    def rviz(frame: str) -> Node:
        arguments = ["-d", str(CONFIG / "depthsr.rviz"), "-f", frame]
        return Node(package="rviz2", executable="rviz2", arguments=arguments, parameters=[clock], **common)

    preview = Node(package="depthsr_ros", executable="preview_node", parameters=[clock], **common)
    return [rviz(given["frame"]) if given["frame"] else _at_first_frame(upscaler, rviz), upscaler, preview]


def _at_first_frame(upscaler: Node, start: Callable[[str], Node]) -> Action:
    """rviz shows no cloud without the right fixed frame, which only the camera's messages tell."""

    def on_log(event: ProcessIO) -> Node | None:
        found = re.search(r"Receiving depth in the frame '(.*)'", event.text.decode(errors="replace"))
        return start(found[1] or "map") if found else None

    return RegisterEventHandler(OnProcessIO(target_action=upscaler, on_stdout=on_log, on_stderr=on_log))
