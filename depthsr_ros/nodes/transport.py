"""Process-wide settings without which frames of many megabytes are late or lost."""

from __future__ import annotations

import contextlib
import ctypes
import os
import platform
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

MIB = 1 << 20
MAX_SEGMENT_BYTES = 128 * MIB
# Below this a segment holds no frame worth a profile.
MIN_SEGMENT_BYTES = 2 * MIB

PROFILE_VARIABLES = ("FASTDDS_DEFAULT_PROFILES_FILE", "FASTRTPS_DEFAULT_PROFILES_FILE")
TRANSPORTS_VARIABLE = "FASTDDS_BUILTIN_TRANSPORTS"
_PROFILES_IN_WORKING_FOLDER = ("DEFAULT_FASTDDS_PROFILES.xml", "DEFAULT_FASTRTPS_PROFILES.xml")

_PROFILE = """<?xml version="1.0" encoding="UTF-8"?>
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>depthsr_shm</transport_id>
      <type>SHM</type>
      <segment_size>{segment_bytes}</segment_size>
      <port_queue_capacity>4096</port_queue_capacity>
    </transport_descriptor>
    <transport_descriptor>
      <transport_id>depthsr_udp</transport_id>
      <type>UDPv4</type>{interfaces}
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="depthsr" is_default_profile="true">
    <rtps>
      <userTransports>
        <transport_id>depthsr_shm</transport_id>
        <transport_id>depthsr_udp</transport_id>
      </userTransports>
      <useBuiltinTransports>false</useBuiltinTransports>
    </rtps>
  </participant>
</profiles>
"""
_LOOPBACK_ONLY = "\n      <interfaceWhiteList><address>127.0.0.1</address></interfaceWhiteList>"


def segment_size(free_bytes: int) -> int:
    """Bytes to take of /dev/shm. Most is left to others: 24 MiB of Docker's 64."""
    size = min(free_bytes * 3 // 8, MAX_SEGMENT_BYTES) // MIB * MIB
    return size if size >= MIN_SEGMENT_BYTES else 0


def profile_xml(segment_bytes: int, environment: Mapping[str, str]) -> str:
    """A Fast DDS profile with a shared-memory segment of that size, and UDP for other hosts."""
    local = environment.get("ROS_LOCALHOST_ONLY") == "1"
    return _PROFILE.format(segment_bytes=segment_bytes, interfaces=_LOOPBACK_ONLY if local else "")


def users_own_transport(environment: Mapping[str, str]) -> str:
    """The variable or file with which the user has configured the middleware, or ""."""
    found = [name for name in (*PROFILE_VARIABLES, TRANSPORTS_VARIABLE) if environment.get(name)]
    return next(iter(found + [name for name in _PROFILES_IN_WORKING_FOLDER if Path(name).exists()]), "")


@contextlib.contextmanager
def shared_memory_profile() -> Iterator[str]:
    """Give a large segment to the first node created inside. Yields a description of the transport."""
    import rclpy  # The rest of this module serves processes that only start nodes.

    middleware = rclpy.get_rmw_implementation_identifier()
    if "fastrtps" not in middleware or not os.access("/dev/shm", os.W_OK):
        yield f"{middleware} as it is configured"
    elif own := users_own_transport(os.environ):
        yield f"Fast DDS as set by {own}"
    elif not (size := segment_size(shutil.disk_usage("/dev/shm").free)):
        yield "Fast DDS defaults, because /dev/shm is full; large frames will be lost"
    else:
        # Kilted, which brought InitContextManager, renamed the variable and warns about the old name.
        variable = PROFILE_VARIABLES[0 if hasattr(rclpy, "InitContextManager") else 1]
        # Beside the segment, since a read-only system may have no other writable folder.
        with tempfile.NamedTemporaryFile("w", encoding="utf-8", dir="/dev/shm", suffix=".xml") as file:
            print(profile_xml(size, os.environ), file=file, flush=True)
            os.environ[variable] = file.name
            try:
                yield f"Fast DDS with {size // MIB} MiB of shared memory"
            finally:
                del os.environ[variable]


def keep_freed_memory() -> None:
    """Make glibc reuse large blocks. The middleware allocates one per message, and fresh pages are slow."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_max = -1, -4
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(mmap_max, 0)
        mallopt(trim_threshold, 256 * MIB)
