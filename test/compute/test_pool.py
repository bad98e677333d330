import numpy as np

from depthsr_ros.compute.pool import Images


def test_memory_is_used_again_only_once_every_view_of_it_is_gone():
    new_image = Images()
    first = new_image((4, 6), np.uint16)
    address, corner = first.ctypes.data, first[2:, 3:]
    del first
    second = new_image((4, 6), np.uint16)
    assert not np.shares_memory(second, corner)
    del corner
    assert new_image((4, 6), np.uint16).ctypes.data == address


def test_any_shape_and_type_can_follow():
    new_image = Images()
    for shape, dtype in (
        ((4, 6), np.uint16),
        ((4, 6), np.float32),
        ((1, 0, 3), np.float32),
        ((2, 2), np.uint8),
    ):
        image = new_image(shape, dtype)
        assert (image.shape, image.dtype, image.flags.carray) == (shape, dtype, True)
