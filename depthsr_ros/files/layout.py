"""Which of a dataset's files are its depth frames, and which their colour."""

from __future__ import annotations

import os
from collections import defaultdict
from pathlib import Path

from depthsr_ros.files.colour_files import COLOUR_SUFFIXES, picture_kind
from depthsr_ros.files.depth_files import DEPTH_SUFFIXES, UNREAD_FORMATS
from depthsr_ros.files.names import frame_numbers, natural_order
from depthsr_ros.messages.contents import COLOUR, DEPTH, INFRARED, OTHER, content_of, telling_word


def find_depth(folder: Path) -> tuple[list[Path], list[str]]:
    """The depth images in `folder`, or else in its depth/, in order; and a sentence on each kind left out.

    Raises ValueError if there are none.
    """
    images = _list_files(folder, (*DEPTH_SUFFIXES, *COLOUR_SUFFIXES, *UNREAD_FORMATS))
    objections = _objections(images)
    inner = _folders_holding(DEPTH, folder)
    if len(objections) == len(images) and inner:
        chosen = [each for each in inner if each.name.lower() == DEPTH] or inner
        if len(chosen) > 1:
            raise ValueError(f"{folder} has several depth folders; name one of {', '.join(map(str, chosen))}")
        paths, passed_over = find_depth(chosen[0])
        others = ", ".join(f"{each.name}/" for each in _list_folders(folder) if each != chosen[0])
        return paths, passed_over + ([f"Took depth from {chosen[0]}, not from {others}."] if others else [])
    if len(objections) == len(images):
        # Reading these says what is wrong with them, or takes them for disparity where that is wanted.
        objections = {path: why for path, why in objections.items() if why != "8-bit"}
    paths = [path for path in images if path not in objections]
    passed_over = _sentences(objections)
    if not paths:
        raise ValueError(
            " ".join([f"{folder} holds no depth images ({', '.join(DEPTH_SUFFIXES)}).", *passed_over])
        )
    return paths, passed_over


def list_colour(folder: Path, depths: list[Path]) -> list[Path]:
    """The pictures in `folder` that are not `depths`: colour if it has any, or else infrared or grey."""
    taken = set(map(os.path.abspath, depths))
    images = [path for path in _list_files(folder, COLOUR_SUFFIXES) if os.path.abspath(path) not in taken]
    return (
        [path for path in images if _named_content(path) == COLOUR]
        or [path for path in images if not _named_content(path)]
        or [path for path in images if _named_content(path) == INFRARED]
    )


def colour_beside(depths: list[Path]) -> list[Path]:
    """The colour in a folder such as rgb/ beside that of `depths`, or else among them."""
    folder = Path(os.path.abspath(depths[0].parent))
    among = [path for path in list_colour(folder, depths) if _named_content(path) or picture_kind(path)]
    siblings = [each for each in _folders_holding(COLOUR, folder.parent) if each != folder]
    return list_colour(siblings[0], depths) if len(siblings) == 1 and not among else among


def _objections(images: list[Path]) -> dict[Path, str]:
    """Why an image is not depth, for each that is not."""
    objections = {
        path: kind
        for path in images
        if (kind := UNREAD_FORMATS.get(path.suffix.lower()) or picture_kind(path))
    }
    named_depth = [path for path in images if path not in objections and _named_content(path) == DEPTH]
    depth_numbers = set(map(frame_numbers, named_depth)) - {()}
    for path in images:
        content = _named_content(path)
        if path in objections or content == DEPTH:
            continue
        if content in (INFRARED, OTHER) or (content and named_depth):
            objections[path] = f"'{telling_word(path.stem)}' in the name"
        elif frame_numbers(path) in depth_numbers:
            objections[path] = "another of the same number is named as depth"
    return objections


def _sentences(objections: dict[Path, str]) -> list[str]:
    by_reason = defaultdict(list)
    for path, reason in objections.items():
        by_reason[reason].append(path.name)
    return [
        f"Passed over {len(names)} {'image' if len(names) == 1 else 'images'} ({reason}), first: {names[0]}"
        for reason, names in by_reason.items()
    ]


def _named_content(path: Path) -> str:
    return content_of(telling_word(path.stem))


def _folders_holding(content: str, parent: Path) -> list[Path]:
    return [each for each in _list_folders(parent) if content_of(telling_word(each.name)) == content]


def _list_folders(parent: Path) -> list[Path]:
    return sorted(path for path in _visible(parent) if path.is_dir())


def _list_files(folder: Path, suffixes: tuple[str, ...]) -> list[Path]:
    paths = (path for path in _visible(folder) if path.suffix.lower() in suffixes and path.is_file())
    return sorted(paths, key=natural_order)


def _visible(folder: Path) -> list[Path]:
    try:
        return [path for path in folder.iterdir() if not path.name.startswith(".")]
    except OSError as error:
        raise ValueError(f"{folder}: {error.strerror}") from None
