"""A small network from an output pixel's clues to the log-odds that it is on the near surface."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from depthsr_ros.compute.jit import helper, kernel
from depthsr_ros.compute.lanes import LANES, load, maximum, repeat, store

KINDS = ("edges", "fills")
"""Edge pixels and filled pixels each have a network."""
HIDDEN = 16
"""Units in each of the two hidden layers."""
SHIPPED = Path(__file__).with_name("weights.npz")
"""Made by `python -m depthsr_ros.training.colour`."""


@functools.cache
def shipped_layers(kind: str) -> list[np.ndarray]:
    """Three float32 matrices, each (inputs + 1, units): the last row is the bias."""
    with np.load(SHIPPED, allow_pickle=False) as stored:
        return [stored[f"{kind}{number}"] for number in range(3)]


def log_odds(clues: np.ndarray, layers: Sequence[np.ndarray]) -> np.ndarray:
    """relu(relu(clues · W₀ + b₀) · W₁ + b₁) · W₂ + b₂, flat, for clues (groups, inputs, `LANES`)."""
    return _forward(clues, *layers)


@helper
def _hidden(inputs: np.ndarray, layer: np.ndarray, outputs: np.ndarray) -> None:
    """outputs = relu(inputs · W + b). Four units go at once, so that no sum waits for the one before."""
    bias = len(inputs)
    for unit in range(0, HIDDEN, 4):
        a, b = repeat(layer[bias, unit]), repeat(layer[bias, unit + 1])
        c, d = repeat(layer[bias, unit + 2]), repeat(layer[bias, unit + 3])
        for source in range(bias):
            value = load(inputs, source * LANES)
            a, b = a + value * layer[source, unit], b + value * layer[source, unit + 1]
            c, d = c + value * layer[source, unit + 2], d + value * layer[source, unit + 3]
        for offset, summed in enumerate((a, b, c, d)):
            store(outputs, (unit + offset) * LANES, maximum(summed, 0))


@kernel
def _forward(clues: np.ndarray, first: np.ndarray, second: np.ndarray, last: np.ndarray) -> np.ndarray:
    odds, hidden = np.empty(len(clues) * LANES, np.float32), np.empty((2, HIDDEN, LANES), np.float32)
    for group in range(len(clues)):
        _hidden(clues[group], first, hidden[0])
        _hidden(hidden[0], second, hidden[1])
        summed = repeat(last[HIDDEN, 0])
        for unit in range(HIDDEN):
            summed += load(hidden[1], unit * LANES) * last[unit, 0]
        store(odds, group * LANES, summed)
    return odds
