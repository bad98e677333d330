"""Filters that run at the camera's resolution."""
