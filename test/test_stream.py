import subprocess
import sys
import time

import numpy as np
import pytest
from support.camera_messages import AZURE_D, AZURE_K, header, image, info, opencv_rays

from depthsr_ros import Stream, Upscaler
from depthsr_ros.base.errors import TOO_LARGE, UNCALIBRATED, FrameError
from depthsr_ros.base.rate_limit import RateLimit
from depthsr_ros.files.depth_files import read_depth
from depthsr_ros.geometry import cloud
from depthsr_ros.geometry.calibrations import Calibrations
from depthsr_ros.geometry.points import unpack_colours
from depthsr_ros.messages.image_message import decode_image
from depthsr_ros.messages.topics import camera_info_topic, is_rectified

SHAPE, INTRINSICS = (48, 64), (52.0, 53.0, 30.7, 24.2)
INFO = info(64, 48, *INTRINSICS)
DISTORTED_INFO = info(64, 48, *INTRINSICS, AZURE_D, "rational_polynomial")
WALL = np.full(SHAPE, 2000, np.uint16)
NORMAL = np.array([0.3, -0.2, 1.0]) / np.linalg.norm([0.3, -0.2, 1.0])


def stream_of(message=INFO, topic="", infos=None, **changes):
    infos = infos or Calibrations()
    if message:
        infos.add_info(message)
    return Stream(infos=infos, topic=topic, **changes)


def tilted_plane(d=()):
    """The plane NORMAL · point = 2 m, as the camera sees it."""
    return (2 / (opencv_rays(SHAPE, *INTRINSICS, d) @ NORMAL)).astype(np.float32)


def off_plane_m(frame):
    border = 4 * frame.settings.scale
    return frame.cloud()[border:-border, border:-border] @ NORMAL - 2


@pytest.mark.parametrize("scale", [1, 2, 3, 4])
def test_a_tilted_plane_back_projects_to_the_same_plane(scale):
    errors = off_plane_m(stream_of(scale=scale)(tilted_plane()))
    assert abs(errors.mean()) < 2e-4  # Without the half-pixel term it is 1 mm at ×2.
    assert np.abs(errors).max() < 0.015


def test_an_unrectified_wall_stays_flat():
    depth = tilted_plane(AZURE_D)
    assert np.abs(off_plane_m(stream_of(DISTORTED_INFO)(depth))).max() < 0.015
    assert np.abs(off_plane_m(stream_of(INFO)(depth))).max() > 0.05


@pytest.mark.parametrize(
    ("topic", "rectification", "reason"),
    [
        ("/kinect2/sd/image_depth_rect", "auto", "by its name"),
        ("/depth", "rectified", "input.rectification says"),
    ],
)
def test_rectified_depth_is_not_undistorted_twice_and_the_choice_is_logged_once(topic, rectification, reason):
    stream = stream_of(DISTORTED_INFO, topic, input={"rectification": rectification})
    frame = stream(tilted_plane())
    assert np.abs(off_plane_m(frame)).max() < 0.015
    (notice,) = frame.notices
    assert "as rectified" in notice and reason in notice
    assert stream(WALL).notices == []


@pytest.mark.parametrize(("topic", "fx"), [("image_raw", 52), ("image_rect", 40)])
def test_k_describes_a_raw_image_and_p_a_rectified_one(topic, fx):
    message = info(64, 48, *INTRINSICS, p=[40, 0, 30.7, 0, 0, 40, 24.2, 0, 0, 0, 1, 0])
    x, _, z = stream_of(message, topic, scale=1)(WALL).cloud()[0, 0]
    assert x / z == pytest.approx(-30.7 / fx)


@pytest.mark.parametrize("scale", [1, 2])
def test_the_azure_cloud_matches_opencv(shared_data, scale):
    stream = stream_of(info(640, 576, *AZURE_K, AZURE_D, "rational_polynomial"), scale=scale)
    frame = stream(read_depth(shared_data / "cameras/azure_640x576.png"))
    intrinsics = scale * np.array(AZURE_K) + np.array([0, 0, 1, 1]) * (scale - 1) / 2
    metres = np.where(frame.depth > 0, frame.result.metres, np.nan)
    assert np.isfinite(metres).mean() > 0.3
    expected = opencv_rays(metres.shape, *intrinsics, AZURE_D) * metres[..., None]
    np.testing.assert_allclose(frame.cloud(), expected, rtol=0, atol=1e-4)


