"""Hole filling, denoising and dictionary super-resolution for depth cameras."""

import importlib
from typing import TYPE_CHECKING, Any

from depthsr_ros.settings import Settings

if TYPE_CHECKING:
    from depthsr_ros.stream import Frame, Stream
    from depthsr_ros.upscaler import Result, Upscaler

__all__ = ["Frame", "Result", "Settings", "Stream", "Upscaler"]

_MODULES = {"Frame": "stream", "Stream": "stream", "Result": "upscaler", "Upscaler": "upscaler"}


def __getattr__(name: str) -> Any:
    """These names load numba when first used. Launch files run in a Python that may have none."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
