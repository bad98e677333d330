"""Hole filling, denoising and dictionary super-resolution for depth cameras."""

from depthsr_ros.settings import Settings
from depthsr_ros.upscaler import Result, Upscaler

__all__ = ["Result", "Settings", "Upscaler"]
