"""Measuring a camera from its own frames."""
