"""Runs a node's callbacks in the background, which leaves the main thread for its work."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.service import Service

from depthsr_ros.base.interrupts import interrupt_main_thread
from depthsr_ros.nodes.transport.choice import Transport


class BackgroundNode(Node):
    """The node that `spinning` needs: by default, a running service would shut out every other callback."""

    transport: Transport

    @cached_property
    def default_callback_group(self) -> ReentrantCallbackGroup:
        return ReentrantCallbackGroup()


class _PartExecutor(SingleThreadedExecutor):
    """Runs either a node's services, or everything else.

    A parameter change that loads a dictionary then holds up no frame. MultiThreadedExecutor would do
    that too, but it rebuilds its wait set several times for every message. A subscription's
    events must stay with it: under Fast DDS, waiting for them elsewhere spins while a message is unread.
    """

    def __init__(self, node: Node, services: bool) -> None:
        super().__init__(context=node.context)
        self._node, self._services = node, services

    def get_nodes(self) -> list[Node]:
        return [self._node]

    def can_execute(self, entity: Any) -> bool:
        return isinstance(entity, Service) == self._services and super().can_execute(entity)


@contextlib.contextmanager
def spinning(node: Node) -> Iterator[None]:
    """Run a BackgroundNode's callbacks while inside. An exception in one is raised here."""
    stopping = threading.Event()
    failures: list[Exception] = []

    def spin(executor: SingleThreadedExecutor) -> None:
        try:
            while not stopping.is_set():
                executor.spin_once()
        except Exception as error:
            if not stopping.is_set():
                failures.append(error)
                interrupt_main_thread()

    executors = _PartExecutor(node, services=False), _PartExecutor(node, services=True)
    executors[0].add_node(node)  # The node wakes this one when it gains a subscription or a timer.
    threads = [threading.Thread(target=spin, args=(executor,), daemon=True) for executor in executors]
    try:
        for thread in threads:  # In here, since one that outlived a Ctrl-C would abort the process.
            thread.start()
        yield
    except KeyboardInterrupt:
        if failures:
            raise failures[0] from None
        raise
    finally:
        stopping.set()
        for executor in executors:
            executor.shutdown()
        for thread in filter(threading.Thread.is_alive, threads):
            thread.join()
