import pytest
import yaml

from depthsr_ros.files.calibration import read_calibration
from depthsr_ros.geometry.camera import Camera

CALIBRATOR = """\
image_width: 640
image_height: 480
camera_name: depth
camera_matrix:
  rows: 3
  cols: 3
  data: [525.5,   0.  , 319.5,
           0.  , 526.5, 239.5,
           0.  ,   0.  ,   1.  ]
distortion_model: plumb_bob
distortion_coefficients:
  rows: 1
  cols: 5
  data: [0.1, -0.2, 1e-05, 0.0, 0.0]
rectification_matrix:
  rows: 3
  cols: 3
  data: [1, 0, 0, 0, 1, 0, 0, 0, 1]
projection_matrix:
  rows: 3
  cols: 4
  data: [520.5, 0, 318.5, 0, 0, 521.5, 238.5, 0, 0, 0, 1, 0]
"""
CAMERA = Camera(
    width=640,
    height=480,
    distortion_model="plumb_bob",
    d=(0.1, -0.2, 1e-5, 0, 0),
    k=(525.5, 0, 319.5, 0, 526.5, 239.5, 0, 0, 1),
    r=(1, 0, 0, 0, 1, 0, 0, 0, 1),
    p=(520.5, 0, 318.5, 0, 0, 521.5, 238.5, 0, 0, 0, 1, 0),
)


def echo(**changes):
    header = {"stamp": {"sec": 1, "nanosec": 2}, "frame_id": "depth"}
    roi = {"x_offset": 0, "y_offset": 0, "height": 0, "width": 0, "do_rectify": False}
    fields = {"header": header, **CAMERA.info_fields(), "binning_x": 0, "binning_y": 0, "roi": roi}
    return yaml.safe_dump(fields | changes, sort_keys=False) + "---\n"


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "camera.yaml").write_bytes(text.encode(encoding))
        return read_calibration(tmp_path / "camera.yaml")

    return read


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_both_formats_are_read_however_they_were_saved(read, encoding, newline):
    ros_1 = echo().replace("\nk:", "\nK:").replace("\nd:", "\nD:").replace("\np:", "\nP:")
    for text in (CALIBRATOR, echo(), ros_1, echo() * 500 + "header:\n  sta"):
        assert read(text.replace("\n", newline), encoding) == CAMERA


def test_an_echo_s_binning_is_folded_in(read):
    camera = read(echo(binning_x=2, binning_y=2))
    assert (camera.width, camera.height, camera.k[0]) == (320, 240, 262.75)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no camera_matrix"),
        ("just words", "no camera_matrix"),
        ("k: [1, 2", "not valid YAML"),
        ("[" * 5000, "not valid YAML"),
        (CALIBRATOR.replace("525.5", "525,5"), "camera_matrix holds 10 numbers"),
        (CALIBRATOR.replace("0.1,", "0,1,"), "distortion_coefficients holds 6 numbers"),
        (CALIBRATOR.replace("525.5", "fx"), "camera_matrix.*'fx'"),
        (CALIBRATOR.replace("525.5", "0"), "not calibrated"),
        (CALIBRATOR.replace("640", "640.5"), "image_width"),
        (CALIBRATOR.replace("image_width: 640\n", ""), "no image size"),
        (CALIBRATOR + "image_width: 320\n", "image_width a second time"),
        (echo(k=[525, 0, 0, 0, 525, 0, 320, 240, 1]), "transposed"),
    ],
    ids=lambda value: value[-20:],
)
def test_a_bad_file_gets_one_line_with_its_name_and_the_cause(read, text, cause):
    with pytest.raises(ValueError, match=f"camera.yaml: .*{cause}") as refusal:
        read(text)
    assert "\n" not in str(refusal.value)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(ValueError, match=r"absent\.yaml: No such file"):
        read_calibration(tmp_path / "absent.yaml")


def test_opencvs_first_line_is_passed_over(read):
    assert read("%YAML:1.0\n---\n" + CALIBRATOR) == CAMERA
