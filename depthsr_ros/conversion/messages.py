"""Drafts as the messages of a bag."""

from __future__ import annotations

from typing import Any

import numpy as np

from depthsr_ros.bags.codec import Codec
from depthsr_ros.messages.drafts import CAMERA_INFO, Draft


def bag_message(codec: Codec, draft: Draft, **more_fields: Any) -> Any:
    fields = draft.built_fields(lambda part: bag_message(codec, part))
    if draft.kind == CAMERA_INFO:
        for name in "dkrp":
            fields[name.upper() if codec.ros1 else name] = np.array(fields.pop(name), np.float64)
    return codec.new(draft.kind, **fields, **more_fields)
