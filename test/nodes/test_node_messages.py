"""What one running node makes of each kind of frame."""

import struct
from types import SimpleNamespace

import numpy as np
import pytest
from support.node_rig import (
    OUTPUTS,
    TOPIC,
    Camera,
    CompressedImage,
    Rig,
    compressed_image,
    info_for,
    pixels,
    points,
    raw_image,
    scene,
)
from support.camera_messages import depth_header, encoded, rvl

from depthsr_ros import Upscaler


@pytest.fixture(scope="module")
def live():
    with Rig() as rig:
        node = rig.upscaler()
        camera, outputs = Camera(rig, info=info_for()), rig.listen(OUTPUTS)
        rig.connect(camera, outputs)

        def image(frame, stamp=None):
            return rig.through(camera, {"image": outputs["image"]}, frame, stamp)["image"]

        yield SimpleNamespace(rig=rig, node=node, camera=camera, outputs=outputs, image=image)


@pytest.fixture(scope="module")
def upscale():
    upscaler = Upscaler()
    return lambda depth: upscaler(depth).depth


@pytest.mark.parametrize("encoding", ["16UC1", "32FC1"])
def test_all_outputs_agree_with_the_library_and_carry_the_header(live, encoding):
    depth = scene() if encoding == "16UC1" else scene() / np.float32(1000)
    depth[16:18, 20:22] = depth[:12, 20:] = 0
    expected = Upscaler()(depth)
    out = live.rig.through(live.camera, live.outputs, depth)

    assert out["image"].encoding == encoding
    np.testing.assert_array_equal(pixels(out["image"]), expected.depth)
    np.testing.assert_array_equal(pixels(out["mask"]), expected.mask)
    assert {message.header.frame_id for message in out.values()} == {"optical"}
    info = out["camera_info"]
    assert (info.width, info.height) == (64, 48)
    assert list(info.k) == [80, 0, 31.5, 0, 80, 23.5, 0, 0, 1]
    z = np.where(expected.mask > 0, expected.metres, np.nan)
    rows, columns = np.indices(z.shape)
    xyz = np.dstack([(columns - 31.5) / 80 * z, (rows - 23.5) / 80 * z, z])
    np.testing.assert_allclose(points(out["points"]), xyz, atol=1e-5)
    assert not out["points"].is_dense


@pytest.mark.parametrize(
    ("data", "fields"),
    [
        (scene().astype("<u2"), {"encoding": "mono16", "step": 64}),
        (np.pad(scene().astype("<u2"), ((0, 0), (0, 3))), {"encoding": "16UC1", "step": 70}),
        (scene().astype(">u2"), {"encoding": "16UC1", "step": 64, "is_bigendian": 1}),
    ],
    ids=["mono16", "padded", "big-endian"],
)
def test_other_layouts_give_the_clean_result(live, upscale, data, fields):
    out = live.image(raw_image(data.tobytes(), height=24, width=32, **fields))
    assert out.encoding == "16UC1"
    np.testing.assert_array_equal(pixels(out), upscale(scene()))


@pytest.mark.parametrize(
    ("size", "fields", "cause", "words"),
    [
        (48, {"encoding": "rgb8", "height": 4, "width": 4, "step": 12}, "unsupported encoding", "rgb8"),
        (10, {"encoding": "16UC1", "height": 4, "width": 4, "step": 8}, "malformed frame", "short"),
        (32, {"encoding": "16UC1", "height": 4, "width": 4, "step": 4}, "malformed frame", "step"),
        (0, {"encoding": "16UC1"}, "malformed frame", "empty"),
        (8, {"encoding": "16UC1", "height": 10**5, "width": 10**5, "step": 2 * 10**5}, "too large", "limit"),
    ],
)
def test_a_bad_frame_is_counted_and_explained_and_the_next_works(live, upscale, size, fields, cause, words):
    before = live.rig.reports["depthsr: depth"][-1:] or [{}]
    live.camera.send(raw_image(bytes(size), **fields))
    key = f"dropped.{cause}"
    report = live.rig.report(lambda report: report.get(key, 0) == before[0].get(key, 0) + 1)
    assert words in report["message"] or "no frames arrive" in report["message"]
    assert f"Dropped a frame ({cause})" in live.node.output
    np.testing.assert_array_equal(pixels(live.image(scene())), upscale(scene()))


