"""Which of a dataset's files are its depth frames, and which their colour."""

from __future__ import annotations

import os
from collections import defaultdict
from pathlib import Path

from depthsr_ros.files.colour_files import COLOUR_SUFFIXES, GREY, MATRIX, picture_kind
from depthsr_ros.files.depth_files import DEPTH_SUFFIXES, UNREAD_FORMATS
from depthsr_ros.files.names import frame_numbers, natural_order
from depthsr_ros.messages.contents import COLOUR, DEPTH, DOUBTFUL, INFRARED, OTHER, content_of, telling_word


def find_depth(folder: Path, with_grey: bool = False) -> tuple[list[Path], list[str]]:
    """The depth images in `folder` or in its depth/, in order; and a sentence on each kind left out.

    `with_grey` counts 8-bit grey images among them. Raises ValueError if there are none.
    """
    paths, passed_over = _depth_in(folder, with_grey)
    inner = _folders_holding(DEPTH, folder)
    inner = [each for each in inner if each.name.lower() == DEPTH] or inner
    if len(inner) > 1 and not paths:
        raise ValueError(f"{folder} has several depth folders; name one of {', '.join(map(str, inner))}")
    if len(inner) == 1:
        inner_paths, inner_passed_over = _depth_in(inner[0], with_grey)
        # A dataset may keep an array or a sample beside its folders.
        if len(inner_paths) > len(paths) or not paths:
            others = [f"{each.name}/" for each in _list_folders(folder) if each != inner[0]]
            others += [path.name for path in paths[:3]]
            chosen = f"Took depth from {inner[0]}" + (f", not from {', '.join(others)}" if others else "")
            folder, paths, passed_over = inner[0], inner_paths, [chosen, *inner_passed_over]
    if not paths:
        raise ValueError(
            "; ".join([f"{folder} holds no depth images ({', '.join(DEPTH_SUFFIXES)})", *passed_over])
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


def _depth_in(folder: Path, with_grey: bool) -> tuple[list[Path], list[str]]:
    images = _list_files(folder, (*DEPTH_SUFFIXES, *COLOUR_SUFFIXES, *UNREAD_FORMATS))
    kinds = {path: UNREAD_FORMATS.get(path.suffix.lower()) or picture_kind(path) for path in images}
    taken = {"", GREY} if with_grey else {""}
    if not taken.intersection(kinds.values()):
        taken.add(MATRIX)  # Some sensors have 4 by 4 zones.
    objections = {path: kind for path, kind in kinds.items() if kind not in taken}
    objections |= _objections_to_names([path for path in images if path not in objections])
    return [path for path in images if path not in objections], _sentences(objections)


def _objections_to_names(images: list[Path]) -> dict[Path, str]:
    """Why an image is not depth, for each that is not, though its pixels could be."""
    contents = {path: _named_content(path) for path in images}

    def numbers_of(content: str) -> set[tuple]:
        return {frame_numbers(path) for path in images if contents[path] == content}

    of_depth, of_unnamed = numbers_of(DEPTH), numbers_of("")
    objections = {}
    for path, content in contents.items():
        if content in (INFRARED, OTHER) or (
            content in (COLOUR, DOUBTFUL) and (of_depth or frame_numbers(path) in of_unnamed)
        ):
            objections[path] = f"'{telling_word(path.stem)}' in the name"
        elif not content and frame_numbers(path) and frame_numbers(path) in of_depth:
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
