"""A camera from the entries of a calibration file, whichever program named them.

There is one rule: an entry that is not understood, and could change the geometry, is refused by name.
"""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from dataclasses import replace
from types import SimpleNamespace
from typing import Any, NamedTuple

from depthsr_ros.geometry.camera import Camera, ros_model

# Each field's names, in lower case and without punctuation.
_SPELLINGS = {
    "k": "k|mtx|camk|thematrix|cameramat(rix)?|(camera)?intrinsics?(matrix)?",
    "d": "d|kc|coeffs|(lens|camera)?dist(ortion)?(coeff?(icient)?s?|param(eter)?s|vector|matrix)?",
    "r": "r|rectification(matrix)?",
    "p": "p|projection(matrix)?",
    "lens model": "(dist(ortion)?|lens)(model|type)",
    "model": "model",
    "camera model": "cameramodel|cameratype|modeltype",
    "type": "type",
    "fisheye": "(is|use)?fisheye(model)?",
    "width": "(image|img)?width",
    "height": "(image|img)?height",
    "size": "resolution|(image|img)?size|dim",
    "depth scale": "depth(scale|units?|mapfactor|factor)",
    "cx": "cx|ppx",
    "cy": "cy|ppy",
    **{
        name: name
        for name in [
            "fx",
            "fy",
            "skew",
            "k1",
            "k2",
            "k3",
            "k4",
            "k5",
            "k6",
            "p1",
            "p2",
            "binningx",
            "binningy",
            "roi",
        ]
    },
}
# The camera's pose, and the record of how it was calibrated, leave a cloud in its own frame as it is.
_HARMLESS = re.compile(
    "header|stamp|time|date|version|name|serial|firmware|comment|note|topic|overlaps|fps|rate$|temperature"
    "|err(or)?s?$|rms|^ret$|deviation|board|square|marker|pattern|points$|flags|aspectratio"
    "|extrinsic|^[rt]vecs?$|rotation|translation|pose|^t(cam|cn|imu|bs)|baseline|^bf$|^orbextractor|^viewer"
)
_OF_THE_LENS = re.compile("dist(?!ance)|coef|lens|radial|tangent")
_GEOMETRIC = re.compile(
    f"{_OF_THE_LENS.pattern}|scale|unit|shift|offset|^bin|decim|crop|flip|mirror|rotate|^xi$"
)
_BROWN_TERMS = ("k1", "k2", "p1", "p2", "k3", "k4", "k5", "k6")
_TERM_COUNTS = (0, 4, 5, 8, 12, 14)  # OpenCV's.
_LENS_MODELS = ("plumb_bob", "rational_polynomial", "equidistant")


class _Entry(NamedTuple):
    path: tuple[str, ...]
    value: Any

    @property
    def name(self) -> str:
        return ".".join(self.path)

    @property
    def key(self) -> str:
        return _plain(self.path[-1])


_Fields = dict[str, _Entry]


def camera_from(document: Any, section: str = "") -> Camera:
    """`document` holds mappings, lists and text. The size is 0 by 0 if it gives none."""
    entries = list(_entries(document, ())) if isinstance(document, dict | list) else []
    fields = _fields(_of_one_camera(entries, section))
    width, height = _size(fields)
    model, terms = _lens(fields)
    roi = dict(_entries(fields["roi"].value, ())) if "roi" in fields else {}
    sides = ("x_offset", "y_offset", "width", "height")
    if set(roi) - {(name,) for name in (*sides, "do_rectify")}:
        raise ValueError(f"roi must hold {', '.join(sides)}")
    info = SimpleNamespace(
        width=width or 1,
        height=height or 1,
        distortion_model=model,
        d=terms,
        k=_camera_matrix(fields),
        r=_numbers(fields.get("r")) or [0.0] * 9,
        p=_without_last_row(_numbers(fields.get("p"))) or [0.0] * 12,
        binning_x=_count(fields.get("binningx")),
        binning_y=_count(fields.get("binningy")),
        roi=SimpleNamespace(**{name: _count(_Entry(("roi", name), roi.get((name,), "0"))) for name in sides}),
    )
    camera = Camera.from_info(info)
    return camera if width or info.roi.width else replace(camera, width=0, height=0)


def _entries(value: Any, path: tuple[str, ...]) -> Iterator[_Entry]:
    """Each value, list of values or matrix, with the keys that lead to it."""
    is_whole = bool(path) and (path[-1].lower() == "roi" or (isinstance(value, dict) and "data" in value))
    if isinstance(value, dict) and not is_whole:
        for key, inner in value.items():
            yield from _entries(inner, (*path, *key.split(".")))
    elif isinstance(value, list) and any(isinstance(inner, dict) for inner in value):
        for index, inner in enumerate(value):
            yield from _entries(inner, (*path, str(index)))
    else:
        yield _Entry(path or ("the list",), value)


