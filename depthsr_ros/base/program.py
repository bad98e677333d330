"""How a command or a node ends: with a status, and with one line where a user can do something about it."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable

from depthsr_ros.base.extras import explain_missing
from depthsr_ros.base.interrupts import dependable_interrupts

INTERRUPTED = 130


def run_program(name: str, body: Callable[[], int | None], interrupted_status: int) -> int:
    """Call `body`, in which a stop signal is a KeyboardInterrupt, and return the exit status.

    Bad input, a missing library and a want of memory become one line and status 1.
    """
    try:
        with dependable_interrupts():
            return body() or 0
    except KeyboardInterrupt:
        if interrupted_status:
            _say(name, "interrupted")
        return interrupted_status
    except Exception as error:
        return report_failure(name, error)


def report_failure(name: str, error: Exception) -> int:
    """Print the cause of `error` and return status 1, or raise it again if it is a fault of ours."""
    if _is_want_of_memory(error):
        _say(name, "out of memory")
    elif isinstance(error, ModuleNotFoundError):
        _say(name, explain_missing(error))
    elif isinstance(error, ValueError | OSError | ImportError):
        _say(name, " ".join(str(error).split()))
    else:
        raise error
    return 1


def _is_want_of_memory(error: BaseException | None) -> bool:
    """Libraries wrap it in errors of their own, and the loader and threads have only words for it."""
    words = (
        "failed to map segment",
        "cannot map zero-fill",
        "Cannot allocate memory",
        "can't start new thread",
    )
    while error is not None:
        if isinstance(error, MemoryError) or any(word in str(error) for word in words):
            return True
        error = error.__cause__ or error.__context__
    return False


def _say(name: str, text: str) -> None:
    with contextlib.suppress(OSError):  # After SIGHUP the terminal is gone.
        print(f"{name}: {text}", file=sys.stderr)
