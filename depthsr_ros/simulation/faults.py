"""What real cameras add to a noise-free frame (float metres, NaN for no depth): shared noise and holes."""

from __future__ import annotations

import numpy as np
from scipy import ndimage, special

DARK_NOISE_GAIN = 7.0
DARKEST_DROPOUT_SHARE = 0.5
STEP_SHARE = 0.04
"""A jump in 1 / z of more than this share is a step."""

_DARK_WAVES = np.random.default_rng(0).normal(0, 4, (8, 3)).astype(np.float32)
"""In radians per metre: dark patches are some 30 cm across."""
DARK_RAMP = 0.5
"""From the rim of a dark patch to full darkness, in standard deviations of the waves' sum."""


def smooth_noise(shape: tuple[int, ...], sigma_px: float, rng: np.random.Generator) -> np.ndarray:
    """Normal noise of variance 1, whose correlation at a distance d is about exp(-d² / 4 `sigma_px`²)."""
    reach = int(np.ceil(3 * sigma_px))
    weights = np.exp(-0.5 * (np.arange(-reach, reach + 1) / sigma_px) ** 2)
    weights /= np.linalg.norm(weights)
    field = rng.standard_normal([side + 2 * reach for side in shape], np.float32)
    for axis in (0, 1):
        field = ndimage.correlate1d(field, weights, axis)
    return field[reach:-reach, reach:-reach]


def darkness(frame: np.ndarray, points: np.ndarray | None, dark_share: float) -> np.ndarray:
    """From 0 to 1, and above 0 on `dark_share` of all surfaces. A fixed function of the place in space."""
    if points is None:
        rows, columns = np.indices(frame.shape, np.float32) / max(frame.shape) - 0.5
        points = np.dstack([columns, rows, np.ones_like(rows)]) * frame[..., None]
    phases = np.nan_to_num(points).astype(np.float32) @ _DARK_WAVES.T + _DARK_WAVES[:, 0]
    normal = np.sin(phases) @ np.full(len(_DARK_WAVES), np.sqrt(2 / len(_DARK_WAVES)), np.float32)
    return np.clip((normal - special.ndtri(1 - dark_share)) / DARK_RAMP, 0, 1)


def dropouts(dark: np.ndarray | float, share: float, luck: np.ndarray) -> np.ndarray:
    """`share` of the pixels, and more in the darkest places. `luck` is normal noise."""
    return special.ndtr(luck) < share + DARKEST_DROPOUT_SHARE * np.square(np.square(dark))


def shadows(frame: np.ndarray, shadow_px_m: float) -> np.ndarray:
    """Pixels hidden from a second view, in which column u lies at u - `shadow_px_m` / z."""
    seen_at = np.arange(frame.shape[1]) - shadow_px_m / frame
    leftmost_beyond = np.fmin.accumulate(seen_at[:, ::-1], axis=1)[:, ::-1]
    hidden = np.zeros(frame.shape, bool)
    hidden[:, :-1] = leftmost_beyond[:, 1:] < seen_at[:, :-1] + 0.5
    return hidden


def steps(frame: np.ndarray) -> np.ndarray:
    """The pixels on both sides of each step between two surfaces."""
    inverse = np.pad(1 / frame, 1, mode="reflect", reflect_type="odd")
    centre = inverse[1:-1, 1:-1]
    # A plane is linear in 1 / z, so however steep it is, its second differences are 0.
    across = np.abs(inverse[1:-1, :-2] + inverse[1:-1, 2:] - 2 * centre)
    down = np.abs(inverse[:-2, 1:-1] + inverse[2:, 1:-1] - 2 * centre)
    at_step = np.fmax(across, down) > STEP_SHARE * centre
    return at_step | ndimage.binary_closing(at_step)  # The middle of a smeared step is straight too.


def blanked_edges(frame: np.ndarray, reach_px: float, luck: np.ndarray) -> np.ndarray:
    """A ragged band, about `reach_px` to each side of every step. `luck` is normal noise."""
    at_step = steps(frame)
    if not at_step.any():
        return at_step
    return ndimage.distance_transform_edt(~at_step) + 0.5 < reach_px * (1 - 0.35 * luck)
