"""`depthsr topics BAG`."""

from __future__ import annotations

import argparse
from pathlib import Path

from depthsr_ros.bags.reader import DepthBag


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("bag", type=Path, help="A rosbag2 or a ROS 1 bag.")
    parser.add_argument("--topic", default="", help="Its depth topic, if it has several.")
    parser.add_argument("--info-topic", default="", help="Its camera_info topic, if that is not beside it.")


def run(arguments: argparse.Namespace) -> None:
    with DepthBag(arguments.bag, arguments.topic, arguments.info_topic) as bag:
        print(f"image:={bag.image_topic}\ncamera_info:={bag.info_topic}")
