"""Where a conversion may write."""

from __future__ import annotations

import errno
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from depthsr_ros.base.atomic import atomic_output
from depthsr_ros.conversion.job import Job

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextmanager
def guarded_output(job: Job, target: Path, check_replaceable: Callable[[Path], None]) -> Iterator[Path]:
    """`atomic_output`, for a `target` that can be written without harm to the input or to unrelated files."""
    target = Path(os.path.abspath(target))
    _check_apart(job.source, target)
    if job.overwrite and target.exists():
        check_replaceable(target)
    try:
        with atomic_output(target, job.overwrite) as draft:
            yield draft
    except OSError as error:
        if error.errno not in _NO_ROOM:
            raise
        raise ValueError(f"cannot write {target}: {error.strerror}") from error


def _check_apart(source: Path, target: Path) -> None:
    if _within(target, source):
        raise ValueError(f"the output {target} is the input or lies inside it; choose another place")
    # A folder's entries may be links to files that would go with the old output.
    links = [entry for entry in source.iterdir() if entry.is_symlink()] if source.is_dir() else []
    for each in [source, *links]:
        if _within(each, target):
            raise ValueError(f"the output {target} holds the input {each}; choose another place")


def _within(path: Path, place: Path) -> bool:
    """Whether `path` is `place` or lies below it, by its own name or through links and mounts."""
    routes = (Path(os.path.abspath(path)), Path(os.path.realpath(path)))
    ancestors = [each for route in routes for each in (route, *route.parents) if each.exists()]
    return place.exists() and any(each.samefile(place) for each in ancestors)
