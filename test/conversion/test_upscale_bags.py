import dataclasses
import sqlite3
import struct
import subprocess
import sys
import tracemalloc
from collections import Counter
from contextlib import closing

import numpy as np
import pytest
import yaml
from mcap.reader import make_reader
from mcap.writer import CompressionType, IndexType, Writer
from rosbags import rosbag1
from rosbags.highlevel import AnyReader
from support.bag_builders import (
    CUSTOM_TYPE,
    DEPTH,
    FOCAL,
    FORMATS,
    HEIGHT,
    WIDTH,
    Entry,
    Messages,
    depth_frame,
    pixels_of,
    points_of,
    read_connections,
    read_entries,
    snapshot,
    write_humble,
    write_ros1,
    write_rosbag2,
)

from depthsr_ros.cli.main import main
from depthsr_ros.upscaler import Upscaler

NEW = ["/depthsr/image", "/depthsr/camera_info", "/depthsr/points", "/depthsr/mask"]
ros2 = Messages()


def upscale(source, target, *options):
    assert main(["upscale", str(source), str(target), *map(str, options)]) == 0
    return target


def information(bag):
    return yaml.safe_load((bag / "metadata.yaml").read_text())["rosbag2_bagfile_information"]


def by_topic(entries):
    return sorted(entries, key=lambda entry: entry.topic)


@pytest.mark.parametrize("kind", FORMATS)
def test_the_output_holds_the_input_and_the_nodes_topics(tmp_path, capsys, kind):
    source = FORMATS[kind](tmp_path)
    before = snapshot(source)
    target = upscale(source, tmp_path / f"out{source.suffix}", "--points", "--mask")
    assert capsys.readouterr().out == f"{target}: 6 frames written, 0 skipped, 6 clouds\n"
    assert snapshot(source) == before
    assert not list(tmp_path.glob(".*"))

    old, new = read_entries(source), read_entries(target)
    assert [entry for entry in new if entry.topic not in NEW] == old
    assert [entry.time_ns for entry in new] == sorted(entry.time_ns for entry in new)
    connections = read_connections(target)
    assert [connections.pop(topic).msgcount for topic in NEW] == [6] * 4
    assert connections == read_connections(source)

    messages, upscaler = Messages(ros1=source.suffix == ".bag"), Upscaler()
    for topic in NEW:
        times = [[entry.time_ns for entry in new if entry.topic == each] for each in (topic, DEPTH)]
        assert times[0] == times[1]
        assert [each.header for each in messages.read(new, topic)] == [
            each.header for each in messages.read(old, DEPTH)
        ]
    for index, (image, info, cloud, mask) in enumerate(
        zip(*(messages.read(new, topic) for topic in NEW), strict=True)
    ):
        expected = upscaler(depth_frame(index))
        np.testing.assert_array_equal(pixels_of(image), expected.depth)
        np.testing.assert_array_equal(pixels_of(mask), expected.mask)
        k = info.K if messages.ros1 else info.k
        assert (info.width, info.height, k[0], k[2]) == (2 * WIDTH, 2 * HEIGHT, 2 * FOCAL, WIDTH - 0.5)
        z = np.where(expected.depth, expected.depth / 1000, np.nan)
        np.testing.assert_allclose(points_of(cloud)[..., 2], z, atol=0.00051)  # The cloud is not rounded.
        z = points_of(cloud)[..., 2]
        np.testing.assert_allclose(
            points_of(cloud)[..., 0], z * (np.arange(2 * WIDTH) - k[2]) / k[0], atol=1e-5
        )


