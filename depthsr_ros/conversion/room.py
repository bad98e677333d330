"""How much disk an output will take, foreseen from its first frames."""

from __future__ import annotations

import shutil
from pathlib import Path


def size_on_disk(path: Path) -> int:
    """Bytes, of a file or of all in a folder."""
    return sum(each.stat().st_size for each in [path, *path.rglob("*")] if each.is_file())


def check_room(draft: Path, total_bytes: float, advice: str) -> str:
    """Return a sentence on the size; raise ValueError if the rest of `draft` would not fit on its disk."""
    free_bytes = shutil.disk_usage(draft.parent).free + size_on_disk(draft)
    sentence = f"{draft.name} will take about {_in_words(total_bytes)}, and {_in_words(free_bytes)} are free"
    if total_bytes > free_bytes:
        raise ValueError(f"{sentence}; {advice}")
    return sentence


def _in_words(size_bytes: float) -> str:
    for unit, factor in (("TB", 1e12), ("GB", 1e9), ("MB", 1e6)):
        if size_bytes >= factor:
            return f"{size_bytes / factor:.{int(size_bytes < 10 * factor)}f} {unit}"
    return f"{size_bytes / 1e3:.0f} kB"
