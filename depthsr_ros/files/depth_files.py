"""Single depth images on disk: PNG, TIFF, PGM, PFM, and the arrays of `arrays.py`."""

from __future__ import annotations

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from depthsr_ros.base.depth import ENCODINGS
from depthsr_ros.base.limits import MAX_INPUT_PIXELS
from depthsr_ros.files.arrays import read_npy, read_npz, read_viewer_raw
from depthsr_ros.messages.raster import decode_raster

WRITTEN_SUFFIXES = (".png", ".tif", ".tiff", ".npy", ".npz", ".pgm", ".pfm")
DEPTH_SUFFIXES = (*WRITTEN_SUFFIXES, ".raw")
_HDF5 = "HDF5 is not read; save each frame with numpy.save(NAME, h5py.File(FILE)[KEY][INDEX])"
UNREAD_FORMATS = {
    ".exr": "OpenEXR is not read; convert it with `oiiotool FILE.exr --ch 0 -d float -o FILE.tiff`, "
    "giving the depth's channel for 0",
    ".h5": _HDF5,
    ".hdf5": _HDF5,
    ".mat": "MATLAB files are not read; save each frame with numpy.save(NAME, scipy.io.loadmat(FILE)[KEY])",
}
_ARRAY_READERS = {".npy": read_npy, ".npz": read_npz, ".raw": read_viewer_raw}
_ONE_TYPE_ONLY = {".png": np.uint16, ".pgm": np.uint16, ".pfm": np.float32}
_MAX_FILE_BYTES = 16 * MAX_INPUT_PIXELS


def read_depth(path: str | os.PathLike) -> np.ndarray:
    """Return the values, unscaled, as 2-D uint16 or float32. ValueError names the file and the cause."""
    path = Path(path)
    with naming(path):
        if path.suffix.lower() in UNREAD_FORMATS:
            raise ValueError(UNREAD_FORMATS[path.suffix.lower()])
        read_array = _ARRAY_READERS.get(_suffix(path, DEPTH_SUFFIXES))
        return read_array(path) if read_array else decode_raster(read_bytes(path))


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


def write_depth(path: str | os.PathLike, depth: np.ndarray, array_name: str = "arr_0") -> None:
    """Write uint16 or float32 `depth` without loss, in the format of the path's suffix."""
    path = Path(path)
    suffix = _suffix(path, WRITTEN_SUFFIXES)
    if depth.dtype != _ONE_TYPE_ONLY.get(suffix, depth.dtype):
        raise ValueError(f"{suffix[1:].upper()} cannot hold {depth.dtype} depth; write .tiff or .npy")
    encoded = io.BytesIO()  # NumPy's own writing hides the cause of a failure, such as a full disk.
    if suffix == ".npy":
        np.save(encoded, depth, allow_pickle=False)
    elif suffix == ".npz":
        arrays: dict[str, Any] = {array_name: depth}
        np.savez_compressed(encoded, **arrays)
    else:
        import cv2

        encoded.write(cv2.imencode(suffix, depth)[1].data)
    path.write_bytes(encoded.getbuffer())


def written_name(path: Path, encoding: str = "auto") -> str:
    """The name of a frame's result: its own, unless its format is not written or cannot hold `encoding`."""
    if path.suffix.lower() not in WRITTEN_SUFFIXES:
        path = path.with_suffix(".png")
    only = _ONE_TYPE_ONLY.get(path.suffix.lower())
    return (
        f"{path.stem}.tiff" if only and encoding in ENCODINGS and ENCODINGS[encoding] != only else path.name
    )


def _suffix(path: Path, known: tuple[str, ...]) -> str:
    if path.suffix.lower() not in known:
        raise ValueError(f"a depth image ends in {', '.join(known)}, not {path.suffix!r}")
    return path.suffix.lower()
