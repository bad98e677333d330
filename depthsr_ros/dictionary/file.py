"""The dictionary file: a versioned .npz without pickles. docs/dictionary-format.md describes it."""

from __future__ import annotations

import dataclasses
import json
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from depthsr_ros.base.atomic import atomic_output
from depthsr_ros.dictionary.features import WINDOW_PX
from depthsr_ros.settings import MAX_SCALE

FORMAT_VERSION = 1
TAPS, ANCHOR_TAPS = 48, 24
BRANCHES = 32
MAX_ATOMS = BRANCHES**2
MAX_SHOCK_STEPS = 16
MAX_UNPACKED_BYTES = 64 << 20
SHIPPED = Path(__file__).parent / "shipped"

_STORED_AS = {
    "projection": np.float32,
    "low_atoms": np.float32,
    "high_atoms": np.float16,
    "anchors": np.float32,
    "branches": np.float32,
    "leaves": np.int16,
    "regressors": np.float16,
}


@dataclasses.dataclass(frozen=True, eq=False)
class Dictionary:
    scale: int
    off_centre: bool
    """At an even scale, input pixels were sampled at output pixel `scale // 2` of their block."""
    shock_steps: int
    projection: np.ndarray
    low_atoms: np.ndarray
    high_atoms: np.ndarray
    anchors: np.ndarray
    branches: np.ndarray
    leaves: np.ndarray
    regressors: np.ndarray
    training: dict[str, Any]

    def __post_init__(self) -> None:
        # The kernels check no bounds, so everything that they index by is checked here.
        if not (2 <= self.scale <= MAX_SCALE and 0 <= self.shock_steps <= MAX_SHOCK_STEPS):
            raise ValueError("its scale or Shock steps are out of range")
        atoms, rank = self.low_atoms.shape
        if not (3 <= atoms <= MAX_ATOMS and 1 <= rank <= WINDOW_PX**2):
            raise ValueError(f"low_atoms has the shape {self.low_atoms.shape}")
        shapes = {
            "projection": (WINDOW_PX**2, rank),
            "low_atoms": (atoms, rank),
            "high_atoms": (atoms, 9 * self.scale**2),
            "anchors": (atoms, ANCHOR_TAPS),
            "branches": (BRANCHES, ANCHOR_TAPS),
            "leaves": (BRANCHES, BRANCHES),
            "regressors": (atoms, TAPS, (self.scale + self.off_centre) ** 2),
        }
        for name, shape in shapes.items():
            array = getattr(self, name)
            if array.shape != shape or not np.isfinite(array).all():
                raise ValueError(f"{name} is not a finite array of the shape {shape}")
        if self.leaves.min() < 0 or self.leaves.max() >= atoms:
            raise ValueError("leaves names an atom that does not exist")

    def save(self, path: str | Path, overwrite: bool = False) -> None:
        """Write the file whole, or not at all."""
        arrays: dict[str, Any] = {name: getattr(self, name).astype(kind) for name, kind in _STORED_AS.items()}
        arrays.update(scale=self.scale, off_centre=self.off_centre, shock_steps=self.shock_steps)
        arrays.update(training=json.dumps(self.training))
        with atomic_output(path, overwrite) as partial, open(partial, "wb") as file:
            np.savez_compressed(file, format_version=FORMAT_VERSION, **arrays)


def load_dictionary(path: str | Path, scale: int) -> Dictionary:
    """Read the dictionary at `path`, or the shipped one if that is empty. It must be for `scale`."""
    if not path:
        path = SHIPPED / f"x{scale}.npz"
        if not path.exists():
            raise ValueError(f"no dictionary is shipped for scale {scale}; make one with `depthsr train`")
    path = Path(path).expanduser()
    if not path.is_file():
        raise ValueError(f"dictionary {path} does not exist or is not a file")
    try:
        dictionary = _read(path)
    except (
        OSError,
        EOFError,
        KeyError,
        TypeError,
        ValueError,
        OverflowError,
        MemoryError,
        RuntimeError,
        zipfile.BadZipFile,
        zlib.error,
    ) as error:
        raise ValueError(
            f"dictionary {path} is damaged or not a dictionary that this version reads: {error}"
        ) from error
    if dictionary.scale != scale:
        raise ValueError(f"dictionary {path} is for scale {dictionary.scale}, but scale is {scale}")
    return dictionary


def _read(path: Path) -> Dictionary:
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise ValueError(f"it unpacks to more than {MAX_UNPACKED_BYTES >> 20} MiB")
    with np.load(path, allow_pickle=False) as stored:
        if (version := int(stored["format_version"])) != FORMAT_VERSION:
            raise ValueError(f"its format version is {version}, not {FORMAT_VERSION}")
        arrays = {
            name: stored[name].astype(np.int32 if name == "leaves" else np.float32) for name in _STORED_AS
        }
        return Dictionary(
            scale=int(stored["scale"]),
            off_centre=bool(stored["off_centre"]),
            shock_steps=int(stored["shock_steps"]),
            training=json.loads(str(stored["training"])),
            **arrays,
        )
