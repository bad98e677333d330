"""Lets Fast DDS start to listen before anyone can answer its first announcement."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator


@contextlib.contextmanager
def new_threads_wait_their_turn() -> Iterator[None]:
    """While inside, threads that were started inside do not take the processor from the one that wakes them.

    Otherwise the thread that announces a participant may displace the one that is about to listen.
    """
    if os.sched_getscheduler(0) != os.SCHED_OTHER:  # The user has chosen a policy.
        yield
        return
    _set_policy(0, os.SCHED_BATCH)
    try:
        yield
    finally:
        for thread in os.listdir("/proc/self/task"):
            _set_policy(int(thread), os.SCHED_OTHER)


def _set_policy(thread: int, policy: int) -> None:
    with contextlib.suppress(OSError):  # It has ended, or a sandbox forbids this.
        os.sched_setscheduler(thread, policy, os.sched_param(0))
