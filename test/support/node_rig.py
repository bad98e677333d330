"""A real camera and real subscribers in the test's process, facing nodes in processes of their own."""

import contextlib
import itertools
import time
from collections import defaultdict

import numpy as np
import pytest

rclpy = pytest.importorskip("rclpy")

from diagnostic_msgs.msg import DiagnosticArray  # noqa: E402
from rcl_interfaces.srv import SetParametersAtomically  # noqa: E402
from rclpy.executors import SingleThreadedExecutor  # noqa: E402
from rclpy.parameter import Parameter  # noqa: E402
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy  # noqa: E402
from sensor_msgs.msg import CameraInfo, CompressedImage, Image, PointCloud2  # noqa: E402

from depthsr_ros.geometry.camera import Camera as Calibration  # noqa: E402
from depthsr_ros.nodes.harness.processes import (  # noqa: E402
    NodeProcess,
    node_command,
    private_domain,
)
from depthsr_ros.nodes.runtime.messages import image_message, info_message  # noqa: E402

RELIABLE = QoSProfile(depth=10)
BEST_EFFORT = QoSProfile(depth=10, reliability=ReliabilityPolicy.BEST_EFFORT)
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
OUTPUTS = {"image": Image, "camera_info": CameraInfo, "points": PointCloud2, "mask": Image}
TOPIC = "/camera/depth/image_raw"

_stamps = itertools.count(1000)


