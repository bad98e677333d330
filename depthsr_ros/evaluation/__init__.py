"""Accuracy protocols and speed benchmarks."""
