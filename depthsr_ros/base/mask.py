"""The values of a mask."""

MEASURED, FILLED, NO_DEPTH = 255, 128, 0
"""The camera saw this surface there; a guess, such as a filled or a smeared pixel; nothing."""
MIXED = 64
"""Between stages only: a pixel that lies on no surface, and is to be moved to one. Users see `FILLED`."""
