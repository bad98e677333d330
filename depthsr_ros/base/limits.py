"""The largest frames that are accepted. Check a declared size here before allocating for it."""

import math

MAX_INPUT_PIXELS = 4096 * 4096
MAX_OUTPUT_PIXELS = 8192 * 8192
# Rows are padded, so an absurdly thin frame would cost far more than its pixel count says.
MAX_SIDE_PX = 16384
MAX_MESSAGE_BYTES = 1 << 28
"""Of a compressed message in a bag, once unpacked: four times the largest frame."""
MAX_CHUNK_BYTES = 1 << 30
"""Of a compressed chunk of messages, once unpacked. Recorders write chunks of about a megabyte."""


def check_frame_size(height: int, width: int, scale: int = 1) -> None:
    """Raise ValueError for an empty frame, or one too large to read or to upscale by `scale`."""
    pixels = height * width
    if height <= 0 or width <= 0:
        raise ValueError(f"the frame is empty ({width}x{height})")
    if pixels > MAX_INPUT_PIXELS or max(height, width) > MAX_SIDE_PX:
        raise ValueError(
            f"a {width}x{height} frame is over the input limit of {MAX_INPUT_PIXELS:,} pixels and "
            f"{MAX_SIDE_PX} a side; lower the camera's resolution setting"
        )
    if pixels * scale**2 > MAX_OUTPUT_PIXELS:
        raise ValueError(
            f"a {width}x{height} frame at scale {scale} is over the output limit of {MAX_OUTPUT_PIXELS:,} "
            f"pixels; set scale to {math.isqrt(MAX_OUTPUT_PIXELS // pixels)} or less"
        )
