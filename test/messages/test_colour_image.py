import struct
from types import SimpleNamespace

import numpy as np
import pytest
from support.camera_messages import encoded

from depthsr_ros.base.errors import TOO_LARGE, FrameError
from depthsr_ros.messages.colour_image import decode_colour

RGB = np.full((16, 24, 3), (200, 100, 30), np.uint8)
OPAQUE = np.full((16, 24, 1), 255, np.uint8)


def raw(pixels, encoding):
    rows = np.pad(np.ascontiguousarray(pixels).view(np.uint8).reshape(16, -1), ((0, 0), (0, 4)))
    return SimpleNamespace(
        height=16, width=24, step=rows.shape[1], encoding=encoding, is_bigendian=0, data=rows.tobytes()
    )


@pytest.mark.parametrize(
    "message",
    [
        raw(RGB, "rgb8"),
        raw(RGB[..., ::-1], "bgr8"),
        raw(np.dstack([RGB, OPAQUE]), "rgba8"),
        raw(np.dstack([RGB[..., ::-1], OPAQUE]), "bgra8"),
        SimpleNamespace(format="rgb8; jpeg compressed bgr8", data=encoded(".jpg", RGB[..., ::-1])),
        SimpleNamespace(format="png", data=encoded(".png", RGB[..., ::-1])),
    ],
)
def test_every_encoding_gives_red_first(message):
    np.testing.assert_allclose(decode_colour(message), RGB, atol=2)


def test_dim_infrared_is_stretched():
    infrared = np.full((16, 24), 800, np.uint16)
    infrared[:, 12:] = 160
    assert decode_colour(raw(infrared, "mono16"))[0, [0, -1]].tolist() == [255, 51]


def test_a_jpeg_of_an_absurd_size_is_refused_by_its_header():
    data = bytes(encoded(".jpg", RGB)).replace(struct.pack(">BHH", 8, 16, 24), b"\x08" + b"\xea\x60" * 2)
    with pytest.raises(FrameError) as refusal:
        decode_colour(SimpleNamespace(format="jpeg", data=data))
    assert refusal.value.cause == TOO_LARGE
