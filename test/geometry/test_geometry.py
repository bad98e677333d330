import itertools
from types import SimpleNamespace

import numpy as np
import pytest
from support.camera_messages import AZURE_D, AZURE_K, info, opencv_rays

from depthsr_ros.compute.workers import Workers
from depthsr_ros.geometry.camera import Camera
from depthsr_ros.geometry.cloud import Projector
from depthsr_ros.geometry.lens import Lens
from depthsr_ros.geometry.points import pack_colours, unpack_colours
from depthsr_ros.settings import CloudSettings

WORKERS = Workers(2)


def test_scaling_keeps_pixel_centres_and_scales_the_baseline():
    message = info(640, 480, 525, 525, 319.5, 239.5, AZURE_D)
    message.p[3], message.p[7] = -40, 2
    camera = Camera.from_info(message).resized(2560, 1920)
    assert camera.k == (2100, 0, 1279.5, 0, 2100, 959.5, 0, 0, 1)
    assert camera.p == (2100, 0, 1279.5, -160, 0, 2100, 959.5, 8, 0, 0, 1, 0)
    assert (camera.d, camera.r) == (AZURE_D, tuple(message.r))


def test_ros_1_field_names_and_info_fields_give_the_same_camera():
    camera = Camera.pinhole(64, 48, 50, 51, 31, 23)
    fields = vars(info(0, 0, 0, 0, 0, 0)) | camera.info_fields()
    ros_1 = {name.upper() if len(name) == 1 else name: value for name, value in fields.items()}
    assert {Camera.from_info(SimpleNamespace(**each)) for each in (fields, ros_1)} == {camera}


@pytest.mark.parametrize(
    ("model", "d"),
    [
        ("rational_polynomial", AZURE_D),
        ("plumb_bob", (0.09, -0.27, 0.002, -0.003, 0.09)),
        ("Brown Conrady", (-0.1, 0.02, 0.001, 0.001, 0)),
        ("equidistant", (-0.01, 0.04, -0.04, 0.007)),
    ],
)
def test_rays_match_opencv(model, d):
    intrinsics = (60, 61, 40.3, 29.1)
    lens = Lens.of(Camera.from_info(info(80, 60, *intrinsics, d, model)), rectified=False)
    rays = lens.rays(np.arange(60), np.arange(80), WORKERS).transpose(0, 2, 1)
    expected = opencv_rays((60, 80), *intrinsics, d, fisheye=model == "equidistant")
    np.testing.assert_allclose(rays, expected[..., :2], atol=2e-6)


@pytest.mark.parametrize(
    ("model", "d"), [("plumb_bob", (-0.4, 0, 0, 0, 0)), ("equidistant", (0.001, 0, 0, 0))]
)
def test_a_pixel_that_no_ray_reaches_gives_no_point(model, d):
    lens = Lens.of(Camera.from_info(info(80, 60, 25, 25, 40, 30, d, model)), rectified=False)
    points = Projector(lens, (60, 80), CloudSettings(), WORKERS)(np.ones((60, 80), np.float32))
    assert np.isnan(points[::59, ::79]).all()
    assert np.isfinite(points[25:35, 35:45]).all()
    assert (np.isnan(points).any(axis=2) == np.isnan(points).all(axis=2)).all()


def test_blending_tabled_rows_errs_by_less_than_a_tenth_of_a_millimetre():
    camera = Camera.from_info(info(1024, 1024, *AZURE_K[:2], 511, 511, AZURE_D)).resized(4096, 4096)
    lens = Lens.of(camera, rectified=False)
    points = Projector(lens, (4096, 8), CloudSettings(), WORKERS)(np.full((4096, 8), 3, np.float32))
    exact = 3 * lens.rays(np.arange(4096), np.arange(8), WORKERS).transpose(0, 2, 1)
    inside_the_field = slice(1300, 2800)
    assert np.abs(points[..., :2] - exact)[inside_the_field].max() < 1e-4


