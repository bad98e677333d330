"""Fits colour guidance to generated scenes: `python -m depthsr_ros.training.colour OUT.npz`."""

from __future__ import annotations

import argparse
import itertools
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from depthsr_ros.base.atomic import atomic_output
from depthsr_ros.compute.workers import Workers
from depthsr_ros.dictionary.file import load_dictionary
from depthsr_ros.filters.preprocessing import Preprocessor
from depthsr_ros.reconstruction.colour.evidence import CLUES
from depthsr_ros.reconstruction.colour.guide import Guide
from depthsr_ros.reconstruction.colour.network import HIDDEN, KINDS
from depthsr_ros.reconstruction.method import choose_method
from depthsr_ros.reconstruction.output import Blocks, Output
from depthsr_ros.reconstruction.snap import snap_blocks
from depthsr_ros.settings import Settings
from depthsr_ros.simulation.colour import paint, photograph
from depthsr_ros.simulation.scenes import generate_scene
from depthsr_ros.simulation.sensor import Sensor

SCENES, STEPS, BATCH, RATE = 100, 40_000, 512, 0.01
HEIGHT, WIDTH = 480, 720
"""Scenes are painted at twice the truth's size, so that a picture's pixel blends what it covers."""
FULL_CONTRAST = 0.3
"""A pixel counts in proportion to what the wrong side would cost it, up to this share of depth."""


class Views:
    """The pipeline at one scale, up to where the network would choose."""

    def __init__(self, scale: int) -> None:
        self._scale, self._workers = scale, Workers(1)
        dictionary = load_dictionary("", scale) if scale > 1 else None
        self._method = choose_method("anchored", dictionary)
        self._preprocess = Preprocessor(
            Settings(), dictionary.shock_steps if dictionary else 0, self._workers
        )
        self._offsets = Output(scale, False, self._workers).block_offsets

    def examples(
        self, truth: np.ndarray, seen: np.ndarray, rgb: np.ndarray, sensor: Sensor, rng: np.random.Generator
    ) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
        """`seen` is `truth` with the outlines that the camera gives it. Edges keep those; a hole has none."""
        scale = self._scale
        frame = self._preprocess(sensor.observe(seen, scale, rng))
        guide = Guide(rgb, frame, self._offsets, scale, sharp=True)
        if not guide.report.used:
            return
        pixels = self._method.pixels(frame)
        soft = self._method.estimator(frame, self._workers)(pixels)
        edges, fills = Blocks(pixels, soft.copy()), guide.level_blocks(frame.filled_pixels)
        snap_blocks(edges, self._offsets, frame)
        for kind, blocks, estimates, goal in (
            ("edges", edges, soft, seen),
            ("fills", fills, fills.values, truth),
        ):
            outputs, sides, clues = guide.contest(blocks, estimates, kind)
            block, lane = np.divmod(outputs, estimates.shape[1])
            rows, columns = frame.planes.coordinates(blocks.pixels[block])
            true = goal[rows * scale + lane // scale, columns * scale + lane % scale]
            for_near = (np.abs(sides[:, 1] - true) - np.abs(sides[:, 0] - true)) / true
            kept = rng.random(len(true)) < np.abs(for_near) / FULL_CONTRAST
            yield kind, clues.transpose(0, 2, 1).reshape(-1, CLUES)[: len(true)][kept], for_near[kept] > 0


def collect(scenes: int, rng: np.random.Generator) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """For each of `KINDS`: clues, (examples, `CLUES`), and whether the truth is on the near side."""
    views = {scale: Views(scale) for scale in (1, 2, 3, 4)}
    found: dict[str, list[list[np.ndarray]]] = {kind: [] for kind in KINDS}
    for seed in range(scenes):
        depth = generate_scene(seed, HEIGHT, WIDTH).astype(np.float32)
        rgb = photograph(paint(depth, rng), rng.uniform(0.8, 2.2), rng, step=2)
        truth, seen = depth[::2, ::2], _strayed(depth, rng)[::2, ::2]
        for (scale, view), sampling in itertools.product(views.items(), ("point", "mixed", "jagged")):
            sensor = Sensor(sampling, rng.choice([0.001, 0.004, 0.01]))
            if scale == 1 or rng.random() < 0.3:
                sensor = _with_holes(sensor, rng)
            shrink = 1 / scale if rng.random() < 0.2 else 1  # Often colour is no finer than depth.
            picture = cv2.resize(rgb, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA)
            if rng.random() < 0.1:
                picture = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)
            # Fills must also learn how far a picture can be trusted where the outlines are exact.
            outlines = truth if scale == 1 and sampling != "jagged" else seen
            for kind, *example in view.examples(truth, outlines, picture, sensor, rng):
                found[kind].append(example)
    return {
        kind: (np.vstack([x for x, _ in pairs]), np.hstack([y for _, y in pairs]))
        for kind, pairs in found.items()
    }