def test_binning_and_roi_are_folded_in():
    message = info(640, 480, 500, 500, 320, 240, binning=2, roi=(50, 70, 200, 300))
    frame = stream_of(message, scale=3)(np.full((150, 100), 1000, np.uint16))
    camera = frame.camera
    assert frame.depth.shape == (camera.height, camera.width) == (450, 300)
    assert camera.k[:6] == (750, 0, 406, 0, 750, 256)
    assert camera.p[:8] == (750, 0, 406, 0, 0, 750, 256, 0)
    assert not any("rescaled" in notice for notice in frame.notices)


def test_an_info_for_another_size_is_rescaled_only_by_one_factor():
    stream = stream_of(info(1280, 720, 900, 900, 639.5, 359.5))
    frame = stream(np.full((180, 320), 1000, np.uint16))
    assert frame.camera.k[:6] == (450, 0, 319.5, 0, 450, 179.5)
    assert any("1280x720" in notice and "320x180" in notice for notice in frame.notices)
    frame = stream(WALL)
    assert frame.camera is None
    assert "1280x720" in frame.camera_problem and "64x48" in frame.camera_problem


@pytest.mark.parametrize(
    ("message", "reason"),
    [
        (None, "no camera_info"),
        (info(64, 48, 0, 0, 0, 0), "not calibrated"),
        (info(64, 48, 50, 50, np.nan, 24), "NaN"),
        (info(0, 0, *INTRINSICS), "no image size"),
        (info(64, 48, *INTRINSICS, [np.nan] * 5), "D holds NaN"),
        (info(64, 48, *INTRINSICS, [0.9, 0, 0, 0], "fov"), "'fov'"),
        (image(WALL), "unusable"),
    ],
)
def test_without_usable_info_depth_flows_and_a_late_info_brings_the_cloud(message, reason):
    infos = Calibrations()
    stream = stream_of(message, infos=infos)
    frame = stream(WALL)
    np.testing.assert_allclose(frame.depth, 2000, atol=2)
    assert frame.camera is None
    with pytest.raises(ValueError, match=reason):
        frame.cloud()
    infos.add_info(INFO)
    frame = stream(WALL)
    assert frame.cloud().shape == (96, 128, 3) and frame.camera_problem == ""


def test_k_stands_in_for_a_zero_p():
    frame = stream_of(info(64, 48, *INTRINSICS, p=[0] * 12), "image_rect")(WALL)
    assert frame.camera == stream_of()(WALL).camera


def test_the_latest_info_that_fits_is_used_as_sizes_change():
    infos = Calibrations()
    stream = stream_of(infos=infos, scale=1)
    for message in (info(64, 48, 70, 70, 32, 24), info(31, 7, 20, 20, 15, 3), info(64, 48, 0, 0, 0, 0)):
        infos.add_info(message)
    for shape, fx in [(SHAPE, 70), ((7, 31), 20), (SHAPE, 70)]:
        frame = stream(np.full(shape, 1000, np.uint16))
        assert frame.camera.k[0] == fx and frame.cloud().shape == (*shape, 3)


def test_the_info_of_the_image_s_frame_beats_a_newer_one_of_another():
    infos = Calibrations()
    stream = stream_of(info(64, 48, 70, 70, 32, 24, header=header(0, "/depth")), infos=infos, scale=1)
    infos.add_info(info(64, 48, 90, 90, 32, 24, header=header(0, "colour")))
    infos.add_info(info(64, 48, 0, 0, 0, 0, header=header(0, "infrared")))
    frames = {name: stream(WALL, frame_id=name) for name in ("depth", "colour", "unknown")}
    assert [frame.camera.k[0] for frame in frames.values()] == [70, 90, 90]
    assert not frames["depth"].camera_problem


