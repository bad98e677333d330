"""Depth in messages, files and bags."""
