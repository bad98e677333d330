"""The four launch files: what each takes, and which processes it starts."""

from __future__ import annotations

import shlex
import subprocess
from pathlib import Path
from typing import Any

from depthsr_ros.base.declaration import Declaration
from depthsr_ros.files.parameter_file import read_parameters
from depthsr_ros.files.presets import PRESETS, preset_path
from depthsr_ros.nodes.launching.drivers import DRIVERS, Driver
from depthsr_ros.nodes.launching.model import PACKAGE, LaunchFile, Process, Site, Values
from depthsr_ros.nodes.runtime.settings import ReplaySettings
from depthsr_ros.settings import NodeSettings
from depthsr_ros.training.trainer_settings import TrainerSettings

_TRAINER = "depthsr_trainer"
_SIMULATED_DEPTH = "simulated_camera/depth/image_raw"
_SIMULATED_RGB = "simulated_camera/rgb/image_raw"
_RECORDED_RGB = "depthsr_replay/rgb"

_CAMERA = Declaration("camera", "", "The driver, which gives the topics.", choices=tuple(DRIVERS))
_PARAMS_FILE = Declaration("params_file", "", "A parameter file, which overrides the presets.")
_UPSCALER_ARGUMENTS = [
    Declaration("preset", "", "Settings for a consumer.", choices=PRESETS),
    _PARAMS_FILE,
    Declaration("scale", "", "Overrides the files, as any other parameter of the node does when given here."),
    Declaration("namespace", "", "The namespace of the nodes, and of relative topic names."),
    Declaration("frame", "", "rviz's fixed frame, instead of the camera's own."),
    Declaration("use_sim_time", False, "Take the time from /clock."),
]


def _rviz_argument(default: bool) -> Declaration:
    return Declaration("rviz", default, "Open rviz when the first frame arrives.")


def _live(arguments: Values, settings: Values, site: Site) -> list[Process]:
    driver = DRIVERS.get(arguments["camera"], Driver("image"))
    depth, rgb = driver.depth, _rgb_topic(arguments["rgb"], driver.rgb)
    if rgb and rgb == driver.rgb:
        depth = driver.depth_for_rgb or depth
    elif not rgb and _is_true(arguments["rgb"]):
        coloured = ", ".join(name for name, each in DRIVERS.items() if each.rgb)
        raise ValueError(f"rgb:=true needs camera:= one of {coloured}; for another, give rgb:=TOPIC")
    topics = {"image": arguments["image"] or depth, "camera_info": arguments["camera_info"], "rgb": rgb}
    return _upscaler(arguments, settings, site, topics)


def _bag(arguments: Values, settings: Values, site: Site) -> list[Process]:
    path = Path(arguments["bag"]).expanduser()
    recorded = _recorded_topics(site, path, arguments["image"], arguments["camera_info"])
    colour = _rgb_topic(arguments["rgb"], "auto")
    parameters = {
        "source": str(path),
        "topic": recorded["image"],
        "info_topic": recorded["camera_info"],
        "rgb": colour,
        "speed": arguments["speed"],
        "loop": arguments["loop"],
        "wait_for_subscriber": True,
    }
    # replay_node publishes camera_info beside the images, wherever it was recorded.
    topics = {"image": recorded["image"], **({"rgb": _RECORDED_RGB} if colour else {})}
    replay = Process("replay_node", parameters, topics, arguments["namespace"])
    return [*_upscaler({**arguments, "use_sim_time": True}, settings, site, topics), replay]


def _demo(arguments: Values, settings: Values, site: Site) -> list[Process]:
    topics = {"image": _SIMULATED_DEPTH, **({"rgb": _SIMULATED_RGB} if arguments["rgb"] else {})}
    camera = Process(
        "replay_node", {"rgb": "auto" if arguments["rgb"] else ""}, topics, arguments["namespace"]
    )
    return [*_upscaler(arguments, settings, site, topics), camera]


def _train(arguments: Values, settings: Values, site: Site) -> list[Process]:
    parameters = _from_file(arguments["params_file"], _TRAINER) | dict(settings)
    return [Process("trainer_node", parameters, name=_TRAINER)]


