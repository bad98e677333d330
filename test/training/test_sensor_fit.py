import dataclasses
import functools

import numpy as np
import pytest

from depthsr_ros.base.depth import to_metres
from depthsr_ros.files.depth_files import read_depth
from depthsr_ros.simulation.scenes import FIRST_TEST_SEED, generate_scene
from depthsr_ros.simulation.sensor import Sensor
from depthsr_ros.simulation.sensors import STEREO, TOF_BLANKING, TOF_BLURRED
from depthsr_ros.simulation.sequence import Rig, room_sequence
from depthsr_ros.training.fitting.noise_fit import fit_noise
from depthsr_ros.training.fitting.sensor_fit import fit_sensors

FINENESS = 5


@functools.cache
def room():
    return generate_scene(FIRST_TEST_SEED + 100, 240 * FINENESS, 320 * FINENESS)


def record(sensor, *truths):
    """In whole millimetres, as a camera gives them."""
    rng = np.random.default_rng(0)
    return [sensor.observe(truth, FINENESS, rng).round(3) for truth in truths or [room()] * 2]


def fit(frames):
    said = []
    return fit_sensors(frames, said.append), " ".join(said)


@pytest.mark.parametrize(
    "camera",
    [
        Sensor("point", 0.002, noise_growth=1),
        Sensor("mixed", 0.015),
        Sensor("mixed", 0.003, noise_growth=0.7, blur_px=0.8),
        Sensor("jagged", 0.001, noise_growth=1, step=0.00285),
        Sensor("jagged", 0.006, blur_px=0.6, jitter_px=0.7),
    ],
    ids=["stereo", "noisy ToF", "blurred ToF", "Kinect", "blurred and jagged"],
)
def test_two_frames_recover_a_sensor(camera):
    (fitted,), said = fit(record(camera))
    assert not said
    assert fitted.sampling == camera.sampling
    for z in np.percentile(room(), (20, 80)):
        assert fitted.noise * z**fitted.noise_growth == pytest.approx(
            camera.noise * z**camera.noise_growth, rel=0.2
        )
    assert fitted.step == pytest.approx(camera.step, rel=0.05)
    assert fitted.blur_px == pytest.approx(camera.blur_px, abs=0.12)
    assert fitted.jitter_px == pytest.approx(camera.jitter_px, abs=0.1)


def test_holes_and_wild_pixels_are_not_noise():
    frames, rng = record(Sensor("point", 0.004), *[room()] * 3), np.random.default_rng(1)
    for frame in frames:
        frame[rng.random(frame.shape) < 0.002] = np.nan
        frame[rng.random(frame.shape) < 0.001] *= 1.5
    (fitted,), _ = fit(frames)
    assert fitted.noise * 3**fitted.noise_growth == pytest.approx(0.004, rel=0.1)


def test_a_bare_wall_gives_noise_and_leaves_the_sampling_open():
    wall = np.tile(np.linspace(1, 3, 800), (600, 1))
    sensors, said = fit(record(Sensor("mixed", 0.005), wall, wall))
    assert "too few clear edges" in said
    assert [sensor.sampling for sensor in sensors] == ["point", "mixed", "jagged"]
    assert sensors[0].noise == pytest.approx(0.005, rel=0.1)


def test_copies_of_one_frame_are_pointed_out():
    sensors, said = fit(record(Sensor("mixed"))[:1] * 2)
    assert sensors[0].noise == 0 and "no noise" in said


def test_movement_is_refused():
    passer_by = room().copy()
    passer_by[400:800, 600:800] = 0.5
    for before, after in [(room()[:, 3:], room()[:, :-3]), (room(), passer_by), (room(), room() * 1.04)]:
        with pytest.raises(ValueError, match="the scene moved"):
            fit(record(Sensor("mixed"), before, after))


@pytest.mark.parametrize(
    ("frames", "message"),
    [
        ([np.ones((40, 40))], "at least two frames"),
        ([np.ones((40, 40)), np.ones((40, 41))], "differ in size"),
        ([np.ones((4, 400))] * 2, "at least 32 pixels"),
        ([np.where(np.tri(40) == side, 1, np.nan) for side in (0, 1)], "too few pixels"),
    ],
)
@pytest.mark.filterwarnings("error")
def test_unusable_recordings_are_refused(frames, message):
    with pytest.raises(ValueError, match=message):
        fit(frames)


def test_jitter_acts_on_jagged_sampling_alone():
    for sampling in ("point", "jagged"):
        usual = Sensor(sampling, 0)
        frames = [record(sensor, room())[0] for sensor in (usual, dataclasses.replace(usual, jitter_px=1))]
        assert np.array_equal(*frames) == (sampling == "point")


def test_azure_room(shared_data):
    paths = sorted((shared_data / "cameras").glob("azure_320x288_room_*.png"))
    sensors, said = fit([to_metres(read_depth(path)) for path in paths])
    assert 0.0007 < sensors[0].noise * 3 ** (1 + sensors[0].noise_growth) < 0.003
    assert sensors[0].step == 0 and "leaves holes" in said


def test_moving_kinect(shared_data):
    paths = sorted((shared_data / "cameras" / "kinect1_640x480").glob("*.png"))[:2]
    frames = [to_metres(read_depth(path), 0.0002) for path in paths]
    assert fit_noise(frames).step == pytest.approx(0.00285, rel=0.05)
    with pytest.raises(ValueError, match="the scene moved"):
        fit(frames)


def still_room(camera, frames=3):
    return [shot.depth for shot in room_sequence(Rig(camera, 400, 300, truth_scale=3), frames, moving=False)]


@pytest.mark.parametrize("camera", [STEREO, TOF_BLANKING, TOF_BLURRED], ids=["stereo", "blanking", "blurred"])
def test_shared_noise_holes_and_dark_patches_are_recovered(camera):
    fitted = fit(still_room(camera))[0][0]
    assert fitted.noise * 3**fitted.noise_growth == pytest.approx(
        camera.noise * 3**camera.noise_growth, rel=0.15
    )
    assert fitted.correlation_px == pytest.approx(camera.correlation_px, rel=0.15)
    assert fitted.correlated_share == pytest.approx(camera.correlated_share, abs=0.05)
    assert fitted.shadow_px_m == pytest.approx(camera.shadow_px_m, rel=0.25)
    assert fitted.blanked_px == pytest.approx(camera.blanked_px, abs=0.5)
    assert fitted.dropout_share == pytest.approx(camera.dropout_share, abs=0.002)
    # One view holds only a few dark patches.
    assert 0.02 < fitted.dark_share < 0.15


def test_a_camera_without_those_faults_is_given_none():
    (fitted,), _ = fit(still_room(Sensor("mixed", 0.004)))
    assert dataclasses.replace(fitted, noise=0.004, noise_growth=0, blur_px=0) == Sensor("mixed", 0.004)
