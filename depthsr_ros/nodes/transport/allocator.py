"""Spares large messages the cost of fresh pages."""

import ctypes
import platform

from depthsr_ros.nodes.transport.segments import MIB


def keep_freed_memory() -> None:
    """Make glibc reuse large blocks. The middleware allocates one per message, and fresh pages are slow."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_max = -1, -4
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(mmap_max, 0)
        mallopt(trim_threshold, 256 * MIB)
