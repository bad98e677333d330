"""Unpacking the chunks of a bag within a size limit, which the formats' libraries do not have."""

from __future__ import annotations

import bz2

import lz4.frame

from depthsr_ros.base.limits import MAX_CHUNK_BYTES
from depthsr_ros.messages.zstd import unpack_zstd

_DECOMPRESSORS = {"lz4": lz4.frame.LZ4FrameDecompressor, "bz2": bz2.BZ2Decompressor}
_PIECE_BYTES = 1 << 22


def unpack_chunk(compression: str, data: bytes, declared_bytes: int = MAX_CHUNK_BYTES) -> bytes:
    """Raises ValueError if a zstd, lz4 or bz2 chunk is over the limit, or larger than it declares."""
    if declared_bytes > MAX_CHUNK_BYTES:
        raise ValueError(
            f"a chunk unpacks to {declared_bytes:,} bytes, over the limit of {MAX_CHUNK_BYTES:,}"
        )
    if compression == "zstd":
        return unpack_zstd(data, max(declared_bytes, 1))
    if compression not in _DECOMPRESSORS:
        raise ValueError(f"a chunk has the unknown compression {compression!r}")
    decompressor, pieces, size = _DECOMPRESSORS[compression](), [], 0
    while not decompressor.eof:
        pieces.append(decompressor.decompress(data, _PIECE_BYTES))
        data, size = b"", size + len(pieces[-1])
        if size > declared_bytes:
            raise ValueError(f"a chunk unpacks to more than {declared_bytes:,} bytes")
        if not (pieces[-1] or decompressor.eof):
            raise ValueError("a chunk ends early")
    return b"".join(pieces)
