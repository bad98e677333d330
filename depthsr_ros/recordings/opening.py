"""The one way to open a recording, so that what one command accepts, all accept."""

from __future__ import annotations

import os
from pathlib import Path

from depthsr_ros.bags.paths import is_bag
from depthsr_ros.recordings.images import ImageRecording
from depthsr_ros.recordings.recording import MAX_COLOUR_GAP_S, Recording


def open_recording(
    source: str | os.PathLike[str],
    *,
    topic: str = "",
    info_topic: str = "",
    unit_m: float = 0.0,
    colour: str = "",
    max_colour_gap_s: float = MAX_COLOUR_GAP_S,
    with_grey: bool = False,
) -> Recording:
    """Open a bag, a folder of images or one image. ValueError says why it gives no depth.

    A bag's `topic` and `info_topic` are found when left empty. A `unit_m` above 0 overrides the
    recording's own. `colour` is a topic, a folder or a file; "auto" takes what lies beside the depth, if any.
    `with_grey` keeps a folder's 8-bit grey images as frames, for a caller that reads them as disparity.
    """
    path = Path(source).expanduser()
    if is_bag(path):
        from depthsr_ros.recordings.bag import BagRecording  # Its libraries are an extra.

        return BagRecording(path, topic, info_topic, unit_m, colour, max_colour_gap_s)
    if not path.exists():
        raise ValueError(f"{path} does not exist")
    if topic or info_topic:
        raise ValueError(f"{path} is not a bag, so it has no topic {topic or info_topic}")
    return ImageRecording(path, unit_m, colour, max_colour_gap_s, with_grey)
