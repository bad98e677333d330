"""Builds a dictionary, and exits: 0 when it is written, 1 on bad input, 130 when interrupted."""

from __future__ import annotations

import contextlib
import queue
import sys
import threading
import time
from collections.abc import Callable, Generator, Iterator
from typing import Any

from rclpy.node import Node
from sensor_msgs.msg import CompressedImage, Image

from depthsr_ros.evaluation.verdict import judge
from depthsr_ros.nodes.runtime.camera_input import AdaptiveSubscription, create_steady_timer
from depthsr_ros.nodes.runtime.parameters import declare_settings
from depthsr_ros.nodes.runtime.spinning import spinning
from depthsr_ros.nodes.runtime.startup import run_node
from depthsr_ros.training.recordings import Listen
from depthsr_ros.training.trainer import train
from depthsr_ros.training.trainer_settings import TrainerSettings

_CHECK_PERIOD_S = 0.25
_QUEUE_DEPTH = 4
_LOGGED_STEP_PERCENT = 5


class _Collection:
    """A subscription that passes on messages until it is told to stop, and then frees the camera."""

    def __init__(self, node: Node, topic: str, interval_s: float) -> None:
        self.messages: queue.Queue[Any] = queue.Queue(_QUEUE_DEPTH)
        self.finished = threading.Event()
        self._node, self._interval_s, self._due = node, interval_s, 0.0
        self.subscription = AdaptiveSubscription(node, topic, (Image, CompressedImage), self._receive, False)
        create_steady_timer(node, _CHECK_PERIOD_S, self._check)

    def _receive(self, message: Any) -> None:
        if time.monotonic() >= self._due and not self.messages.full():
            self._due = time.monotonic() + self._interval_s
            self.messages.put(message)

    def _check(self) -> None:
        if not self.finished.is_set():
            self.subscription.adapt()
            return
        # Here, because only the spinning thread can safely destroy what it waits on.
        for subscription in list(self._node.subscriptions):
            if subscription.callback == self._receive:
                self._node.destroy_subscription(subscription)


@contextlib.contextmanager
def listener(node: Node, timeout_s: float, say: Callable[[str], None]) -> Iterator[Listen]:
    """Spin `node`, and give the trainer a way to read live topics through it."""

    def listen(topic: str, interval_s: float) -> Generator[Any, None, None]:
        collection = _Collection(node, topic, interval_s)
        say(f"Collecting frames from {collection.subscription.topic}.")
        try:
            while True:
                yield collection.messages.get(timeout=interval_s + timeout_s)
        except queue.Empty:
            cause = "is silent" if collection.subscription.publishers else "has no publisher of images"
            say(f"Stopped collecting after {timeout_s:g} s without a frame: the topic {cause}.")
        finally:
            collection.finished.set()

    with spinning(node):
        yield listen


def run_trainer(body: Callable[[Node], None]) -> int:
    return run_node("depthsr_trainer", body, interrupted_status=130)


def _train(node: Node) -> None:
    settings = declare_settings(node, TrainerSettings())
    logged_percent = -_LOGGED_STEP_PERCENT

    def say(text: str) -> None:
        node.get_logger().info(text)

    def progress(phase: str, share: float) -> None:
        nonlocal logged_percent
        percent = round(100 * share) // _LOGGED_STEP_PERCENT * _LOGGED_STEP_PERCENT
        if percent > logged_percent:
            logged_percent = percent
            say(f"{percent}%: {phase}")

    with listener(node, settings.timeout_s, say) as listen:
        train(settings, judge, say, progress, listen)


def main() -> int:
    return run_trainer(_train)


if __name__ == "__main__":
    sys.exit(main())
