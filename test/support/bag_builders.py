"""Small bags in each format, and rosbags as an independent reader of what we write."""

import sqlite3
from contextlib import closing
from dataclasses import dataclass

import numpy as np
import pytest
import yaml

pytest.importorskip("rosbags")
pytest.importorskip("mcap")

import zstandard
from rosbags import rosbag1, rosbag2
from rosbags.rosbag2.metadata import parse_qos
from rosbags.typesys import Stores, get_typestore

DEPTH, INFO = "/camera/depth/image_raw", "/camera/depth/camera_info"
START_NS, PERIOD_NS = 1_700_000_000_000_000_000, 33_333_333
HEIGHT, WIDTH, FOCAL = 24, 32, 30.0
CUSTOM_TYPE = "acme_msgs/msg/Gripper"
_FOREVER = "\n    sec: 9223372036\n    nsec: 854775807"
LATCHED_QOS = (
    f"- history: 3\n  depth: 0\n  reliability: 1\n  durability: 1\n  deadline:{_FOREVER}\n"
    f"  lifespan:{_FOREVER}\n  liveliness: 1\n  liveliness_lease_duration:{_FOREVER}\n"
    "  avoid_ros_namespace_conventions: false"
)
SENSOR_QOS = LATCHED_QOS.replace("reliability: 1", "reliability: 2").replace("durability: 1", "durability: 2")


@dataclass(frozen=True)
class Entry:
    topic: str
    type: str
    time_ns: int
    data: bytes


def depth_frame(index=0, shape=(HEIGHT, WIDTH)):
    """A tilted wall, a block that moves with `index`, and a small hole."""
    depth = np.tile(2000 + 3 * np.arange(shape[1], dtype=np.uint16), (shape[0], 1))
    depth[4:14, 4 + index % 8 : 14 + index % 8] = 1000
    depth[18:20, 24:26] = 0
    return depth


class Messages:
    def __init__(self, ros1=False):
        self.ros1 = ros1
        self.store = get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_JAZZY)

    def entry(self, topic, kind, index, **fields):
        types, time_ns = self.store.types, START_NS + index * PERIOD_NS
        stamp = types["builtin_interfaces/msg/Time"](*divmod(time_ns - 5_000_000, 10**9))
        header = types["std_msgs/msg/Header"](*[index] * self.ros1, stamp, "optical")
        serialise = self.store.serialize_ros1 if self.ros1 else self.store.serialize_cdr
        return Entry(topic, kind, time_ns, bytes(serialise(types[kind](header=header, **fields), kind)))

    def image(self, index, pixels=None, topic=DEPTH, encoding="16UC1"):
        pixels = depth_frame(index) if pixels is None else pixels
        size = {"height": pixels.shape[0], "width": pixels.shape[1], "step": pixels[0].nbytes}
        data = np.frombuffer(pixels.tobytes(), np.uint8)
        return self.entry(
            topic, "sensor_msgs/msg/Image", index, encoding=encoding, is_bigendian=0, data=data, **size
        )

    def colour(self, index, topic="/camera/color/image_raw"):
        return self.image(index, np.full((HEIGHT, WIDTH, 3), index, np.uint8), topic, "rgb8")

    def info(self, index, topic=INFO, focal=FOCAL):
        k = np.array([[focal, 0, (WIDTH - 1) / 2], [0, focal, (HEIGHT - 1) / 2], [0, 0, 1]])
        matrices = {"d": np.zeros(5), "k": k, "r": np.eye(3), "p": np.c_[k, np.zeros(3)]}
        return self.entry(
            topic,
            "sensor_msgs/msg/CameraInfo",
            index,
            height=HEIGHT,
            width=WIDTH,
            distortion_model="plumb_bob",
            binning_x=0,
            binning_y=0,
            roi=self.store.types["sensor_msgs/msg/RegionOfInterest"](0, 0, 0, 0, False),
            **{name.upper() if self.ros1 else name: each.ravel() for name, each in matrices.items()},
        )

    def recording(self, frames=6):
        """Latched transforms, a custom type, colour, and depth that starts before its first info."""
        entries = [Entry("/tf_static", "tf2_msgs/msg/TFMessage", START_NS - 9, b"\0\1\0\0" + bytes(4))]
        for index in range(frames):
            entries += [self.info(index)] * (index >= 2) + [self.image(index), self.colour(index)]
            time_ns = entries[-1].time_ns + 7
            entries.append(Entry("/gripper", CUSTOM_TYPE, time_ns, b"\0\1\0\0" + bytes([index])))
        return entries

    def read(self, entries, topic):
        deserialise = self.store.deserialize_ros1 if self.ros1 else self.store.deserialize_cdr
        return [deserialise(entry.data, entry.type) for entry in entries if entry.topic == topic]


