"""Lets go of a local subscriber whose process is suspended or was killed.

Fast DDS keeps such a subscriber until its lease ends, 20 s later. But after a second it discards the
subscriber's shared-memory port, and from then on creates and destroys one for every fragment that it
sends: over 100 ms for a cloud, which every other subscriber waits for.

So this ends the lease early, in this process only, by handing our own participant the RTPS message with
which another says goodbye. A subscriber that resumes announces itself, and is matched again.
"""

from __future__ import annotations

import contextlib
import os
import socket
import struct
import threading
from collections.abc import Iterator
from pathlib import Path

from rclpy.node import Node

from depthsr_ros.nodes.transport.segments import SHARED_FOLDER
from depthsr_ros.nodes.transport.sockets import discovery_port
from depthsr_ros.nodes.transport.subscribers import is_of_process, subscribers_of

# Three looks outlast a brief stop, as under a profiler, and come before Fast DDS discards the port.
_LOOK_PERIOD_S = 0.2
_LOOKS = 3
_DEAD = -1


@contextlib.contextmanager
def dropping_stalled_subscribers(node: Node) -> Iterator[None]:
    """While inside, a thread watches the processes that subscribe to `node`."""
    port, stopping = discovery_port(node.context.get_domain_id()), threading.Event()

    def watch() -> None:
        processes: dict[bytes, _Process] = {}
        while not stopping.wait(_LOOK_PERIOD_S):
            # Only messages of many fragments matter, and theirs are the types with `data`.
            large = [publisher for publisher in node.publishers if hasattr(publisher.msg_type, "data")]
            local = {one.participant for pub in large for one in subscribers_of(node, pub) if one.local}
            processes = {guid: processes.get(guid) or _Process(guid) for guid in local}
            for participant, process in processes.items():
                if process.has_just_stalled():
                    with socket.socket(type=socket.SOCK_DGRAM) as sender:
                        sender.sendto(_goodbye(participant), ("127.0.0.1", port))
                    node.get_logger().info(
                        f"Subscribing process {process.pid} has stopped; going on without."
                    )

    thread = threading.Thread(target=watch, name="stalled", daemon=True)
    if port:
        thread.start()
    try:
        yield
    finally:
        stopping.set()
        if port:
            thread.join()


class _Process:
    """The process of a participant. Its `pid` is None if it cannot be seen, as in another container."""

    def __init__(self, participant: bytes) -> None:
        pids = [pid for pid in _shared_memory_users() if is_of_process(participant, pid)]
        self.pid = pids[0] if len(pids) == 1 else None
        self._stopped_at: int | None = None
        self._looks = 0

    def has_just_stalled(self) -> bool:
        """True once for each stall."""
        stopped_at = _ticks_if_stopped(self.pid) if self.pid else None
        self._looks = self._looks + 1 if stopped_at == self._stopped_at else 1
        self._stopped_at = stopped_at
        return stopped_at is not None and self._looks == _LOOKS


def _shared_memory_users() -> set[int]:
    """The processes that lock a file in /dev/shm, as every owner of a segment does."""
    with contextlib.suppress(OSError):
        device = SHARED_FOLDER.stat().st_dev
        here = f"{os.major(device):02x}:{os.minor(device):02x}:"
        locks = [line.split() for line in Path("/proc/locks").read_text(encoding="utf-8").splitlines()]
        return {int(lock[4]) for lock in locks if lock[1] == "FLOCK" and lock[5].startswith(here)}
    return set()


def _ticks_if_stopped(pid: int) -> int | None:
    """The CPU time of a suspended process, _DEAD for one that is gone, and None for one that runs."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
    except OSError:
        try:
            os.getpgid(pid)  # /proc may hide other users' processes.
        except ProcessLookupError:
            return _DEAD
        return None
    return int(fields[11]) + int(fields[12]) if fields[0] in b"TtZ" else None


def _goodbye(participant: bytes) -> bytes:
    """A DATA submessage between the participant-discovery endpoints, which disposes of `participant`."""
    reader, writer, itself = b"\0\1\0\xc7", b"\0\1\0\xc2", b"\0\0\1\xc1"
    key_hash = struct.pack("<HH", 0x70, 16) + participant + itself
    disposed_and_unregistered = struct.pack("<HH", 0x71, 4) + b"\0\0\0\3"
    end = struct.pack("<HH", 1, 0)
    later_than_any = struct.pack("<iI", 0, 1 << 30)
    body = struct.pack("<HH", 0, 16) + reader + writer + later_than_any
    body += key_hash + disposed_and_unregistered + end
    data, little_endian_with_parameters = 0x15, 3
    header = b"RTPS\2\3" + participant[:2] + participant
    return header + struct.pack("<BBH", data, little_endian_with_parameters, len(body)) + body
