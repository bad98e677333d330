import array
import struct
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from support.camera_messages import compressed, depth_header, encoded, image, rvl

from depthsr_ros.base.errors import MALFORMED, TOO_LARGE, UNSUPPORTED, FrameError
from depthsr_ros.messages.encodings import encoding_of
from depthsr_ros.messages.image_message import decode_image

MILLIMETRES = np.arange(1000, 1000 + 7 * 35, 7, dtype=np.uint16).reshape(5, 7)
MILLIMETRES[1, 2:5] = 0
METRES = np.where(MILLIMETRES > 0, MILLIMETRES / 1000, np.nan).astype(np.float32)
PNG, TIFF, RVL = encoded(".png", MILLIMETRES), encoded(".tiff", MILLIMETRES), rvl(MILLIMETRES)
HEADER = depth_header(np.nan, np.nan)  # The publisher leaves both uninitialised for 16-bit depth.
COMPRESSED = [
    compressed("16UC1; compressedDepth", HEADER + PNG),
    compressed("16UC1; compressedDepth png", HEADER + PNG),
    compressed("mono16; compressedDepth png", HEADER + PNG),
    compressed("16UC1; compressedDepth rvl", HEADER + RVL),
    compressed("16UC1", HEADER + PNG),
    compressed("16UC1; compressedDepth", PNG),
    compressed("16UC1; png compressed", PNG),
    compressed("16UC1; tiff compressed", TIFF),
    compressed("png", PNG),
]


def assert_decodes(message, expected):
    depth = decode_image(message)
    assert depth.dtype == expected.dtype
    np.testing.assert_array_equal(depth, expected)


def tiff(*entries):
    """A bare directory of (tag, value) entries."""
    packed = b"".join(struct.pack("<HHII", tag, 4, 1, value) for tag, value in entries)
    return b"II*\0" + struct.pack("<IH", 8, len(entries)) + packed + bytes(4)


@pytest.mark.parametrize("depth", [MILLIMETRES, METRES, MILLIMETRES[:1, :1], METRES[:1]])
@pytest.mark.parametrize("padding", [0, 3, 8])
@pytest.mark.parametrize("big_endian", [False, True])
def test_padding_and_byte_order_change_nothing(depth, padding, big_endian):
    assert_decodes(image(depth, padding=padding, big_endian=big_endian), depth)


@pytest.mark.parametrize(
    "buffer", [bytes, lambda data: array.array("B", data), lambda data: np.frombuffer(data, "u1")]
)
def test_every_kind_of_buffer_is_read_and_a_clean_image_is_not_copied(buffer):
    message = image(MILLIMETRES, data=buffer(MILLIMETRES.tobytes()))
    assert_decodes(message, MILLIMETRES)
    assert np.shares_memory(decode_image(message), np.frombuffer(message.data, np.uint8))
    for original in COMPRESSED:
        assert_decodes(compressed(original.format, buffer(original.data)), MILLIMETRES)


def test_mono16_becomes_16uc1():
    assert encoding_of(decode_image(image(MILLIMETRES, "mono16"))) == "16UC1"
    assert encoding_of(METRES) == "32FC1"


@pytest.mark.parametrize(
    "spelling", ["", "; compressedDepth", "; compressedDepth png", "; compressedDepth rvl"]
)
def test_float_compressed_depth_is_dequantised(spelling):
    counts = np.nan_to_num(10100 / METRES - 1009).astype(np.uint16)
    payload = rvl(counts) if "rvl" in spelling else encoded(".png", counts)
    depth = decode_image(compressed("32FC1" + spelling, depth_header(10100, -1009) + payload))
    assert depth.dtype == np.float32
    np.testing.assert_allclose(depth, METRES, atol=2e-4)


def test_headerless_float_tiff():
    assert_decodes(compressed("32FC1; tiff compressed", encoded(".tiff", METRES)), METRES)


def test_rvl_matches_a_stream_worked_out_by_hand():
    payload = struct.pack("<II", 4, 1) + bytes.fromhex("21F38A1200000000")
    expected = np.array([[0, 1000, 1001, 0]], np.uint16)
    assert rvl(expected) == payload
    assert_decodes(compressed("16UC1; compressedDepth rvl", HEADER + payload), expected)


