"""The rgb topic: pairing, the coloured cloud, and colour that is of no use."""

import itertools

import numpy as np
import pytest
from support.node_rig import (
    RELIABLE,
    Camera,
    CompressedImage,
    Image,
    Rig,
    compressed_image,
    image_message,
    info_for,
    pixels,
    raw_image,
    rig_fixture,  # noqa: F401
    scene,
)
from support import bag_builders
from support.camera_messages import encoded

from depthsr_ros import Upscaler
from depthsr_ros.files.depth_files import write_depth
from depthsr_ros.nodes.harness.processes import node_command

GREY = 0x808080
STAMPS = itertools.count(100_000)


def picture(colour, shape=(48, 64)):
    return np.full((*shape, 3), colour, np.uint8)


def colours_of(cloud):
    fields = [(field.name, field.offset, field.datatype) for field in cloud.fields]
    assert fields == [("x", 0, 7), ("y", 4, 7), ("z", 8, 7), ("rgb", 12, 7)] and cloud.point_step == 16
    return set(np.frombuffer(cloud.data, "<u4")[3::4].tolist())


class Live:
    def __init__(self, rig, kind=Image):
        self.rig, self.node = rig, rig.upscaler(remaps={"rgb": "/colour"})
        self.camera, self.outputs = Camera(rig, info=info_for()), rig.listen(["image", "points"])
        self._publisher = rig.node.create_publisher(kind, "/colour", RELIABLE)
        self.first = rig.connect(self.camera, self.outputs)
        rig.until(self._publisher.get_subscription_count)

    def until(self, colours, condition):
        """Send (message, ns after the depth) pairs and then depth, until the outputs meet `condition`."""

        def attempt():
            stamp = next(STAMPS)
            for message, offset_ns in colours:
                message.header.stamp.sec, message.header.stamp.nanosec = divmod(
                    stamp * 10**9 + offset_ns, 10**9
                )
                self._publisher.publish(message)
            self.rig.pause(0.1)
            out = self.rig.through(self.camera, self.outputs, scene(), stamp)
            return out if condition(out) else None

        return self.rig.until(attempt, 20)


@pytest.fixture(scope="module")
def live():
    with Rig() as rig:
        yield Live(rig)


def test_depth_flows_before_any_colour_and_the_cloud_has_its_fields_already(live):
    assert colours_of(live.first["points"]) == {GREY}


def test_the_cloud_takes_the_colour_that_is_stamped_nearest(live):
    offsets_ms = {(1, 1, 1): -30, (250, 2, 3): 4, (3, 3, 3): 37}
    colours = [(image_message(picture(colour)), ms * 10**6) for colour, ms in offsets_ms.items()]
    live.until(colours, lambda out: colours_of(out["points"]) == {0xFA0203})
    report = live.rig.report(lambda report: report["message"] == "publishing")
    assert "rgb_guidance" in report


def in_frame(message, frame_id):
    message.header.frame_id = frame_id
    return message


@pytest.mark.parametrize(
    ("message", "offset_ms", "words"),
    [
        (in_frame(image_message(picture(9)), "elsewhere"), 0, "in the frame 'elsewhere'"),
        (image_message(picture(9, (36, 64))), 0, "another aspect"),
        (raw_image(bytes(9), encoding="rgb8", height=48, width=64, step=192), 0, "buffer is short"),
        (raw_image(bytes(9), encoding="rgb8", height=10**5, width=10**5, step=3 * 10**5), 0, "limit"),
        (image_message(picture(9)), -200, "0.200 s before the depth"),
    ],
    ids=["frame", "aspect", "malformed", "huge", "late"],
)
def test_unfit_colour_is_left_out_with_its_cause_and_depth_goes_on(live, message, offset_ms, words):
    reports = live.rig.reports["depthsr: depth"]
    out = live.until([(message, offset_ms * 10**6)], lambda _: reports and words in reports[-1]["message"])
    assert colours_of(out["points"]) == {GREY}
    np.testing.assert_array_equal(pixels(out["image"]), Upscaler()(scene()).depth)
    if not offset_ms:
        assert live.node.output.count(words) == 1


def test_the_fields_cannot_be_changed_while_running(live):
    assert "start-up" in live.rig.set({"rgb.enabled": False}).reason
    assert live.rig.set({"rgb.any_frame": True}).successful
    colours = [(in_frame(image_message(picture(9)[..., 0]), "infrared"), 0)]
    live.until(colours, lambda out: colours_of(out["points"]) == {0x090909})


def test_compressed_colour_is_found_by_its_type(rig):
    message = compressed_image("rgb8; png compressed bgr8", encoded(".png", picture((3, 2, 1))))
    Live(rig, CompressedImage).until([(message, 0)], lambda out: colours_of(out["points"]) == {0x010203})


def replayed_colours(rig, settings, image_topic, count):
    rig.upscaler({"rgb.enabled": True}, {"image": image_topic})
    clouds = rig.listen(["points"])["points"]
    rig.run(node_command("replay_node", settings))
    seen = set()

    def enough():
        while clouds:
            seen.update(colours_of(clouds.pop()) - {GREY})
        return len(seen) >= count

    rig.until(enough)
    return seen


def test_a_replayed_folder_colours_the_cloud(rig, tmp_path):
    for folder in "depth", "rgb":
        (tmp_path / folder).mkdir()
    write_depth(tmp_path / "depth/0.png", scene())
    (tmp_path / "rgb/0.png").write_bytes(encoded(".png", picture((3, 2, 1))))
    assert replayed_colours(rig, {"source": tmp_path, "rgb": "auto", "fx": 40}, "image", 1) == {0x010203}


def test_a_replayed_bag_colours_the_cloud(rig, tmp_path):
    settings = {"source": bag_builders.FORMATS["ros1"](tmp_path), "rgb": "/camera/color/image_raw"}
    assert replayed_colours(rig, settings, bag_builders.DEPTH, 6) == {0x010101 * index for index in range(6)}


def test_the_simulated_camera_colours_the_cloud(rig):
    assert len(replayed_colours(rig, {"width": 32, "height": 24, "rgb": "auto"}, "image", 100)) >= 100
