"""One image, or a folder of them, as a recording."""

from __future__ import annotations

from bisect import bisect
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from depthsr_ros.base.errors import FrameError
from depthsr_ros.files.colour_files import read_colour
from depthsr_ros.files.depth_files import read_depth
from depthsr_ros.files.layout import colour_beside, find_depth, list_colour
from depthsr_ros.files.names import frame_key, frame_numbers, stamp_in
from depthsr_ros.messages.pairing import Colour
from depthsr_ros.recordings.recording import FIND_COLOUR, MAX_COLOUR_GAP_S, RecordedFrame, Recording

UNREADABLE = "unreadable file"


class ImageRecording(Recording):
    def __init__(
        self,
        path: Path,
        unit_m: float = 0.0,
        colour: str = "",
        max_colour_gap_s: float = MAX_COLOUR_GAP_S,
        with_grey: bool = False,
    ) -> None:
        self.path, self.unit_m = path, unit_m
        self.paths, self.passed_over = find_depth(path, with_grey) if path.is_dir() else ([path], [])
        self.frame_count = len(self.paths)
        self._colours: dict[Path, Path] = {}
        if colour:
            self._colours = self._find_colours(colour, max_colour_gap_s)
        if self._colours:
            self.colour_source = str(next(iter(self._colours.values())).parent)

    def frames(self) -> Iterator[RecordedFrame]:
        stamps = [stamp_in(path) for path in self.paths]
        all_stamped = None not in stamps
        for path, stamp_s in zip(self.paths, stamps, strict=True):
            picture = self._colours.get(path)
            yield RecordedFrame(
                str(path),
                partial(_read, read_depth, path),
                self.unit_m,
                stamp_s if all_stamped else None,
                colour=Colour(str(picture), partial(_read, read_colour, picture)) if picture else None,
                path=path,
            )

    def close(self) -> None:
        """Nothing stays open between reads."""

    def _find_colours(self, colour: str, max_gap_s: float) -> dict[Path, Path]:
        if colour == FIND_COLOUR:
            return _paired(self.paths, colour_beside(self.paths), max_gap_s)
        place = Path(colour).expanduser()
        if not place.exists():
            raise ValueError(f"the colour {place} does not exist")
        if place.is_file() and len(self.paths) == 1:
            return {self.paths[0]: place}
        pairs = _paired(self.paths, list_colour(place, self.paths) if place.is_dir() else [place], max_gap_s)
        if not pairs:
            raise ValueError(f"no image in {place} has the name, number or time of a frame of {self.path}")
        return pairs


def _read(read: Callable[[Path], np.ndarray], path: Path) -> np.ndarray:
    try:
        return read(path)
    except ValueError as error:
        raise FrameError(UNREADABLE, str(error)) from None


def _paired(depths: list[Path], colours: list[Path], max_gap_s: float) -> dict[Path, Path]:
    """Each depth file's colour, by the time in its name or else by the name; failing that, by its numbers."""
    return (
        _with_same(frame_key, depths, colours)
        if None in map(stamp_in, depths)
        else _nearest_in_time(depths, colours, max_gap_s)
    ) or _with_same(frame_numbers, depths, colours)


def _with_same(key: Callable[[Path], tuple], depths: list[Path], colours: list[Path]) -> dict[Path, Path]:
    counts = Counter(map(key, colours))
    only = {key(path): path for path in colours if counts[key(path)] == 1}
    # Two names without numbers do not thereby have the same number.
    return {
        path: only[key(path)] for path in depths if key(path) in only and (key(path) or not frame_key(path))
    }


def _nearest_in_time(depths: list[Path], colours: list[Path], max_gap_s: float) -> dict[Path, Path]:
    stamped = sorted((stamp_s, path) for path in colours if (stamp_s := stamp_in(path)) is not None)
    pairs = {}
    for path in depths if stamped else ():
        stamp_s = stamp_in(path) or 0.0
        after = bisect(stamped, (stamp_s,))
        gap_s, nearest = min((abs(t - stamp_s), each) for t, each in stamped[max(after - 1, 0) : after + 1])
        if gap_s <= max_gap_s:
            pairs[path] = nearest
    return pairs
