"""What a `Stream` does with sequences. The noise is 0.4% of range, at 30 Hz."""

import dataclasses

import cv2
import numpy as np
import pytest

from depthsr_ros import Stream, Upscaler
from depthsr_ros.geometry.calibrations import Calibrations
from depthsr_ros.geometry.camera import Camera
from depthsr_ros.simulation.furniture import pose
from depthsr_ros.simulation.raycast import render
from depthsr_ros.simulation.sensor import Sensor
from depthsr_ros.simulation.sensors import STEREO
from depthsr_ros.simulation.sequence import Rig, evaluation_room, room_sequence

NOISE = 0.004
SHAPE = (120, 160)
RIG = Rig(Sensor("point", noise=NOISE), SHAPE[1], SHAPE[0], truth_scale=1)
BOX = np.s_[30:80, 50:110]


def wall(depth_m=2.0, shape=SHAPE):
    return np.full(shape, depth_m, np.float32)


def with_patch(scene, place, depth_m):
    scene = scene.copy()
    scene[place] = depth_m
    return scene


def noisy(scenes, seed=0):
    rng = np.random.default_rng(seed)
    return [(scene * rng.normal(1, NOISE, scene.shape)).astype(np.float32) for scene in scenes]


def follow(frames, stamps=None, **keywords):
    height, width = frames[0].shape
    intrinsics = dataclasses.replace(RIG, width=width, height=height).intrinsics()
    stream = Stream(**{"scale": 1, "intrinsics": intrinsics, **keywords})
    stamps = 1 + np.arange(len(frames)) / 30 if stamps is None else stamps
    return [stream(frame, stamp) for frame, stamp in zip(frames, stamps, strict=True)]


def undenoised(frames, **keywords):
    return follow(frames, denoise={"strength": 0}, **keywords)


def error(depth, truth):
    """The mean, as a share of range. An edge pixel on the wrong side counts as three deviations."""
    return np.fmin(np.abs(depth / truth - 1), 3 * NOISE).mean()


@pytest.fixture(scope="module")
def swaying():
    return list(room_sequence(RIG, 42))


@pytest.mark.parametrize("frames", [2, 8])
def test_a_still_scene_has_the_noise_of_a_running_mean(frames):
    last = undenoised(noisy([wall()] * 25), fusion={"frames": frames})[-1]
    assert np.std(last.depth / 2) == pytest.approx(NOISE / np.sqrt(2 * frames - 1), rel=0.1)
    assert last.fusion.fused_share > 0.99


def test_one_frame_of_memory_is_the_upscaler(swaying):
    last = follow([shot.depth for shot in swaying[:4]], fusion={"frames": 1})[-1]
    np.testing.assert_array_equal(last.depth, Upscaler(scale=1)(swaying[3].depth).depth)
    assert last.fusion.fused_share == 0


def test_a_moving_camera_halves_its_noise(swaying):
    last = undenoised([shot.depth for shot in swaying[:16]])[-1]
    assert error(last.depth, swaying[15].truth) < 0.5 * error(swaying[15].depth, swaying[15].truth)


@pytest.mark.parametrize("depth_m", [1.0, 1.98])
def test_a_box_or_a_step_of_one_percent_is_there_in_that_very_frame(depth_m):
    frames = noisy([wall()] * 12 + [with_patch(wall(), BOX, depth_m)])
    assert abs(follow(frames)[-1].depth[BOX].mean() / depth_m - 1) < 0.25 * NOISE
    last = undenoised(frames)[-1]
    box = last.depth[BOX] / depth_m - 1
    rim = np.concatenate([box[0], box[-1], box[:, 0], box[:, -1]])
    assert abs(box.mean()) < 0.1 * NOISE
    assert abs(rim.mean()) < 0.3 * NOISE
    assert (last.mask[BOX][1:-1, 1:-1] == 255).all()