@pytest.mark.parametrize("kind", [kind for kind in FORMATS if not kind.startswith(("ros1", "bare"))])
def test_metadata_changes_only_by_the_new_topics(tmp_path, kind):
    source = FORMATS[kind](tmp_path)
    (source / "notes.txt").write_text("second run")
    target = upscale(source, tmp_path / "out")
    assert sorted(each.name for each in target.iterdir()) == sorted(each.name for each in source.iterdir())
    old, new = information(source), information(target)
    assert (
        new["message_count"]
        == sum(file["message_count"] for file in new["files"])
        == len(read_entries(target))
    )
    like = old["topics_with_message_count"][0]["topic_metadata"]
    for entry in [new["topics_with_message_count"].pop() for _ in range(2)]:
        assert {key: type(value) for key, value in entry["topic_metadata"].items()} == {
            key: type(value) for key, value in like.items()
        }
    for each in [old, new, *old["files"], *new["files"]]:
        del each["message_count"]
    assert new == old


def test_a_humble_bag_keeps_its_schema_and_rows(tmp_path):
    source = FORMATS["humble"](tmp_path)
    target = upscale(source, tmp_path / "out")
    for file in information(target)["files"]:
        dumps = []
        for bag in (source, target):
            with closing(sqlite3.connect(bag / file["path"])) as database:
                dumps.append(set(database.iterdump()))
        assert dumps[0] < dumps[1]
        assert all(
            line.startswith(('INSERT INTO "topics"', 'INSERT INTO "messages"'))
            for line in dumps[1] - dumps[0]
        )
        assert sum(line.startswith('INSERT INTO "messages"') for line in dumps[1]) == file["message_count"]


def test_old_metadata_names_its_files_by_the_new_folder(tmp_path):
    source = FORMATS["humble"](tmp_path)
    old = information(source) | {
        "version": 3,
        "relative_file_paths": ["in/recording_0.db3", "in/recording_1.db3"],
    }
    del old["files"]
    (source / "metadata.yaml").write_text(yaml.dump({"rosbag2_bagfile_information": old}))
    paths = information(upscale(source, tmp_path / "out"))["relative_file_paths"]
    assert paths == ["out/recording_0.db3", "out/recording_1.db3"]


@pytest.mark.parametrize("storage", ["MCAP", "SQLITE3"])
def test_a_storage_file_describes_the_new_topics_itself(tmp_path, storage):
    source = write_rosbag2(tmp_path / "in", [ros2.info(0), ros2.image(0)], storage)
    target = upscale(source, tmp_path / "out", "--points")
    (file,) = target.glob("in.*")
    if storage == "MCAP":
        with file.open("rb") as stream:
            text = next(make_reader(stream).iter_metadata()).metadata["serialized_metadata"]
    else:
        with closing(sqlite3.connect(file)) as database:
            (text,) = database.execute("SELECT metadata FROM metadata").fetchone()
    assert yaml.safe_load(text) == information(target)
    with AnyReader([target]) as reader:  # It decodes by the bag's own definitions, and checks their hashes.
        widths = [reader.deserialize(data, each.msgtype).width for each, _, data in reader.messages()]
    assert widths == [WIDTH] * 2 + [2 * WIDTH] * 3


@pytest.mark.parametrize(
    "options",
    [
        {"compression": CompressionType.LZ4},
        {"compression": CompressionType.ZSTD},
        {"compression": CompressionType.NONE},
        {"use_chunking": False},
        {
            "compression": CompressionType.NONE,
            "index_types": IndexType.NONE,
            "use_statistics": False,
            "repeat_channels": False,
            "repeat_schemas": False,
            "use_summary_offsets": False,
        },
    ],
)
def test_mcap_keeps_all_that_the_format_can_hold(tmp_path, options):
    source, entries = tmp_path / "in.mcap", ros2.recording()
    with source.open("wb") as file:
        writer = Writer(file, chunk_size=4000, **options)
        writer.start("ros2")
        channels = {}
        for topic, kind in {entry.topic: entry.type for entry in entries}.items():
            schema = (
                0
                if topic == "/tf_static"
                else writer.register_schema(kind, "unknown" * (kind == CUSTOM_TYPE), b"")
            )
            channels[topic] = writer.register_channel(topic, "cdr", schema, {"offered_qos_profiles": topic})
        for sequence, entry in enumerate(entries):
            writer.add_message(
                channels[entry.topic], entry.time_ns, entry.data, entry.time_ns - 123, sequence
            )
        writer.add_attachment(1, 2, "robot.urdf", "text/xml", b"<robot/>")
        writer.add_metadata("site", {"hall": "7"})
        writer.finish()

    def contents(path):
        with path.open("rb") as file:
            reader = make_reader(file, validate_crcs=True)
            summary = reader.get_summary()
            return {
                "messages": [
                    (
                        channel.topic,
                        channel.metadata,
                        schema and (schema.name, schema.encoding),
                        dataclasses.replace(message, channel_id=0),
                    )
                    for schema, channel, message in reader.iter_messages()
                    if channel.topic not in NEW
                ],
                "attachments": list(reader.iter_attachments()),
                "metadata": list(reader.iter_metadata()),
                "compression": {chunk.compression for chunk in summary.chunk_indexes if chunk.compression}
                if summary
                else set(),
            }, Counter(channel.topic for _, channel, _ in reader.iter_messages())

    kept, counts = contents(upscale(source, tmp_path / "out.mcap"))
    assert kept == contents(source)[0]
    assert counts["/depthsr/image"] == counts["/depthsr/camera_info"] == 6


