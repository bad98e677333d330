"""Calibration files: YAML, JSON, OpenCV's XML, or a bare matrix. `calibration_fields.py` interprets them."""

from __future__ import annotations

import json
import os
import re
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import yaml

from depthsr_ros.files.calibration_fields import camera_from
from depthsr_ros.geometry.camera import Camera

_MAX_BYTES = 1 << 18
# What OpenCV and `ros2 topic echo` write that is not YAML.
_NOT_YAML = re.compile(
    r"^%YAML:1\.\d|A message was lost!+\s+total count change: *\d+\s+total count: *\d+"
    r"|^(WARNING: topic|Could not determine the type|\[(INFO|WARN|ERROR)\] ).*",
    re.MULTILINE,
)


def read_calibration(path: str | os.PathLike) -> Camera:
    """Return the file's camera, whose size is 0 by 0 if the file gives none.

    FILE#NAME takes the section NAME of a file with several cameras. ValueError names the file and the cause.
    """
    # ROS drivers take their calibration as a file:// URL, so that is what users have to hand.
    name, section = os.path.expanduser(os.fspath(path).removeprefix("file://")), ""
    if "#" in name and not os.path.exists(name):
        name, _, section = name.rpartition("#")
    try:
        return camera_from(_parsed(_text(Path(name))), section)
    except OSError as error:
        cause = error.strerror
    except (yaml.YAMLError, ElementTree.ParseError, RecursionError) as error:
        cause = "not valid YAML, JSON or XML: " + " ".join(str(error).split())
    except ValueError as error:
        cause = str(error)
    raise ValueError(f"calibration file {path}: {cause}")


def _text(path: Path) -> str:
    with path.open("rb") as file:
        data = file.read(_MAX_BYTES + 1)
    text = data.decode(json.detect_encoding(data), errors="replace")
    if len(data) <= _MAX_BYTES:
        return text
    # An echo may hold any number of messages; the first is used.
    whole_messages = text.rpartition("\n---")[0]
    if len(whole_messages) < len(text) // 2:
        raise ValueError(f"it is over the limit of {_MAX_BYTES:,} bytes; keep only the camera's own entries")
    return whole_messages


def _parsed(text: str) -> Any:
    """Mappings and lists, with every value left as text."""
    uncommented = re.sub("#.*", "", text)
    if re.search(r"\d", uncommented) and not re.search("[:<]", uncommented):
        return {"the matrix": uncommented}
    if text.lstrip().startswith("<"):
        return _from_xml(ElementTree.fromstring(text.lstrip()))
    if text.lstrip().startswith("{"):
        text = text.replace("\t", " ")  # JSON is YAML but for tabs, with which Open3D indents.
    return next(filter(None, yaml.load_all(_NOT_YAML.sub("", text), _TextLoader)), None)


def _from_xml(element: ElementTree.Element) -> Any:
    if not len(element):
        return (element.text or "").strip().strip('"')
    if len({child.tag for child in element}) < len(
        element
    ):  # A sequence, or a tag given twice: nothing may be dropped.
        return [{child.tag: _from_xml(child)} for child in element]
    return {child.tag: _from_xml(child) for child in element}


class _TextLoader(yaml.BaseLoader):
    """Leaves every value as text (YAML 1.1 misreads 1e-05 and 0640), and refuses a key given twice."""

    def compose_node(self, parent: Any, index: Any) -> Any:
        if self.check_event(yaml.AliasEvent):  # A few of them can stand for a billion values.
            raise ValueError(
                f"line {self.peek_event().start_mark.line + 1} has an alias; write its value out"
            )
        return super().compose_node(parent, index)

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict:
        fields = {}
        for key, value in node.value:
            name = str(key.value) if isinstance(key, yaml.ScalarNode) else ""
            if name in fields:
                raise ValueError(f"line {key.start_mark.line + 1} gives {name} a second time")
            fields[name] = self.construct_object(value, deep)
        return fields
