"""The noisy Middlebury protocol of Park et al. (2011) and Ferstl et al. (2013)."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from depthsr_ros.evaluation.baselines import interpolators
from depthsr_ros.evaluation.metrics import Figures, rmse
from depthsr_ros.evaluation.tables import Table
from depthsr_ros.evaluation.trials import as_method
from depthsr_ros.files.colour_files import read_colour
from depthsr_ros.upscaler import Upscaler

SCENES = ("art", "books", "moebius")
INPUT_FILES = {2: "depth_1_n.png", 4: "depth_2_n.png"}
ATGV_NET = {2: (1.84, 1.13, 1.24), 4: (2.98, 1.72, 1.95)}
"""RMSE without colour, as published by Riegler, Rüther and Bischof (2016)."""


def middlebury_protocol(folder: Path, chosen: Mapping[str, Any]) -> Iterator[Table]:
    """RMSE in grey levels of disparity, which are upscaled as they are. A missing pixel counts as 0."""
    scales = [chosen["scale"]] if "scale" in chosen else list(INPUT_FILES)
    if not INPUT_FILES.keys() >= set(scales):
        raise ValueError("the middlebury protocol runs at scales 2 and 4 only")
    errors: dict[str, Figures] = {}
    for scale in scales:
        upscale = Upscaler(**{"edges": "soft", **chosen, "scale": scale})
        for scene, published in zip(SCENES, ATGV_NET[scale], strict=True):
            truth = _read(folder / "_gth" / f"{scene}_big.png")
            inputs = folder / "_input" / f"{scene}_big"
            frame = _read(inputs / INPUT_FILES[scale]).astype(np.float32)
            if truth.shape != tuple(scale * side for side in frame.shape):
                raise ValueError(
                    f"{inputs / INPUT_FILES[scale]} is not its grey truth, {scale} times smaller"
                )
            methods = {**interpolators(scale), "depthsr": as_method(upscale)}
            estimates = {name: method(frame) for name, method in methods.items()}
            if (picture := inputs / f"{scene}_big_color.png").is_file():
                estimates["depthsr, with colour"] = upscale(frame, read_colour(picture)).depth
            found = {name: rmse(np.nan_to_num(estimate), truth) for name, estimate in estimates.items()}
            for name, error in {"ATGV-Net, as published": published, **found}.items():
                errors.setdefault(name, {})[f"{scene} ×{scale}"] = error
    rival = errors["ATGV-Net, as published"]
    rows = [
        {
            "method": name,
            **figures,
            "mean_ratio_to_ATGV-Net": float(
                np.mean([error / rival[case] for case, error in figures.items()])
            ),
        }
        for name, figures in errors.items()
    ]
    yield Table("Noisy Middlebury: RMSE", rows)


def _read(path: Path) -> np.ndarray:
    if not path.is_file():
        raise ValueError(
            f"{path} does not exist; docs/evaluation.md shows the folder that this protocol takes"
        )
    return read_colour(path)
