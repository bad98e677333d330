import os
import re
import signal
import subprocess
import sys
import time
import tracemalloc

import cv2
import numpy as np
import pytest

from depthsr_ros import Upscaler
from depthsr_ros.cli.main import main
from depthsr_ros.dictionary.file import load_dictionary
from depthsr_ros.evaluation.trials import as_method, observed, score_trials
from depthsr_ros.evaluation.verdict import judge, verdict
from depthsr_ros.files.depth_files import write_depth
from depthsr_ros.simulation.scenes import FIRST_TEST_SEED, generate_scene
from depthsr_ros.simulation.sensor import Sensor
from depthsr_ros.simulation.sensors import STEREO, TOF_BLANKING
from depthsr_ros.training import recordings
from depthsr_ros.training.learn import generated_scenes, learn_dictionary
from depthsr_ros.training.material import split
from depthsr_ros.training.recordings import TrainingSource
from depthsr_ros.training.sensors import BLEND, PLAIN
from depthsr_ros.training.settings import LearningSettings
from depthsr_ros.training.trainer import train
from depthsr_ros.training.trainer_settings import SensorSettings, TrainerSettings

TINY = ["--atoms", 16, "--patches", 5000, "--threads", 1]


def millimetres(seed, height=120, width=160):
    return np.rint(1000 * generate_scene(seed, height, width)).astype(np.uint16)


def write_folder(folder, frames):
    folder.mkdir()
    for index, frame in enumerate(frames):
        write_depth(folder / f"{index}.{'png' if frame.dtype == np.uint16 else 'npy'}", frame)
    return folder


def arrays(path):
    with np.load(path) as stored:
        return {name: stored[name].tobytes() for name in stored}


@pytest.fixture(scope="module")
def scans(tmp_path_factory):
    return write_folder(tmp_path_factory.mktemp("data") / "scans", map(millimetres, range(5)))


@pytest.fixture
def run(capsys):
    def run(output, *options):
        status = main(["train", *map(str, [output, *TINY, *options])])
        return status, *capsys.readouterr()

    return run


def test_generated_scenes_give_a_judged_dictionary_and_a_picture(run, tmp_path):
    status, said, _ = run(tmp_path / "mine.npz", "--scale", 4)
    assert status == 0
    assert all(f"| {name} " in said for name in ("New", "Shipped", "Nearest"))
    assert said.endswith("The new dictionary is no better than the shipped one.\n")
    assert sorted(os.listdir(tmp_path)) == ["mine.atoms.png", "mine.npz"]
    assert np.ptp(cv2.imread(str(tmp_path / "mine.atoms.png"))) > 250
    record = load_dictionary(tmp_path / "mine.npz", 4).training
    assert (record["source"], record["sensors_from"]) == ({"kind": "generated"}, "blend")
    assert (record["atoms"], len(record["sensors"])) == (16, len(BLEND))


def test_the_seed_alone_decides_the_file(run, scans, tmp_path):
    for name, seed in {"a": 1, "b": 1, "c": 2}.items():
        assert run(tmp_path / name, "--source", scans, "--seed", seed)[0] == 0
    a, b, c = (arrays(tmp_path / name) for name in "abc")
    assert a == b and a["regressors"] != c["regressors"]
    assert os.sep not in str(load_dictionary(tmp_path / "a", 2).training)


def test_held_out_frames_are_not_learned_from(run, tmp_path):
    for name, last in {"a": 10, "b": 11}.items():
        source = write_folder(tmp_path / name, map(millimetres, [0, 1, last]))
        assert "last 1 of 3 frames" in run(tmp_path / f"{name}.npz", "--source", source)[1]
    assert arrays(tmp_path / "a.npz") == arrays(tmp_path / "b.npz")


def test_a_recording_is_split_with_a_gap():
    training, held_out, _ = split(list(range(100)))
    assert (training, held_out) == (list(range(75)), list(range(80, 100)))


