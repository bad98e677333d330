"""Two hosts on this machine: Linux namespaces that are joined to each other and to nothing else."""

from __future__ import annotations

import contextlib
import shlex
import subprocess
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

# Fast DDS tells hosts apart by their addresses and by this file. `cat` holds the namespaces until we end.
_SET_UP = """
mount -t tmpfs -o size={shared_mib}m tmpfs /dev/shm
echo {machine_id} > /dev/shm/id
[ ! -e /etc/machine-id ] || mount --bind /dev/shm/id /etc/machine-id
ip link set lo up
echo ready
exec cat
"""
# The kernel marks a link as running up to a second late, and a Fast DDS that starts before never uses it.
_WAIT_FOR_LINK = """
for _ in $(seq 200); do ip link show wire | grep -q 'state UP' && exit; sleep 0.05; done
echo 'the link did not come up' >&2; exit 1
"""
_SBIN = "PATH=$PATH:/usr/sbin:/sbin\n"


@dataclass(frozen=True)
class Host:
    pid: int
    address: str

    def command(self, command: Sequence[str]) -> list[str]:
        """What runs `command` on this host, as the same process."""
        enter = ["nsenter", f"--target={self.pid}", "--user", "--preserve-credentials", "--net", "--mount"]
        return [*enter, "--wd=.", *command]

    def shell(self, script: str) -> str:
        """Run `script` on this host, and return its output. Raises OSError if it fails."""
        done = subprocess.run(self.command(["sh", "-ec", _SBIN + script]), capture_output=True, text=True)
        if done.returncode:
            raise OSError(f"{shlex.quote(script)} failed: {done.stderr.strip()}")
        return done.stdout

    def limit_link(self, mbit_per_s: int, queue_ms: int = 50) -> None:
        self.shell(f"tc qdisc replace dev wire root tbf rate {mbit_per_s}mbit burst 64k latency {queue_ms}ms")

    def sent_bytes(self) -> int:
        return int(self.shell("grep wire: /proc/net/dev").partition(":")[2].split()[8])


@contextlib.contextmanager
def two_hosts(shared_mib: int = 1024) -> Iterator[tuple[Host, Host]]:
    """A robot and a laptop, each with a /dev/shm of that size. Raises OSError where that is not allowed."""
    with (
        _host(["unshare", "--map-root-user"], "10.0.0.1", shared_mib) as robot,
        _host(robot.command(["unshare"]), "10.0.0.2", shared_mib) as laptop,
    ):
        robot.shell(f"ip link add wire type veth peer name wire netns {laptop.pid}")
        for host in robot, laptop:
            host.shell(f"ip address add {host.address}/24 dev wire; ip link set wire up")
        for host in robot, laptop:
            host.shell(_WAIT_FOR_LINK)
        yield robot, laptop


@contextlib.contextmanager
def _host(unshare: Sequence[str], address: str, shared_mib: int) -> Iterator[Host]:
    script = _SBIN + _SET_UP.format(shared_mib=shared_mib, machine_id=uuid.uuid4().hex)
    command, pipe = [*unshare, "--net", "--mount", "sh", "-ec", script], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.STDOUT, text=True) as holder:
        assert holder.stdout
        if (answer := holder.stdout.readline().strip()) != "ready":
            raise OSError(f"cannot make network and mount namespaces: {answer}")
        yield Host(holder.pid, address)
