"""Room in /dev/shm: what dead processes left there, and how much of the rest a node takes."""

from __future__ import annotations

import contextlib
import fcntl
import re
import shutil
import time
from pathlib import Path

MIB = 1 << 20
SHARED_FOLDER = Path("/dev/shm")
MAX_SEGMENT_BYTES = 128 * MIB
# Below this a segment holds no frame worth a profile.
MIN_SEGMENT_BYTES = 2 * MIB

_SEGMENT_NAME = re.compile(r"fast(dds|rtps)_[0-9a-f]{16}")
# Fast DDS looks every 5 s, on a clock that ticks once a second, whether a segment that it reads has an owner.
_RELEASE_TIMEOUT_S = 7.0


def segment_size(free_bytes: int) -> int:
    """Bytes to take of /dev/shm. Most is left to others: 24 MiB of Docker's 64."""
    size = min(free_bytes * 3 // 8, MAX_SEGMENT_BYTES) // MIB * MIB
    return size if size >= MIN_SEGMENT_BYTES else 0


def make_room() -> int:
    """The size of a new segment, as if no process had ended before; 0 if there is no room.

    A removed segment stays in memory until its readers notice. That is waited for, if it is in the way.
    """
    remove_dead_segments()
    deadline_s = time.monotonic() + _RELEASE_TIMEOUT_S
    while time.monotonic() < deadline_s:
        usage = shutil.disk_usage(SHARED_FOLDER)
        nameless_bytes = max(usage.used - _named_bytes(), 0)
        size = segment_size(usage.free + nameless_bytes)
        if size * 4 // 3 <= usage.free:  # Its bookkeeping, and the ports, need room too.
            return size
        time.sleep(0.1)
    return segment_size(shutil.disk_usage(SHARED_FOLDER).free)


def remove_dead_segments(folder: Path = SHARED_FOLDER) -> None:
    """Remove the Fast DDS segments whose owner has died.

    An owner locks the file NAME_el before it creates the segment NAME, and the kernel holds that lock
    for as long as the owner lives: suspended, or in another container, too. Readers keep what they mapped.
    """
    for segment in folder.glob("fast*"):
        if _SEGMENT_NAME.fullmatch(segment.name):
            lock = segment.with_name(f"{segment.name}_el")
            # It may be locked, another user's, or just removed by someone else.
            with contextlib.suppress(OSError), lock.open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                segment.unlink()
                lock.unlink()


def _named_bytes() -> int:
    total = 0
    for path in SHARED_FOLDER.rglob("*"):
        with contextlib.suppress(OSError):
            total += 512 * path.lstat().st_blocks
    return total