@pytest.mark.parametrize("behind_m", [2.0, np.nan, np.inf])
@pytest.mark.parametrize("place", [BOX, np.s_[20:70, 80]], ids=["box", "pole"])
def test_what_leaves_is_gone_in_that_very_frame(behind_m, place):
    scene = with_patch(wall(behind_m), np.s_[90:], 2.0)
    frames = follow(noisy([with_patch(scene, place, 1.0)] * 12 + [scene]), scale=2)
    assert (frames[-2].depth < 1.1).any()
    assert not (frames[-1].depth < 1.9).any()


@pytest.mark.parametrize("start_m", [1.0, 1.8])
def test_a_creeping_box_lags_by_less_than_the_noise(start_m):
    depths_m = start_m - 0.002 * np.maximum(np.arange(40) - 10, 0)
    frames = follow(noisy([with_patch(wall(), BOX, depth_m) for depth_m in depths_m]))
    lags = [frame.depth[BOX].mean() / depth_m - 1 for frame, depth_m in zip(frames, depths_m, strict=True)]
    assert max(lags) < 0.6 * NOISE
    assert max(abs(frame.depth[:20].mean() / 2 - 1) for frame in frames) < 0.6 * NOISE


@pytest.mark.parametrize("step_px", [1, 3])
def test_a_box_that_slides_leaves_no_trail(step_px):
    scenes = [
        with_patch(wall(), np.s_[30:80, x : x + 30], 1.0) for x in range(10, 10 + 15 * step_px, step_px)
    ]
    for frame, scene in zip(follow(noisy(scenes)), scenes, strict=True):
        np.testing.assert_allclose(frame.depth, scene, rtol=0.03)


@pytest.mark.parametrize("step_m", [0.0005, 0.002, 0.03])
@pytest.mark.parametrize("slant", [0.0, 0.6])
def test_driving_at_or_along_a_bare_wall_gives_no_bias(step_m, slant):
    fx, _, cx, _ = RIG.intrinsics()
    shape = wall(1.0) / (1 + slant * (np.arange(SHAPE[1], dtype=np.float32) - cx) / fx)
    scenes = [shape * np.float32(2 - step_m * index) for index in range(25)]
    frames = follow(noisy(scenes))
    biases = [np.mean(frame.depth / scene - 1) for frame, scene in zip(frames, scenes, strict=True)]
    assert np.abs(biases).max() < 0.15 * NOISE
    assert frames[-1].fusion.fused_share > 0.95


@pytest.mark.parametrize("behind_m", [3.0, np.nan])
@pytest.mark.parametrize("size", [(1, 1), (1, 2), (2, 2)])
def test_a_speck_waits_for_its_second_frame(size, behind_m):
    scene, place = with_patch(wall(behind_m), np.s_[90:], 3.0), np.s_[40 : 40 + size[0], 70 : 70 + size[1]]
    speck = with_patch(scene, place, 0.8)
    frames = follow(noisy([scene] * 3 + [speck] + [scene] * 3 + [speck] * 3), scale=2)
    assert [bool((frame.depth < 2.9).any()) for frame in frames] == [False] * 8 + [True] * 2
    assert frames[3].mask[80, 140] != 255
    assert (frames[8].mask[frames[8].depth < 0.9] == 255).any()


@pytest.mark.parametrize("place", [np.s_[40:43, 70:73], np.s_[40:43, 70], np.s_[20:60:2, 70]])
def test_anything_larger_than_a_speck_does_not_wait(place):
    frames = noisy([wall(3.0)] * 3 + [with_patch(wall(3.0), place, 0.8)])
    np.testing.assert_array_equal(follow(frames)[-1].depth < 1, Upscaler(scale=1)(frames[-1]).depth < 1)


def test_a_pole_with_patchy_returns_keeps_them():
    rng = np.random.default_rng(1)
    scenes = [with_patch(wall(3.0), (rng.random(SHAPE[0]) < 0.3, 70), 1.0) for _ in range(10)]
    frames = follow(noisy(scenes))
    kept = [frame.depth[scene < 2] < 1.1 for frame, scene in zip(frames, scenes, strict=True)]
    assert np.concatenate(kept).mean() > 0.98