def test_a_newer_info_that_scales_beats_an_old_one_of_the_exact_size():
    infos = Calibrations()
    stream = stream_of(infos=infos, scale=1)
    infos.add_info(info(128, 96, 160, 160, 63.5, 47.5))
    assert stream(WALL).camera.k[0] == 80


def test_a_calibration_file_replaces_camera_info(tmp_path):
    path = tmp_path / "camera.yaml"
    path.write_text("{width: 64, height: 48, k: [80, 0, 32, 0, 80, 24, 0, 0, 1]}")
    assert stream_of(INFO, input={"calibration": path})(WALL).camera.k[0] == 160


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (9, 1), (5, 7)])
def test_tiny_and_odd_frames_work(shape):
    frame = stream_of(info(shape[1], shape[0], 9, 9, 0, 0), scale=3)(np.full(shape, 900, np.uint16))
    assert frame.cloud().shape == (3 * shape[0], 3 * shape[1], 3)
    np.testing.assert_allclose(frame.cloud()[..., 2], 0.9, atol=0.002)


def test_awkward_messages_give_the_library_s_pixels():
    depth = (1000 * tilted_plane()).astype(np.uint16)
    stream, expected = stream_of(), Upscaler()(depth)
    for message in (image(depth), image(depth, padding=6), image(depth, "mono16", 1, big_endian=True)):
        frame = stream(decode_image(message))
        np.testing.assert_array_equal(frame.depth, expected.depth)
        np.testing.assert_array_equal(frame.mask, expected.mask)


@pytest.mark.parametrize(("dtype", "count_m"), [(np.uint16, 0.001), (np.float32, 1)])
def test_radial_range_becomes_a_flat_wall_in_the_same_encoding(dtype, count_m):
    ranges = (2 / count_m * np.linalg.norm(opencv_rays(SHAPE, *INTRINSICS, AZURE_D), axis=2)).astype(dtype)
    ranges[:20, :20] = 65535 if dtype == np.uint16 else np.inf
    frame = stream_of(DISTORTED_INFO, input={"radial": True})(ranges)
    assert frame.depth.dtype == dtype
    np.testing.assert_allclose(frame.depth[40:] * count_m, 2, atol=0.003)
    assert (frame.depth[:40, :40] == (0 if dtype == np.uint16 else np.inf)).all()


def test_radial_range_is_never_passed_off_as_z():
    with pytest.raises(FrameError, match=r"input\.radial") as refusal:
        stream_of(None, input={"radial": True})(WALL)
    assert refusal.value.cause == UNCALIBRATED


@pytest.mark.parametrize(
    ("value", "unit_m", "expected"),
    [
        (np.uint16(8000), 0.00025, 2000),
        (np.uint16(10000), 1 / 5000, 2000),
        (np.uint16(7000), 0.01, 0),
        (np.float32(2000), 0.001, 2),
    ],
)
def test_other_units_go_out_as_millimetres_or_metres(value, unit_m, expected):
    frame = stream_of(input={"unit_m": unit_m})(np.full(SHAPE, value))
    assert frame.depth.dtype == value.dtype
    np.testing.assert_allclose(frame.depth, expected, rtol=1e-3)
    np.testing.assert_allclose(frame.cloud()[..., 2], 2 if expected else np.nan, rtol=1e-3)


@pytest.mark.parametrize("value", [np.float32(2000), np.uint16(3)])
def test_an_implausible_median_is_reported_once_and_not_corrected(value):
    stream = stream_of(None)
    assert stream(WALL).notices == stream(0 * WALL).notices == []
    frame = stream(np.full(SHAPE, value))
    assert "input.unit_m" in frame.notices[0]
    np.testing.assert_allclose(frame.depth, value, rtol=1e-3)
    assert stream(np.full(SHAPE, value)).notices == []


def test_the_cloud_follows_its_settings():
    depth = WALL.copy()
    depth[10:13, 10:13], depth[:, 40:] = 0, 5000
    frame = stream_of()(depth)
    np.testing.assert_allclose(
        frame.cloud()[..., 2], np.where(frame.mask, frame.depth / 1000, np.nan), atol=0.00051
    )

    settings = {"stride": 2, "max_range_m": 3, "organised": False, "include_filled": False}
    wanted = ((frame.mask == 255) & (frame.depth < 3000))[::2, ::2]
    assert wanted.sum() == 48 * 40 - 9
    compact = stream_of(cloud=settings)(depth).cloud()
    np.testing.assert_allclose(compact, frame.cloud()[::2, ::2][wanted][None], atol=1e-5)


