"""The error for a frame that cannot be used."""

from depthsr_ros.base.limits import check_frame_size

UNSUPPORTED = "unsupported encoding"
MALFORMED = "malformed frame"
TOO_LARGE = "too large"
UNCALIBRATED = "no calibration"


class FrameError(ValueError):
    """The message explains; `cause` is one of the few short texts above, to count drops by."""

    def __init__(self, cause: str, message: str) -> None:
        super().__init__(message)
        self.cause = cause


def check_declared_size(height: int, width: int, scale: int = 1) -> None:
    """`limits.check_frame_size`, with a cause."""
    try:
        check_frame_size(height, width, scale)
    except ValueError as error:
        raise FrameError(TOO_LARGE if min(height, width) > 0 else MALFORMED, str(error)) from None
