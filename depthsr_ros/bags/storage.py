"""What every kind of bag offers: its topics, their messages as bytes, and a copy with topics added."""

from __future__ import annotations

import errno
from collections import Counter
from collections.abc import Callable, Collection, Generator, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Protocol


class Topic(NamedTuple):
    type: str
    """Spelled as in ROS 2, whatever the bag: sensor_msgs/msg/Image."""
    message_count: int


class Record(NamedTuple):
    topic: str
    time_ns: int
    data: bytes


class NewTopic(NamedTuple):
    name: str
    type: str
    definition: str
    digest: str
    """The type's MD5 sum in ROS 1, its RIHS01 hash in ROS 2."""


@dataclass(frozen=True)
class Addition:
    """Messages to add to a copy. Each is recorded at the time of the message that it was derived from."""

    topics: Collection[NewTopic]
    sources: Collection[str]
    derive: Callable[[Record], Iterable[tuple[str, bytes | memoryview]]]
    """Called with each message on `sources`; gives (new topic's name, serialised message) pairs."""


class Storage(Protocol):
    def topics(self) -> dict[str, Topic]: ...

    def records(self, topics: Collection[str]) -> Generator[Record, None, None]:
        """The messages on `topics`, in the order in which they play."""

    def copy(self, target: Path, addition: Addition) -> Counter[str]:
        """Write everything, and `addition`, in the same format. Returns the messages added, by topic."""

    def stored_size(self, data: bytes | memoryview) -> int:
        """The bytes that a message would take in a copy."""

    def files(self) -> set[Path]:
        """Those that make up the bag."""

    def close(self) -> None: ...


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Report as ValueError whatever a parser raises at a damaged file, from KeyError to MemoryError."""
    try:
        yield
    except Exception as error:
        # EINVAL is a seek to an offset that the file does not have; other numbers are the system's faults.
        if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
            raise
        detail = " ".join(str(error).split())[:200] or type(error).__name__
        raise ValueError(f"{path} is cut off or damaged ({detail})") from error
