"""The one owner of the signals that stop a program: Ctrl-C, SIGTERM and SIGHUP."""

from __future__ import annotations

import contextlib
import os
import signal
import sys
import threading
from collections.abc import Iterator
from typing import Any


@contextlib.contextmanager
def dependable_interrupts() -> Iterator[None]:
    """Let a stop signal leave the block as KeyboardInterrupt, even where numba would lose or disguise it."""
    repeats: list[threading.Timer] = []

    def repeat_if_lost(event: sys.UnraisableHookArgs) -> None:
        # Python discards a Ctrl-C that lands in a finaliser or a C callback, and the compiler has many.
        if event.exc_type is KeyboardInterrupt:
            repeats.append(threading.Timer(0.05, interrupt_main_thread))
            repeats[-1].start()
        else:
            previous(event)

    previous, sys.unraisablehook = sys.unraisablehook, repeat_if_lost
    handlers = _handle_stops(signal.default_int_handler)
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
        _restore(handlers)


@contextlib.contextmanager
def postponed_stops() -> Iterator[None]:
    """A stop signal takes effect after the block: say, once a new process is sure to be ended."""
    pending: list[int] = []
    handlers = _handle_stops(lambda number, _: pending.append(number))
    try:
        yield
    finally:
        _restore(handlers)
        if pending:
            signal.raise_signal(pending[0])


def exit_on_stop(status: int) -> None:
    """From now on, end at once. For while there is nothing to clean up: an import cut short fails oddly."""
    _handle_stops(lambda *_: os._exit(status))


def ignore_stops() -> None:
    """For cleaning up. Under `ros2 launch`, Ctrl-C arrives twice."""
    _handle_stops(signal.SIG_IGN)


def _handle_stops(handler: Any) -> dict[signal.Signals, Any]:
    """Returns the handlers that it replaced."""
    numbers = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup still holds.
        numbers.append(signal.SIGHUP)
    return {number: signal.signal(number, handler) for number in numbers}


def _restore(handlers: dict[signal.Signals, Any]) -> None:
    for number, handler in handlers.items():
        signal.signal(number, handler)


def was_interrupt(error: BaseException | None) -> bool:
    """One that lands while a kernel returns arrays comes out as the cause of a SystemError."""
    while error is not None and not isinstance(error, KeyboardInterrupt):
        error = error.__cause__
    return error is not None


def interrupt_main_thread() -> None:
    """As Ctrl-C would, even while it waits."""
    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)