@pytest.mark.parametrize(("kind", "name"), [("ros1", b"none"), ("ros1-lz4", b"lz4"), ("ros1-bz2", b"bz2")])
def test_ros1_keeps_its_compression(tmp_path, kind, name):
    written = upscale(FORMATS[kind](tmp_path), tmp_path / "out.bag").read_bytes()
    assert b"compression=" + name in written
    if name == b"lz4":  # ROS 1 demands independent blocks, a content checksum and no content size.
        assert written[written.index(b"\x04\x22\x4d\x18") + 4] == 0b01100100


def test_a_ros1_publisher_that_reconnected_loses_nothing(tmp_path):
    ros1, source = Messages(ros1=True), tmp_path / "in.bag"
    with rosbag1.Writer(source) as writer:
        for index in range(2):
            entry = ros1.image(index)
            connection = writer.add_connection(
                DEPTH, entry.type, typestore=ros1.store, callerid=f"/twin{index}"
            )
            writer.write(connection, entry.time_ns, entry.data)
    source.write_bytes(source.read_bytes().replace(b"/twin1", b"/twin0"))
    topics = Counter(entry.topic for entry in read_entries(upscale(source, tmp_path / "out.bag")))
    assert topics == {DEPTH: 2, "/depthsr/image": 2}


def test_bad_frames_are_copied_skipped_and_counted(tmp_path, capsys):
    garbled = dataclasses.replace(ros2.image(2), data=b"\0\1\0\0short")
    garbled_info = dataclasses.replace(ros2.info(3), data=b"")
    metres = depth_frame(shape=(21, 27)).astype(np.float32) / 1000
    entries = [
        ros2.image(0),
        ros2.colour(1, DEPTH),
        garbled,
        garbled_info,
        ros2.image(3, metres, encoding="32FC1"),
    ]
    new = read_entries(upscale(write_humble(tmp_path / "in", entries), tmp_path / "out"))
    output = capsys.readouterr().out
    assert "rgb8" in output and output.endswith("2 frames written, 2 skipped\n")
    assert [entry for entry in new if entry.topic not in NEW] == entries
    np.testing.assert_array_equal(pixels_of(ros2.read(new, "/depthsr/image")[1]), Upscaler()(metres).depth)


def test_the_calibration_follows_the_recording(tmp_path):
    entries = [ros2.image(0), ros2.info(1), ros2.image(1), ros2.info(2, focal=50), ros2.image(2)]
    source = write_humble(tmp_path / "in", entries)
    for name, options, focals in [
        ("a", [], [60, 60, 100]),
        ("b", ["--intrinsics", 40, 40, 16, 12], [80] * 3),
    ]:
        infos = ros2.read(read_entries(upscale(source, tmp_path / name, *options)), "/depthsr/camera_info")
        assert [info.k[0] for info in infos] == focals


