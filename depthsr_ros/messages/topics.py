"""What a topic's name says, by ROS convention."""

import re

TRANSPORTS = ("compressedDepth", "compressed", "zstd")
"""image_transport's topics below an image's own, all of the type CompressedImage."""


def base_topic(image_topic: str) -> str:
    """Without its transport: /a/image/zstd gives /a/image."""
    base, _, last = image_topic.rpartition("/")
    return base if base and last in TRANSPORTS else image_topic


def camera_info_topic(image_topic: str) -> str:
    """The camera_info beside a resolved image topic: /a/b/image/compressedDepth gives /a/b/camera_info."""
    namespace, slash, _ = base_topic(image_topic).rpartition("/")
    return f"{namespace}{slash}camera_info"


def is_rectified(image_topic: str, rectification: str = "auto") -> bool:
    """Apply the setting `input.rectification`. Only a whole word counts: not 'direct' or 'corrected'."""
    if rectification != "auto":
        return rectification == "rectified"
    words = re.findall("[A-Z]?[a-z]+|[A-Z]+", image_topic)
    return any(word.lower() in ("rect", "rectified") for word in words)


def is_x_forward(frame_id: str, axes: str) -> bool:
    """Apply the setting `cloud.axes`. By REP 103, a frame with z forward says 'optical' in its name."""
    return axes == "body" or (axes == "auto" and bool(frame_id) and "optical" not in frame_id.lower())
