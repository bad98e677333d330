"""Image files in memory. OpenCV allocates whatever a header declares, so the header is checked first."""

from __future__ import annotations

import re
import struct
import zlib
from typing import Any, NamedTuple

import numpy as np

from depthsr_ros.base.errors import MALFORMED, UNSUPPORTED, FrameError, check_declared_size

_PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_TIFF_BYTE_ORDERS = {b"II*\0": "<", b"MM\0*": ">"}
_TIFF_INTEGERS = {3: "u2", 4: "u4"}
_WIDTH, _HEIGHT, _BITS, _CHANNELS, _TILE_WIDTH, _TILE_HEIGHT = 256, 257, 258, 277, 322, 323
_PAGE_KIND, _THUMBNAIL = 254, 1
_STRIP_STARTS, _STRIP_BYTES, _TILE_STARTS, _TILE_BYTES = 273, 279, 324, 325
JPEG_SIGNATURE = b"\xff\xd8"
_JPEG_FRAME_MARKERS = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_PNM_NUMBER = rb"(?:\s|#[^\r\n]*[\r\n])*(\d{1,9})\s"
_PNM_HEADER = re.compile(rb"P([2356])\s" + 3 * _PNM_NUMBER)
_PFM_HEADER = re.compile(rb"P([fF])\n(\d{1,9})\s(\d{1,9})\s([-+]?\d+\.?\d*(?:[eE][-+]?\d+)?)\s")


class Header(NamedTuple):
    height: int
    width: int
    bits: int
    is_colour: bool


def is_raster(data: memoryview) -> bool:
    """Whether this is a PNG or a TIFF."""
    return data[:8] == _PNG_SIGNATURE or bytes(data[:4]) in _TIFF_BYTE_ORDERS


def decode_raster(data: memoryview) -> np.ndarray:
    """Return a one-channel image as uint16 or float32, or raise FrameError."""
    _, _, bits, is_colour = read_header(data)
    if is_colour or bits < 16:
        kind = "a colour" if is_colour else f"an {bits}-bit" if bits == 8 else f"a {bits}-bit"
        raise FrameError(UNSUPPORTED, f"this is {kind} image; depth has one channel, 16-bit or float")
    pixels = decode_pixels(data)
    if pixels.ndim != 2:
        raise FrameError(MALFORMED, "the image's pixels are damaged")
    if pixels.dtype.kind == "f":
        return pixels.astype(np.float32, copy=False)
    if pixels.dtype != np.uint16:
        raise FrameError(UNSUPPORTED, f"the image holds {pixels.dtype}; depth is unsigned 16-bit or float")
    return pixels


def decode_pixels(data: memoryview) -> np.ndarray:
    """Return any image as OpenCV has it, with blue first, or raise FrameError."""
    read_header(data)
    if data[:8] == _PNG_SIGNATURE:
        _check_png_sums(data)

    import cv2  # Only here: a node fed raw images never pays for it. Decoding starts none of its threads.

    try:
        pixels = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    except cv2.error:
        pixels = None
    if pixels is None:
        raise FrameError(MALFORMED, "the image's pixels are damaged")
    return pixels


def read_header(data: memoryview) -> Header:
    """Raises FrameError if the format is unknown, the header damaged or the size over the limit."""
    if data[:8] == _PNG_SIGNATURE:
        inspect = _inspect_png
    elif bytes(data[:4]) in _TIFF_BYTE_ORDERS:
        inspect = _inspect_tiff
    elif data[:2] == JPEG_SIGNATURE:
        inspect = _inspect_jpeg
    elif bytes(data[:2]) in (b"P2", b"P3", b"P5", b"P6"):
        inspect = _inspect_pnm
    elif bytes(data[:2]) in (b"Pf", b"PF"):
        inspect = _inspect_pfm
    else:
        raise FrameError(MALFORMED, "the data is neither PNG nor TIFF, JPEG, PGM or PFM")
    try:
        header = inspect(data)
    except (struct.error, KeyError, IndexError):
        raise FrameError(MALFORMED, "the image is cut off or damaged") from None
    check_declared_size(header.height, header.width)
    return header


def _inspect_png(data: memoryview) -> Header:
    kind, width, height, bits, colour_type = struct.unpack_from(">4sIIBB", data, 12)
    if kind != b"IHDR":
        raise FrameError(MALFORMED, "the PNG has no header")
    return Header(height, width, bits, colour_type != 0)


def _check_png_sums(data: memoryview) -> None:
    """libpng would find damage too, but prints a line of its own for each frame."""
    position, kind = len(_PNG_SIGNATURE), b""
    try:
        while kind != b"IEND":
            length, kind = struct.unpack_from(">I4s", data, position)
            end = position + 8 + length
            if struct.unpack_from(">I", data, end)[0] != zlib.crc32(data[position + 4 : end]):
                raise FrameError(MALFORMED, "the PNG is damaged: a checksum is wrong")
            position = end + 4
    except struct.error:
        raise FrameError(MALFORMED, "the image is cut off or damaged") from None


