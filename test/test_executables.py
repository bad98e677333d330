"""Every installed program ends with one line or none, whatever befalls its imports."""

import signal
import subprocess
import sys
from functools import partial

import pytest

from depthsr_ros import executables

NAMES = [name for name, value in vars(executables).items() if isinstance(value, partial)]
# The first import of a large library does something else instead.
PROGRAM = """
import signal, sys
from depthsr_ros.executables import {name} as main

class Mishap:
    def find_spec(self, name, *_):
        if name in ("rclpy", "numpy"):
            {action}

assert not {{"rclpy", "numpy"}} & set(sys.modules)
sys.meta_path.insert(0, Mishap())
sys.exit(main())
"""


def run(name, action, **options):
    command = [sys.executable, "-c", PROGRAM.format(name=name, action=action), "demo"]
    return subprocess.run(command, capture_output=True, text=True, timeout=60, **options)


@pytest.mark.parametrize("name", NAMES)
def test_a_missing_library_or_too_little_memory_is_one_line(name):
    for action, words in [
        ("raise ModuleNotFoundError(name='rclpy')", "rclpy is not installed; source ROS 2"),
        ("raise ImportError('Long\\nadvice') from OSError('failed to map segment')", "out of memory"),
    ]:
        done = run(name, action)
        assert (done.returncode, done.stderr.count("\n")) == (1, 1)
        assert words in done.stderr


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("stop", ["SIGINT", "SIGHUP"])
def test_a_stop_during_start_up_is_a_clean_exit(name, stop):
    done = run(
        name,
        f"signal.raise_signal(signal.{stop})",
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),
    )
    assert done.returncode == (130 if name in ("depthsr", "trainer_node") else 0)
    assert done.stderr in ("", "depthsr demo: interrupted\n")


def test_nohup_holds():
    action = "signal.raise_signal(signal.SIGHUP); sys.exit(7)"
    assert (
        run("depthsr", action, preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN)).returncode
        == 7
    )