@pytest.mark.parametrize(
    ("encoding", "dtype", "unit_m"), [("16UC1", np.uint16, 0.001), ("32FC1", np.float32, 1)]
)
def test_the_cloud_is_the_image_unrounded_in_either_encoding(encoding, dtype, unit_m):
    depth = np.full(SHAPE, 1.0004, np.float32)
    depth[:, 40:] = 70
    frame = stream_of(output={"encoding": encoding})(depth)
    z = frame.cloud()[..., 2]
    assert frame.depth.dtype == dtype
    np.testing.assert_array_equal(np.isfinite(z), frame.depth > 0)
    np.testing.assert_allclose(z[:, :60], 1.0004, atol=2e-5)
    np.testing.assert_allclose(frame.depth[:, :60] * unit_m, 1.0004, atol=0.0005)


@pytest.mark.parametrize(
    ("axes", "frame_id", "x_forward"),
    [
        ("optical", "link", False),
        ("body", "", True),
        ("auto", "link", True),
        ("auto", "a_optical_frame", False),
        ("auto", "", False),
    ],
)
def test_the_cloud_s_axes_follow_the_setting(axes, frame_id, x_forward):
    top_left = stream_of(cloud={"axes": axes})(WALL, frame_id=frame_id).cloud()[0, 0]
    assert np.sign(top_left).tolist() == ([1, 1, 1] if x_forward else [-1, -1, 1])
    assert top_left[0 if x_forward else 2] == pytest.approx(2, abs=0.002)


@pytest.mark.parametrize("factor", [1, 5])
def test_a_cloud_takes_the_colours_that_its_frame_was_given(factor):
    picture = np.zeros((24 * factor, 32 * factor, 3), np.uint8)
    picture[:, : 16 * factor] = 255, 20, 0
    stream = stream_of()
    frame = stream(WALL, rgb=picture)
    picture[:] = 7
    assert frame.cloud().shape == (96, 128, 3)
    left, right = np.hsplit(unpack_colours(frame.cloud(coloured=True)), 2)
    assert (left == (255, 20, 0)).all() and not right.any()
    assert (unpack_colours(stream(WALL).cloud(coloured=True)) == 128).all()


@pytest.mark.parametrize(
    ("picture", "words"),
    [
        (np.zeros((36, 64, 3), np.uint8), "aspect"),
        (np.zeros((48, 64, 3)), "uint8"),
        (np.zeros(3, np.uint8), "shape"),
    ],
)
def test_an_unfit_picture_is_refused_by_name(picture, words):
    with pytest.raises(ValueError, match=words):
        stream_of()(WALL, rgb=picture)


def test_outputs_are_written_into_the_caller_s_buffers():
    buffers = []

    def allocate(shape, dtype):
        buffers.append(np.zeros(shape, dtype))
        return buffers[-1]

    frame = stream_of()(WALL, allocate=allocate)
    assert frame.depth is buffers[0] and frame.cloud(allocate) is buffers[1]
    assert buffers[0].all() and buffers[1][..., 2].all()


def test_oversized_outputs_are_refused_before_allocation_and_name_the_setting(monkeypatch):
    def allocate(shape, dtype):
        pytest.fail("allocated")

    stream = stream_of(scale=4)
    with pytest.raises(FrameError, match="set scale to 2") as refusal:
        stream(np.broadcast_to(np.uint16(1), (3072, 4096)), allocate=allocate)
    assert refusal.value.cause == TOO_LARGE
    monkeypatch.setattr(cloud, "MAX_CLOUD_POINTS", 20000)
    with pytest.raises(FrameError, match=r"cloud\.stride"):
        stream(WALL).cloud(allocate)


