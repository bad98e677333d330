"""A picture of a dictionary's atoms."""

from __future__ import annotations

import math

import cv2
import numpy as np

from depthsr_ros.dictionary.features import patch_operators
from depthsr_ros.dictionary.file import Dictionary

TILE_PX, GAP_PX = 36, 2
_BACKGROUND = (96, 48, 0)


def draw_atoms(dictionary: Dictionary) -> np.ndarray:
    """BGR: each atom's high-resolution patch, near in white, and one branch of the tree together."""
    side = 3 * dictionary.scale
    bilinear = np.linalg.pinv(dictionary.projection, 1e-5) @ patch_operators(dictionary.scale)[0]
    patches = (dictionary.low_atoms @ bilinear + dictionary.high_atoms).reshape(-1, side, side)
    order = np.argsort((dictionary.anchors @ dictionary.branches.T).argmax(1), kind="stable")
    columns, pitch = math.ceil(math.sqrt(len(patches))), TILE_PX + GAP_PX
    size = (-(-len(patches) // columns) * pitch + GAP_PX, columns * pitch + GAP_PX, 3)
    picture = np.full(size, _BACKGROUND, np.uint8)
    for place, patch in enumerate(patches[order]):
        grey = 255 * (patch.max() - patch) / max(np.ptp(patch), 1e-12)
        tile = cv2.resize(grey.astype(np.uint8), (TILE_PX, TILE_PX), interpolation=cv2.INTER_NEAREST)
        top, left = (GAP_PX + pitch * index for index in divmod(place, columns))
        picture[top : top + TILE_PX, left : left + TILE_PX] = tile[..., None]
    return picture
