import gzip
import struct
import tracemalloc
from types import SimpleNamespace

import numpy as np
import pytest
import zstandard

from depthsr_ros.base.errors import FrameError
from depthsr_ros.messages.colour_image import decode_colour
from depthsr_ros.messages.image_message import decode_image
from depthsr_ros.messages.topics import camera_info_topic

DEPTH = np.arange(1000, 1012, dtype=np.uint16).reshape(3, 4)
PACKERS = [gzip.compress, zstandard.compress, zstandard.ZstdCompressor(write_content_size=False).compress]


def message(packed, encoding=b"16UC1", height=3, width=4, step=8):
    fields = struct.pack("<IIBII", height, width, 0, step, len(encoding))
    return SimpleNamespace(format="zstd", data=fields + encoding + packed)


@pytest.mark.parametrize("pack", PACKERS)
def test_depth_and_colour_are_unpacked(pack):
    np.testing.assert_array_equal(decode_image(message(pack(DEPTH.tobytes()))), DEPTH)
    assert decode_colour(message(pack(b"\1\2\3" * 12), b"bgr8", step=12))[2, 3].tolist() == [3, 2, 1]
    assert camera_info_topic("/camera/depth/image_raw/zstd") == "/camera/depth/camera_info"


@pytest.mark.parametrize("pack", PACKERS)
def test_damage_and_absurd_sizes_are_refused_in_little_memory(pack):
    whole = pack(DEPTH.tobytes())
    bad = [
        message(whole[:-6]),
        message(pack(bytes(10))),
        message(pack(bytes(1 << 23))),
        message(whole, height=60000, width=60000, step=120000),
        message(whole, step=2**32 - 1),
        SimpleNamespace(format="zstd", data=b"abc"),
    ]
    tracemalloc.start()
    for each in bad:
        with pytest.raises(FrameError):
            decode_image(each)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 1 << 21
