"""The one way in which kernels are compiled."""

import contextlib
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba

# "contract" allows fused multiply-add and nothing else: NaN and Inf keep their meaning.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"contract"},
    "no_cfunc_wrapper": True,
}

# numba notices a change in a kernel's own file only. Kernels take helpers and constants from these files
# and no others, so their checksum goes into the cached names.
_SHARED = (
    "compute/*.py",
    "dictionary/features.py",
    "dictionary/file.py",
    "filters/quadtree.py",
    "base/mask.py",
    "base/depth.py",
)
_SHARED_CODE = zlib.crc32(
    b"".join(path.read_bytes() for name in _SHARED for path in sorted(Path(__file__).parents[1].glob(name)))
)


def kernel(function: Callable[..., Any]) -> Any:
    """Compile `function` without the GIL, cached on disk where a cache folder is writable."""
    function.__qualname__ += f"_{_SHARED_CODE:08x}"
    compiled = numba.njit(**_OPTIONS)(function)
    with contextlib.suppress(RuntimeError):  # A read-only install without a home compiles at every start.
        compiled.enable_caching()
    return compiled


def helper(function: Callable[..., Any]) -> Any:
    """Compile `function` into the kernels that call it. It cannot allocate, or be called from Python."""
    inlined: dict[str, Any] = {"forceinline": True, "no_cpython_wrapper": True, "_nrt": False}
    return numba.njit(**inlined, **_OPTIONS)(function)