@pytest.mark.parametrize(
    ("infos", "reason"), [([], "--intrinsics"), ([ros2.info(0, focal=0)], "not calibrated")]
)
def test_without_calibration_depth_flows_and_the_reason_is_given(tmp_path, capsys, infos, reason):
    source = write_humble(tmp_path / "in", [*infos, ros2.image(0), ros2.image(1)])
    new = read_entries(upscale(source, tmp_path / "out", "--points"))
    assert [entry.topic for entry in new if entry.topic in NEW] == ["/depthsr/image"] * 2
    output = capsys.readouterr()
    assert output.err.count(reason) == 1 and "0 clouds" in output.out


def test_a_parameter_file_shapes_the_cloud_and_options_override_it(tmp_path):
    parameters = tmp_path / "nav.yaml"
    parameters.write_text(
        "/**:\n  ros__parameters:\n    use_sim_time: true\n    image_transport: compressedDepth\n"
        "    scale: 4\n    input.unit_m: 5e-4\n"
        "    qos_overrides: {/depthsr/image: {publisher: {depth: 1}}}\n"
        "    cloud: {organised: false, max_rate_hz: 10, max_range_m: 0.75}\n"
    )
    source = FORMATS["humble"](tmp_path)
    new = read_entries(
        upscale(source, tmp_path / "out", "--points", "--params-file", parameters, "--scale", 1)
    )
    assert pixels_of(ros2.read(new, "/depthsr/image")[0]).shape == (HEIGHT, WIDTH)
    clouds = ros2.read(new, "/depthsr/points")
    assert [(cloud.height, cloud.is_dense) for cloud in clouds] == [(1, True)] * 2
    assert clouds[0].width > 80
    np.testing.assert_allclose(points_of(clouds[0])[..., 2], 0.5, atol=0.005)


def test_the_unit_of_a_realsense_sdk_recording_is_applied(tmp_path):
    ros1, sensor = Messages(ros1=True), "/device_0/sensor_0"
    entries = [
        Entry(f"{sensor}/option/Depth Units/value", "std_msgs/msg/Float32", 1, struct.pack("<f", 0.00025)),
        ros1.image(0, np.full((8, 8), 6000, np.uint16), f"{sensor}/Depth_0/image/data", "mono16"),
    ]
    new = read_entries(upscale(write_ros1(tmp_path / "in.bag", entries), tmp_path / "out.bag"))
    assert (pixels_of(ros1.read(new, "/depthsr/image")[0]) == 1500).all()


def test_two_cameras_take_two_passes(tmp_path, capsys):
    source = write_humble(tmp_path / "in", [ros2.image(0), ros2.image(1, topic="/rear/image")])
    first = upscale(source, tmp_path / "first", "--topic", DEPTH)
    assert main(["upscale", str(first), str(tmp_path / "second"), "--topic", "/rear/image"]) == 1
    assert "already holds /depthsr/image" in capsys.readouterr().err
    second = upscale(first, tmp_path / "second", "--topic", "/rear/image", "--node", "/rear/depthsr")
    assert list(read_connections(second)) == [DEPTH, "/rear/image", "/depthsr/image", "/rear/depthsr/image"]


@pytest.mark.parametrize("write", [write_humble, write_rosbag2, write_ros1])
def test_memory_does_not_grow_with_the_recording(tmp_path, write):
    messages, suffix, peaks = Messages(ros1=write is write_ros1), ".bag" * (write is write_ros1), []
    for run, frames in enumerate([1, 30, 120]):  # The first only warms up.
        entries = [messages.image(index, depth_frame(index, (200, 300))) for index in range(frames + 1)]
        source = write(tmp_path / f"in{run}{suffix}", entries)
        tracemalloc.start()
        upscale(source, tmp_path / f"out{run}{suffix}")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < peaks[1] + 3e6  # The further frames are 11 MB, and 43 MB upscaled.