def _inspect_jpeg(data: memoryview) -> Header:
    position = len(JPEG_SIGNATURE)
    while True:
        start, marker, length = struct.unpack_from(">BBH", data, position)
        # The decoder steps over stray bytes and markers without a length, and could so find another size.
        if start != 0xFF or marker < 0xC0 or 0xD0 <= marker <= 0xDA or marker == 0xFF:
            raise FrameError(MALFORMED, "the JPEG's header is damaged")
        if marker in _JPEG_FRAME_MARKERS:
            bits, height, width, channels = struct.unpack_from(">BHHB", data, position + 4)
            return Header(height, width, bits, channels != 1)
        position += 2 + length


def _inspect_pnm(data: memoryview) -> Header:
    if not (found := _PNM_HEADER.match(data[:4096])):
        raise FrameError(MALFORMED, "the PGM's header is damaged")
    kind, width, height, most = map(int, found.groups())
    header = Header(height, width, 16 if most > 255 else 8, kind in (3, 6))
    return _if_whole(header, len(data) - found.end()) if kind > 3 else header


def _inspect_pfm(data: memoryview) -> Header:
    if not (found := _PFM_HEADER.match(data[:128])):
        raise FrameError(MALFORMED, "the PFM's header is damaged")
    if abs(scale := float(found[4])) != 1:
        raise FrameError(
            UNSUPPORTED,
            f"the PFM has the scale {scale:g}, by which some programs multiply, some divide and some do "
            "neither; save it with a scale of 1 or as .npy",
        )
    return _if_whole(Header(int(found[3]), int(found[2]), 32, found[1] == b"F"), len(data) - found.end())


def _if_whole(header: Header, size_bytes: int) -> Header:
    """Of an image that is stored without compression. Some programs end it with a new line."""
    check_declared_size(header.height, header.width)
    spare_bytes = size_bytes - header.height * header.width * header.bits // 8 * (
        3 if header.is_colour else 1
    )
    if not 0 <= spare_bytes <= 2:
        raise FrameError(MALFORMED, "the image is cut off" if spare_bytes < 0 else "more follows the image")
    return header


def _inspect_tiff(data: memoryview) -> Header:
    order = _TIFF_BYTE_ORDERS[bytes(data[:4])]
    tags, next_page = _tiff_page(data, order, struct.unpack_from(order + "I", data, 4)[0])
    if next_page and not _tiff_page(data, order, next_page)[0].get(_PAGE_KIND, [0])[0] & _THUMBNAIL:
        raise FrameError(
            UNSUPPORTED, "the TIFF has several pages; split it into a folder, for instance with `tiffsplit`"
        )
    tiled = _TILE_WIDTH in tags or _TILE_HEIGHT in tags
    if tiled:
        check_declared_size(int(tags[_TILE_HEIGHT][0]), int(tags[_TILE_WIDTH][0]))
    starts, sizes = (
        (tags[_TILE_STARTS], tags[_TILE_BYTES]) if tiled else (tags[_STRIP_STARTS], tags[_STRIP_BYTES])
    )
    if len(starts) != len(sizes) or (starts.astype(np.int64) + sizes > len(data)).any():
        raise FrameError(MALFORMED, "the TIFF is cut off")
    is_colour = _CHANNELS in tags and tags[_CHANNELS][0] != 1
    return Header(int(tags[_HEIGHT][0]), int(tags[_WIDTH][0]), int(tags[_BITS][0]), bool(is_colour))


def _tiff_page(data: memoryview, order: str, directory: int) -> tuple[dict[int, Any], int]:
    """The integer tags of the page at `directory`, and where the next page is; 0 after the last."""
    (entries,) = struct.unpack_from(order + "H", data, directory)
    tags = {}
    seen = set()
    for entry in range(directory + 2, directory + 2 + 12 * entries, 12):
        tag, kind, count, pointer = struct.unpack_from(order + "HHII", data, entry)
        # With a size given twice, or in a type not read here, the decoder could see another than we do.
        if tag in seen or (tag in (_TILE_WIDTH, _TILE_HEIGHT) and kind not in _TIFF_INTEGERS):
            raise FrameError(MALFORMED, f"the TIFF's tag {tag} is damaged")
        seen.add(tag)
        if kind in _TIFF_INTEGERS:
            dtype = np.dtype(order + _TIFF_INTEGERS[kind])
            size = count * dtype.itemsize
            start = entry + 8 if size <= 4 else pointer
            if start + size > len(data):
                raise FrameError(MALFORMED, "the TIFF is cut off")
            tags[tag] = np.frombuffer(data, dtype, count, start)
    return tags, struct.unpack_from(order + "I", data, directory + 2 + 12 * entries)[0]
