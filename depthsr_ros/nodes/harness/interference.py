"""What a second subscriber costs the first: `python -m depthsr_ros.nodes.harness.interference [CASE...]`.

A simulated camera, the node and a reliable subscriber to its cloud run on one of two hosts. A reliable
viewer of every output joins them, and something befalls it.
"""

from __future__ import annotations

import argparse
import contextlib
import math
import os
import signal
import sys
import time
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from depthsr_ros.nodes.harness.hosts import Host, two_hosts
from depthsr_ros.nodes.harness.processes import NodeProcess, node_command, start_process
from depthsr_ros.nodes.transport import PROFILE_VARIABLES, TRANSPORTS_VARIABLE

CAMERA_INFO, CLOUD, COMPRESSED = "/camera_info", "/depthsr/points", "/depthsr/image/compressedDepth"
_TYPES = {
    CAMERA_INFO: "CameraInfo",
    CLOUD: "PointCloud2",
    COMPRESSED: "CompressedImage",
    "/depthsr/preview/compressed": "CompressedImage",
    "/depthsr/image": "Image",
    "/depthsr/mask": "Image",
    "/depthsr/camera_info": "CameraInfo",
}
EVERY_OUTPUT = [topic for topic in _TYPES if topic != CAMERA_INFO]
CASES = ("remote", "lossy", "unplugged", "suspended", "killed")
_UNSET = (*PROFILE_VARIABLES, TRANSPORTS_VARIABLE, "ROS_DISCOVERY_SERVER", "ROS_LOCALHOST_ONLY")
_MAX_RUN_S = 1800
_SETTLING_S = 4.0
_STRAGGLERS_S = 0.5


class Scene:
    """Starts processes on two hosts that name each other as static peers, and ends them."""

    def __init__(self, stack: contextlib.ExitStack, robot: Host, laptop: Host) -> None:
        self._stack, self.robot, self.laptop = stack, robot, laptop

    def run(self, host: Host, command: Sequence[str], **variables: str) -> NodeProcess:
        environment = {name: value for name, value in os.environ.items() if name not in _UNSET}
        environment["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
        environment["ROS_STATIC_PEERS"] = (self.laptop if host is self.robot else self.robot).address
        return start_process(self._stack, host.command(command), {**environment, **variables})

    def camera(self, width: int, height: int, rate_hz: float, **variables: str) -> NodeProcess:
        parameters = {"width": width, "height": height, "encoding": "16UC1", "rate_hz": rate_hz}
        parameters["max_frames"] = math.ceil(rate_hz * _MAX_RUN_S)  # Even if nobody stops it.
        return self.run(self.robot, node_command("replay_node", parameters), **variables)

    def upscaler(self, parameters: dict[str, Any] | None = None, **variables: str) -> NodeProcess:
        return self.run(self.robot, node_command("upscaler_node", parameters), **variables)

    def listener(self, host: Host, topics: Sequence[str], reliability: str = "reliable") -> NodeProcess:
        typed = [f"{_TYPES[topic]}:{topic}" for topic in topics]
        return self.run(
            host, [sys.executable, "-m", "depthsr_ros.nodes.harness.listener", reliability, *typed]
        )


@contextlib.contextmanager
def scene(shared_mib: int = 1024) -> Iterator[Scene]:
    """The robot reaches the laptop at 100 Mbit/s. Raises OSError where namespaces cannot be made."""
    with two_hosts(shared_mib) as (robot, laptop), contextlib.ExitStack() as stack:
        robot.limit_link(100)
        yield Scene(stack, robot, laptop)


def let_pass(duration_s: float) -> range:
    """Wait, and return the stamps of that time, in nanoseconds."""
    start_ns = time.time_ns()
    time.sleep(duration_s)
    stamps = range(start_ns, time.time_ns())
    time.sleep(_STRAGGLERS_S)
    return stamps


def latencies_ms(listener: NodeProcess, topic: str, stamps: range) -> list[float]:
    """One for each message with such a stamp that has arrived."""
    lines = (line.split() for line in listener.output.splitlines() if line.startswith(f"heard {topic} "))
    return [(int(arrival) - int(stamp)) / 1e6 for _, _, stamp, arrival in lines if int(stamp) in stamps]


@contextlib.contextmanager
def troubled_viewer(hosts: Scene, case: str) -> Iterator[NodeProcess]:
    """A viewer of every output, which has just met with that one of CASES."""
    local = case in ("suspended", "killed")
    viewer = hosts.listener(hosts.robot if local else hosts.laptop, EVERY_OUTPUT)
    with contextlib.ExitStack() as mend:
        mend.callback(viewer.stop)
        viewer.wait_for("heard")
        time.sleep(_SETTLING_S)
        if local:
            viewer.process.send_signal(signal.SIGSTOP if case == "suspended" else signal.SIGKILL)
            mend.callback(viewer.process.send_signal, signal.SIGCONT)
        elif case == "lossy":  # A queue shorter than the sockets' buffers overflows.
            hosts.robot.limit_link(100, queue_ms=10)
            mend.callback(hosts.robot.limit_link, 100)
        elif case == "unplugged":
            hosts.laptop.shell("ip link set wire down")
            mend.callback(hosts.laptop.shell, "ip link set wire up")
        yield viewer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"Of {', '.join(CASES)}. Default: all.")
    parser.add_argument("--seconds", type=int, default=10, help="For each measurement. Default: 10.")
    arguments = parser.parse_args()
    if not set(arguments.cases) <= set(CASES) or not 1 <= arguments.seconds <= 120:
        parser.error(f"the cases are {', '.join(CASES)}, and --seconds is from 1 to 120")
    with scene() as hosts:
        camera, node = hosts.camera(640, 480, 30.0), hosts.upscaler({"scale": 2})
        local = hosts.listener(hosts.robot, [CAMERA_INFO, CLOUD])
        local.wait_for(f"heard {CLOUD}", camera, node)

        def measure(case: str, viewer: NodeProcess, usual_ms: float | None = None) -> float:
            stamps = let_pass(arguments.seconds)
            sent, clouds = len(latencies_ms(local, CAMERA_INFO, stamps)), latencies_ms(local, CLOUD, stamps)
            p50, p99 = np.percentile(clouds or [math.nan], (50, 99))
            viewer_hz = len(latencies_ms(viewer, COMPRESSED, stamps)) / arguments.seconds
            figures = f"{len(clouds):7}/{sent:<4}{p50:8.1f}{p99:8.1f}{p50 / (usual_ms or p50):12.2f}"
            print(f"{case:10}{figures}{viewer_hz:15.1f}", flush=True)
            return p50

        print("viewer          clouds  p50 ms  p99 ms  p50 / usual  compressed Hz")
        for case in arguments.cases or CASES:
            time.sleep(_SETTLING_S)
            usual_ms = measure("none", local)
            with troubled_viewer(hosts, case) as viewer:
                measure(case, viewer, usual_ms)


if __name__ == "__main__":
    main()
