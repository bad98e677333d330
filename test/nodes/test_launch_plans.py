"""What the launch files start, checked without ROS. test_node_launch.py runs them under `ros2 launch`."""

import ast
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml

from depthsr_ros import executables
from depthsr_ros.files.presets import PRESETS
from depthsr_ros.nodes.launching.drivers import DRIVERS
from depthsr_ros.nodes.launching.model import Include, Site
from depthsr_ros.nodes.launching.plans import BAG, DEMO, LIVE, TRAIN
from depthsr_ros.nodes.runtime.settings import ReplaySettings
from depthsr_ros.settings import NodeSettings

ROOT = Path(__file__).parents[2]
SITE = Site(Path("/opt/my robot"))
LAUNCH_PACKAGES = {"ament_index_python", "launch", "launch_ros"}
# The pip packages that the README puts in a venv, out of the `ros2` command's reach.
VENV_ONLY = {"numba", "llvmlite", "rosbags", "mcap", "lz4", "ruamel", "zstandard"}


def started(file, site=SITE, **given):
    return {process.executable: process for process in file.processes(given, site)}


def imports(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module


@pytest.fixture
def installed(tmp_path):
    """A prefix whose `depthsr` is this checkout's."""
    site = Site(tmp_path / "prefix")
    site.executable("depthsr").parent.mkdir(parents=True)
    main = "import sys; from depthsr_ros.cli.main import main; sys.exit(main())"
    site.executable("depthsr").write_text(f'#!/bin/sh\nexec "{sys.executable}" -c "{main}" "$@"\n')
    site.executable("depthsr").chmod(0o755)
    return site


def test_the_launch_files_work_in_a_python_without_numba_or_bag_libraries(installed, tmp_path):
    bag = pytest.importorskip("support.bag_builders").FORMATS["humble"](tmp_path)
    files = [*(ROOT / "launch").glob("*.launch.py"), ROOT / "depthsr_ros/nodes/launching/actions.py"]
    modules = {name for path in files for name in imports(path) if name.split(".")[0] not in LAUNCH_PACKAGES}
    script = f"""
import importlib, pathlib, sys
sys.modules.update(dict.fromkeys({sorted(VENV_ONLY)}))
for name in {sorted(modules - {"depthsr_ros.nodes.launching.actions"})}:
    importlib.import_module(name)
from depthsr_ros.nodes.launching import model, plans
site = model.Site(pathlib.Path("{installed.prefix}"))
for file, given in [
    (plans.LIVE, dict(preset="nav2")), (plans.BAG, dict(bag="{bag}")), (plans.DEMO, dict()),
    (plans.TRAIN, dict(output="mine.npz")),
]:
    print(file.processes(given, site)[-1].executable)
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False)
    assert result.stdout.split() == ["upscaler_node", "replay_node", "replay_node", "trainer_node"], (
        result.stderr
    )


def test_the_manifest_declares_all_that_is_imported_or_started():
    declared = {each.text for each in ElementTree.parse(ROOT / "package.xml").iter("exec_depend")}
    sources = [*(ROOT / "depthsr_ros").rglob("*.py"), *(ROOT / "launch").glob("*.py")]
    used = {name.split(".")[0] for path in sources for name in imports(path)}
    used |= {process.package for process in started(DEMO).values()}
    without_a_key = VENV_ONLY - {"numba"} | {"pyrealsense2"}  # The README and docs/install.md name them.
    needed = used - sys.stdlib_module_names - without_a_key - {"depthsr_ros"}
    keys = {"cv2": "python3-opencv", "PIL": "python3-pil"}
    assert {name for name in needed if not {keys.get(name, name), f"python3-{name}"} & declared} == set()


def test_each_launcher_has_an_entry_point():
    assert [path.name for path in (ROOT / "launchers").iterdir() if not hasattr(executables, path.name)] == []


def test_an_include_takes_only_its_own_arguments_and_leaves_none_behind():
    parent = {"params_file": "nav2.yaml", "namespace": "robot", "scale": "7"}
    passed = {"params_file": "depth.yaml", "preset": "nav2", "sigterm_timeout": "9"}
    configurations = parent | passed
    given = Include(list(passed), parent).take_arguments(configurations)
    assert given == {"params_file": "depth.yaml", "preset": "nav2"}
    assert configurations == parent | {"sigterm_timeout": "9"}


def test_an_argument_beats_a_file_which_beats_the_presets(tmp_path):
    (tmp_path / "mine.yaml").write_text(
        "/robot/front/depthsr:\n  ros__parameters: {scale: 3, cloud.stride: 6}\n"
    )
    given = {
        "camera": "ifm",
        "preset": "nav2",
        "namespace": "front",
        "params_file": str(tmp_path / "mine.yaml"),
    }
    parameters = started(LIVE, Site(Path(), "/robot"), scale="4", **given)["upscaler_node"].parameters
    assert [parameters[name] for name in ("scale", "cloud.stride", "cloud.organised")] == [4, 6, False]
    assert parameters["input.radial"] and "use_sim_time" not in parameters


@pytest.mark.parametrize("camera", DRIVERS)
def test_each_driver_has_valid_settings_and_is_documented(camera):
    node = started(LIVE, camera=camera)["upscaler_node"]
    NodeSettings().updated(node.parameters)
    assert list(node.remappings) == ["image"]
    rows = [
        line for line in (ROOT / "docs/cameras.md").read_text("utf-8").splitlines() if f"`{camera}`" in line
    ]
    for topic in filter(None, (node.remappings["image"], DRIVERS[camera].rgb)):
        assert any(f"`{topic}`" in row for row in rows)


@pytest.mark.parametrize(
    ("given", "image", "rgb"),
    [
        ({"camera": "openni2"}, "camera/depth/image_raw", None),
        ({"camera": "realsense", "rgb": "False"}, "camera/camera/depth/image_rect_raw", None),
        (
            {"camera": "realsense", "rgb": "True"},
            "camera/camera/aligned_depth_to_color/image_raw",
            "camera/camera/color/image_raw",
        ),
        ({"camera": "realsense", "rgb": "/infra1"}, "camera/camera/depth/image_rect_raw", "/infra1"),
        ({"camera": "gazebo", "image": "/mine", "rgb": "true"}, "/mine", "rgbd_camera/image"),
    ],
)
def test_the_topics(given, image, rgb):
    remappings = started(LIVE, **given)["upscaler_node"].remappings
    assert (remappings["image"], remappings.get("rgb")) == (image, rgb)


@pytest.mark.parametrize(
    ("file", "given", "message"),
    [
        (LIVE, {"preset": "nav"}, ", ".join(PRESETS)),
        (LIVE, {"camera": "d435"}, ", ".join(DRIVERS)),
        (LIVE, {"cloud.strid": "2"}, "did you mean cloud.stride.*the choices are camera, image"),
        (LIVE, {"rviz": "yes"}, "true or false"),
        (LIVE, {"camera": "kinect", "rgb": "true"}, "one of azure_kinect, gazebo"),
        (DEMO, {"camera": "oak"}, "no argument 'camera'"),
        (BAG, {}, "needs the argument bag"),
        (BAG, {"bag": "/no/such.bag"}, "^/no/such.bag does not exist$"),
        (TRAIN, {"scale": "2"}, "needs the argument output"),
        (TRAIN, {"output": "a.npz", "preset": "nav2"}, "the choices are output, scale"),
    ],
)
def test_a_bad_argument_is_one_line(installed, file, given, message):
    with pytest.raises(ValueError, match=message) as error:
        started(file, installed, **given)
    assert "\n" not in str(error.value)


def test_a_bag_is_played_on_the_topics_that_the_upscaler_takes(installed, tmp_path):
    builders = pytest.importorskip("support.bag_builders")
    processes = started(BAG, installed, bag=str(builders.FORMATS["humble"](tmp_path)), speed="2", rgb="true")
    replay, upscaler = processes["replay_node"], processes["upscaler_node"]
    settings = ReplaySettings().updated(replay.parameters)
    assert (settings.topic, settings.speed) == (builders.DEPTH, 2.0)
    assert upscaler.remappings == replay.remappings == {"image": builders.DEPTH, "rgb": "depthsr_replay/rgb"}
    assert upscaler.parameters["use_sim_time"]


def test_rviz_waits_for_the_cameras_frame_unless_it_is_given_and_closing_it_stops_nothing():
    waiting, fixed = (started(DEMO, frame=frame) for frame in ("", "map"))
    assert waiting["rviz2"].prefix == "'/opt/my robot/lib/depthsr_ros/in_camera_frame'"
    assert (fixed["rviz2"].prefix, fixed["rviz2"].arguments[-2:]) == ("", ["-f", "map"])
    assert [name for name, process in waiting.items() if process.essential] == [
        "upscaler_node",
        "replay_node",
    ]
    assert (ROOT / "config" / Path(waiting["rviz2"].arguments[1]).name).is_file()


def test_the_remote_viewer_takes_only_compressed_outputs():
    image, cloud = yaml.safe_load((ROOT / "config/remote.rviz").read_text())["Visualization Manager"][
        "Displays"
    ]
    topics = [image["Topic"]["Value"], f"{cloud['Depth Map Topic']}/{cloud['Depth Map Transport Hint']}"]
    reference = (ROOT / "docs/node.md").read_text(encoding="utf-8")
    assert all(f"| `{topic.replace('/depthsr', '~')}` | `CompressedImage` |" in reference for topic in topics)