def _of_one_camera(entries: list[_Entry], section: str) -> list[_Entry]:
    """Those in `section`, if one is named, and those that lie in no camera's section."""
    cameras = list(dict.fromkeys(entry.path[:-1] for entry in entries if _field_of(entry) in ("k", "fx")))
    if not cameras:
        raise ValueError(
            "it holds no camera_matrix, k, intrinsic_matrix, intrinsics or fx, and is no bare matrix"
        )
    if len(cameras) == 1 and not section:
        return entries
    # The cameras are told apart by the first key in which their paths differ.
    level = next((at for at, keys in enumerate(zip(*cameras, strict=False)) if len(set(keys)) > 1), 0)
    names = [path[level] if len(path) > level else "" for path in cameras]
    if section not in names or not section:
        listed = ", ".join(name or "one without a name" for name in names)
        raise ValueError(f"it holds these cameras: {listed}; choose one by adding #NAME to the file's name")
    others = {(name,) for name in names if name != section}
    return [entry for entry in entries if entry.path[level : level + 1] not in others]


def _fields(entries: list[_Entry]) -> _Fields:
    fields: _Fields = {}
    for entry in entries:
        if not (field := _field_of(entry)):
            _check_harmless(entry)
        elif (earlier := fields.setdefault(field, entry)).value != entry.value:
            raise ValueError(f"{earlier.name} and {entry.name} differ, but mean the same; keep one")
    scale = fields.get("depth scale")
    if scale and not any(math.isclose(_number(scale), mm, rel_tol=1e-5) for mm in (1000, 0.001)):
        raise ValueError(
            f"{scale.name} is not applied; remove it, and give the unit in metres as input.unit_m"
        )
    return fields


def _field_of(entry: _Entry) -> str:
    if any(_HARMLESS.search(_plain(key)) for key in entry.path[:-1]):
        return ""
    return next((field for field, names in _SPELLINGS.items() if re.fullmatch(names, entry.key)), "")


