"""Edges keep their surface while nothing moves, and only then."""

import cv2
import numpy as np
import pytest

from depthsr_ros import Stream, Upscaler
from depthsr_ros.compute.planes import Planes
from depthsr_ros.compute.workers import Workers
from depthsr_ros.fusion.steady import LONGEST_HOLD, Evidence, SteadyImage
from depthsr_ros.simulation.sensors import TOF_BLANKING
from depthsr_ros.simulation.sequence import Rig, room_sequence

NEAR, FAR, HOLE = 1.0, 3.0, np.nan


def jump_share(before, after):
    """Of the pixels with depth in both, in millimetres."""
    both = (before > 0) & (after > 0)
    return np.mean(np.abs(before.astype(float) - after)[both] > 50)


def follow(steps):
    """Each step is a row of measured depths, and what the upscaler made of it. Gives the last result."""
    planes, steady, before = Planes(9, len(steps[0][0])), None, None
    for measured, made in steps:
        now, mask = planes.new(), np.zeros(planes.shape, np.uint8)
        planes.interior(now)[:] = 1 / np.float32(measured)
        planes.interior(mask)[:] = np.where(np.isnan(measured), 128, 255)
        out = np.tile(np.float32(made), (9, 1))
        if steady:
            steady.follow(out, mask, Evidence(now, before, 0.002), Workers(1))
        steady, before = steady or SteadyImage(out, out.shape), now
    return out[4].tolist(), planes.interior(mask)[4].tolist()


GAP = [NEAR, NEAR, HOLE, FAR, FAR]
LEFT, RIGHT = [NEAR, NEAR, FAR, FAR, FAR], [NEAR, NEAR, NEAR, FAR, FAR]


@pytest.mark.parametrize(
    ("steps", "depths", "middle_mask"),
    [
        ([(GAP, LEFT), (GAP, RIGHT)], LEFT, 128),
        ([(GAP, LEFT)] + [(GAP, RIGHT)] * LONGEST_HOLD, LEFT, 128),
        ([(GAP, LEFT)] + [(GAP, RIGHT)] * (LONGEST_HOLD + 1), RIGHT, 128),
        ([(RIGHT, RIGHT), (GAP, LEFT)], RIGHT, 128),
        ([(GAP, LEFT), (RIGHT, RIGHT)], LEFT, 128),
        ([(GAP, LEFT), (RIGHT, RIGHT), (RIGHT, RIGHT)], RIGHT, 255),
        ([(LEFT, LEFT), (RIGHT, RIGHT)], RIGHT, 255),
        ([(GAP, RIGHT), ([HOLE] * 3 + [FAR] * 2, [FAR] * 5)], [FAR] * 5, 128),
        ([(GAP, LEFT), ([NEAR, NEAR, 0.5, FAR, FAR],) * 2], [NEAR, NEAR, 0.5, FAR, FAR], 255),
    ],
    ids=[
        "a guess stays",
        "for a while",
        "but not for ever",
        "a dropout keeps its surface",
        "a first measurement waits",
        "a second does not",
        "a measured change does not wait",
        "a surface that is no longer seen goes",
        "a new surface does not wait",
    ],
)
def test_what_is_held(steps, depths, middle_mask):
    out, mask = follow(steps)
    assert (out, mask[2]) == (depths, middle_mask)


def test_a_still_room_is_steady_in_image_and_cloud():
    rig = Rig(TOF_BLANKING, 160, 120)
    frames = [
        np.nan_to_num(1000 * shot.depth).astype(np.uint16) for shot in room_sequence(rig, 6, moving=False)
    ]
    stream, alone = Stream(intrinsics=rig.intrinsics()), Upscaler()
    *_, before, after = (stream(frame) for frame in frames)
    assert jump_share(before.depth, after.depth) < 0.2 * jump_share(
        *(alone(each).depth for each in frames[-2:])
    )
    np.testing.assert_allclose(np.nan_to_num(after.cloud()[..., 2]), after.depth / 1000, atol=0.0006)


def test_two_real_frames_of_a_still_room_hardly_jump(shared_data):
    stream = Stream(scale=2)
    paths = sorted((shared_data / "cameras").glob("azure_320x288_room_*.png"))
    assert jump_share(*(stream(cv2.imread(str(path), cv2.IMREAD_UNCHANGED)).depth for path in paths)) < 0.0005
