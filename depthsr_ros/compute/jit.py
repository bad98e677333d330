"""The one way in which kernels are compiled."""

import contextlib
import functools
import numbers
import sys
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numpy as np

# "contract" allows fused multiply-add and nothing else: NaN and Inf keep their meaning.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"contract"},
    "no_cfunc_wrapper": True,
}


def kernel(function: Callable[..., Any]) -> Any:
    """Compile `function` without the GIL, cached on disk where a cache folder is writable."""
    # numba notices a change in a kernel's own file only, so all else goes into the name it is cached under.
    function.__qualname__ += f"_{zlib.crc32(_source(__name__) + _reached(function.__module__)):08x}"
    compiled = numba.njit(**_OPTIONS)(function)
    with contextlib.suppress(RuntimeError):  # A read-only install without a home compiles at every start.
        compiled.enable_caching()
    return compiled


def helper(function: Callable[..., Any]) -> Any:
    """Compile `function` into the kernels that call it. It cannot allocate, or be called from Python."""
    inlined: dict[str, Any] = {"forceinline": True, "no_cpython_wrapper": True, "_nrt": False}
    return numba.njit(**inlined, **_OPTIONS)(function)


def _reached(module: str) -> bytes:
    """What a module's kernels can have compiled in: its constants, and the modules of what they can call."""
    package, found, callees = module.partition(".")[0], [], set()
    for name, value in vars(sys.modules[module]).items():
        if isinstance(value, (numbers.Number, np.generic, np.ndarray, tuple)):
            found.append(name.encode() + _constant(value))
        elif isinstance(value, type) and issubclass(value, tuple):
            found.append(repr(getattr(value, "_fields", ())).encode())
        elif isinstance(value, type(sys)):
            callees.add(value.__name__)
        elif type(value).__module__.startswith("numba."):  # A kernel, a helper or an intrinsic.
            callees.add(value.__module__)
    ours = sorted(name for name in callees - {module} if name.startswith(package + "."))
    return b"".join([*found, *map(_checksum, ours)])


def _constant(value: Any) -> bytes:
    if isinstance(value, tuple):
        return b",".join(map(_constant, value))
    array = np.asarray(value)
    return b"" if array.dtype == object else repr((array.dtype, array.shape)).encode() + array.tobytes()


@functools.cache
def _checksum(module: str) -> bytes:
    return b"%08x" % zlib.crc32(_source(module) + _reached(module))


@functools.cache
def _source(module: str) -> bytes:
    return Path(str(sys.modules[module].__file__)).read_bytes()
