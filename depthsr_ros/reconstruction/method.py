"""What every reconstruction method does, and the choice among them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Protocol

import numpy as np

from depthsr_ros.compute.planes import aligned, whole_lanes
from depthsr_ros.compute.workers import Workers
from depthsr_ros.dictionary.file import Dictionary
from depthsr_ros.filters.preprocessing import Prepared
from depthsr_ros.reconstruction.anchored import AnchoredRegression
from depthsr_ros.reconstruction.sparse import SparseReconstruction


class Method(Protocol):
    def pixels(self, frame: Prepared) -> np.ndarray:
        """The pixels whose blocks this method estimates. All others follow their tangent planes."""

    def estimator(self, frame: Prepared, workers: Workers) -> Callable[[np.ndarray], np.ndarray]:
        """A function from any run of those pixels to their blocks, (pixels, lanes). Threads may share it."""


class Unchanged:
    """Scale 1 has no dictionary. A mixed pixel is its own estimate, and snapping moves it to a surface."""

    def pixels(self, frame: Prepared) -> np.ndarray:
        return frame.mixed_pixels

    def estimator(self, frame: Prepared, workers: Workers) -> Callable[[np.ndarray], np.ndarray]:
        def estimate(pixels: np.ndarray) -> np.ndarray:
            blocks = aligned((len(pixels), whole_lanes(1)))
            blocks[:] = frame.surfaces.depth.take(pixels)[:, None]
            return blocks

        return estimate


def choose_method(name: str, dictionary: Dictionary | None) -> Method:
    if dictionary is None:
        return Unchanged()
    return SparseReconstruction(dictionary) if name == "sparse" else AnchoredRegression(dictionary)
