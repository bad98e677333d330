"""How `run_node` and `spinning` end a process."""

import sys

import pytest
from support.node_rig import rig_fixture  # noqa: F401

from depthsr_ros.nodes.harness.processes import START_TIMEOUT_S

PROGRAM = """
import signal, sys, time
from depthsr_ros.nodes.runtime.spinning import spinning
from depthsr_ros.nodes.runtime.startup import run_node

class InterruptedFinaliser:
    def __del__(self):
        signal.raise_signal(signal.SIGINT)

def body(node):
    with spinning(node):
        {action}
        time.sleep(20)
    return 3

sys.exit(run_node("sample", body, interrupted_status=130))
"""


@pytest.mark.parametrize(
    ("action", "status", "words"),
    [
        ("signal.raise_signal(signal.SIGTERM)", 130, "sample: interrupted"),
        ("InterruptedFinaliser()", 130, "sample: interrupted"),
        ("bytes(1 << 60)", 1, "sample: out of memory"),
        ("node.create_timer(0.01, lambda: float('far'))", 1, "sample: could not convert"),
    ],
)
def test_signals_and_failed_callbacks_end_the_main_thread(rig, action, status, words):
    process = rig.run([sys.executable, "-c", PROGRAM.format(action=action)])
    assert process.process.wait(START_TIMEOUT_S) == status
    assert words in process.last_line


def test_too_little_address_space_for_the_middleware_is_one_line(rig):
    limit = """
import resource, sys
from depthsr_ros.nodes.runtime.startup import run_node
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + (200 << 20),) * 2)
sys.exit(run_node("sample", print))
"""
    process = rig.run([sys.executable, "-c", limit])
    assert (process.process.wait(START_TIMEOUT_S), process.output) == (1, "sample: out of memory\n")
