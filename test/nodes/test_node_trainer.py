import itertools
import os
import sys

import numpy as np
import pytest
from support.node_rig import BEST_EFFORT, TOPIC, Camera, raw_image, rig_fixture  # noqa: F401

from depthsr_ros.cli.main import main
from depthsr_ros.dictionary.file import load_dictionary
from depthsr_ros.nodes.harness.processes import START_TIMEOUT_S, node_command
from depthsr_ros.simulation.scenes import generate_scene
from depthsr_ros.simulation.sensor import Sensor

TINY = {"atoms": 16, "patches": 5000, "threads": 1, "scale": 3}
OPTIONS = [f"--{name}={value}" for name, value in TINY.items()]


def start(rig, **parameters):
    return rig.run(node_command("trainer_node", {**TINY, **parameters}))


def status(rig, trainer, meanwhile=None):
    rig.until(lambda: trainer.process.poll() is not None, START_TIMEOUT_S, meanwhile)
    return trainer.process.returncode


def test_the_node_writes_what_the_command_does(rig, tmp_path):
    trainer = start(rig, output=tmp_path / "node.npz", **{"sensor.noise": 0})
    assert status(rig, trainer) == 0, trainer.output
    assert all(text in trainer.output for text in ("100%", "| Shipped", "no better than"))
    assert main(["train", str(tmp_path / "command.npz"), "--sensor.noise=0", *OPTIONS]) == 0
    with np.load(tmp_path / "node.npz") as node, np.load(tmp_path / "command.npz") as command:
        assert all(np.array_equal(node[name], command[name]) for name in command)


def test_frames_are_collected_from_a_live_topic(rig, tmp_path):
    camera = Camera(rig, qos=BEST_EFFORT)
    frames = itertools.cycle([generate_scene(seed, 120, 160) for seed in range(20)])
    trainer = start(rig, output=tmp_path / "a.npz", topic=TOPIC, frames=6, interval_s=0)
    assert status(rig, trainer, lambda: camera.send(next(frames))) == 0, trainer.output
    source = load_dictionary(tmp_path / "a.npz", 3).training["source"]
    assert (source["kind"], source["frames"]) == ("topic", 6)


def test_the_command_fits_a_live_camera(rig, tmp_path):
    camera, room, rng = Camera(rig), generate_scene(1, 360, 480), np.random.default_rng(0)
    command = [sys.executable, "-c", "from depthsr_ros.cli.main import main; raise SystemExit(main())"]
    trainer = rig.run([*command, "train", str(tmp_path / "a.npz"), "--still.topic", TOPIC, *OPTIONS])
    sensor = Sensor("mixed", 0.006)
    assert status(rig, trainer, lambda: camera.send(sensor.observe(room, 3, rng))) == 0, trainer.output
    (fitted,) = load_dictionary(tmp_path / "a.npz", 3).training["sensors"]
    assert (fitted["sampling"], fitted["noise"]) == ("mixed", pytest.approx(0.006, rel=0.15))


def test_the_camera_is_released_and_ctrl_c_leaves_nothing(rig, tmp_path):
    camera, room = Camera(rig), generate_scene(1, 120, 160)
    trainer = start(rig, output=tmp_path / "a.npz", patches=10**9, **{"still.topic": TOPIC})
    rig.until(lambda: "%: " in trainer.output, START_TIMEOUT_S, lambda: camera.send(room))
    rig.until(lambda: camera.images.get_subscription_count() == 0)
    assert trainer.stop() == 130
    assert not os.listdir(tmp_path)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"output": ""}, "set output"),
        ({"topic": "/nobody", "timeout_s": 0.5}, "no frame arrived"),
        ({"topic": TOPIC}, "the image is 'rgb8'"),
    ],
)
def test_bad_input_ends_with_one_line_and_status_1(rig, tmp_path, parameters, message):
    camera, colour = Camera(rig), raw_image(bytes(12), height=2, width=2, step=6, encoding="rgb8")
    trainer = start(rig, **{"output": tmp_path / "a.npz", **parameters})
    assert status(rig, trainer, lambda: camera.send(colour)) == 1
    assert message in trainer.last_line and "Traceback" not in trainer.output
    assert not os.listdir(tmp_path)
