"""Ctrl-C, which numba can lose or disguise."""

from __future__ import annotations

import contextlib
import signal
import sys
import threading
from collections.abc import Iterator


@contextlib.contextmanager
def dependable_interrupts() -> Iterator[None]:
    """Let a Ctrl-C inside the block leave it as KeyboardInterrupt, wherever it lands."""
    repeats: list[threading.Timer] = []

    def repeat_if_lost(event: sys.UnraisableHookArgs) -> None:
        # Python discards a Ctrl-C that lands in a finaliser or a C callback, and the compiler has many.
        if event.exc_type is KeyboardInterrupt:
            repeats.append(threading.Timer(0.05, interrupt_main_thread))
            repeats[-1].start()
        else:
            previous(event)

    previous, sys.unraisablehook = sys.unraisablehook, repeat_if_lost
    try:
        yield
    except Exception as error:
        if repeats or was_interrupt(error):  # The compiler may fail for want of that callback.
            raise KeyboardInterrupt from None
        raise
    finally:
        sys.unraisablehook = previous
        for timer in repeats:
            timer.cancel()


def was_interrupt(error: BaseException | None) -> bool:
    """One that lands while a kernel returns arrays comes out as the cause of a SystemError."""
    while error is not None and not isinstance(error, KeyboardInterrupt):
        error = error.__cause__
    return error is not None


def interrupt_main_thread() -> None:
    """As Ctrl-C would, even while it waits."""
    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)