@pytest.mark.parametrize("coloured", [False, True])
@pytest.mark.parametrize("organised", [True, False])
@pytest.mark.parametrize("keep_nearest", [True, False])
def test_clouds_match_a_slow_reference(coloured, organised, keep_nearest):
    rng = np.random.default_rng(0)
    lens = Lens(fx=30.0, fy=31.0, cx=17.2, cy=9.9, skew=0.4)
    cases = itertools.product([1, 2, 3, 50], [1, 3], [(0, 0), (1, 2.5)], [False, True])
    for stride, scale, (near, far), x_forward in cases:
        picture = rng.integers(0, 256, (7, 13, 3), np.uint8)
        metres = rng.uniform(-0.2, 4, (7 * scale, 13 * scale)).astype(np.float32)
        mask = rng.choice(np.array([255, 255, 255, 128, 0], np.uint8), metres.shape)
        expected = np.full((*metres.shape, 6), np.nan)
        for (row, column), z in np.ndenumerate(metres):
            if near <= z <= (far or np.inf) and mask[row, column] == 255:
                y = (row - lens.cy) / lens.fy
                x = (column - lens.cx - lens.skew * y) / lens.fx
                expected[row, column] = x * z, y * z, z, *picture[row // scale, column // scale]
        if keep_nearest:
            for row, column in itertools.product(*(range(0, side, stride) for side in metres.shape)):
                cell = expected[row : row + stride, column : column + stride].reshape(-1, 6)
                expected[row, column] = cell[np.nan_to_num(cell[:, 2], nan=np.inf).argmin()]
        expected = expected[::stride, ::stride]
        if not organised:
            expected = expected[np.isfinite(expected[..., 2])][None]

        settings = CloudSettings(
            stride=stride, keep_nearest=keep_nearest, min_range_m=near, max_range_m=far, organised=organised
        )
        colours = pack_colours(picture, metres.shape) if coloured else None
        points = Projector(lens, metres.shape, settings, WORKERS)(metres, mask, colours, x_forward)
        assert (points.dtype, points.shape) == (np.float32, (*expected.shape[:2], 3 + coloured))
        xyz = expected[..., [2, 0, 1]] * [1, -1, -1] if x_forward else expected[..., :3]
        np.testing.assert_allclose(points[..., :3], xyz, atol=1e-5)
        if coloured:
            valid = np.isfinite(expected[..., 2])
            np.testing.assert_array_equal(unpack_colours(points)[valid], expected[valid][:, 3:])


def test_colours_are_packed_as_pcl_reads_them_from_any_layout():
    bgra = np.array([[[3, 2, 255, 9], [0, 0, 0, 9]]], np.uint8)
    assert pack_colours(bgra[..., 2::-1], (1, 2)).view("<u4").tolist() == [[0xFF0203, 0]]
    grey = np.arange(36, dtype=np.uint8).reshape(6, 6)
    np.testing.assert_array_equal(
        pack_colours(grey, (2, 2)).view("<u4"), grey[1::3, 1::3].astype(int) * 0x010101
    )


def test_nothing_but_finite_positive_depth_enters_a_cloud():
    depth = np.array([[np.nan, np.inf, -np.inf, 0, -1, 3e38]], np.float32)
    lens = Lens(1.0, 1.0, 0.0, 0.0, 0.0)
    assert np.isnan(Projector(lens, (1, 6), CloudSettings(), WORKERS)(depth)).all()
    assert Projector(lens, (1, 6), CloudSettings(organised=False), WORKERS)(depth).shape == (1, 0, 3)


def test_the_cloud_limit_admits_full_hd_at_x4_and_names_the_stride():
    lens = Lens(1000.0, 1000.0, 0.0, 0.0, 0.0)
    Projector(lens, (4320, 7680), CloudSettings(), WORKERS)
    Projector(lens, (8192, 8192), CloudSettings(stride=2), WORKERS)
    with pytest.raises(ValueError, match=r"cloud\.stride to 2"):
        Projector(lens, (8192, 8192), CloudSettings(), WORKERS)
