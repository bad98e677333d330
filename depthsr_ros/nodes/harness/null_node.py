"""The upscaler with nothing computed: the floor of the live benchmark.

For each frame it publishes an image and a full cloud of the upscaler's size, which it made once.
"""

from __future__ import annotations

import gc
import sys
from typing import Any

import numpy as np
from rclpy.node import Node

from depthsr_ros.messages.drafts import IMAGE, POINT_CLOUD, cloud_draft
from depthsr_ros.nodes.runtime.camera_input import subscribe_to_images
from depthsr_ros.nodes.runtime.mailbox import Mailbox
from depthsr_ros.nodes.runtime.messages import image_message, ros_message
from depthsr_ros.nodes.runtime.outputs import create_output
from depthsr_ros.nodes.runtime.parameters import declare_settings
from depthsr_ros.nodes.runtime.spinning import spinning
from depthsr_ros.nodes.runtime.startup import run_node
from depthsr_ros.settings import NodeSettings


def _serve(node: Node) -> None:
    scale = declare_settings(node, NodeSettings()).scale
    publishers = create_output(node, IMAGE, "~/image"), create_output(node, POINT_CLOUD, "~/points")
    newest: Mailbox[Any] = Mailbox()

    def on_image(message: Any) -> None:
        newest.put(message)

    subscribe_to_images(node, "image", on_image)
    node.get_logger().info("Upscaling nothing.")
    gc.freeze()  # Like the next line, as the upscaler does.
    sys.setswitchinterval(0.001)
    with spinning(node):
        first = newest.take()
        shape = first.height * scale, first.width * scale
        cloud = ros_message(cloud_draft(np.ones((*shape, 3), np.float32), is_dense=False))
        messages = image_message(np.ones(shape, np.uint16)), cloud
        while True:
            header = newest.take().header
            for publisher, message in zip(publishers, messages, strict=True):
                message.header = header
                publisher.publish(message)


if __name__ == "__main__":
    sys.exit(run_node("depthsr", _serve))
