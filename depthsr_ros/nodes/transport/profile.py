"""Fast DDS's XML profiles, and how a process is given one."""

from __future__ import annotations

import contextlib
import os
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

from depthsr_ros.nodes.transport.segments import SHARED_FOLDER

PROFILE_VARIABLES = ("FASTDDS_DEFAULT_PROFILES_FILE", "FASTRTPS_DEFAULT_PROFILES_FILE")
TRANSPORTS_VARIABLE = "FASTDDS_BUILTIN_TRANSPORTS"
_PROFILES_IN_WORKING_FOLDER = ("DEFAULT_FASTDDS_PROFILES.xml", "DEFAULT_FASTRTPS_PROFILES.xml")

_PROFILES = """<?xml version="1.0" encoding="UTF-8"?>
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">{transports}
  <participant profile_name="depthsr" is_default_profile="true">
    <rtps>{participant}
    </rtps>
  </participant>{writers}
</profiles>
"""
# One thread sends each fragment to every subscriber in turn, so a socket that waits holds up all of them.
_TRANSPORTS = """
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>depthsr_shm</transport_id>
      <type>SHM</type>
      <segment_size>{segment_bytes}</segment_size>
      <port_queue_capacity>4096</port_queue_capacity>
    </transport_descriptor>
    <transport_descriptor>
      <transport_id>depthsr_udp</transport_id>
      <type>UDPv4</type>
      <non_blocking_send>true</non_blocking_send>{interfaces}
    </transport_descriptor>
  </transport_descriptors>"""
_LOOPBACK_ONLY = "\n      <interfaceWhiteList><address>127.0.0.1</address></interfaceWhiteList>"
_USE_TRANSPORTS = """
      <userTransports>
        <transport_id>depthsr_shm</transport_id>
        <transport_id>depthsr_udp</transport_id>
      </userTransports>
      <useBuiltinTransports>false</useBuiltinTransports>"""
_IGNORE = """
      <builtin>
        <discovery_config><ignoreParticipantFlags>{flags}</ignoreParticipantFlags></discovery_config>
      </builtin>"""
# A larger datagram is lost with any of its IP fragments, and the remains of lost ones fill the receiver's
# memory for reassembly, until none gets through.
_SMALL_DATAGRAMS = """
      <propertiesPolicy>
        <properties><property><name>fastdds.max_message_size</name><value>1400</value></property></properties>
      </propertiesPolicy>"""
# While any subscriber lags, a heartbeat would follow every fragment to every subscriber. Heartbeats are
# what makes one ask for the fragments that it missed, so they come every 10 ms instead, until all have all.
_WRITERS = """
  <data_writer profile_name="depthsr" is_default_profile="true">
    <qos><disable_heartbeat_piggyback>true</disable_heartbeat_piggyback></qos>
    <times>
      <{period}><sec>0</sec><nanosec>10000000</nanosec></{period}>
      <{delay}><sec>0</sec><nanosec>0</nanosec></{delay}>
    </times>
  </data_writer>"""


def profile_xml(segment_bytes: int, environment: Mapping[str, str]) -> str:
    """A profile for any node: a shared-memory segment of that size, and UDP that never waits for a link."""
    transports = _transports(segment_bytes, environment)
    return _PROFILES.format(transports=transports, participant=_USE_TRANSPORTS, writers="")


def node_profile_xml(segment_bytes: int, this_host_only: bool = False) -> str:
    """`profile_xml`, with what holds only for the Fast DDS that is installed."""
    ignore = _IGNORE.format(flags="FILTER_DIFFERENT_HOST") if this_host_only else ""
    return _PROFILES.format(
        transports=_transports(segment_bytes, os.environ),
        participant=_USE_TRANSPORTS + ignore + _announce_from_thread(),
        writers=_writers(),
    )


def other_hosts_xml() -> str:
    """A profile with Fast DDS's own transports, which wait for the link, that ignores this host."""
    ignore = _IGNORE.format(flags="FILTER_DIFFERENT_PROCESS|FILTER_SAME_PROCESS")
    participant = ignore + _SMALL_DATAGRAMS + _announce_from_thread()
    return _PROFILES.format(transports="", participant=participant, writers=_writers())


def _transports(segment_bytes: int, environment: Mapping[str, str]) -> str:
    loopback = environment.get("ROS_LOCALHOST_ONLY") == "1" and not is_kilted_or_later()
    return _TRANSPORTS.format(segment_bytes=segment_bytes, interfaces=_LOOPBACK_ONLY if loopback else "")


def _announce_from_thread() -> str:
    """Fast DDS announces a participant just before it starts to listen, and others answer only once.

    One that wakes and answers in between is not heard of until its next announcement, up to 3 s later.
    Any flow controller moves discovery to another thread, which lets the first go on and listen.
    """
    if is_kilted_or_later():
        return """
      <flow_controller_descriptor_list>
        <flow_controller_descriptor><name>depthsr</name></flow_controller_descriptor>
      </flow_controller_descriptor_list>"""
    return """
      <throughputController>
        <bytesPerPeriod>2000000000</bytesPerPeriod><periodMillisecs>1000</periodMillisecs>
      </throughputController>"""


def _writers() -> str:
    if is_kilted_or_later():
        return _WRITERS.format(period="heartbeat_period", delay="nack_response_delay")
    return _WRITERS.format(period="heartbeatPeriod", delay="nackResponseDelay")


def is_kilted_or_later() -> bool:
    """Kilted brought Fast DDS 3, which renamed things, and dropped ROS_LOCALHOST_ONLY."""
    import rclpy  # The rest of this module serves processes that only start nodes.

    return hasattr(rclpy, "InitContextManager")


def users_own_transport(environment: Mapping[str, str]) -> str:
    """The variable or file with which the user has configured the middleware, or ""."""
    found = [name for name in (*PROFILE_VARIABLES, TRANSPORTS_VARIABLE) if environment.get(name)]
    return next(iter(found + [name for name in _PROFILES_IN_WORKING_FOLDER if Path(name).exists()]), "")


@contextlib.contextmanager
def profile_in_force(xml: str) -> Iterator[None]:
    """Give that profile to the process's first node, which must be created inside."""
    variable = PROFILE_VARIABLES[0 if is_kilted_or_later() else 1]
    # Beside the segment, since a read-only system may have no other writable folder.
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", dir=SHARED_FOLDER, suffix=".xml") as file:
        print(xml, file=file, flush=True)
        os.environ[variable] = file.name
        try:
            yield
        finally:
            del os.environ[variable]