def _with_holes(sensor: Sensor, rng: np.random.Generator) -> Sensor:
    """Patches lost anywhere, and sometimes shadows or blanked edges."""
    return replace(
        sensor,
        dropout_share=rng.uniform(0.01, 0.1),
        correlation_px=rng.uniform(1, 4),
        correlated_share=0.0,
        shadow_px_m=rng.choice([0, 0, 5, 10, 20, 40]),
        blanked_px=rng.choice([0, 0, 0, 1]),
    )


def _strayed(depth: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A camera's outlines are not the picture's: they wander, stray in places, and fatten near things."""

    def ripple(wavelength_px: int) -> np.ndarray:
        coarse = rng.standard_normal([side // wavelength_px + 2 for side in depth.shape], np.float32)
        return cv2.resize(coarse, depth.shape[::-1], interpolation=cv2.INTER_CUBIC)

    wander, stray = rng.uniform(0.1, 0.7), 12 * np.clip(ripple(24) - rng.uniform(0.5, 1.5), 0, 0.5)
    y, x = (
        axis + wander * ripple(40) + 0.25 * ripple(3) + stray * ripple(8)
        for axis in np.indices(depth.shape, "f4")
    )
    around = (rng.uniform(0, 1.3) * np.exp(2j * np.pi * np.arange(6) / 6)).tolist()
    return np.min(
        [
            cv2.remap(depth, x + z.real, y + z.imag, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE)
            for z in around
        ],
        0,
    )


def fit(clues: np.ndarray, is_near: np.ndarray, steps: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Layers like `shipped_layers`, that minimise the cross-entropy: Adam, at a rate that falls to 0."""
    shapes = itertools.pairwise((CLUES, HIDDEN, HIDDEN, 1))
    layers = [rng.standard_normal((inputs + 1, units), np.float32) / inputs**0.5 for inputs, units in shapes]
    means, squares = ([np.zeros_like(layer) for layer in layers] for _ in range(2))
    for step in range(steps):
        batch = rng.integers(len(clues), size=BATCH)
        inputs = [clues[batch]]
        for layer in layers[:-1]:
            inputs.append(np.maximum(inputs[-1] @ layer[:-1] + layer[-1], 0))
        odds = inputs[-1] @ layers[-1][:-1] + layers[-1][-1]
        error = (0.5 + 0.5 * np.tanh(odds / 2) - is_near[batch, None]) / BATCH
        for layer, given, mean, square in reversed(list(zip(layers, inputs, means, squares, strict=True))):
            gradient = np.vstack([given.T @ error, error.sum(0)])
            error = error @ layer[:-1].T * (given > 0)
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient**2 - square)
            layer -= RATE * (1 - step / steps) * mean / (np.sqrt(square) + 1e-8)
    return layers


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    for name, default in ("scenes", SCENES), ("steps", STEPS), ("seed", 0):
        parser.add_argument(f"--{name}", type=int, default=default, help=f"Default: {default}.")
    given = parser.parse_args(argv)
    rng = np.random.default_rng(given.seed)
    with atomic_output(given.output, overwrite=False) as partial, open(partial, "wb") as file:
        arrays: dict[str, Any] = {}
        for kind, examples in collect(given.scenes, rng).items():
            arrays.update({f"{kind}{n}": layer for n, layer in enumerate(fit(*examples, given.steps, rng))})
        np.savez(file, **arrays)


if __name__ == "__main__":
    main()
