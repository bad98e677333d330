"""Settings from the live node's parameter files."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from depthsr_ros.files.parameter_file import BUILT_IN_PARAMETERS, read_parameters
from depthsr_ros.settings import Settings

_LIVE_ONLY = (*BUILT_IN_PARAMETERS, "image_transport", "compressed")


def settings_from_files(paths: Iterable[Path], node: str, settings: Settings) -> Settings:
    """`settings`, changed by each file in turn. An unknown name raises ValueError, unless the node has it."""
    for path in paths:
        parameters = read_parameters(path, node)
        offline = {name: value for name, value in parameters.items() if name.split(".")[0] not in _LIVE_ONLY}
        try:
            settings = settings.updated(offline)
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from None
    return settings
