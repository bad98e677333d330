import json
import os
import subprocess
import sys

import pytest

from depthsr_ros import Settings
from depthsr_ros.files.parameter_file import read_parameters

PLAIN = "depthsr:\n  ros__parameters:\n    scale: 3\n    cloud:\n      stride: 4\n"

AWKWARD = """\
/**:
  ros__parameters:
    scale: 4
    input.unit_m: 2e-4
    input: {radial: yes, calibration: "12"}
/front/other:
  ros__parameters:
    scale: 1
front:
  depthsr:
    ros__parameters:
      scale: 3
      cloud:
        stride: 2
      cloud:
        organised: Off
      shock.enabled: n
      dictionary: 1:30
      threads: 1_0
/*/depthsr:
  ros__parameters:
    cloud.max_range_m: 5.
    names: [a, b]
"""


def read(tmp_path, content, *node):
    path = tmp_path / "params.yaml"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return read_parameters(path, *node)


@pytest.mark.parametrize(
    "content",
    [
        PLAIN,
        PLAIN.replace("depthsr", "/**"),
        PLAIN.replace("depthsr", "/depthsr"),
        PLAIN.replace("depthsr", "/robot/front/depthsr"),
        PLAIN.replace("depthsr", "/**/depthsr"),
        PLAIN.replace("depthsr", "/*/depthsr"),
        PLAIN.replace("cloud:\n      ", "cloud."),
        PLAIN + "amcl:\n  ros__parameters:\n    scale: 9\n",
        "# für die Kamera\n---\n" + PLAIN.replace("\n", "  \r\n"),
        PLAIN.encode("utf-8-sig"),
        PLAIN.encode("utf-16"),
    ],
)
def test_every_spelling_gives_the_same_parameters(tmp_path, content):
    assert read(tmp_path, content) == {"scale": 3, "cloud.stride": 4}


def test_sections_merge_and_values_are_typed_as_in_ros(tmp_path):
    assert read(tmp_path, AWKWARD) == {
        "scale": 3,
        "input.unit_m": 0.0002,
        "input.radial": True,
        "input.calibration": "12",
        "cloud.stride": 2,
        "cloud.organised": False,
        "shock.enabled": False,
        "dictionary": "1:30",
        "threads": "1_0",
        "cloud.max_range_m": 5.0,
        "names": ["a", "b"],
    }


def test_a_real_node_reads_the_same(tmp_path):
    pytest.importorskip("rclpy")
    ours = read(tmp_path, AWKWARD)
    script = (
        "import json, rclpy; rclpy.init(); "
        "node = rclpy.create_node('depthsr', automatically_declare_parameters_from_overrides=True); "
        "print(json.dumps({k: p.value for k, p in node.get_parameters_by_prefix('').items()}))"
    )
    arguments = ["--ros-args", "-r", "__ns:=/front", "--params-file", tmp_path / "params.yaml"]
    local = {"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST", "ROS_LOCALHOST_ONLY": "1", "ROS_DOMAIN_ID": "87"}
    command = [sys.executable, "-c", script, *arguments]
    output = subprocess.check_output(command, env=os.environ | local, timeout=120)
    theirs = json.loads(output.splitlines()[-1])
    if os.environ.get("ROS_DISTRO") == "humble":  # Its rclpy knows no wildcard but /**.
        del ours["cloud.max_range_m"], ours["names"]
    assert {name: theirs.get(name) for name in ours} == ours


def test_two_cameras_need_a_name(tmp_path):
    both = PLAIN.replace("depthsr", "/front/depthsr") + PLAIN.replace("depthsr", "/rear/depthsr").replace(
        "3", "4"
    )
    with pytest.raises(ValueError, match="/front/depthsr, /rear/depthsr"):
        read(tmp_path, both)
    assert read(tmp_path, both, "/rear/depthsr")["scale"] == 4


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no parameters for /depthsr"),
        ("scale: 3\n", "line 1 is not below a node's name"),
        (PLAIN.replace("__", "_"), "two underscores"),
        (PLAIN.replace("depthsr", "upscaler"), "its nodes are: /upscaler"),
        (PLAIN.replace("    scale", "\tscale"), "not valid YAML.*line 3"),
        ("depthsr:\n  ros__parameters:\n    scale:3\n", "line 3 is not of the form"),
        ("depthsr:\n  ros__parameters:\n  scale: 3\n", "line 3 is not below"),
        ("depthsr: &a\n  ros__parameters: *a\n", "alias"),
        pytest.param("[" * 5000, "not valid YAML", id="deep"),
        (b"\x89PNG\r\n", "not valid YAML"),
    ],
)
def test_a_bad_file_gets_one_line_with_the_cause(tmp_path, content, cause):
    with pytest.raises(ValueError, match=cause) as raised:
        read(tmp_path, content)
    assert "params.yaml" in str(raised.value) and "\n" not in str(raised.value)


def test_settings_typed_as_text_take_their_own_types():
    typed = {"scale": "3.0", "input.radial": "True", "input.unit_m": "2e-4", "dictionary": "7", "edges": ""}
    expected = {"scale": 3, "input.radial": True, "input.unit_m": 0.0002, "dictionary": "7"}
    assert Settings.parsed({**typed, "camera": "oak"}) == expected
    with pytest.raises(ValueError, match="scale must be a whole number, not 'two'"):
        Settings.parsed({"scale": "two"})
