"""The numbers and times in the names of a recording's files."""

from __future__ import annotations

import re
from decimal import Decimal
from pathlib import Path

from depthsr_ros.messages.contents import content_of, words_of

_NUMBER = re.compile(r"([0-9]+(?:\.[0-9]+)?)")
_UNIX_TIMES_S = (10**9, 4 * 10**9)  # From 2001 to 2096.


def natural_order(path: Path) -> tuple[list, str]:
    """Numbers go by their value: 2.png comes before 10.png."""
    parts = _NUMBER.split(path.stem)
    return [Decimal(part) if index % 2 else part for index, part in enumerate(parts)], path.name


def frame_key(path: Path) -> tuple[str | Decimal, ...]:
    """The name, less what says what the image holds: the same for take1-depth16.png and take01_rgb.jpg."""
    stem = (
        re.sub("(?<=[A-Za-z])(8|16|32)$", "", path.stem) if len(_NUMBER.findall(path.stem)) > 1 else path.stem
    )
    key: list[str | Decimal] = []
    for index, part in enumerate(_NUMBER.split(stem)):
        key += [Decimal(part)] if index % 2 else [word for word in words_of(part) if not content_of(word)]
    return tuple(key)


def frame_numbers(path: Path) -> tuple[Decimal, ...]:
    return tuple(part for part in frame_key(path) if isinstance(part, Decimal))


def stamp_in(path: Path) -> float | None:
    """Seconds, from a Unix time in s, ms, µs or ns, or from a name such as 12.345678.png."""
    for number in _NUMBER.findall(re.sub(r"(?<![0-9])([0-9]{10})[_-]([0-9]{9})\b", r"\1.\2", path.stem)):
        for per_second in (1, 10**3, 10**6, 10**9):
            if _UNIX_TIMES_S[0] <= Decimal(number) / per_second < _UNIX_TIMES_S[1]:
                return float(Decimal(number) / per_second)
    return float(path.stem) if re.fullmatch(r"[0-9]+\.[0-9]{3,}", path.stem) else None
