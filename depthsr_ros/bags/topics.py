"""Which of a bag's topics holds the depth, and which its calibration."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

from depthsr_ros.bags import realsense
from depthsr_ros.bags.storage import Topic
from depthsr_ros.base.errors import FrameError
from depthsr_ros.messages.contents import COLOUR, INFRARED, OTHER, content_of, telling_word
from depthsr_ros.messages.drafts import CAMERA_INFO, COMPRESSED_IMAGE, IMAGE
from depthsr_ros.messages.image_message import decode_image
from depthsr_ros.messages.topics import TRANSPORTS, base_topic, camera_info_topic

Sampler = Callable[[str], Iterator[Any]]
"""Gives the first few readable messages of a topic."""


def find_depth_topic(
    bag: Path, topics: Mapping[str, Topic], sample: Sampler, wanted: str = ""
) -> tuple[str, dict[str, str]]:
    """The topic named `wanted`, or else the only one with depth; and why each other was passed over."""
    if wanted:
        name = named_image_topic(bag, topics, wanted)
        if objection := _objection(sample(name)):
            raise ValueError(f"{bag} has no depth on {name}: {objection}")
        return name, {}
    images = _recorded(topics, IMAGE, COMPRESSED_IMAGE)
    objections = {name: _objection_to_name(name) or _objection(sample(name)) for name in images}
    # `ros2 bag record --all` takes each transport of one topic. Sorted, the raw one comes first.
    firsts: dict[str, str] = {}
    for name in images:
        if not objections[name] and (first := firsts.setdefault(base_topic(name), name)) != name:
            objections[name] = f"the same images as {first}"
    candidates = list(firsts.values())
    if len(candidates) > 1:
        raise ValueError(f"{bag} has several depth topics; choose one as the topic: {_listed(candidates)}")
    if not candidates:
        reasons = _listed(f"{name} ({objection})" for name, objection in objections.items())
        raise ValueError(f"{bag} has no depth topic; its image topics are: {reasons}")
    return candidates[0], {name: objection for name, objection in objections.items() if objection}


def named_image_topic(bag: Path, topics: Mapping[str, Topic], wanted: str) -> str:
    """`wanted`, or that topic in a compressed transport."""
    images = _recorded(topics, IMAGE, COMPRESSED_IMAGE)
    if name := _named(images, wanted, *(f"{wanted}/{transport}" for transport in TRANSPORTS)):
        return name
    raise ValueError(f"{bag} has no images on {wanted}; its image topics are: {_listed(images)}")


def find_aligned_colour_topic(topics: Mapping[str, Topic], sample: Sampler, depth_topic: str) -> str:
    """The first topic named as colour whose images are in the depth's frame; empty if there is none."""

    def frame_ids(name: str) -> set[str]:
        return {message.header.frame_id for message in islice(sample(name), 1)}

    images = [name for name in _recorded(topics, IMAGE, COMPRESSED_IMAGE) if name != depth_topic]
    colours = (name for name in images if content_of(telling_word(name)) == COLOUR)
    # The RealSense SDK gives every stream the frame "0", aligned or not.
    return next((name for name in colours if frame_ids(name) & frame_ids(depth_topic) - {"", "0"}), "")


def find_info_topic(bag: Path, topics: Mapping[str, Topic], image_topic: str, wanted: str = "") -> str:
    """The topic named `wanted`, or else the one that describes `image_topic`; empty if there is none."""
    infos = _recorded(topics, CAMERA_INFO)
    if wanted:
        if name := _named(infos, wanted):
            return name
        raise ValueError(
            f"{bag} has no camera_info on {wanted}; its camera_info topics are: {_listed(infos)}"
        )
    of_the_sdk = realsense.info_topics(image_topic)
    as_text = _named(_recorded(topics, realsense.TEXT), *of_the_sdk)
    return _named(infos, camera_info_topic(image_topic), *of_the_sdk) or as_text


def _recorded(topics: Mapping[str, Topic], *kinds: str) -> list[str]:
    return sorted(name for name, topic in topics.items() if topic.type in kinds and topic.message_count)


def _named(names: Iterable[str], *spellings: str) -> str:
    """The first of `spellings` among `names`, with or without the leading slash; empty if none is."""
    bare = {name.strip("/"): name for name in names}
    return next((bare[each.strip("/")] for each in spellings if each.strip("/") in bare), "")


def _listed(names: Iterable[str]) -> str:
    return ", ".join(names) or "none"


def _objection_to_name(name: str) -> str:
    word = telling_word(name)
    if content_of(word) in (INFRARED, OTHER) or word in ("noise", "gray"):
        return f"'{word}' in its name; choose it as the topic if it is depth"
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