def test_only_the_cloud_is_rate_limited():
    stream = stream_of(cloud={"max_rate_hz": 10})
    frames = [stream(WALL, 1.7e9 + index / 30) for index in range(7)]
    assert [index for index, frame in enumerate(frames) if frame.cloud() is not None] == [0, 3, 6]
    assert frames[6].cloud() is not None


def test_the_rate_holds_under_jitter_and_after_time_jumps():
    limit, rng = RateLimit(10), np.random.default_rng(0)
    for start_s in (1000, 5, 1e9):
        stamps = start_s + np.arange(300) / 30 + rng.normal(0, 0.003, 300)
        assert 99 <= sum(map(limit.admits, stamps)) <= 102


def test_unstamped_frames_are_limited_by_the_clock(monkeypatch):
    limit, admitted = RateLimit(2), []
    for clock_s in (7.0, 7.2, 7.6, 7.7):
        monkeypatch.setattr(time, "monotonic", lambda now=clock_s: now)
        admitted.append(limit.admits(0.0))
    assert admitted == [True, False, True, False]


@pytest.mark.parametrize(
    ("topic", "info_topic", "rectified"),
    [
        ("/a/b/image", "/a/b/camera_info", False),
        ("/depth", "/camera_info", False),
        ("image_rect", "camera_info", True),
        ("/camera/depth/image_rect_raw/compressedDepth", "/camera/depth/camera_info", True),
        ("/kinect2/sd/image_depth/compressed", "/kinect2/sd/camera_info", False),
        ("/direct/unrectified/corrected", "/direct/unrectified/camera_info", False),
    ],
)
def test_topic_conventions(topic, info_topic, rectified):
    assert (camera_info_topic(topic), is_rectified(topic)) == (info_topic, rectified)
    assert is_rectified(topic, "rectified") and not is_rectified(topic, "raw")


def test_intrinsics_hold_for_the_first_frame_and_the_frames_are_the_caller_s_to_keep():
    stream = Stream(scale=2, intrinsics=INTRINSICS)
    first, half = stream(tilted_plane(), stamp_s=12.5), stream(WALL[::2, ::2], stamp_s=12.6)
    np.testing.assert_array_equal(first.cloud(), stream_of()(tilted_plane()).cloud())
    assert half.camera.k[0] == INTRINSICS[0] and first.stamp_s == 12.5


@pytest.mark.parametrize("intrinsics", [(50, 50, 32), np.eye(3), "abcd", (0, 0, 32, 24), (50, 50, None, 1)])
def test_bad_intrinsics_are_refused_at_once(intrinsics):
    with pytest.raises(ValueError, match=r"four numbers|focal"):
        Stream(intrinsics=intrinsics)


@pytest.mark.parametrize("stamp_s", ["1.5", None, np.zeros((48, 64, 3), np.uint8)])
def test_a_stamp_is_a_number(stamp_s):
    with pytest.raises(ValueError, match="stamp_s"):
        stream_of()(WALL, stamp_s)


@pytest.mark.parametrize("wild_s", [np.nan, np.inf, -np.inf, 1e300])
def test_a_wild_stamp_costs_only_the_history(wild_s):
    stream, rng = stream_of(cloud={"max_rate_hz": 5}), np.random.default_rng(0)
    stamps = [0.0, 0.25, wild_s, 0.75, 1.0]
    frames = [stream(rng.normal(2, 0.008, WALL.shape), stamp_s) for stamp_s in stamps]
    assert [frame.fusion.fused_share > 0.5 for frame in frames] == [False, True, False, False, True]
    for frame in frames:
        np.testing.assert_allclose(frame.cloud()[..., 2], 2, atol=0.03)


def test_asking_whether_a_cloud_is_due_uses_none_up_and_reset_forgets_the_last():
    stream = stream_of(cloud={"max_rate_hz": 1})
    assert stream.cloud_is_due(5.0) and stream(WALL, 5.0).cloud() is not None
    assert not stream.cloud_is_due(5.1)
    stream.reset()
    assert stream(WALL, 5.1).cloud() is not None


def test_the_package_imports_without_numba_until_it_is_needed():
    code = "import sys, depthsr_ros; sys.exit(bool({'numba', 'numpy'} & set(sys.modules)))"
    subprocess.run([sys.executable, "-c", code], check=True)
