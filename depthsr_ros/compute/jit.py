"""The one way in which kernels are compiled."""

from collections.abc import Callable
from typing import Any

import numba


def kernel(function: Callable[..., Any]) -> Any:
    """Compile `function` without the GIL, cached on disk where a cache folder is writable."""
    # "contract" allows fused multiply-add and nothing else: NaN and Inf keep their meaning.
    compiled = numba.njit(nogil=True, error_model="numpy", fastmath={"contract"})(function)
    try:  # noqa: SIM105
        compiled.enable_caching()
    except RuntimeError:
        pass  # A read-only install without a home folder compiles at every start.
    return compiled
