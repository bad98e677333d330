"""Messages as drivers and image_transport write them, without ROS."""

import struct
from types import SimpleNamespace

import cv2
import numpy as np

AZURE_K = (504.61, 504.73, 332.78, 348.83)
AZURE_D = (0.54794, -0.02097, 0.00002, -0.00007, -0.00265, 0.88968, 0.08613, -0.01391)


def header(stamp_s=0.0, frame_id=""):
    stamp = SimpleNamespace(sec=int(stamp_s), nanosec=round(stamp_s % 1 * 1e9))
    return SimpleNamespace(stamp=stamp, frame_id=frame_id)


def image(depth, encoding=None, padding=0, big_endian=False, **overrides):
    rows = depth.astype(depth.dtype.newbyteorder(">" if big_endian else "<")).view(np.uint8)
    rows = np.pad(rows, ((0, 0), (0, padding)), constant_values=0xAB)
    fields = {
        "height": depth.shape[0],
        "width": depth.shape[1],
        "encoding": encoding or ("32FC1" if depth.dtype.kind == "f" else "16UC1"),
        "is_bigendian": big_endian,
        "header": header(),
        "step": rows.shape[1],
        "data": rows.tobytes(),
    }
    return SimpleNamespace(**fields | overrides)


def compressed(format_text, data):
    return SimpleNamespace(format=format_text, data=data)


def encoded(suffix, pixels):
    return cv2.imencode(suffix, pixels)[1].tobytes()


def depth_header(a=0.0, b=0.0):
    return struct.pack("<iff", 0, a, b)


def rvl(pixels):
    """A slow, literal RVL encoder."""
    values, numbers, previous = pixels.ravel().tolist(), [], 0
    while values:
        zeros = next((index for index, value in enumerate(values) if value), len(values))
        values = values[zeros:]
        count = values.index(0) if 0 in values else len(values)
        numbers += [zeros, count]
        for value in values[:count]:
            difference, previous = value - previous, value
            numbers.append(2 * difference if difference >= 0 else -2 * difference - 1)
        values = values[count:]
    digits = ""
    for number in numbers:
        while number > 7:
            digits += f"{number % 8 + 8:x}"
            number //= 8
        digits += str(number)
    words = [int(digits[start : start + 8].ljust(8, "0"), 16) for start in range(0, len(digits), 8)]
    return struct.pack(f"<II{len(words)}I", pixels.shape[1], pixels.shape[0], *words)


def info(width, height, fx, fy, cx, cy, d=(), model="plumb_bob", binning=0, roi=(0, 0, 0, 0), **overrides):
    fields = {
        "width": width,
        "height": height,
        "header": header(),
        "distortion_model": model,
        "d": list(d),
        "k": [fx, 0, cx, 0, fy, cy, 0, 0, 1],
        "r": [1, 0, 0, 0, 1, 0, 0, 0, 1],
        "p": [fx, 0, cx, 0, 0, fy, cy, 0, 0, 0, 1, 0],
        "binning_x": binning,
        "binning_y": binning,
        "roi": SimpleNamespace(x_offset=roi[0], y_offset=roi[1], width=roi[2], height=roi[3]),
    }
    return SimpleNamespace(**fields | overrides)


def opencv_rays(shape, fx, fy, cx, cy, d=(), fisheye=False):
    """(rows, columns, 3) rays with z = 1, from OpenCV iterated until it has converged."""
    pixels = np.indices(shape, float)[::-1].reshape(2, -1).T[:, None].copy()
    k, d = np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1.0]]), np.array(d or (0,) * 4, float)
    criteria = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 200, 1e-6)
    if fisheye:
        rays = cv2.fisheye.undistortPoints(pixels, k, d)
    elif hasattr(cv2, "undistortPointsIter"):
        rays = cv2.undistortPointsIter(pixels, k, d, None, None, criteria)
    else:  # OpenCV 5 merged the two functions.
        rays = cv2.undistortPoints(pixels, k, d, criteria=criteria)
    return np.dstack([rays.reshape(*shape, 2), np.ones(shape)])
