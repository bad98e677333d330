"""Depth images, calibrations, PLY and parameter files."""