def _check_harmless(entry: _Entry) -> None:
    """Text and single whole numbers, such as a count of views, are no lens terms unless named like them."""
    keys = list(map(_plain, entry.path))
    words = _words(entry.value)
    numbers = [float(word) for word in words if re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", word)]
    is_off = len(numbers) == len(words) and not any(numbers)
    is_harmless = any(map(_HARMLESS.search, keys)) and not any(map(_OF_THE_LENS.search, keys))
    if is_harmless or is_off or " ".join(words).lower() in ("false", "none", "null"):
        return
    is_numeric = len(numbers) == len(words) and (len(numbers) > 1 or not numbers[0].is_integer())
    if is_numeric or any(map(_GEOMETRIC.search, keys)):
        raise ValueError(
            f"{entry.name} is not understood, and could change the geometry; name lens terms "
            "distortion_coefficients, in OpenCV's order, or remove the entry if it does not matter"
        )


def _size(fields: _Fields) -> tuple[int, int]:
    width, height = _count(fields.get("width")), _count(fields.get("height"))
    if both := fields.get("size"):
        sides = tuple(_count(both._replace(value=word)) for word in _words(both.value))
        if len(sides) != 2 or (width, height) not in ((0, 0), sides):
            raise ValueError(f"{both.name} must be the width and the height")
        width, height = sides
    if {"width", "height", "size"} & fields.keys() and not (width and height):
        raise ValueError(f"it gives no image size ({width}x{height})")
    return width, height


def _camera_matrix(fields: _Fields) -> list[float]:
    """Row by row."""
    names = ("fx", "fy", "cx", "cy")
    entry, given = (
        fields.get("k"),
        {name: _number(fields[name]) for name in (*names, "skew") if name in fields},
    )
    k = _without_last_row(_numbers(entry))
    if not entry:
        if missing := [name for name in names if name not in given]:
            raise ValueError(f"it gives fx, but not {' or '.join(missing)}")
        k = [given[name] for name in names]
    if len(k) == 4 and (not entry or entry.key.endswith("intrinsics")):
        k = [k[0], given.get("skew", 0), k[2], 0, k[1], k[3], 0, 0, 1]
    elif len(k) == 12 and not any(k[3::4]):
        del k[3::4]
    elif len(k) == 9 and entry and entry.path[-1] == "intrinsic_matrix" and not (k[2] or k[5]):
        k = k[0::3] + k[1::3] + k[2::3]  # Open3D stores it column by column.
    name = entry.name if entry else "fx, fy, cx and cy"
    if len(k) != 9:
        raise ValueError(f"{name} holds {len(k)} numbers, not the 9 of a pinhole camera's matrix")
    if k[8] not in (0, 1):
        raise ValueError(f"{name} ends in {k[8]:g}, not in 1")
    for key, at in zip((*names, "skew"), (0, 4, 2, 5, 1), strict=True):
        if key in given and abs(given[key] - k[at]) > 0.01:
            raise ValueError(f"{fields[key].name} differs from its place in {name}")
    if 0 < k[2] < 1 and 0 < k[5] < 1:
        raise ValueError(f"{name} must be in pixels, not in shares of the image")
    return k


def _lens(fields: _Fields) -> tuple[str, list[float]]:
    """The model as ROS names it, and the terms in OpenCV's order."""
    model = _lens_model(fields)
    terms = _numbers(fields.get("d"))
    named = {name: _number(fields[name]) for name in _BROWN_TERMS if name in fields}
    if named:
        order = ("k1", "k2", "k3", "k4") if model == "equidistant" else _BROWN_TERMS
        if any(term for name, term in named.items() if name not in order):
            raise ValueError(f"the model {model} has no terms but {', '.join(order)}")
        if not model and named.get("k4") and "p1" not in named:
            raise _ambiguous("k1 to k4")
        listed = [named.get(name, 0.0) for name in order]
        listed = listed if any(listed[5:]) else listed[:5]
        if terms and terms + [0] * (8 - len(terms)) != listed + [0] * (8 - len(listed)):
            raise ValueError(f"{fields['d'].name} differs from {', '.join(named)}; keep one")
        terms = listed
    elif len(terms) == 4 and any(terms[2:]) and not model:
        raise _ambiguous(f"the four terms in {fields['d'].name}")
    if any(terms) and len(terms) not in _TERM_COUNTS and model in ("", *_LENS_MODELS):
        raise ValueError(f"{fields['d'].name} holds {len(terms)} numbers, but lens terms come in 4, 5 or 8")
    model = model or ("rational_polynomial" if len(terms) > 5 else "plumb_bob")
    return model, terms + [0.0] * (5 - len(terms)) if model == "plumb_bob" else terms


def _lens_model(fields: _Fields) -> str:
    """Empty if none is named."""

    def text(field: str) -> str:
        return " ".join(_words(fields[field].value)) if field in fields else ""

    # A lone `model` may be the camera's make. If there are terms, the lens then refuses it by name.
    models = {ros_model(text("lens model") or text("model"))}
    if (kind := ros_model(text("camera model") or text("type"))) in _LENS_MODELS:
        models.add(kind)
    elif _plain(text("camera model")) not in ("", "pinhole", "perspective", "rectified"):
        raise ValueError(
            f"{fields['camera model'].name} is {kind!r}, but only pinhole and fisheye cameras are read"
        )
    if text("fisheye").lower() not in ("", "0", "false", "no"):
        models.add("equidistant")
    if len(models := models - {""}) > 1:
        raise ValueError(f"it names two lens models: {' and '.join(sorted(models))}")
    return next(iter(models), "")


def _ambiguous(terms: str) -> ValueError:
    return ValueError(f"{terms} may be of either lens model; add distortion_model: plumb_bob or equidistant")


def _without_last_row(matrix: list[float]) -> list[float]:
    """ScanNet and kinect2_bridge pad their matrices to 4 by 4."""
    return matrix[:12] if matrix[12:] == [0, 0, 0, 1] else matrix


def _plain(key: str) -> str:
    return re.sub("[^a-z0-9]", "", key.lower())


def _words(value: Any) -> list[str]:
    """Of text, of nested lists or of a matrix's `data`, row by row."""
    if isinstance(value, dict):
        return _words(value.get("data", list(value.values())))
    if isinstance(value, list):
        return [word for inner in value for word in _words(inner)]
    return re.findall(r'[^\s,;"\[\]()]+', value)


def _numbers(entry: _Entry | None) -> list[float]:
    if entry is None:
        return []
    try:
        numbers = [float(word) for word in _words(entry.value)]
    except ValueError as error:
        raise ValueError(f"{entry.name}: {error}") from None
    if isinstance(entry.value, dict):
        rows, columns = (
            _count(entry._replace(value=entry.value.get(side, "0"))) for side in ("rows", "cols")
        )
        if rows * columns not in (0, len(numbers)):
            raise ValueError(
                f"{entry.name} holds {len(numbers)} numbers, but its rows and cols say {rows * columns}"
            )
    return numbers


def _number(entry: _Entry) -> float:
    numbers = _numbers(entry)
    if len(numbers) != 1:
        raise ValueError(f"{entry.name} must be one number, not {len(numbers)}")
    return numbers[0]


def _count(entry: _Entry | None) -> int:
    """A whole number that defaults to 0."""
    number = _number(entry) if entry else 0.0
    if entry and not (number.is_integer() and 0 <= number < 2**32):
        raise ValueError(f"{entry.name} must be a whole number, 0 or more, not {number:g}")
    return int(number)
