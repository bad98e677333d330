"""Outputs that appear whole or not at all."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def atomic_output(path: str | os.PathLike, overwrite: bool = False) -> Iterator[Path]:
    """Give a path at which to create a file or folder, and move that to `path` if the block succeeds.

    The path given has the final name, since formats go by the suffix and a bag names its files after its
    folder. It lies in a hidden folder beside `path`, which is removed however the block ends.
    """
    target = Path(os.path.abspath(path))
    _check_vacant(target, overwrite)
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        staging = tempfile.TemporaryDirectory(prefix=".partial-", dir=target.parent)
    except OSError as error:
        raise ValueError(f"cannot write {path}: {error.strerror}") from None
    with staging:
        draft = Path(staging.name, target.name)
        yield draft
        _flush(draft)
        _check_vacant(target, overwrite)
        if target.exists() and target.is_dir() != draft.is_dir():
            raise ValueError(f"{path} is not replaced: one of old and new is a folder, the other a file")
        if target.is_dir():
            _swap_folder(draft, target)
        else:
            draft.replace(target)


def _check_vacant(target: Path, overwrite: bool) -> None:
    if os.path.lexists(target) and not overwrite:
        raise ValueError(f"{target} already exists; choose another name, or ask to overwrite it")


def _flush(draft: Path) -> None:
    """Reach the disk before the rename does, or a power cut could leave a finished-looking stub."""
    for path in [draft, *draft.rglob("*")] if draft.is_dir() else [draft]:
        if path.is_file():
            with path.open("rb") as file:
                os.fsync(file.fileno())


def _swap_folder(draft: Path, target: Path) -> None:
    retired = draft.with_name("old" if draft.name != "old" else "older")
    try:
        target.rename(retired)
        draft.rename(target)
    finally:
        if not os.path.lexists(target):
            retired.rename(target)