def test_every_kind_of_hole_is_the_same_and_none_is_learned(run, tmp_path):
    holes = cv2.dilate((np.random.default_rng(0).random((120, 160)) < 0.005).astype(np.uint8), None) > 0
    for name, (hole, kind) in {"a": (0, "u2"), "b": (65535, "u2"), "c": (np.nan, "f4")}.items():
        frames = [np.where(holes, hole, millimetres(seed)).astype(kind) for seed in range(3)]
        source = write_folder(tmp_path / name, frames)
        assert run(tmp_path / f"{name}.npz", "--source", source, "--unit_m", 0.001)[0] == 0
    assert arrays(tmp_path / "a.npz") == arrays(tmp_path / "b.npz") == arrays(tmp_path / "c.npz")

    wall = write_folder(tmp_path / "wall", [np.where(holes, 0, 2000).astype(np.uint16)] * 2)
    assert "too few depth edges" in run(tmp_path / "d.npz", "--source", wall, "--sensor.noise", 0)[2]


@pytest.mark.parametrize("scale", [5, 8])
def test_one_frame_at_a_scale_that_is_not_shipped(run, tmp_path, scale):
    write_depth(tmp_path / "scan.png", millimetres(0, 240, 400))
    output = tmp_path / "out.npz"
    status, said, _ = run(output, "--source", tmp_path / "scan.png", "--scale", scale, "--patches", 10**8)
    assert status == 0
    assert "right fifth" in said and "Shipped" not in said and "nearest-neighbour" in said
    patches = load_dictionary(output, scale).training["patches"]
    assert patches < 100_000 and f"good for {patches:,} patches" in said
    assert Upscaler(scale=scale, dictionary=output)(millimetres(1)).depth.shape == (120 * scale, 160 * scale)


def test_a_still_source_is_said_to_flatter(run, tmp_path):
    source = write_folder(tmp_path / "in", [millimetres(0)] * 2)
    assert "flatter" in run(tmp_path / "out.npz", "--source", source)[1]


def test_a_bag_trains_as_its_frames_do(run, scans, tmp_path):
    pytest.importorskip("rosbags")
    from support.bag_builders import Messages, write_rosbag2

    messages = Messages()
    write_rosbag2(tmp_path / "bag", [messages.image(index, millimetres(index)) for index in range(5)])
    write_rosbag2(tmp_path / "colour", [messages.colour(0)])
    assert (
        run(tmp_path / "a", "--source", tmp_path / "bag")[0] == run(tmp_path / "b", "--source", scans)[0] == 0
    )
    assert arrays(tmp_path / "a")["regressors"] == arrays(tmp_path / "b")["regressors"]

    stored = next((tmp_path / "bag").glob("*.mcap"))
    stored.write_bytes(stored.read_bytes()[:100_000])
    for name in ("bag", "colour"):
        status, _, error = run(tmp_path / "c", "--source", tmp_path / name)
        assert status == 1 and error.count("\n") == 1 and name in error
    assert not (tmp_path / "c").exists()


