"""Which of a bag's topics holds the depth, and which its calibration."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from depthsr_ros.bags.storage import Topic
from depthsr_ros.base.errors import FrameError
from depthsr_ros.messages.drafts import CAMERA_INFO, COMPRESSED_IMAGE, IMAGE
from depthsr_ros.messages.image_message import decode_image
from depthsr_ros.messages.topics import camera_info_topic

Sampler = Callable[[str], Iterator[Any]]
"""Gives the first few readable messages of a topic."""

# Drivers publish these beside depth, in the same encodings.
_OTHER_WORDS = {"ir", "infra", "infrared", "amplitude", "intensity", "confidence", "noise", "gray", "thermal"}
_DEPTH_WORDS = {"depth", "distance"}


def find_depth_topic(bag: Path, topics: Mapping[str, Topic], sample: Sampler, wanted: str = "") -> str:
    """The topic named `wanted`, or else the only one with depth."""
    images = _recorded(topics, IMAGE, COMPRESSED_IMAGE)
    if wanted:
        name = _named(images, wanted, f"{wanted}/compressedDepth", f"{wanted}/compressed")
        if not name:
            raise ValueError(f"{bag} has no images on {wanted}; its image topics are: {_listed(images)}")
        if objection := _objection(sample(name)):
            raise ValueError(f"{bag} has no depth on {name}: {objection}")
        return name
    objections = {name: _objection_to_name(name) or _objection(sample(name)) for name in images}
    candidates = [name for name in images if not objections[name]]
    if len(candidates) > 1:
        raise ValueError(f"{bag} has several depth topics; choose one as the topic: {_listed(candidates)}")
    if not candidates:
        reasons = _listed(f"{name} ({objection})" for name, objection in objections.items())
        raise ValueError(f"{bag} has no depth topic; its image topics are: {reasons}")
    return candidates[0]


def find_info_topic(bag: Path, topics: Mapping[str, Topic], image_topic: str, wanted: str = "") -> str:
    """The topic named `wanted`, or else the one that describes `image_topic`; empty if there is none."""
    infos = _recorded(topics, CAMERA_INFO)
    if wanted:
        if name := _named(infos, wanted):
            return name
        raise ValueError(
            f"{bag} has no camera_info on {wanted}; its camera_info topics are: {_listed(infos)}"
        )
    realsense_sdk = image_topic.removesuffix("/image/data") + "/info/camera_info"
    return _named(infos, camera_info_topic(image_topic), realsense_sdk)


def _recorded(topics: Mapping[str, Topic], *kinds: str) -> list[str]:
    return sorted(name for name, topic in topics.items() if topic.type in kinds and topic.message_count)


def _named(names: Iterable[str], *spellings: str) -> str:
    """The first of `spellings` among `names`, with or without the leading slash; empty if none is."""
    bare = {name.strip("/"): name for name in names}
    return next((bare[each.strip("/")] for each in spellings if each.strip("/") in bare), "")


def _listed(names: Iterable[str]) -> str:
    return ", ".join(names) or "none"


def _objection_to_name(name: str) -> str:
    # The last telling word counts: /ir_camera/depth/image is depth, /depth_camera/ir/image is not.
    words = re.findall("[a-z]+", name.lower())
    telling = [word for word in words if word in _OTHER_WORDS | _DEPTH_WORDS]
    if telling and telling[-1] in _OTHER_WORDS:
        return f"'{telling[-1]}' in its name; choose it as the topic if it is depth"
    return ""


def _objection(messages: Iterable[Any]) -> str:
    """Why none of `messages` is a depth image; empty if one is."""
    objection = "its messages cannot be read"
    for message in messages:
        try:
            decode_image(message)
        except FrameError as error:
            objection = str(error)
        else:
            return ""
    return objection
