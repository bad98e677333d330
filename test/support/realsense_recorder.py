"""A recording by the RealSense SDK's own recorder, of a wall at 0.4 m in counts of 0.1 mm."""

import time

import numpy as np
import pytest

HEIGHT, WIDTH, WALL_M, FRAMES = 48, 64, 0.4, 6


def record_wall(path):
    """Return the points that the SDK itself makes of it."""
    rs = pytest.importorskip("pyrealsense2")
    lens = rs.intrinsics()
    lens.width, lens.height, lens.fx, lens.fy, lens.ppx, lens.ppy = WIDTH, HEIGHT, 50, 51, 31, 24
    lens.model, lens.coeffs = rs.distortion.inverse_brown_conrady, [0.14, 0.05, 0.004, 0.005, 0.1]
    stream = rs.video_stream()
    stream.type, stream.fmt, stream.intrinsics = rs.stream.depth, rs.format.z16, lens
    stream.width, stream.height, stream.fps, stream.bpp = WIDTH, HEIGHT, 30, 2
    device = rs.software_device()
    sensor = device.add_sensor("Stereo Module")
    profile = sensor.add_video_stream(stream)
    sensor.add_read_only_option(rs.option.depth_units, 0.0001)
    recorder = rs.recorder(str(path), device)
    sensor.open(profile)
    sensor.start(rs.frame_queue(FRAMES))
    for number in range(FRAMES):
        frame = rs.software_video_frame()
        frame.pixels, frame.stride, frame.bpp = np.full((HEIGHT, WIDTH), 4000, np.uint16), 2 * WIDTH, 2
        frame.frame_number, frame.timestamp, frame.depth_units = number + 1, 33.0 * number, 0.0001
        frame.profile = profile.as_video_stream_profile()
        sensor.on_video_frame(frame)
        time.sleep(0.033)
    sensor.stop()
    sensor.close()
    del recorder  # Finishes the file.
    pixels = [[column, row] for row in range(HEIGHT) for column in range(WIDTH)]
    points = [rs.rs2_deproject_pixel_to_point(lens, pixel, WALL_M) for pixel in pixels]
    return np.reshape(points, (HEIGHT, WIDTH, 3))
