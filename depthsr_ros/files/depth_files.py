"""Single depth images on disk: 16-bit PNG, 16-bit or float TIFF, and .npy."""

from __future__ import annotations

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from depthsr_ros.base.limits import MAX_INPUT_PIXELS, check_frame_size
from depthsr_ros.messages.raster import decode_raster

DEPTH_SUFFIXES = (".png", ".tif", ".tiff", ".npy")
WRITTEN_SUFFIXES = DEPTH_SUFFIXES
_MAX_FILE_BYTES = 16 * MAX_INPUT_PIXELS


def read_depth(path: str | os.PathLike) -> np.ndarray:
    """Return the values, unscaled, as 2-D uint16 or float32. ValueError names the file and the cause."""
    path = Path(path)
    with naming(path):
        return _read_npy(path) if _suffix(path) == ".npy" else decode_raster(read_bytes(path))


def read_bytes(path: Path) -> memoryview:
    if path.stat().st_size > _MAX_FILE_BYTES:
        raise ValueError(f"the file is over the limit of {_MAX_FILE_BYTES:,} bytes")
    return memoryview(path.read_bytes())


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Raise what goes wrong in reading `path` as a ValueError that names it."""
    try:
        yield
    except OSError as error:
        raise ValueError(f"{path}: {error.strerror}") from None
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def write_depth(path: str | os.PathLike, depth: np.ndarray) -> None:
    """Write uint16 or float32 `depth` without loss, in the format of the path's suffix."""
    path = Path(path)
    suffix = _suffix(path)
    if suffix == ".npy":
        encoded = io.BytesIO()
        np.save(encoded, depth, allow_pickle=False)
        path.write_bytes(encoded.getbuffer())
        return
    if suffix == ".png" and depth.dtype != np.uint16:
        raise ValueError(f"PNG cannot hold {depth.dtype} depth; write .tiff or .npy")

    import cv2

    path.write_bytes(cv2.imencode(suffix, depth)[1].data)


def written_name(path: Path) -> str:
    return path.name


def _suffix(path: Path) -> str:
    if path.suffix.lower() not in DEPTH_SUFFIXES:
        raise ValueError(f"a depth image ends in {', '.join(DEPTH_SUFFIXES)}, not {path.suffix!r}")
    return path.suffix.lower()


def _read_npy(path: Path) -> np.ndarray:
    try:
        # Reads the header alone, and never a pickle.
        stored: np.ndarray = np.lib.format.open_memmap(path, mode="r")
    except OSError:
        raise
    except Exception:  # NumPy's header parser lets the tokeniser's and the compiler's errors through.
        raise ValueError("this is not a whole .npy array of numbers") from None
    if stored.ndim == 3 and stored.shape[2] == 1:
        stored = stored[:, :, 0]
    if stored.ndim != 2:
        raise ValueError(f"depth is a 2-D array, not one of shape {stored.shape}")
    check_frame_size(*stored.shape)
    if stored.dtype.kind == "f":
        return np.array(stored, np.float32, order="C")
    if stored.dtype.kind in "iu" and stored.itemsize > 1 and stored.min() >= 0 and stored.max() <= 0xFFFF:
        return np.array(stored, np.uint16, order="C")
    raise ValueError(
        f"depth is float, or 16-bit counts from 0 to 65535; this {stored.dtype} array is neither"
    )