def test_sparse_lidar_comes_through_at_once():
    rng = np.random.default_rng(2)
    scenes = [np.where(rng.random(SHAPE) < 0.005, rng.uniform(1, 9, SHAPE), np.nan) for _ in range(4)]
    for frame, scene in zip(follow(scenes), scenes, strict=True):
        np.testing.assert_allclose(frame.depth[scene > 0], scene[scene > 0], rtol=0.03)


def test_one_zone_of_a_small_sensor_that_nears_fast_is_a_frame_late_at_most():
    depths_m = [2.0, 2.0, 2.0, 0.9, 0.75, 0.62, 0.5]
    scenes = [with_patch(wall(shape=(8, 8)), (3, min(index, 5)), z) for index, z in enumerate(depths_m)]
    nearest = [frame.depth.min() for frame in follow(noisy(scenes))]
    np.testing.assert_allclose(nearest[4:], depths_m[4:], rtol=0.02)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"stamp_s": 0.5}, "time went back"),
        ({"stamp_s": 2.2}, "gap in time"),
        ({"stamp_s": 1e18}, "gap in time"),
        ({"frame_id": "other"}, "frame_id changed"),
        ({"depth": np.s_[::2, ::2]}, "size changed"),
        ({"focal_px": 150}, "calibration changed"),
        ({"depth": np.s_[::-1, ::-1]}, "motion unknown"),
        ({"reset": True}, ""),
    ],
)
def test_history_is_dropped(swaying, change, cause):
    infos = Calibrations()
    infos.add(Camera.pinhole(RIG.width, RIG.height, *RIG.intrinsics()))
    stream = Stream(scale=1, infos=infos)
    reports = [stream(shot.depth, shot.stamp_s).fusion for shot in swaying[:5]]
    assert [(each.reset, each.fused_share > 0.5) for each in reports] == [("", False)] + [("", True)] * 4
    if "focal_px" in change:
        infos.add(Camera.pinhole(RIG.width, RIG.height, 150, 150, 80, 60))
    if "reset" in change:
        stream.reset()
    depth = swaying[5].depth[change.get("depth", ...)]
    frame = stream(depth, change.get("stamp_s", swaying[5].stamp_s), frame_id=change.get("frame_id", ""))
    assert (frame.fusion.reset, frame.fusion.fused_share) == (cause, 0)
    alone = Upscaler(scale=1)(depth).depth
    assert np.isclose(frame.depth, alone, rtol=1e-4).mean() > 0.995  # Specks are still held back.


@pytest.mark.parametrize(
    ("order", "stamped", "keywords"),
    [
        ([0, 1, 2, 5, 6, 10, 11, 13, 18, 19, 20, 24], True, {}),
        (range(0, 42, 6), True, {}),
        ([0, 0, 0, 1, 2, 2, 2, 2, 3, 4, 4, 5, 6, 6], True, {}),
        (range(14), False, {}),
        (range(14), True, {"intrinsics": None}),
    ],
    ids=["dropped", "5 Hz", "repeated", "stamps of 0", "no calibration"],
)
def test_never_worse_than_one_frame_alone(swaying, order, stamped, keywords):
    shots, alone = [swaying[index] for index in order], Upscaler(scale=1)
    frames = follow([shot.depth for shot in shots], [shot.stamp_s * stamped for shot in shots], **keywords)
    ratios = [
        error(frame.depth, shot.truth) / error(alone(shot.depth).depth, shot.truth)
        for frame, shot in zip(frames, shots, strict=True)
    ]
    assert max(ratios) < 1.001
    assert ratios[-1] < 0.95


