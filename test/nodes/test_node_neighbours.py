"""Other subscribers, other hosts and dead predecessors, all in namespaces with no way out."""

import contextlib
import re
import signal
import time
from pathlib import Path

import pytest

rclpy = pytest.importorskip("rclpy")

from depthsr_ros.nodes.harness.interference import (  # noqa: E402
    CAMERA_INFO,
    CLOUD,
    COMPRESSED,
    EVERY_OUTPUT,
    latencies_ms,
    let_pass,
    scene,
)

pytestmark = pytest.mark.skipif(
    "fastrtps" not in rclpy.get_rmw_implementation_identifier(), reason="the transport is for Fast DDS"
)
STOCK = {"FASTDDS_BUILTIN_TRANSPORTS": "DEFAULT"}


@pytest.fixture
def make_hosts():
    with contextlib.ExitStack() as stack:

        def make(**options):
            try:
                return stack.enter_context(scene(**options))
            except OSError as error:
                pytest.skip(str(error))

        yield make


def start_robot(hosts, width, height, rate_hz, **variables):
    """The node and a local subscriber to its cloud, once that arrives."""
    camera, node = hosts.camera(width, height, rate_hz, **STOCK), hosts.upscaler(**variables)
    local = hosts.listener(hosts.robot, [CAMERA_INFO, CLOUD])
    local.wait_for(f"heard {CLOUD}", camera, node)
    return node, local


def share_heard(listener, stamps, topic=CLOUD):
    return len(latencies_ms(listener, topic, stamps)) / len(latencies_ms(listener, CAMERA_INFO, stamps))


def eventually(condition):
    """A busy machine spoils some spells of two seconds. The faults tested here spoil every one."""
    assert any(condition(let_pass(2)) for _ in range(5))


def test_a_viewer_of_everything_on_a_slow_link_costs_the_robot_nothing_and_gets_depth(make_hosts):
    hosts = make_hosts()
    node, local = start_robot(hosts, 320, 240, 10.0)  # The cloud alone is three times what the link takes.
    recorder = hosts.listener(hosts.robot, [COMPRESSED])
    viewer = hosts.listener(hosts.laptop, EVERY_OUTPUT)
    node.wait_for("topics on this host")
    viewer.wait_for(f"heard {COMPRESSED}", node)
    eventually(lambda stamps: share_heard(local, stamps) > 0.9)
    eventually(lambda stamps: len(latencies_ms(viewer, COMPRESSED, stamps)) >= 2 * 5)

    hosts.laptop.shell("ip link set wire down")
    eventually(
        lambda stamps: (
            share_heard(local, stamps) > 0.9 and len(latencies_ms(recorder, COMPRESSED, stamps)) >= 10
        )
    )
    for listener in viewer, recorder:
        stamps = [line.split()[2] for line in listener.output.splitlines() if f"heard {COMPRESSED}" in line]
        assert len(set(stamps)) == len(stamps)

    couriers = children_of(node)
    assert len(couriers) == 2
    node.process.kill()
    eventually(lambda _: not any(map(is_running, couriers)))


def test_a_secured_node_hands_nothing_to_a_courier(make_hosts):
    hosts = make_hosts()
    node, _ = start_robot(hosts, 48, 32, 20.0, ROS_SECURITY_ENABLE="true", ROS_SECURITY_STRATEGY="Permissive")
    hosts.listener(hosts.laptop, [COMPRESSED]).wait_for("heard", node)
    let_pass(0.5)
    assert children_of(node) == []


def children_of(node):
    tasks = Path(f"/proc/{node.process.pid}/task").iterdir()
    return [pid for task in tasks for pid in (task / "children").read_text().split()]


def is_running(pid):
    with contextlib.suppress(OSError):
        return bool(Path(f"/proc/{pid}/cmdline").read_bytes())
    return False


def test_a_static_peer_is_sent_each_message_once(make_hosts):
    hosts = make_hosts()
    node, _ = start_robot(hosts, 48, 32, 20.0)
    viewer = hosts.listener(hosts.laptop, [CLOUD], "best_effort")
    viewer.wait_for("heard", node)
    before = hosts.robot.sent_bytes()
    start_ns = let_pass(2).start
    sent_bytes = hosts.robot.sent_bytes() - before
    heard = latencies_ms(viewer, CLOUD, range(start_ns, time.time_ns()))
    assert 0.7 < sent_bytes / (len(heard) * 96 * 64 * 12) < 1.5


def test_a_node_without_static_peers_sends_nothing_to_the_network(make_hosts):
    hosts = make_hosts()
    hosts.robot.shell(
        "echo 1 > /proc/sys/net/ipv6/conf/wire/disable_ipv6 || true; ip route add default dev wire"
    )
    before = hosts.robot.sent_bytes()
    hosts.upscaler(ROS_STATIC_PEERS="").wait_for("Upscaling")
    assert hosts.robot.sent_bytes() == before


def test_a_suspended_subscriber_is_left_behind_and_served_again_when_it_resumes(make_hosts):
    hosts = make_hosts()
    node, local = start_robot(hosts, 640, 480, 10.0)
    viewer = hosts.listener(hosts.robot, EVERY_OUTPUT)
    viewer.wait_for(f"heard {CLOUD}", node)
    time.sleep(1)
    viewer.process.send_signal(signal.SIGSTOP)
    try:
        node.wait_for(f"process {viewer.process.pid} has stopped", timeout_s=15)
        eventually(lambda stamps: share_heard(local, stamps) > 0.9)
    finally:
        viewer.process.send_signal(signal.SIGCONT)
    eventually(lambda stamps: latencies_ms(viewer, CLOUD, stamps))


def test_after_five_kills_in_64_mb_the_sixth_node_delivers_as_the_first_did(make_hosts):
    hosts = make_hosts(shared_mib=64)
    node, local = start_robot(hosts, 640, 480, 5.0)
    first_mib = segment_mib(node)
    for _ in range(5):
        node.process.kill()  # The subscriber lives on, and for a while holds the first one's segment.
        node.process.wait()
        node = hosts.upscaler()
        assert segment_mib(node) >= first_mib - 1 > 20
    node.wait_for("Receiving")
    eventually(lambda stamps: share_heard(local, stamps) > 0.85)


def segment_mib(node):
    node.wait_for("MiB of shared memory")
    return int(re.search(r"(\d+) MiB", node.output)[1])


def test_the_diagnostics_say_what_does_not_fit(make_hosts):
    hosts = make_hosts(shared_mib=12)
    camera, node = hosts.camera(320, 240, 5.0, **STOCK), hosts.upscaler({"scale": 3})
    viewer = hosts.listener(hosts.laptop, [CLOUD], "best_effort")
    node.wait_for(f"{CLOUD} do not fit the UDP send buffer", camera, viewer)
    node.wait_for(f"{CLOUD} do not fit the {segment_mib(node)} MiB", hosts.listener(hosts.robot, [CLOUD]))


def test_a_users_own_transport_may_wait_for_the_link_and_the_diagnostics_say_so(make_hosts):
    hosts = make_hosts()
    camera, node = hosts.camera(320, 240, 10.0), hosts.upscaler(**STOCK)
    node.wait_for("ublishing takes most of the node's time", camera, hosts.listener(hosts.laptop, [CLOUD]))