@pytest.mark.parametrize("seed", range(20))
def test_rvl_round_trips(seed):
    rng = np.random.default_rng(seed)
    pixels = rng.integers(0, 2 ** rng.integers(1, 17), rng.integers(1, 40, 2), dtype=np.uint16)
    pixels[rng.random(pixels.shape) < seed / 19] = 0
    assert_decodes(compressed("16UC1; compressedDepth rvl", HEADER + rvl(pixels)), pixels)


@pytest.mark.parametrize(
    ("message", "cause", "text"),
    [
        (image(MILLIMETRES, "rgb8"), UNSUPPORTED, "rgb8"),
        (image(MILLIMETRES, data=bytes(69)), MALFORMED, "short"),
        (image(MILLIMETRES, step=7), MALFORMED, "step"),
        (image(MILLIMETRES, width=0, height=0), MALFORMED, "empty"),
        (
            compressed("16UC1; jpeg compressed mono8", encoded(".jpg", np.ones((4, 4), "u1"))),
            UNSUPPORTED,
            "JPEG",
        ),
        (compressed("png", encoded(".png", np.ones((4, 4, 3), "u2"))), UNSUPPORTED, "colour"),
        (compressed("tiff", encoded(".tiff", np.ones((4, 4, 3), "u2"))), UNSUPPORTED, "colour"),
        (compressed("png", encoded(".png", np.ones((4, 4), "u1"))), UNSUPPORTED, "8-bit"),
        (compressed("rgb8; compressedDepth", HEADER + PNG), UNSUPPORTED, "rgb8"),
        (compressed("32FC1; compressedDepth", HEADER + PNG), MALFORMED, "quantisation"),
        (compressed("32FC1; png compressed", PNG), MALFORMED, "holds uint16"),
        (compressed("tiff", tiff((256, 30000), (256, 4))), MALFORMED, "tag 256"),
    ],
)
def test_a_bad_frame_is_refused_with_its_cause(message, cause, text):
    with pytest.raises(FrameError, match=text) as refusal:
        decode_image(message)
    assert refusal.value.cause == cause


@pytest.mark.parametrize("message", COMPRESSED, ids=lambda message: message.format)
def test_a_payload_cut_off_anywhere_is_refused_and_no_library_prints(message, capfd):
    spare = 4 if "tiff" in message.format else 0  # A TIFF ends with the address of a next page.
    for length in range(len(message.data) - spare):
        with pytest.raises(FrameError):
            decode_image(compressed(message.format, message.data[:length]))
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize(
    "message",
    [
        image(MILLIMETRES, width=30000, height=30000, step=60000),
        compressed("16UC1; compressedDepth rvl", HEADER + struct.pack("<II", 2**32 - 1, 2**32 - 1) + RVL[8:]),
        compressed("16UC1; compressedDepth rvl", HEADER + struct.pack("<II", 5000, 5000) + RVL[8:]),
        compressed("16UC1; compressedDepth", HEADER + PNG[:16] + struct.pack(">II", 5000, 5000) + PNG[24:]),
        compressed("tiff", tiff((256, 5000), (257, 5000), (258, 16), (273, 0), (279, 0))),
        compressed("tiff", tiff((256, 4), (257, 4), (258, 16), (322, 16000), (323, 16000))),
    ],
)
def test_an_absurd_declared_size_is_refused_before_any_allocation(message):
    tracemalloc.start()
    try:
        with pytest.raises(FrameError, match="resolution") as refusal:
            decode_image(message)
        assert tracemalloc.get_traced_memory()[1] < 1_000_000
    finally:
        tracemalloc.stop()
    assert refusal.value.cause == TOO_LARGE


@pytest.mark.parametrize("seed", range(len(COMPRESSED)))
def test_damaged_bytes_give_depth_or_a_frame_error(seed):
    rng = np.random.default_rng(seed)
    refused = 0
    for _ in range(300):
        data = np.frombuffer(COMPRESSED[seed].data, np.uint8).copy()
        data[rng.integers(len(data), size=3)] = rng.integers(256, size=3)
        try:
            depth = decode_image(compressed(COMPRESSED[seed].format, data))
        except FrameError:
            refused += 1
        else:
            assert depth.ndim == 2 and depth.dtype == np.uint16
    assert refused


def test_raw_images_need_no_opencv():
    script = (
        "import sys, depthsr_ros.stream, depthsr_ros.messages.image_message; sys.exit('cv2' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