def test_it_needs_no_ros(tmp_path):
    script = (
        "import sys; sys.modules['rclpy'] = None; from depthsr_ros.cli.main import main; sys.exit(main())"
    )
    command = [sys.executable, "-c", script, "upscale", FORMATS["jazzy-mcap"](tmp_path), tmp_path / "out"]
    assert b"6 frames written" in subprocess.check_output(command, timeout=300)


def test_ros_reads_the_new_messages(tmp_path):
    serialization, msg = pytest.importorskip("rclpy.serialization"), pytest.importorskip("sensor_msgs.msg")
    new = read_entries(upscale(FORMATS["humble"](tmp_path, 3), tmp_path / "out", "--points"))
    image, info, cloud = (
        serialization.deserialize_message(entry.data, getattr(msg, entry.type.split("/")[-1]))
        for entry in (next(entry for entry in new if entry.topic == topic) for topic in NEW[:3])
    )
    assert bytes(image.data) == Upscaler()(depth_frame()).depth.tobytes()
    assert (info.p[0], info.header.frame_id) == (2 * FOCAL, "optical")
    assert [(each.name, each.offset, each.datatype) for each in cloud.fields] == [
        (axis, 4 * index, msg.PointField.FLOAT32) for index, axis in enumerate("xyz")
    ]
    assert len(cloud.data) == cloud.row_step * cloud.height == 12 * 4 * WIDTH * HEIGHT


def test_the_new_messages_equal_the_live_nodes(tmp_path):
    node_rig = pytest.importorskip("node_rig")
    from rclpy.serialization import deserialize_message

    depth = depth_frame() + np.random.default_rng(0).integers(9, size=(HEIGHT, WIDTH), dtype=np.uint16)
    depth[18:20, 24:26] = 0
    source = write_humble(tmp_path / "in", [ros2.info(0), ros2.image(0, depth)])
    options = ["--points", "--mask", "--scale", 3, "--input.unit_m", 0.0005]
    recorded = {
        entry.topic: entry.data for entry in read_entries(upscale(source, tmp_path / "out", *options))
    }
    with node_rig.Rig() as rig:
        rig.upscaler({"scale": 3, "input.unit_m": 0.0005})
        camera = node_rig.Camera(rig, info=node_rig.info_for(HEIGHT, WIDTH, FOCAL))
        live = rig.connect(camera, rig.listen(node_rig.OUTPUTS), depth)
    for name, kind in node_rig.OUTPUTS.items():
        offline = deserialize_message(recorded[f"/depthsr/{name}"], kind)
        offline.header.stamp = live[name].header.stamp
        assert offline == live[name], name


def test_the_two_spot_bags_give_the_same_depth(tmp_path, shared_data):
    depths = []
    for name in ("spot_raw.bag", "spot_compressed.bag"):
        new = read_entries(upscale(shared_data / "bags" / name, tmp_path / name))
        assert [entry for entry in new if entry.topic not in NEW] == read_entries(shared_data / "bags" / name)
        (image,) = Messages(ros1=True).read(new, "/depthsr/image")
        depths.append(pixels_of(image))
    assert depths[0].shape == (480, 848) and depths[0].any()
    np.testing.assert_array_equal(*depths)


def test_the_realsense_sdk_bag_gives_a_cloud_unaided(tmp_path, shared_data):
    source, ros1 = shared_data / "bags" / "realsense_sdk.bag", Messages(ros1=True)
    new = read_entries(upscale(source, tmp_path / "out.bag", "--points"))
    assert by_topic(entry for entry in new if entry.topic not in NEW) == by_topic(read_entries(source))
    clouds, images = ros1.read(new, "/depthsr/points"), ros1.read(new, "/depthsr/image")
    assert len(clouds) == 2
    x, _, z = np.moveaxis(points_of(clouds[0]), 2, 0)
    assert np.isfinite(z).mean() > 0.3
    np.testing.assert_allclose(np.nan_to_num(z), pixels_of(images[0]) / 1000, atol=0.00051)
    np.testing.assert_allclose(x, z * ((np.arange(1280) - 0.5) / 2 - 331.38788) / 390.43146, atol=1e-4)