def pixels_of(image):
    dtype = {"16UC1": "<u2", "32FC1": "<f4", "mono8": "u1"}[image.encoding]
    return image.data.view(dtype).reshape(image.height, image.width)


def points_of(cloud):
    return cloud.data.view("<f4").reshape(cloud.height, cloud.width, 3)


def _types(entries):
    return {entry.topic: entry.type for entry in entries}


def _qos(topic):
    return LATCHED_QOS if topic == "/tf_static" else SENSOR_QOS


def _span(entries):
    return {
        "starting_time": {"nanoseconds_since_epoch": entries[0].time_ns},
        "duration": {"nanoseconds": entries[-1].time_ns - entries[0].time_ns},
        "message_count": len(entries),
    }


def write_humble(path, entries, parts=2, mode=""):
    """Metadata version 5, and sqlite3 files that hold no type definitions."""
    path.mkdir()
    types, files = _types(entries), []
    for part in range(parts):
        share = entries[len(entries) * part // parts : len(entries) * (part + 1) // parts]
        file = path / f"recording_{part}.db3"
        with closing(sqlite3.connect(file)) as database, database:
            database.executescript(
                "CREATE TABLE schema(schema_version INTEGER PRIMARY KEY, ros_distro TEXT NOT NULL);"
                "INSERT INTO schema VALUES (3, 'humble');"
                "CREATE TABLE metadata(id INTEGER PRIMARY KEY, metadata_version INTEGER, metadata TEXT);"
                "CREATE TABLE topics(id INTEGER PRIMARY KEY, name TEXT NOT NULL, type TEXT NOT NULL,"
                " serialization_format TEXT NOT NULL, offered_qos_profiles TEXT NOT NULL);"
                "CREATE TABLE messages(id INTEGER PRIMARY KEY, topic_id INTEGER NOT NULL,"
                " timestamp INTEGER NOT NULL, data BLOB NOT NULL);"
                "CREATE INDEX timestamp_idx ON messages (timestamp ASC);"
            )
            topics = [(name, kind, _qos(name)) for name, kind in types.items()]
            database.executemany("INSERT INTO topics VALUES (NULL, ?, ?, 'cdr', ?)", topics)
            for entry in share:
                data = zstandard.compress(entry.data) if mode == "MESSAGE" else entry.data
                row = (list(types).index(entry.topic) + 1, entry.time_ns, data)
                database.execute("INSERT INTO messages VALUES (NULL, ?, ?, ?)", row)
        if mode == "FILE":
            file.with_suffix(".db3.zstd").write_bytes(zstandard.compress(file.read_bytes()))
            file.unlink()
        files.append({"path": file.name, **_span(share)})
    information = {
        "version": 5,
        "storage_identifier": "sqlite3",
        **_span(entries),
        "topics_with_message_count": [
            {
                "topic_metadata": {
                    "name": name,
                    "type": kind,
                    "serialization_format": "cdr",
                    "offered_qos_profiles": _qos(name),
                },
                "message_count": sum(entry.topic == name for entry in entries),
            }
            for name, kind in types.items()
        ],
        "compression_format": "zstd" if mode else "",
        "compression_mode": mode,
        "relative_file_paths": [file["path"] + ".zstd" * (mode == "FILE") for file in files],
        "files": files,
    }
    (path / "metadata.yaml").write_text(
        yaml.dump({"rosbag2_bagfile_information": information}, sort_keys=False)
    )
    return path


def write_rosbag2(path, entries, storage="MCAP", mode="NONE", version=9):
    store = Messages().store
    writer = rosbag2.Writer(path, version=version, storage_plugin=rosbag2.StoragePlugin[storage])
    writer.set_compression(rosbag2.CompressionMode[mode], rosbag2.CompressionFormat.ZSTD)
    writer.set_custom_data("serial", "0012")
    custom = {"msgdef": "uint8 width\n", "rihs01": "RIHS01_" + "0" * 64}
    with writer:
        connections = {
            name: writer.add_connection(
                name,
                kind,
                offered_qos_profiles=parse_qos(_qos(name)),
                **(custom if kind == CUSTOM_TYPE else {"typestore": store}),
            )
            for name, kind in _types(entries).items()
        }
        for entry in entries:
            writer.write(connections[entry.topic], entry.time_ns, entry.data)
    return path


def write_ros1(path, entries, compression=""):
    store = Messages(ros1=True).store
    writer = rosbag1.Writer(path)
    if compression:
        writer.set_compression(rosbag1.Writer.CompressionFormat[compression])
    with writer:
        connections = {
            name: writer.add_connection(
                name,
                kind,
                callerid="/driver",
                latching=int(name == "/tf_static"),
                **(
                    {"typestore": store} if kind in store.types else {"msgdef": "uint8 a", "md5sum": "0" * 32}
                ),
            )
            for name, kind in _types(entries).items()
        }
        for entry in entries:
            writer.write(connections[entry.topic], entry.time_ns, entry.data)
    return path


def _reader(path):
    return rosbag1.Reader(path) if path.suffix == ".bag" else rosbag2.Reader(path)


def read_entries(path):
    with _reader(path) as reader:
        return [Entry(each.topic, each.msgtype, time, bytes(data)) for each, time, data in reader.messages()]


def read_connections(path):
    """By topic: type, definition, hash, count, and QoS or latching."""
    with _reader(path) as reader:
        return {each.topic: each._replace(id=0, owner=None) for each in reader.connections}


def snapshot(path):
    """Every file at or below `path`, hidden ones too."""
    return {each: each.is_file() and each.read_bytes() for each in [path, *path.rglob("*")]}


def _ros2(write, **options):
    return lambda folder, frames=6: write(folder / "in", Messages().recording(frames), **options)


def _ros1(compression):
    return lambda folder, frames=6: write_ros1(
        folder / "in.bag", Messages(True).recording(frames), compression
    )


def _bare(storage):
    return lambda *arguments: next(_ros2(write_rosbag2, storage=storage)(*arguments).glob("in.*"))


FORMATS = {
    "humble": _ros2(write_humble),
    "humble-file": _ros2(write_humble, mode="FILE"),
    "humble-message": _ros2(write_humble, mode="MESSAGE"),
    "iron-sqlite": _ros2(write_rosbag2, storage="SQLITE3", version=8),
    "jazzy-sqlite": _ros2(write_rosbag2, storage="SQLITE3"),
    "jazzy-mcap": _ros2(write_rosbag2),
    "jazzy-mcap-chunks": _ros2(write_rosbag2, mode="STORAGE"),
    "jazzy-mcap-file": _ros2(write_rosbag2, mode="FILE"),
    "bare-mcap": _bare("MCAP"),
    "bare-sqlite": _bare("SQLITE3"),
    "ros1": _ros1(""),
    "ros1-lz4": _ros1("LZ4"),
    "ros1-bz2": _ros1("BZ2"),
}
"""Each writes `Messages.recording` into a folder, and returns the bag's path."""