def _upscaler(arguments: Values, settings: Values, site: Site, topics: dict[str, str]) -> list[Process]:
    """The upscaler on `topics`, and what shows it in rviz."""
    namespace, remappings = arguments["namespace"], {name: topic for name, topic in topics.items() if topic}
    # Left unset otherwise, so that a bring-up's own SetParameter holds.
    clock = {"use_sim_time": True} if arguments["use_sim_time"] else {}
    # Merged here: ROS would let a file that names the node win over an argument, and would pass in
    # silence over one that is missing or names another node.
    parameters: dict[str, Any] = dict(clock)
    if arguments.get("camera"):
        parameters |= DRIVERS[arguments["camera"]].settings
    if arguments["preset"]:
        parameters |= read_parameters(preset_path(arguments["preset"]))
    parameters |= _from_file(arguments["params_file"], site.full_name(namespace, "depthsr")) | dict(settings)
    upscaler = Process("upscaler_node", parameters, remappings, namespace)
    if not arguments["rviz"]:
        return [upscaler]

    depth = {"image": topics["image"]}
    options = ["-d", str(site.prefix / "share" / PACKAGE / "config" / "depthsr.rviz")]
    rviz = Process(
        "rviz2",
        clock,
        depth,
        namespace,
        package="rviz2",
        arguments=[*options, "-f", arguments["frame"]] if arguments["frame"] else options,
        prefix="" if arguments["frame"] else shlex.quote(str(site.executable("in_camera_frame"))),
        essential=False,
    )
    # rviz goes first: where it is not installed, the launch then stops with nothing started.
    return [rviz, upscaler, Process("preview_node", clock, depth, namespace, essential=False)]


def _from_file(path: str, node: str) -> dict[str, Any]:
    return read_parameters(Path(path).expanduser(), node) if path else {}


def _is_true(text: str) -> bool:
    return text.lower() == "true"


def _rgb_topic(text: str, usual: str) -> str:
    """What `rgb:=` asks for: `usual` if true, nothing if false, and otherwise the topic it names."""
    return usual if _is_true(text) else "" if text.lower() == "false" else text


def _recorded_topics(site: Site, bag: Path, image: str, info: str) -> dict[str, str]:
    """Asks `depthsr topics`, whose Python has the bag libraries."""
    command = [site.executable("depthsr"), "topics", f"--topic={image}", f"--info-topic={info}", "--", bag]
    answer = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False)
    if answer.returncode:
        raise ValueError(answer.stderr.strip().rpartition("\n")[2].removeprefix("depthsr topics: "))
    return dict(line.split(":=", 1) for line in answer.stdout.splitlines())


LIVE = LaunchFile(
    "depthsr.launch.py",
    [
        _CAMERA,
        Declaration("image", "", "The depth topic, instead of the driver's."),
        Declaration("camera_info", "", "Its camera_info topic, if that is not beside it."),
        Declaration("rgb", "false", "true takes the driver's aligned depth and colour; or a colour topic."),
        _rviz_argument(False),
        *_UPSCALER_ARGUMENTS,
    ],
    NodeSettings,
    _live,
)
BAG = LaunchFile(
    "bag.launch.py",
    [
        Declaration("bag", "", "A rosbag2 or a ROS 1 bag."),
        Declaration("image", "", "Its depth topic; empty finds it."),
        Declaration("camera_info", "", "Its camera_info topic; empty finds it."),
        Declaration("rgb", "false", "true finds its colour topic; or that topic."),
        *(ReplaySettings.declarations()[name] for name in ("speed", "loop")),
        _CAMERA,
        _rviz_argument(False),
        *_UPSCALER_ARGUMENTS,
    ],
    NodeSettings,
    _bag,
    required=["bag"],
)
DEMO = LaunchFile(
    "demo.launch.py",
    [Declaration("rgb", True, "Colour the cloud."), _rviz_argument(True), *_UPSCALER_ARGUMENTS],
    NodeSettings,
    _demo,
)
TRAIN = LaunchFile(
    "train.launch.py",
    [
        *(TrainerSettings.declarations()[name] for name in ("output", "scale", "source")),
        Declaration("params_file", "", "A parameter file with further settings."),
    ],
    TrainerSettings,
    _train,
    required=["output"],
)
