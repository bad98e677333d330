"""Calibration files: camera_calibration's YAML, or a camera_info saved from `ros2 topic echo`."""

from __future__ import annotations

import os
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import yaml

from depthsr_ros.geometry.camera import Camera

_READ_BYTES = 1 << 16  # An echo may hold any number of messages; the first is used.


def read_calibration(path: str | os.PathLike) -> Camera:
    """Return the file's camera. ValueError names the file and the cause."""
    try:
        # ROS drivers take their calibration as a file:// URL, so that is what users have to hand.
        with Path(os.fspath(path).removeprefix("file://")).expanduser().open("rb") as file:
            # OpenCV begins its files with a line that is not YAML.
            documents = yaml.load_all(file.read(_READ_BYTES).removeprefix(b"%YAML:1.0"), _TextLoader)
        return _camera(next(filter(None, documents), None))
    except OSError as error:
        cause = error.strerror
    except (yaml.YAMLError, RecursionError) as error:
        cause = "not valid YAML: " + " ".join(str(error).split())
    except ValueError as error:
        cause = str(error)
    raise ValueError(f"calibration file {path}: {cause}")


class _TextLoader(yaml.BaseLoader):
    """Leaves every value as text (YAML 1.1 misreads 1e-05 and 0640), and refuses a key given twice."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict:
        fields = {}
        for key, value in node.value:
            name = str(key.value).lower() if isinstance(key, yaml.ScalarNode) else ""
            if name in fields:
                raise ValueError(f"line {key.start_mark.line + 1} gives {name} a second time")
            fields[name] = self.construct_object(value, deep)
        return fields


def _camera(fields: Any) -> Camera:
    if not isinstance(fields, dict) or not {"camera_matrix", "k"} & fields.keys():
        raise ValueError("it holds no camera_matrix (from camera_calibration) and no k (from camera_info)")
    roi = fields["roi"] if isinstance(fields.get("roi"), dict) else {}
    model = fields.get("distortion_model", "plumb_bob")
    info = SimpleNamespace(
        width=_count(fields, "image_width", "width"),
        height=_count(fields, "image_height", "height"),
        distortion_model=model if isinstance(model, str) else "",
        d=_numbers(fields, "distortion_coefficients", "d"),
        k=_numbers(fields, "camera_matrix", "k"),
        r=_numbers(fields, "rectification_matrix", "r") or [0.0] * 9,
        p=_numbers(fields, "projection_matrix", "p") or [0.0] * 12,
        binning_x=_count(fields, "binning_x"),
        binning_y=_count(fields, "binning_y"),
        roi=SimpleNamespace(
            **{name: _count(roi, name) for name in ("x_offset", "y_offset", "width", "height")}
        ),
    )
    return Camera.from_info(info)


def _numbers(fields: dict, *names: str) -> list[float]:
    """The numbers under the first of `names` that is there: one, a list, or a matrix's `data`."""
    name = next((name for name in names if name in fields), None)
    if name is None:
        return []
    entry = fields[name]
    values: Any = entry.get("data") if isinstance(entry, dict) else entry
    try:
        numbers = [float(value) for value in (values if isinstance(values, list) else [values])]
    except TypeError:
        raise ValueError(f"{name} must hold a flat list of numbers") from None
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None
    if isinstance(entry, dict) and (declared := _count(entry, "rows") * _count(entry, "cols")) not in (
        0,
        len(numbers),
    ):
        raise ValueError(f"{name} holds {len(numbers)} numbers, but its rows and cols say {declared}")
    return numbers


def _count(fields: dict, *names: str) -> int:
    """A whole number that defaults to 0."""
    numbers = _numbers(fields, *names) or [0.0]
    if len(numbers) != 1 or not numbers[0].is_integer() or not 0 <= numbers[0] < 2**32:
        raise ValueError(f"{names[0]} must be a whole number, 0 or more, not {numbers[0]:g}")
    return int(numbers[0])
