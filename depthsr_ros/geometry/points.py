"""What a point is, for the projector, for messages and for PLY alike."""

from collections.abc import Callable
from typing import Any

import numpy as np

POINT_FIELDS = ("x", "y", "z")
"""A cloud is float32 (rows, columns, fields), in metres in the camera's optical frame."""

Allocate = Callable[[tuple[int, ...], Any], np.ndarray]
"""Like `np.empty`. It lets an output be computed straight into the message that carries it."""
