"""Nodes as child processes, on a ROS domain of their own that never leaves this machine."""

from __future__ import annotations

import contextlib
import json
import os
import random
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from depthsr_ros.base.interrupts import postponed_stops

# Uncached kernels on a busy machine.
START_TIMEOUT_S = 180.0
_STOP_TIMEOUT_S = 20.0
# Higher domains use ephemeral ports, and people choose low ones.
_DOMAINS = range(50, 102)
_DISCOVERY_VARIABLES = ("ROS_STATIC_PEERS", "ROS_DISCOVERY_SERVER", "ROS_LOCALHOST_ONLY")


@contextlib.contextmanager
def private_domain() -> Iterator[dict[str, str]]:
    """Reserve a domain that nothing here uses, and yield an environment for processes in it."""
    environment = {name: value for name, value in os.environ.items() if name not in _DISCOVERY_VARIABLES}
    environment["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    if environment.get("ROS_DISTRO") == "humble":
        environment["ROS_LOCALHOST_ONLY"] = "1"
    for domain in random.SystemRandom().sample(_DOMAINS, len(_DOMAINS)):
        # A domain has 250 ports. Its first participant takes the 11th; the last serves as our lock.
        first_port = 7400 + 250 * domain
        with socket.socket(type=socket.SOCK_DGRAM) as lock:
            try:
                lock.bind(("127.0.0.1", first_port + 249))
                with socket.socket(type=socket.SOCK_DGRAM) as probe:
                    probe.bind(("127.0.0.1", first_port + 10))
            except OSError:
                continue
            yield {**environment, "ROS_DOMAIN_ID": str(domain)}
            return
    raise OSError(f"ROS domains {_DOMAINS[0]} to {_DOMAINS[-1]} are all in use")


def node_command(
    module: str, parameters: Mapping[str, Any] | None = None, remaps: Mapping[str, str] | None = None
) -> list[str]:
    """The command that runs `depthsr_ros.nodes.<module>`."""
    command = [sys.executable, "-m", f"depthsr_ros.nodes.{module}", "--ros-args"]
    for name, value in (parameters or {}).items():
        command += ["-p", f"{name}:={json.dumps(value, ensure_ascii=False, default=os.fspath)}"]
    for name, target in (remaps or {}).items():
        command += ["-r", f"{name}:={target}"]
    return command


def start_process(
    stack: contextlib.ExitStack, command: Sequence[str], environment: Mapping[str, str]
) -> NodeProcess:
    """A process that `stack` ends, even if a stop signal lands while it is being started."""
    with postponed_stops():
        return stack.enter_context(NodeProcess(command, environment))


class NodeProcess:
    """A running command and its output. As a context manager it ends the process as Ctrl-C would."""

    def __init__(self, command: Sequence[str], environment: Mapping[str, str]) -> None:
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self.process = subprocess.Popen(
            command, env=environment, stdin=subprocess.DEVNULL, stdout=self._log, stderr=subprocess.STDOUT
        )

    def __enter__(self) -> NodeProcess:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        self._log.close()

    @property
    def output(self) -> str:
        descriptor = self._log.fileno()
        return os.pread(descriptor, os.fstat(descriptor).st_size, 0).decode(errors="replace")

    def wait_for(self, text: str, *needed: NodeProcess, timeout_s: float = START_TIMEOUT_S) -> None:
        """Wait until the output holds `text`. Raises OSError if this or a `needed` process ends first."""
        deadline = time.monotonic() + timeout_s
        while True:
            ended = [child for child in (self, *needed) if child.process.poll() is not None]
            if text in self.output:
                return
            if ended:
                raise OSError(f"a node ended with status {ended[0].process.returncode}: {ended[0].last_line}")
            if time.monotonic() > deadline:
                said = "; ".join(child.last_line for child in (self, *needed))
                raise TimeoutError(f"waited {timeout_s:.0f} s for {text!r}; the last words were: {said}")
            time.sleep(0.05)

    @property
    def last_line(self) -> str:
        return self.output.strip().rpartition("\n")[2]

    def stop(self) -> int:
        """End the process, and return its exit status."""
        self.process.send_signal(signal.SIGINT)
        try:
            return self.process.wait(_STOP_TIMEOUT_S)
        except subprocess.TimeoutExpired:
            self.process.kill()
            return self.process.wait()

    def memory_mb(self) -> float:
        """Resident memory, less the shared segments of the middleware."""
        lines = Path(f"/proc/{self.process.pid}/status").read_text(encoding="utf-8").splitlines()
        return (
            sum(int(line.split()[1]) for line in lines if line.startswith(("RssAnon", "RssFile"))) * 1.024e-3
        )

    def cpu_time_s(self) -> float:
        fields = Path(f"/proc/{self.process.pid}/stat").read_text(encoding="utf-8").rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
