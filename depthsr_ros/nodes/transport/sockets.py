"""Fast DDS's UDP sockets in this process, which rclpy gives no access to."""

from __future__ import annotations

import contextlib
import os
import socket
from collections.abc import Iterator

_LOOPBACK = socket.inet_aton("127.0.0.1")


def default_send_buffer_bytes() -> int:
    """net.core.wmem_default: about the most that the profile's socket takes in one burst."""
    with socket.socket(type=socket.SOCK_DGRAM) as fresh:
        return fresh.getsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF)


def silence_blocking_sender() -> None:
    """Leave all sending to the profile's socket, which never waits.

    Under LOCALHOST discovery, rmw_fastrtps adds a UDP transport to those of the profile. Every datagram
    would go out through both, and the added one waits for a slow link, with every subscriber behind it.
    Changing the discovery range would avoid that too, but would multicast if the profile failed to load.
    """
    with _udp_sockets() as sockets:
        # A transport sends all unicast through the one socket whose multicast goes to loopback.
        senders = [
            sender
            for sender in sockets
            if sender.getsockopt(socket.IPPROTO_IP, socket.IP_MULTICAST_IF, 4) == _LOOPBACK
        ]
        blocking = [sender for sender in senders if os.get_blocking(sender.fileno())]
        if len(blocking) < len(senders):
            for sender in blocking:
                with contextlib.suppress(OSError):  # Linux objects that it is not connected, and does it.
                    sender.shutdown(socket.SHUT_WR)


def discovery_port(domain: int) -> int | None:
    """Where this process's participant hears of others. RTPS gives each participant an even port for it."""
    first = 7410 + 250 * domain
    with _udp_sockets() as sockets:
        ports = {receiver.getsockname()[1] for receiver in sockets}
    return min(ports.intersection(range(first, first + 240, 2)), default=None)


@contextlib.contextmanager
def _udp_sockets() -> Iterator[list[socket.socket]]:
    found = []
    for descriptor in map(int, os.listdir("/proc/self/fd")):
        with contextlib.suppress(OSError):  # Most are not sockets.
            found.append(socket.socket(fileno=descriptor))
    try:
        yield [one for one in found if (one.family, one.type) == (socket.AF_INET, socket.SOCK_DGRAM)]
    finally:
        for one in found:
            one.detach()  # They remain Fast DDS's to close.