def test_a_distorting_lens_is_followed():
    terms, (fx, fy, cx, cy) = (-0.3, 0.08, 0.001, -0.001, 0.0), RIG.intrinsics()
    camera = dataclasses.replace(Camera.pinhole(RIG.width, RIG.height, fx, fy, cx, cy), d=terms)
    pixels = np.indices(SHAPE, np.float32)[::-1].reshape(2, -1).T
    rays = cv2.undistortPoints(pixels[:, None], np.reshape(camera.k, (3, 3)), np.array(terms)).reshape(
        *SHAPE, 2
    )
    room, scenes = evaluation_room(np.random.default_rng(3)), []
    for index in range(10):
        view = np.linalg.inv(pose((0, -1.1, 0), (0.05 * index - 0.3, -0.15 - 0.02 * index, 0)))
        wide = render(room, view, 480, 600, (3 * fx, 3 * fy, 300, 240))
        scenes.append(
            cv2.remap(wide, rays * np.float32(3 * fx) + np.float32([300, 240]), None, cv2.INTER_NEAREST)
        )
    bent, straight = (undenoised(noisy(scenes), intrinsics=each)[-1] for each in (camera, RIG.intrinsics()))
    assert error(bent.depth, scenes[-1]) < min(0.6 * NOISE, 0.9 * error(straight.depth, scenes[-1]))


def test_a_noisy_patch_is_averaged_too():
    rng = np.random.default_rng(4)
    deviation = with_patch(wall(NOISE), BOX, 7 * NOISE)
    last = undenoised([wall() * rng.normal(1, deviation).astype(np.float32) for _ in range(25)])[-1]
    assert np.std(last.depth[BOX] / 2) < 7 * NOISE / 3


@pytest.mark.parametrize("unit_m", [1e-3, 0.25e-3])
def test_the_unit_makes_no_difference(swaying, unit_m):
    counts = [np.rint(shot.depth / unit_m).astype(np.uint16) for shot in swaying[:8]]
    metres = follow([each * np.float32(unit_m) for each in counts])[-1].depth
    assert error(follow(counts, input={"unit_m": unit_m})[-1].depth / 1000, metres) < 0.05 * NOISE


@pytest.mark.parametrize("shape", [(1, 1), (1, 40), (40, 1), (5, 7), (33, 17)])
def test_any_size_works(shape):
    for frame in follow(noisy([wall(2 - 0.01 * index, shape) for index in range(4)]), scale=2):
        np.testing.assert_allclose(frame.depth, 1.985, rtol=0.03)


@pytest.mark.parametrize("damage", [np.nan, np.inf, -np.inf, 1e-8, 1e11, "random"])
def test_a_damaged_frame_costs_at_most_the_history(swaying, damage):
    frames = [shot.depth for shot in swaying[:10]]
    frames[5] = wall(damage) if damage != "random" else np.random.default_rng(5).uniform(0.3, 9, SHAPE)
    alone = Upscaler(scale=1)
    for frame, shot in list(zip(follow(frames), swaying, strict=False))[6:]:
        assert error(frame.depth, shot.truth) < 1.01 * error(alone(shot.depth).depth, shot.truth)


def test_threads_make_no_difference():
    frames = [shot.depth for shot in room_sequence(dataclasses.replace(RIG, width=100, height=400), 5)]
    one, two = (follow(frames + noisy(frames[-1:] * 3), scale=2, threads=threads)[-1] for threads in (1, 2))
    np.testing.assert_array_equal(one.depth, two.depth)
    np.testing.assert_array_equal(one.mask, two.mask)


def test_a_frame_that_is_sent_again_is_smoothed_like_the_first(swaying):
    first, *_, last = follow([swaying[0].depth] * 6)
    np.testing.assert_array_equal(last.depth, first.depth)


def test_shared_noise_is_smoothed_as_far_as_the_history_shows_it():
    shots = list(room_sequence(dataclasses.replace(RIG, sensor=STEREO), 12))
    frames, truth = [shot.depth for shot in shots], shots[-1].truth
    alone, averaged, smoothed = Upscaler(scale=1)(frames[-1]), undenoised(frames)[-1], follow(frames)[-1]
    errors = [np.nanmedian(np.abs(each.depth / truth - 1)) for each in (alone, averaged, smoothed)]
    assert errors[2] < min(0.6 * errors[0], 0.9 * errors[1])
