"""Depth as bare arrays: NumPy's .npy and .npz, and the RealSense Viewer's .raw. No pickle is ever loaded."""

from __future__ import annotations

import csv
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from depthsr_ros.base.depth import SATURATED
from depthsr_ros.base.limits import check_frame_size

_CSV_BYTES = 1 << 16


def read_npy(path: Path) -> np.ndarray:
    with _parsing(".npy array of numbers"):
        stored: np.ndarray = np.lib.format.open_memmap(path, mode="r")  # Reads the header alone.
    return _as_depth(stored.reshape(_checked_shape(stored.shape, stored.dtype)))


def read_npz(path: Path) -> np.ndarray:
    name = npz_array_name(path) + ".npy"
    with zipfile.ZipFile(path) as archive:
        with _parsing(".npz of an array of numbers"), archive.open(name) as member:
            if np.lib.format.read_magic(member) != (1, 0):  # Later versions are for tables with long headers.
                raise LookupError
            stored_shape, _, dtype = np.lib.format.read_array_header_1_0(member)
        shape = _checked_shape(stored_shape, dtype)
        with _parsing(".npz of an array of numbers"), archive.open(name) as member:
            stored = np.lib.format.read_array(member, allow_pickle=False)
    return _as_depth(stored.reshape(shape))


def npz_array_name(path: Path) -> str:
    """Of the only array. Others might hold a scale or a mask, so they are not passed over."""
    with _parsing(".npz"), zipfile.ZipFile(path) as archive:
        names = [name.removesuffix(".npy") for name in archive.namelist()]
    if len(names) != 1:
        raise ValueError(f"it holds {len(names)} arrays ({', '.join(names[:8])}); save the depth by itself")
    return names[0]


def read_viewer_raw(path: Path) -> np.ndarray:
    """The Viewer's snapshot is NAME.raw, with its size and format in NAME_metadata.csv."""
    table = path.with_name(f"{path.stem}_metadata.csv")
    size_bytes = path.stat().st_size
    if not table.is_file():
        raise ValueError(f"a .raw file has no size of its own, and {table.name} is not beside it")
    with table.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        rows = csv.reader(file.read(_CSV_BYTES).replace("\0", "").splitlines())
        fields = {row[0].strip().lower(): row[1].strip() for row in rows if len(row) > 1}
    sides = [fields.get(f"resolution {axis}", "") for axis in "yx"]
    if not all(map(str.isdecimal, sides)):
        raise ValueError(f"{table.name} has no lines such as 'Resolution x,640' and 'Resolution y,480'")
    if fields.get("format", "").upper() != "Z16":
        raise ValueError(f"{table.name} gives the format {fields.get('format', '')!r}, but depth is Z16")
    height, width = map(int, sides)
    check_frame_size(height, width)
    if size_bytes != 2 * height * width:
        raise ValueError(
            f"it has {size_bytes:,} bytes, but {width}x{height} in Z16 takes {2 * height * width:,}"
        )
    return np.fromfile(path, "<u2").reshape(height, width).astype(np.uint16, copy=False)


@contextmanager
def _parsing(expected: str) -> Iterator[None]:
    try:
        yield
    except OSError:
        raise
    except Exception:  # NumPy's header parser lets the tokeniser's and the compiler's errors through.
        raise ValueError(f"this is not a whole {expected}") from None


def _checked_shape(shape: tuple[int, ...], dtype: np.dtype) -> tuple[int, ...]:
    """Rows and columns, without the axes of length 1 that hold a batch or a channel."""
    while len(shape) > 2 and 1 in (shape[0], shape[-1]):
        shape = shape[:-1] if shape[-1] == 1 else shape[1:]
    if len(shape) != 2:
        raise ValueError(f"depth is a 2-D array, not one of shape {shape}")
    check_frame_size(*shape)
    if dtype.kind not in "fiu" or dtype.itemsize == 1:
        raise _not_depth(dtype)
    return shape


def _as_depth(stored: np.ndarray) -> np.ndarray:
    if stored.dtype.kind == "f":
        with np.errstate(over="ignore"):
            return np.array(stored, np.float32, order="C")
    if stored.min() < 0 or stored.max() > SATURATED:
        raise _not_depth(stored.dtype)
    return np.array(stored, np.uint16, order="C")


def _not_depth(dtype: np.dtype) -> ValueError:
    return ValueError(f"depth is float, or 16-bit counts from 0 to 65535; this {dtype} array is neither")
