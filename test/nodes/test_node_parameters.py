"""Parameters at start-up and while running."""

import os
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from support.node_rig import TOPIC, Camera, Rig, info_for, pixels, points, scene
from rcl_interfaces.srv import DescribeParameters, GetParameters

from depthsr_ros import Settings, Upscaler
from depthsr_ros.files.parameter_file import read_parameters
from depthsr_ros.nodes.harness.processes import START_TIMEOUT_S, node_command

CONFIG = Path(__file__).parents[2] / "config"


@pytest.fixture(scope="module")
def running():
    with Rig() as rig:
        node = rig.upscaler({"cloud.min_range_m": 0, "cloud.strde": 2})
        camera, outputs = Camera(rig, info=info_for()), rig.listen(["image", "points"])
        rig.connect(camera, outputs)
        yield SimpleNamespace(rig=rig, node=node, camera=camera, outputs=outputs)


@pytest.fixture
def live(running):
    running.send = lambda: running.rig.through(running.camera, running.outputs, scene())
    yield running
    assert running.rig.set(Settings().values()).successful


def test_every_setting_is_described_with_its_range(live):
    declared = Settings.declarations()
    request = DescribeParameters.Request(names=list(declared))
    described = live.rig.call(DescribeParameters, "/depthsr/describe_parameters", request).descriptors
    assert [descriptor.description for descriptor in described] == [d.help for d in declared.values()]
    for descriptor in described:
        ranges = [
            (r.from_value, r.to_value) for r in (*descriptor.integer_range, *descriptor.floating_point_range)
        ]
        assert ranges == list(filter(None, [declared[descriptor.name].limits]))


def test_a_misspelt_parameter_is_pointed_out(live):
    assert "did you mean cloud.stride?" in live.node.output


@pytest.mark.parametrize("change", [{"scale": 3}, {"scale": 1}, {"method": "sparse", "edges": "soft"}])
def test_a_change_applies_to_the_next_frame(live, change):
    assert live.rig.set(change).successful
    np.testing.assert_array_equal(pixels(live.send()["image"]), Upscaler(**change)(scene()).depth)


def test_a_whole_number_is_accepted_for_a_float(live):
    assert live.rig.set({"cloud.max_range_m": 2, "cloud.organised": False}).successful
    cloud = live.send()["points"]
    assert cloud.is_dense
    assert cloud.height == 1
    np.testing.assert_allclose(points(cloud)[..., 2], 1, atol=0.05)
    assert live.rig.set({"cloud.max_range_m": 0}).successful
    assert live.send()["points"].width == 64 * 48


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"scale": 99}, "range"),
        ({"scale": "two"}, "type"),
        ({"scale": 3, "method": "magic"}, "anchored, sparse"),
        ({"cloud.max_range_m": "far"}, "must be a number"),
        ({"cloud.max_range_m": None}, "must be a number"),
        ({"cloud.max_range_m": -1}, "must be from"),
        ({"cloud.min_range_m": 3.0, "cloud.max_range_m": 2.0}, "must be above"),
        ({"scale": 3, "input.calibration": "/no/such.yaml"}, "/no/such.yaml"),
        ({"dictionary": "/no/such.npz"}, "/no/such.npz"),
    ],
)
def test_a_refused_change_leaves_the_node_as_it_was(live, change, words):
    def values():
        request = GetParameters.Request(names=list(change))
        return live.rig.call(GetParameters, "/depthsr/get_parameters", request).values

    before, values_before = live.send(), values()
    result = live.rig.set(change)
    assert not result.successful
    assert words in result.reason
    assert values() == values_before
    assert live.rig.set({"cloud.stride": 1}).successful  # Nothing refused may ride in on a later change.
    after = live.send()
    assert after["image"].data == before["image"].data
    assert after["points"].data == before["points"].data


def test_frames_flow_while_a_change_is_loading(live, tmp_path):
    # Reading a named pipe lasts until the test opens its other end.
    slow_file = tmp_path / "calibration.yaml"
    os.mkfifo(slow_file)
    change = live.rig.start_setting({"input.calibration": str(slow_file)})
    try:
        for _ in range(20):
            live.send()
        assert not change.done()
    finally:
        os.close(os.open(slow_file, os.O_RDWR))
    live.rig.until(change.done)


def test_the_cloud_rate_limit_spares_images(live):
    assert live.rig.set({"cloud.max_rate_hz": 0.25}).successful
    for stamp in range(100, 108):
        live.rig.through(live.camera, {"image": live.outputs["image"]}, scene(), stamp)
    live.camera.send(scene(), 108)
    clouds = live.outputs["points"]
    live.rig.until(lambda: clouds and clouds[-1].header.stamp.sec == 108)
    assert [cloud.header.stamp.sec for cloud in clouds if cloud.header.stamp.sec <= 108] == [100, 104, 108]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["-p", "scale:=0"], "scale must be from 1 to"),
        (["-p", "edges:=blurry"], "edges must be one of"),
        (["-p", "dictionary:=/no/such.npz"], "/no/such.npz"),
        (["--params-file", "/no/such.yaml"], "/no/such.yaml"),
        (["-r", "image:=/depthsr/image"], "both an input and an output"),
    ],
)
def test_a_bad_start_ends_with_one_line(arguments, words):
    with Rig() as rig:
        node = rig.run(node_command("upscaler_node") + arguments)
        rig.until(lambda: node.process.poll() is not None or "Upscaling" in node.output, START_TIMEOUT_S)
        assert node.process.returncode == 1
        assert node.last_line.startswith("depthsr: ")
        assert words in node.last_line
        assert "Traceback" not in node.output


@pytest.mark.parametrize("name", ["nav2", "moveit", "rtabmap", "paper"])
def test_presets_hold_only_valid_settings(name):
    assert Settings().updated(read_parameters(CONFIG / f"{name}.yaml")) != Settings()


def test_the_nav2_preset_gives_a_sparse_cloud_of_measured_pixels():
    depth = np.full((24, 32), 2000, np.uint16)
    depth[8:12, 8:12], depth[:, 21] = 0, 1000
    with Rig() as rig:
        node = rig.run(
            [*node_command("upscaler_node", remaps={"image": TOPIC}), "--params-file", CONFIG / "nav2.yaml"]
        )
        node.wait_for("Upscaling")
        out = rig.connect(Camera(rig, info=info_for()), rig.listen(["points"]), depth)
    assert points(out["points"]).shape == (1, 12 * 16 - 4, 3)
    assert (points(out["points"])[..., 2] < 1.1).sum() == 12