def test_a_run_of_bad_frames_is_not_logged_one_by_one(live):
    def logged():
        return live.node.output.count("Dropped a frame")

    before, key = logged(), "dropped.unsupported encoding"
    bad = raw_image(bytes(16), encoding="mono8", height=4, width=4, step=4)
    report = live.rig.report(lambda report: report.get(key, 0) > 15, meanwhile=lambda: live.camera.send(bad))
    assert "mono8" in report["message"]
    assert logged() - before <= 3


def test_sizes_may_be_tiny_odd_and_changing(live, upscale):
    for shape in [(1, 1), (1, 9), (7, 1), (13, 17), (96, 128), (24, 32)]:
        np.testing.assert_array_equal(pixels(live.image(scene(*shape))), upscale(scene(*shape)))


def test_stamps_may_be_zero_repeated_or_go_back(live):
    for stamp in [0, 0, 500, 3, 2**31 - 1, 0]:
        out = live.rig.through(live.camera, live.outputs, scene(), stamp)
        assert out["points"].width == 64


def test_frames_faster_than_the_node_leave_no_backlog_and_are_counted(live):
    rig, large = live.rig, scene(240, 320)

    def burst():
        for _ in range(10):
            live.camera.send(large)

    rig.report(lambda report: report.get("dropped.newer frame", 0) >= 5, meanwhile=burst)
    assert live.image(scene()).width == 64  # The newest comes out, though nothing follows it.
    report = rig.report(lambda report: report["received"] == report["published"] + report["dropped"])
    assert 0 < report["latency_p50_ms"] <= report["latency_p99_ms"]


def test_compressed_depth_is_found_by_its_type_and_decoded(upscale):
    header = depth_header(10100, -1009)
    inverse = (10100 / (scene() / 1000) - 1009).astype(np.uint16)
    png = encoded(".png", scene())
    exact = {
        "16UC1; compressedDepth": header + png,
        "16UC1; compressedDepth png": header + png,
        "16UC1; compressedDepth rvl": header + rvl(scene()),
        "16UC1; png compressed": png,
        "16UC1; tiff compressed": encoded(".tiff", scene()),
    }
    quantised = {
        "32FC1; compressedDepth png": header + encoded(".png", inverse),
        "32FC1; compressedDepth rvl": header + rvl(inverse),
    }
    refused = [
        ("mono8; jpeg compressed", encoded(".jpg", np.zeros((8, 8), np.uint8))),
        ("16UC1; compressedDepth png", header + png[:60]),
        ("16UC1; compressedDepth rvl", header + struct.pack("<III", 10**6, 10**6, 0)),
    ]
    with Rig() as rig:
        # Nothing in this name says that it is compressed.
        rig.upscaler()
        camera, outputs = Camera(rig, TOPIC, kind=CompressedImage, info=info_for()), rig.listen(OUTPUTS)
        rig.connect(camera, outputs, compressed_image("16UC1; png compressed", png))
        for count, (text, data) in enumerate(refused, 1):
            camera.send(compressed_image(text, data))
            rig.report(lambda report, count=count: _refusals(report) == count)
        for text, data in exact.items():
            out = rig.through(camera, outputs, compressed_image(text, data))
            np.testing.assert_array_equal(pixels(out["image"]), upscale(scene()))
        for text, data in quantised.items():
            out = rig.through(camera, outputs, compressed_image(text, data))
            assert np.median(np.abs(pixels(out["image"]) - upscale(scene()) / 1000)) < 0.003


def _refusals(report):
    return sum(
        report.get(f"dropped.{cause}", 0)
        for cause in ("unsupported encoding", "malformed frame", "too large")
    )
