import struct

import cv2
import numpy as np
import pytest

from depthsr_ros.messages.compressed_depth import compressed_depth_draft
from depthsr_ros.messages.preview import preview_draft


def read_as_image_transport_does(draft):
    encoding, transport = draft.fields["format"].split(";")
    kind, a, b = struct.unpack_from("<iff", draft.fields["data"])
    assert (kind, transport) == (0, " compressedDepth png")
    counts = cv2.imdecode(draft.fields["data"][12:], cv2.IMREAD_UNCHANGED)
    assert counts.dtype == np.uint16
    return counts if encoding == "16UC1" else a / (np.where(counts, counts, np.nan) - b)


def test_millimetres_travel_unchanged():
    depth = np.random.default_rng(0).integers(0, 65535, (9, 7)).astype(np.uint16)
    np.testing.assert_array_equal(read_as_image_transport_does(compressed_depth_draft(depth)), depth)


@pytest.mark.parametrize(("nearest_m", "a"), [(0.3, 10100), (0.05, 3276)])
def test_metres_travel_within_half_a_step_near_and_far(nearest_m, a):
    depth = np.geomspace(nearest_m, 60, 400, dtype=np.float32).reshape(20, 20)
    error = np.abs(read_as_image_transport_does(compressed_depth_draft(depth)) - depth)
    assert (error < 0.52 * depth**2 / a).all()


def test_what_is_not_depth_travels_as_none():
    depth = np.array([[np.nan, np.inf, -np.inf, 0, -1, 1e-30]], np.float32)
    assert np.isnan(read_as_image_transport_does(compressed_depth_draft(depth))).all()


def test_the_preview_of_a_large_frame_is_small():
    before = np.full((720, 1280), 2000, np.uint16)
    data = preview_draft(before, before.repeat(2, 0).repeat(2, 1)).fields["data"]
    assert cv2.imdecode(data, cv2.IMREAD_COLOR).shape == (360, 1280, 3)
