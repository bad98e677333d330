import signal

import numba
import numpy as np
import pytest

from depthsr_ros.base.interrupts import dependable_interrupts, postponed_stops


def test_ctrl_c_inside_a_kernel_stays_ctrl_c():
    two_arrays = numba.njit(lambda size: (np.ones(size), np.ones(size)))
    two_arrays(1)
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        for _ in range(50):
            with pytest.raises(KeyboardInterrupt), dependable_interrupts():
                signal.setitimer(signal.ITIMER_REAL, 0.001)
                for _ in range(10**6):
                    two_arrays(10_000)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)


def test_a_failure_after_a_lost_ctrl_c_is_that_ctrl_c():
    class Interrupted:
        def __del__(self):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), dependable_interrupts():
        Interrupted()
        raise RuntimeError("no compiled object")


def test_a_postponed_stop_comes_after_the_block():
    steps = []
    with pytest.raises(KeyboardInterrupt), dependable_interrupts():
        with postponed_stops():
            signal.raise_signal(signal.SIGTERM)
            steps.append("inside")
        steps.append("after")
    assert steps == ["inside"]


def test_other_errors_pass():
    with pytest.raises(SystemError), dependable_interrupts():
        raise SystemError from ValueError()
