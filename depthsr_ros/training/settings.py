"""The settings of learning itself, which a dictionary records."""

from __future__ import annotations

from dataclasses import dataclass

from depthsr_ros.base.declaration import Group, setting
from depthsr_ros.dictionary.file import MAX_ATOMS, MAX_SHOCK_STEPS
from depthsr_ros.settings import MAX_SCALE, DenoiseSettings


@dataclass(frozen=True)
class LearningSettings(Group):
    scale: int = setting(2, "The scale that the dictionary is for.", (2, MAX_SCALE))
    seed: int = setting(0, "The same seed and settings give the same dictionary.", (0, 2**31 - 1))
    patches: int = setting(20_000_000, "Edge patches to fit the regressors to.", (1000, 10**9))
    atoms: int = setting(1000, "Atoms in the dictionary.", (8, MAX_ATOMS))
    locality: bool = setting(
        True, "Learn with the locality constraint (equation 2), not plain sparsity (equation 1)."
    )
    shock_steps: int = setting(
        2, "Steps of the Shock filter; stored in the dictionary.", (0, MAX_SHOCK_STEPS)
    )
    threads: int = setting(2, "Threads to compute with.", (1, 64))
    denoise: DenoiseSettings = DenoiseSettings()
