"""The payloads of CompressedImage: compressedDepth (PNG or RVL), and plain PNG or TIFF files."""

from __future__ import annotations

import struct

import numpy as np

from depthsr_ros.base.depth import SATURATED, has_depth
from depthsr_ros.base.errors import MALFORMED, UNSUPPORTED, FrameError
from depthsr_ros.messages.drafts import COMPRESSED_IMAGE, Draft
from depthsr_ros.messages.encodings import DEPTH_ENCODINGS, depth_dtype, encoding_of
from depthsr_ros.messages.raster import JPEG_SIGNATURE, decode_raster, is_raster
from depthsr_ros.messages.rvl import decode_rvl

_HEADER = struct.Struct("<4xff")  # A format number that is always 0, then the quantisation's A and B.
_USUAL_A = 10100.0  # image_transport's: steps of 0.1 mm at 1 m and 2.5 mm at 5 m.
_NEAREST_M = 0.01


def decode_compressed(format_text: str, data: memoryview) -> np.ndarray:
    """Return uint16 or float32 pixels; `format_text` is such as '16UC1; compressedDepth png'."""
    encoding, _, transport = (part.strip() for part in format_text.partition(";"))
    if data[:2] == JPEG_SIGNATURE:
        raise FrameError(UNSUPPORTED, "JPEG cannot hold depth; use the raw or the compressedDepth topic")
    if is_raster(data):
        depth = decode_raster(data)
        if (transport or encoding in DEPTH_ENCODINGS) and depth.dtype != depth_dtype(encoding):
            raise FrameError(MALFORMED, f"the format says {encoding}, but the payload holds {depth.dtype}")
        return depth

    dtype = depth_dtype(encoding)
    if len(data) <= _HEADER.size:
        raise FrameError(MALFORMED, f"the compressedDepth payload is cut off at {len(data)} bytes")
    decode = decode_rvl if "rvl" in transport.split() else decode_raster
    counts = decode(data[_HEADER.size :])
    if counts.dtype != np.uint16:
        raise FrameError(MALFORMED, f"a compressedDepth payload holds 16-bit values, not {counts.dtype}")
    return counts if dtype == np.uint16 else _from_inverse_depth(counts, *_HEADER.unpack_from(data))


def compressed_depth_draft(depth: np.ndarray) -> Draft:
    """uint16 millimetres, losslessly, or float32 metres, quantised, as PNG: every distribution reads that."""
    import cv2  # Only here: a stream that is fed arrays never pays for it.

    counts, a = _to_inverse_depth(depth) if depth.dtype.kind == "f" else (depth, 0.0)
    data = np.append(np.frombuffer(_HEADER.pack(a, 0.0), np.uint8), cv2.imencode(".png", counts)[1])
    return Draft(COMPRESSED_IMAGE, {"format": f"{encoding_of(depth)}; compressedDepth png", "data": data})


def _to_inverse_depth(metres: np.ndarray) -> tuple[np.ndarray, float]:
    """The counts a / z, and a. It is lowered from the usual where the nearest depth would overflow."""
    metres = np.where(has_depth(metres) & (metres >= _NEAREST_M), metres, np.float32(np.inf))
    a = min(_USUAL_A, (SATURATED - 1) * float(metres.min()))
    return np.rint(np.float32(a) / metres).astype(np.uint16), a


def _from_inverse_depth(counts: np.ndarray, a: float, b: float) -> np.ndarray:
    """Float depth travels as a / z + b, with 0 for no depth."""
    if not (0 < a < np.inf and np.isfinite(b)):
        raise FrameError(MALFORMED, f"the compressedDepth header holds no usable quantisation ({a:g}, {b:g})")
    depth = np.subtract(counts, b, dtype=np.float32)
    depth[(counts == 0) | (depth <= 0)] = np.nan
    with np.errstate(over="ignore"):
        return np.divide(np.float32(a), depth, out=depth)
