"""The memory that the middleware allocates."""

import ctypes
import mmap
import platform

from depthsr_ros.nodes.transport.segments import MIB


def require_address_space() -> None:
    """Raises OSError under a `ulimit -v` too low for the middleware's threads, where it would just crash."""
    mmap.mmap(-1, 768 * MIB, flags=mmap.MAP_PRIVATE, prot=0).close()


def keep_freed_memory() -> None:
    """Make glibc reuse large blocks. The middleware allocates one per message, and fresh pages are slow."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_max = -1, -4
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(mmap_max, 0)
        mallopt(trim_threshold, 256 * MIB)
