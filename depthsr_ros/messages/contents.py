"""What an image holds, going by the name of its topic, file or folder."""

from __future__ import annotations

import re

DEPTH, COLOUR, INFRARED, OTHER, DOUBTFUL = "depth", "colour", "infrared", "other", "doubtful"

# Cameras give all of these beside depth, and often in the same encoding.
_WORDS = {
    DEPTH: "depth depths distance",
    COLOUR: "color colour colors colours rgb bgr rgba",
    INFRARED: "ir nir infra infrared amplitude amplitudes ampl intensity brightness reflectivity",
    OTHER: "confidence thermal",
    # Depth is called these too, as in noise_1.png.
    DOUBTFUL: "noise gray grey ab amp conf mask label labels seg segmentation instance semantic "
    "normal normals disp disparity sigma variance phase",
}
_CONTENTS = {word: content for content, words in _WORDS.items() for word in words.split()}
_WORD = re.compile("[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_JOINED = re.compile("^(left|right|raw)|(left|right|raw|data|frame|image|img|map)s?$")  # As in depthmap.


def words_of(name: str) -> list[str]:
    """In lower case: take1_IRImage gives take, ir and image."""
    return [word.lower() for word in _WORD.findall(name)]


def content_of(word: str) -> str:
    """One of the constants above; empty if the word does not tell."""
    return _CONTENTS.get(_JOINED.sub("", word), "")


def telling_word(name: str) -> str:
    """The last counts: /ir_camera/depth/image is depth, /depth_camera/ir/image is not. Empty if none tells.

    Depth that is aligned to another image, as in aligned_depth_to_infra1, is still depth.
    """
    words = words_of(name)
    own = (word for before, word in zip(["", *words], words, strict=False) if before != "to")
    return next((word for word in reversed(list(own)) if content_of(word)), "")