def scene(height=24, width=32):
    """Millimetres: a tilted wall behind a box."""
    depth = np.add.outer(2 * np.arange(height), 3 * np.arange(width)) + 3000
    depth[height // 4 : height // 2, width // 4 : width // 2] = 1000
    return depth.astype(np.uint16)


def info_for(height=24, width=32, focal_px=40.0):
    return info_message(
        Calibration.pinhole(width, height, focal_px, focal_px, (width - 1) / 2, (height - 1) / 2)
    )


def raw_image(data, **fields):
    message = Image(**fields)
    message.data.frombytes(data)
    return message


def compressed_image(format_text, data):
    message = CompressedImage(format=format_text)
    message.data.frombytes(data)
    return message


def pixels(message):
    """Read an output without the package's own decoder."""
    dtype = np.dtype({"16UC1": "u2", "32FC1": "f4", "mono8": "u1"}[message.encoding])
    assert message.step == message.width * dtype.itemsize
    return np.frombuffer(message.data, dtype).reshape(message.height, message.width)


def points(message):
    assert [(field.name, field.offset, field.datatype) for field in message.fields] == [
        ("x", 0, 7),
        ("y", 4, 7),
        ("z", 8, 7),
    ]
    assert (message.point_step, message.row_step) == (12, 12 * message.width)
    return np.frombuffer(message.data, np.float32).reshape(message.height, message.width, 3)


class Rig:
    """Use it as a context manager. Callbacks run only inside `until`."""

    def __enter__(self):
        with contextlib.ExitStack() as stack:
            self.environment = stack.enter_context(private_domain())
            context = rclpy.Context()
            rclpy.init(args=[], context=context, domain_id=int(self.environment["ROS_DOMAIN_ID"]))
            stack.callback(context.try_shutdown)
            self.node = rclpy.create_node("rig", context=context, start_parameter_services=False)
            stack.callback(self.node.destroy_node)
            self._executor = SingleThreadedExecutor(context=context)
            self._executor.add_node(self.node)
            stack.callback(self._executor.shutdown)
            self._stack = stack.pop_all()
        self._processes, self._clients = [], {}
        self.reports = defaultdict(list)
        self.node.create_subscription(DiagnosticArray, "/diagnostics", self._on_report, 10)
        return self

    def __exit__(self, *_):
        self._stack.close()

    def run(self, command, **variables):
        environment = {
            name: value for name, value in {**self.environment, **variables}.items() if value is not None
        }
        self._processes.append(self._stack.enter_context(NodeProcess(command, environment)))
        return self._processes[-1]

    def upscaler(self, parameters=None, remaps=None, prefix=(), **variables):
        command = node_command("upscaler_node", parameters, {"image": TOPIC, **(remaps or {})})
        process = self.run([*prefix, *command], **variables)
        process.wait_for("Upscaling")
        return process

    def until(self, condition, timeout_s=60.0, meanwhile=None):
        """Spin until `condition()` gives something, and return that. `meanwhile` is called at 20 Hz."""
        deadline, due = time.monotonic() + timeout_s, 0
        while not (result := condition()):
            if time.monotonic() > deadline:
                pytest.fail(
                    "Timed out. The nodes said:\n" + "\n".join(p.output[-3000:] for p in self._processes)
                )
            if meanwhile and time.monotonic() > due:
                meanwhile()
                due = time.monotonic() + 0.05
            self._executor.spin_once(timeout_sec=0.02)
        return result

    def pause(self, seconds):
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            self._executor.spin_once(timeout_sec=left)

    def collect(self, kind, topic, qos=RELIABLE):
        """A list that grows by each message."""
        messages = []
        self.node.create_subscription(kind, topic, messages.append, qos)
        return messages

    def listen(self, names=("image",), qos=RELIABLE, node="/depthsr"):
        return {name: self.collect(OUTPUTS[name], f"{node}/{name}", qos) for name in names}

    def connect(self, camera, outputs, frame=None):
        """Send frames until one comes out on all of `outputs`, and return its messages by name."""
        sent = []

        def complete():
            return next(filter(None, (_with_stamp(outputs, stamp) for stamp in reversed(sent[-20:]))), None)

        self.until(complete, meanwhile=lambda: sent.append(camera.send(scene() if frame is None else frame)))
        # Reliable frames still on their way would otherwise displace the test's own.
        return (
            self.through(camera, outputs, scene() if frame is None else frame)
            if camera.reliable
            else complete()
        )

    def through(self, camera, outputs, frame, stamp=None):
        """Send one frame, and return its messages by name."""
        for messages in outputs.values():
            messages.clear()
        stamp = camera.send(frame, stamp)
        return self.until(lambda: _with_stamp(outputs, stamp))

    def report(self, condition=lambda report: True, node="depthsr", meanwhile=None):
        """The next diagnostics that meet `condition`, as a dict."""
        reports = self.reports[f"{node}: depth"]
        reports.clear()
        return self.until(lambda: next(filter(condition, reports), None), meanwhile=meanwhile)

    def request(self, kind, service, request):
        if service not in self._clients:
            self._clients[service] = self.node.create_client(kind, service)
        self.until(self._clients[service].service_is_ready)
        return self._clients[service].call_async(request)

    def call(self, kind, service, request):
        future = self.request(kind, service, request)
        self.until(future.done)
        return future.result()

    def start_setting(self, values):
        parameters = [Parameter(name, value=value).to_parameter_msg() for name, value in values.items()]
        request = SetParametersAtomically.Request(parameters=parameters)
        return self.request(SetParametersAtomically, "/depthsr/set_parameters_atomically", request)

    def set(self, values):
        future = self.start_setting(values)
        self.until(future.done)
        return future.result().result

    def _on_report(self, message):
        for status in message.status:
            values = {value.key: value.value for value in status.values}
            figures = {
                key: float(text) if text.replace(".", "", 1).isdecimal() else text
                for key, text in values.items()
            }
            self.reports[status.name].append({"level": status.level, "message": status.message, **figures})


class Camera:
    """Publishes what it is given, with `info` (if any) before each frame."""

    def __init__(self, rig, topic=TOPIC, qos=RELIABLE, kind=Image, info=None):
        self._node, self.info = rig.node, info
        self.reliable = qos.reliability == ReliabilityPolicy.RELIABLE
        self.images = rig.node.create_publisher(kind, topic, qos)
        self.infos = None
        if info is not None:
            self.infos = rig.node.create_publisher(
                CameraInfo, "/".join([*topic.split("/")[:3], "camera_info"]), qos
            )

    def send(self, frame, stamp=None):
        """Publish an array or a message, and return its stamp in seconds."""
        message = image_message(frame) if isinstance(frame, np.ndarray) else frame
        message.header.stamp.sec = next(_stamps) if stamp is None else stamp
        message.header.frame_id = "optical"
        if self.info is not None:
            self.infos.publish(self.info)
        self.images.publish(message)
        return message.header.stamp.sec

    def close(self):
        for publisher in filter(None, (self.images, self.infos)):
            self._node.destroy_publisher(publisher)


def _with_stamp(outputs, stamp):
    found = {
        name: next((m for m in messages if m.header.stamp.sec == stamp), None)
        for name, messages in outputs.items()
    }
    return found if all(message is not None for message in found.values()) else None


@pytest.fixture(name="rig")
def rig_fixture():
    with Rig() as running:
        yield running