def test_a_long_source_is_thinned_evenly_in_bounded_memory(tmp_path, monkeypatch):
    source = write_folder(tmp_path / "in", (np.full((100, 100), 1000 + i, np.uint16) for i in range(400)))
    recording = TrainingSource(str(source), "", 0, print)

    def numbers(frames):
        return [round(1000 * float(frame[0, 0])) - 1000 for frame in frames]

    assert numbers(recording.spread(4, 0)) == [0, 100, 200, 300]
    monkeypatch.setattr(recordings, "MOST_PIXELS", 10 * 100 * 100)
    tracemalloc.start()
    frames = recording.spread(10_000, 0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert numbers(frames) == list(range(0, 400, 64))
    assert peak < 40 * frames[0].nbytes


def test_sensor_terms_replace_those_of_the_blend():
    assert SensorSettings("paper", noise=0.0).applied_to(PLAIN, True) == [Sensor("paper", 0)]
    blurred = SensorSettings(blur_px=0.5).applied_to(PLAIN, True)
    assert {sensor.blur_px for sensor in blurred} == {0.5} and len({s.sampling for s in blurred}) > 1
    fitted = Sensor("mixed", 0.002, noise_growth=1)
    assert SensorSettings(noise=0.01).applied_to([fitted], False) == [Sensor("mixed", 0.01, noise_growth=1)]


def test_the_verdict():
    def judged(**figures):
        return verdict({k: {"mae_mm": mae, "flying_percent": flying} for k, (mae, flying) in figures.items()})

    assert judged(New=(8, 1), Shipped=(10, 1), Nearest=(20, 0)).endswith(
        "20.0% below that of the shipped one."
    )
    assert "mid-air" in judged(New=(8, 2), Shipped=(10, 1), Nearest=(20, 0))
    assert "no better than the shipped" in judged(New=(9.95, 1), Shipped=(10, 1), Nearest=(20, 0))
    assert "no better than nearest" in judged(New=(8, 1), Shipped=(10, 1), Nearest=(7, 0))


def test_a_fitted_dictionary_beats_the_shipped_one_on_its_camera(run, tmp_path):
    camera, rng = Sensor("mixed", noise=0.003, noise_growth=0.7, blur_px=0.8), np.random.default_rng(0)
    room = generate_scene(FIRST_TEST_SEED + 100, 720, 960)
    still = write_folder(tmp_path / "still", [camera.observe(room, 3, rng) for _ in range(15)])
    output = tmp_path / "tof.npz"
    status, said, _ = run(output, "--still.source", still, "--scale", 4, "--atoms", 64, "--patches", 100_000)
    assert status == 0 and "sampling mixed" in said
    assert "5 held-out frames of the still recording" in said and "below that of the shipped one" in said
    methods = {
        "new": as_method(Upscaler(scale=4, dictionary=output)),
        "shipped": as_method(Upscaler(scale=4)),
    }
    scenes = [generate_scene(FIRST_TEST_SEED + 200 + index, 480, 640) for index in range(4)]
    scores = score_trials(methods, observed(scenes, camera, 4))
    # The shipped dictionary has seen blur too, and 200 times the patches. This one gains 8 to 10% on it.
    assert scores["new"]["mae_mm"] < 0.95 * scores["shipped"]["mae_mm"]


def test_the_verdict_on_a_camera_counts_noise_that_the_fit_cannot_see(run, tmp_path):
    """The held-out frames drift by 2%, which a simulation of the fitted sensor would not show."""
    room, rng = generate_scene(FIRST_TEST_SEED + 100, 360, 480), np.random.default_rng(0)
    drifts = [1] * 10 + [0.98, 1.02, 0.98, 1.02, 1]
    still = write_folder(tmp_path / "still", [Sensor("mixed").observe(room, 3, rng) * d for d in drifts])
    status, said, _ = run(tmp_path / "mine.npz", "--still.source", still)
    new, nearest = (float(re.search(rf"\| {name} +\| ([\d.]+)", said)[1]) for name in ("New", "Nearest"))
    assert status == 0 and new == pytest.approx(nearest, rel=0.1)


@pytest.mark.parametrize("camera", [STEREO, TOF_BLANKING], ids=["stereo", "blanking"])
def test_a_camera_full_of_holes_trains_a_dictionary_that_beats_nearest(camera, tmp_path):
    settings = LearningSettings(patches=50_000, atoms=32, threads=1)
    learn_dictionary(generated_scenes(0, 2), [camera], settings).save(tmp_path / "mine.npz")
    truth = generate_scene(FIRST_TEST_SEED, 480, 640)
    frame = camera.observe(truth, 2, np.random.default_rng(0))
    nearest = frame.repeat(2, 0).repeat(2, 1)
    ours = Upscaler(dictionary=tmp_path / "mine.npz")(frame).depth
    both = np.isfinite(nearest + ours)
    assert np.abs(ours - truth)[both].mean() < np.abs(nearest - truth)[both].mean()


@pytest.mark.parametrize(
    ("output", "options", "message"),
    [
        ("old.npz", [], "already exists"),
        ("drawn.npz", [], "drawn.atoms.png already exists"),
        ("old.npz/new.npz", [], "cannot write"),
        ("in", ["--overwrite"], "is a folder"),
        ("in/0.png", ["--overwrite", "--source", "in/0.png"], "would change the input"),
        ("in/new.npz", ["--still.source", "in"], "would change the input"),
        ("old.npz", ["--overwrite", "--source", "absent"], "absent does not exist"),
        ("new.npz", ["--source", "drawn.atoms.png"], "drawn.atoms.png: .*(colour|channel)"),
        ("new.npz", ["--source", "empty.npy"], "no usable depth"),
        ("new.npz", ["--source", "in", "--unit_m", 1], "set its unit_m"),
        ("new.npz", ["--source", "in", "--topic", "/depth"], "not a bag"),
        ("new.npz", ["--source", "in", "--scale", 8], "too small"),
        ("new.npz", ["--still.source", "in"], "two frames"),
        ("new.npz", ["--sensor.noise", -0.5], "sensor.noise must be 0 or more"),
        ("new.npz", ["--scale", 9], "scale must be from 2 to 8"),
    ],
)
def test_bad_input_gets_one_line_before_training_and_changes_nothing(
    run, tmp_path, monkeypatch, output, options, message
):
    monkeypatch.chdir(tmp_path)
    write_folder(tmp_path / "in", [millimetres(0)])
    write_depth("empty.npy", np.zeros((99, 99), np.uint16))
    cv2.imwrite("drawn.atoms.png", np.zeros((99, 99, 3), np.uint8))
    (tmp_path / "old.npz").write_bytes(b"old")

    def files():
        return {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}

    before = files()
    status, _, error = run(output, "--patches", 10**9, *options)
    assert status == 1 and error.count("\n") == 1 and re.search(message, error)
    assert files() == before


def test_overwrite_replaces_both_files_and_progress_runs_to_the_end(scans, tmp_path):
    for name in ("a.npz", "a.atoms.png"):
        (tmp_path / name).write_bytes(b"old")
    settings = TrainerSettings(
        output=str(tmp_path / "a.npz"), overwrite=True, source=str(scans), atoms=16, patches=5000
    )
    shares = []
    train(settings, judge, progress=lambda phase, share: shares.append(share))
    assert shares == sorted(shares) and shares[-1] == pytest.approx(1)
    assert len(load_dictionary(tmp_path / "a.npz", 2).anchors) == 16
    assert cv2.imread(str(tmp_path / "a.atoms.png")) is not None


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_keeps_the_old_file(tmp_path, stop):
    (tmp_path / "a.npz").write_bytes(b"old")
    # A test runner in the background would pass on that it ignores Ctrl-C.
    script = (
        "import signal, sys; signal.signal(signal.SIGINT, signal.default_int_handler); "
        "from depthsr_ros.cli.main import main; sys.exit(main())"
    )
    command = [sys.executable, "-c", script, "train", tmp_path / "a.npz", "--overwrite", "--threads", "1"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            deadline = time.monotonic() + 120
            while len(os.listdir(tmp_path)) < 3 and process.poll() is None and time.monotonic() < deadline:
                time.sleep(0.05)
            time.sleep(1)
            process.send_signal(stop)
            assert "interrupted" in process.communicate(timeout=120)[1]
        finally:
            process.kill()
    assert process.returncode == 130
    assert os.listdir(tmp_path) == ["a.npz"] and (tmp_path / "a.npz").read_bytes() == b"old"
