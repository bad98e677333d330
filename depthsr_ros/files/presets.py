"""The parameter files that ship with the package. Those in config/ are links to them."""

from __future__ import annotations

from pathlib import Path

_FOLDER = Path(__file__).with_name("shipped")
PRESETS = tuple(sorted(path.stem for path in _FOLDER.glob("*.yaml")))


def preset_path(name: str) -> Path:
    """The parameter file of a preset. An unknown name raises ValueError."""
    if name not in PRESETS:
        raise ValueError(f"there is no preset {name!r}; the choices are {', '.join(PRESETS)}")
    return _FOLDER / f"{name}.yaml"
