"""`in_camera_frame rviz2 ARGUMENT...` waits for a depth image, and then becomes rviz, fixed in its frame.

Without TF, rviz shows no cloud unless its fixed frame is the camera's, which only the messages tell.
"""

from __future__ import annotations

import os
import queue
import signal
import sys

from rclpy.node import Node

from depthsr_ros.nodes.runtime.camera_input import subscribe_to_images
from depthsr_ros.nodes.runtime.spinning import spinning
from depthsr_ros.nodes.runtime.startup import run_node


def main() -> int:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    environment, found = dict(os.environ), []

    def wait(node: Node) -> None:
        frames: queue.SimpleQueue[str] = queue.SimpleQueue()
        topic = subscribe_to_images(node, "image", lambda message: frames.put(message.header.frame_id)).topic
        node.get_logger().info(f"rviz opens with the first image on {topic}.")
        with spinning(node):
            found.append(frames.get())

    status = run_node("depthsr_frame_finder", wait)
    if not found:
        return status
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and so would rviz.
    os.execvpe(sys.argv[1], [sys.argv[1], "-f", found[0] or "map", *sys.argv[2:]], environment)


if __name__ == "__main__":
    sys.exit(main())
