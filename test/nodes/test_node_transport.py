"""Large frames under default settings, in confined places too."""

import shutil
import signal
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from support.node_rig import BEST_EFFORT, Camera, Rig, rclpy, scene

import depthsr_ros
from depthsr_ros.nodes.harness.processes import START_TIMEOUT_S
from depthsr_ros.nodes.transport import MIB, profile_xml
from depthsr_ros.nodes.transport.profile import is_kilted_or_later
from depthsr_ros.nodes.transport.segments import segment_size

fast_dds_only = pytest.mark.skipif(
    "fastrtps" not in rclpy.get_rmw_implementation_identifier(), reason="the profile is for Fast DDS"
)


def in_private_mounts(script):
    """A command prefix that runs `script` in a mount namespace of its own, and then the command."""
    prefix = ["unshare", "--mount", "--map-root-user", "sh", "-ec"]
    if not shutil.which("unshare") or subprocess.run([*prefix, script, "sh"], capture_output=True).returncode:
        pytest.skip("this user may not make a mount namespace")
    return [*prefix, f'{script}; exec "$@"', "sh"]


@pytest.mark.parametrize(("free_mib", "segment_mib"), [(64, 24), (8192, 128), (4, 0), (0, 0)])
def test_the_segment_is_sized_to_what_is_free(free_mib, segment_mib):
    assert segment_size(free_mib * MIB) == segment_mib * MIB


def test_the_profile_keeps_to_loopback_only_when_ros_must():
    def addresses(environment):
        return [
            node.text
            for node in ElementTree.fromstring(profile_xml(MIB, environment)).findall(".//{*}address")
        ]

    assert addresses({"ROS_LOCALHOST_ONLY": "1"}) == ([] if is_kilted_or_later() else ["127.0.0.1"])
    assert addresses({"ROS_LOCALHOST_ONLY": "0"}) == addresses({}) == []


def test_the_node_says_when_ros_ignores_localhost_only():
    with Rig() as rig:
        node = rig.upscaler(ROS_LOCALHOST_ONLY="1")
        assert ("ignores ROS_LOCALHOST_ONLY" in node.output) == is_kilted_or_later()
        assert rig.connect(Camera(rig), rig.listen())["image"].width == 64


@fast_dds_only
def test_an_unconfigured_camera_reaches_an_unconfigured_best_effort_subscriber():
    with Rig() as rig:
        node = rig.upscaler()
        camera, outputs, frame = Camera(rig), rig.listen(qos=BEST_EFFORT), scene(480, 640)
        rig.connect(camera, outputs, frame)
        # Without the profile, next to none of these 2.4 MB frames arrives.
        for _ in range(15):
            assert rig.through(camera, outputs, frame)["image"].width == 1280

        segments = [
            line.split()[5]
            for line in Path(f"/proc/{node.process.pid}/maps").read_text().splitlines()
            if "/dev/shm/fast" in line
        ]
        own = max(map(Path, segments), key=lambda path: path.stat().st_size if path.exists() else 0)
        assert own.stat().st_size > 2 * MIB
        node.process.send_signal(signal.SIGHUP)
        assert node.process.wait(START_TIMEOUT_S) == 0
        assert not own.exists()


@fast_dds_only
def test_a_users_own_profile_is_left_in_force(tmp_path):
    (tmp_path / "own.xml").write_text(profile_xml(3 * MIB, {"ROS_LOCALHOST_ONLY": "1"}))
    with Rig() as rig:
        node = rig.upscaler(FASTRTPS_DEFAULT_PROFILES_FILE=str(tmp_path / "own.xml"))
        assert "as set by FASTRTPS_DEFAULT_PROFILES_FILE" in node.output
        assert rig.connect(Camera(rig), rig.listen())["image"].width == 64


DELIVERY = """
import shutil
from depthsr_ros.nodes.harness.live_benchmark import measure_live
seen = measure_live(source={folder!r}, intrinsics=[525.0], camera_profile=False, rate_hz=4, duration_s=3)
print("shm", shutil.disk_usage("/dev/shm").total >> 20, "points", seen.points.size // 3, seen.delivered_share)
"""


@fast_dds_only
def test_full_clouds_are_delivered_with_dockers_64_mb_of_shared_memory(tmp_path):
    np.save(tmp_path / "frame.npy", scene(480, 640))
    prefix = in_private_mounts("mount -t tmpfs -o size=64m tmpfs /dev/shm")
    command = [*prefix, sys.executable, "-c", DELIVERY.format(folder=str(tmp_path))]
    done = subprocess.run(command, capture_output=True, text=True, timeout=3 * START_TIMEOUT_S)
    assert done.stdout.startswith("shm 64 points 1228800 "), done.stderr
    assert float(done.stdout.split()[-1]) > 0.7


def test_the_node_starts_from_a_read_only_install_without_a_home():
    package = Path(depthsr_ros.__file__).parent
    prefix = in_private_mounts(f"mount --bind '{package}' '{package}'; mount -o remount,ro,bind '{package}'")
    unset = dict.fromkeys(["ROS_HOME", "ROS_LOG_DIR", "NUMBA_CACHE_DIR", "XDG_CACHE_HOME"])
    with Rig() as rig:
        node = rig.upscaler({"scale": 1}, prefix=prefix, HOME=str(package / "no_home"), **unset)
        assert rig.connect(Camera(rig), rig.listen())["image"].width == 32
        assert node.stop() == 0


def test_the_node_imports_nothing_that_only_offline_tools_need():
    script = "import sys, depthsr_ros.nodes.upscaler_node; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout.split()
    offline = ("rosbags", "tqdm", "depthsr_ros.training", "depthsr_ros.evaluation", "depthsr_ros.simulation")
    assert "depthsr_ros.stream" in loaded
    assert not [name for name in loaded if name.startswith(offline)]
