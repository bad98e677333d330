"""image_transport's `zstd` transport, and zstd frames of a bounded size.

The payload is an Image's fields and then its packed buffer. Despite the name, Jazzy packs that with gzip.
"""

from __future__ import annotations

import struct
import zlib
from types import SimpleNamespace

from depthsr_ros.base.errors import MALFORMED, TOO_LARGE, UNSUPPORTED, FrameError, check_declared_size
from depthsr_ros.base.extras import explain_missing

ZSTD_SIGNATURE = b"\x28\xb5\x2f\xfd"
_FIELDS = struct.Struct("<IIBII")  # Height, width, is_bigendian, step, and the length of the encoding.
_MOST_PIXEL_BYTES, _MOST_PADDING_BYTES = 4, 256


def unpacked_image(data: memoryview) -> SimpleNamespace:
    """The Image in a CompressedImage whose format is "zstd", less its header. May raise FrameError."""
    if len(data) <= _FIELDS.size:
        raise FrameError(MALFORMED, f"the zstd payload is cut off at {len(data)} bytes")
    height, width, is_bigendian, step, length = _FIELDS.unpack_from(data)
    check_declared_size(height, width)
    if step > _MOST_PIXEL_BYTES * width + _MOST_PADDING_BYTES:
        raise FrameError(TOO_LARGE, f"a step of {step} bytes is too large for {width} pixels")
    start = _FIELDS.size + length
    encoding = bytes(data[_FIELDS.size : start][:40]).decode(errors="replace")
    unpack = unpack_zstd if data[start : start + 4] == ZSTD_SIGNATURE else _unpack_gzip
    fields = {"height": height, "width": width, "is_bigendian": is_bigendian, "step": step}
    return SimpleNamespace(**fields, encoding=encoding, data=unpack(data[start:], height * step))


def unpack_zstd(data: bytes | memoryview, most_bytes: int) -> bytes:
    """Raises FrameError if the frame is damaged, or would unpack to more than `most_bytes`."""
    try:
        import zstandard
    except ModuleNotFoundError as error:
        raise FrameError(UNSUPPORTED, explain_missing(error)) from None
    try:
        # The library heeds the limit only for a frame that does not declare its size.
        if (declared := zstandard.frame_content_size(data)) > most_bytes:
            raise FrameError(TOO_LARGE, f"the zstd data unpacks to {declared:,} bytes, over {most_bytes:,}")
        return zstandard.ZstdDecompressor().decompress(data, max_output_size=most_bytes)
    except zstandard.ZstdError as error:
        raise FrameError(MALFORMED, f"the zstd data is cut off or damaged ({error})") from None


def _unpack_gzip(data: memoryview, most_bytes: int) -> bytes:
    inflater = zlib.decompressobj(zlib.MAX_WBITS | 16)
    try:
        pixels = inflater.decompress(data, most_bytes + 1)
    except zlib.error as error:
        raise FrameError(MALFORMED, f"the zstd payload is damaged ({error})") from None
    if not inflater.eof:
        raise FrameError(MALFORMED, "the zstd payload is cut off, or holds more than its image")
    return pixels
