"""The values of a mask."""

MEASURED, FILLED, NO_DEPTH = 255, 128, 0
