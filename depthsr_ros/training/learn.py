"""From ground truth and sensors to a dictionary (section 4.2)."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
from threadpoolctl import threadpool_limits

from depthsr_ros.compute.workers import Workers
from depthsr_ros.dictionary.features import low_rank_projection
from depthsr_ros.dictionary.file import Dictionary
from depthsr_ros.filters.preprocessing import Preprocessor
from depthsr_ros.reconstruction.anchored import AtomTree
from depthsr_ros.settings import Settings
from depthsr_ros.simulation.scenes import FIRST_TEST_SEED, generate_scene
from depthsr_ros.simulation.sensor import Sensor
from depthsr_ros.training.anchors import build_tree
from depthsr_ros.training.atoms import learn_coupled_atoms
from depthsr_ros.training.examples import Example
from depthsr_ros.training.regressors import RegressorFit
from depthsr_ros.training.settings import LearningSettings

VIEWS_PER_SCENE = 5
ATOM_PATCHES_EACH = 200
"""Algorithm 1 runs on this many patches for each atom; the regressors take all."""
_PATCHES_PER_VIEW = 600
_MOST_EMPTY_VIEWS = 200
_PHASES = {"sampling patches": 0.1, "learning atoms": 0.2, "fitting regressors": 0.7}

Progress = Callable[[str, float], None]
"""Takes the name of the phase, and the share of the whole run that is done."""


def generated_scenes(seed: int, scale: int) -> Iterator[np.ndarray]:
    """An endless, seeded supply of training scenes."""
    rng, height = np.random.default_rng(seed), max(480, 120 * scale)
    while True:
        yield generate_scene(int(rng.integers(FIRST_TEST_SEED)), height, height * 4 // 3)


def learn_dictionary(
    truths: Iterable[np.ndarray],
    sensors: Sequence[Sensor],
    settings: LearningSettings,
    progress: Progress = lambda phase, share: None,
) -> Dictionary:
    """Learn from an endless supply of float `truths` (NaN where unknown), seen by each sensor in turn."""
    rng = np.random.default_rng(settings.seed)
    off_centre = settings.scale % 2 == 0 and all(sensor.sampling == "paper" for sensor in sensors)
    examples = _examples(truths, sensors, off_centre, settings, rng)
    projection = low_rank_projection(settings.scale).astype(np.float32)

    def report(phase: str, share: float) -> None:
        before = sum(_PHASES[name] for name in itertools.takewhile(phase.__ne__, _PHASES))
        progress(phase, before + _PHASES[phase] * min(share, 1))

    def take(
        phase: str, wanted: int, pairs_of: Callable[[Example], tuple[np.ndarray, ...]]
    ) -> Iterator[tuple[np.ndarray, ...]]:
        taken = empty_views = 0
        while taken < wanted:
            pairs = pairs_of(next(examples))
            taken, empty_views = taken + len(pairs[0]), 0 if len(pairs[0]) else empty_views + 1
            if empty_views == _MOST_EMPTY_VIEWS:
                raise ValueError("the training data has no depth edges that are clear of holes")
            yield pairs
            report(phase, taken / wanted)

    with threadpool_limits(settings.threads):
        wanted = max(min(ATOM_PATCHES_EACH * settings.atoms, settings.patches), 4 * settings.atoms)
        sampled = take("sampling patches", wanted, lambda example: example.patches(_PATCHES_PER_VIEW, rng))
        windows, shocked_windows, patches = map(np.concatenate, zip(*sampled, strict=True))
        low_atoms, high_atoms = learn_coupled_atoms(
            windows,
            shocked_windows,
            patches,
            settings,
            rng,
            lambda share: report("learning atoms", share),
        )

        anchors, branches, leaves = build_tree(low_atoms, projection, rng)
        tree = AtomTree(anchors, branches, leaves)
        fit = RegressorFit(settings.atoms, (settings.scale + off_centre) ** 2)
        for taps, blocks, weights in take("fitting regressors", settings.patches, Example.regression_pairs):
            fit.add(tree.nearest(taps), taps, blocks, weights)
        regressors = fit.solve()

    return Dictionary(
        scale=settings.scale,
        off_centre=off_centre,
        shock_steps=settings.shock_steps,
        projection=projection,
        low_atoms=low_atoms,
        high_atoms=high_atoms,
        anchors=anchors,
        branches=branches,
        leaves=leaves,
        regressors=regressors,
        training={**settings.values(), "sensors": [dataclasses.asdict(sensor) for sensor in sensors]},
    )


def _examples(
    truths: Iterable[np.ndarray],
    sensors: Sequence[Sensor],
    off_centre: bool,
    settings: LearningSettings,
    rng: np.random.Generator,
) -> Iterator[Example]:
    preprocess = Preprocessor(Settings(denoise=settings.denoise), settings.shock_steps, Workers(1))
    scale, next_sensor = settings.scale, itertools.cycle(sensors).__next__
    for truth in truths:
        height, width = (side - scale + 1 for side in truth.shape)
        if min(height, width) < scale:
            raise ValueError(
                f"a {truth.shape[1]}x{truth.shape[0]} frame is too small to train for scale {scale}"
            )
        # Each view meets the sensor's grid at another phase.
        for top, left in rng.integers(scale, size=(VIEWS_PER_SCENE, 2)):
            view = np.ascontiguousarray(truth[top : top + height, left : left + width])
            yield Example(preprocess(next_sensor().observe(view, scale, rng)), view, scale, off_centre)
