import itertools
import json

import cv2
import numpy as np
import pytest
import yaml

from depthsr_ros import Stream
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
        (CALIBRATOR.replace("525.5", "nan"), "NaN"),
        ("525 0 n/a\n0 525 240\n0 0 1", "the matrix.*n/a"),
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


def test_an_echo_may_start_with_notices(read):
    lost = "A message was lost!!!\n\ttotal count change:1\n\ttotal count: 1---\n"
    waiting = "WARNING: topic [/camera_info] does not appear to be published yet\n"
    assert read(waiting + 2 * lost + echo() + lost) == CAMERA


K, D = np.reshape(CAMERA.k, (3, 3)), list(CAMERA.d)
SIZE = {"width": 640, "height": 480}
FOCAL = {"fx": 525.5, "fy": 526.5, "cx": 319.5, "cy": 239.5}
KALIBR = """\
cam0:
  T_cam_imu: [[0.1, 0.9], [0.9, 0.1]]
  cam_overlaps: [1, 2]
  camera_model: pinhole
  distortion_coeffs: [0.1, -0.2, 1.0e-05, 0.0]
  distortion_model: radtan
  intrinsics: [525.5, 526.5, 319.5, 239.5]
  resolution: [640, 480]
  rostopic: /ir/image
  timeshift_cam_imu: 0.004
"""


def opencv(suffix, **entries):
    storage = cv2.FileStorage(suffix, cv2.FILE_STORAGE_WRITE | cv2.FILE_STORAGE_MEMORY)
    for name, value in entries.items():
        storage.write(name, np.array(value) if isinstance(value, list) else value)
    return storage.releaseAndGetString()


def geometry(camera):
    camera = camera.sized(640, 480)
    return camera.width, camera.height, camera.distortion_model, camera.k, camera.d


@pytest.mark.parametrize(
    "text",
    [
        *(
            opencv(".yaml", camera_matrix=K, **{name: D}, rms=0.21, nr_of_frames=25, square_size=0.03)
            for name in (
                "dist_coeffs",
                "distCoeffs",
                "dist",
                "D",
                "dist_coeff",
                "distortion",
                "DistortionCoefficients",
            )
        ),
        opencv(".xml", image_width=640, image_height=480, camera_matrix=K, distortion_coefficients=D),
        opencv(".json", mtx=K, dist=D, fisheye_model=0),
        opencv(".yaml", cameraMatrix=K, distortionCoefficients=D, rotation=np.eye(3), projection=np.eye(4)),
        KALIBR,
        json.dumps({"mtx": K.tolist(), "dist": [D], "ret": 0.3}),
        json.dumps(
            {**SIZE, **FOCAL, "coeffs": D, "model": "distortion.inverse_brown_conrady", "depth_scale": 0.001}
        ),
        yaml.safe_dump({"camera": {"intrinsics": FOCAL, "distortion": {"k1": 0.1, "k2": -0.2, "p1": 1e-5}}}),
        "".join(
            f"Camera.{name}: {value}\n"
            for name, value in {**FOCAL, "k1": 0.1, "k2": -0.2, "p1": 1e-5}.items()
        ),
    ],
    ids=itertools.count(),
)
def test_other_programs_layouts_give_the_same_camera(read, text):
    assert geometry(read(text)) == geometry(CAMERA)


@pytest.mark.parametrize(
    "text",
    [
        json.dumps({**SIZE, "intrinsic_matrix": K.T.ravel().tolist()}, indent="\t"),
        json.dumps(
            {"extrinsic": [0.5] * 16, "intrinsic": {**SIZE, "intrinsic_matrix": K.T.ravel().tolist()}}
        ),
        "# K\n5.255e+02\t0\t319.5\n0\t526.5\t239.5\n0\t0\t1\n",
        "525.5,0,319.5\n0,526.5,239.5\n0,0,1",
        "525.5 0 319.5 0\n0 526.5 239.5 0\n0 0 1 0\n0 0 0 1\n",
        str(K),
        '"525.5";"0";"319.5"\n"0";"526.5";"239.5"\n"0";"0";"1"\n',
    ],
    ids=itertools.count(),
)
def test_layouts_without_lens_terms(read, text):
    assert geometry(read(text)) == geometry(Camera.pinhole(640, 480, *FOCAL.values()))


@pytest.mark.parametrize(
    ("entries", "cause"),
    [
        ({"verzeichnung": D}, "verzeichnung is not understood"),
        ({"kappa": -0.2}, "kappa is not understood"),
        ({"lens": {"a": 1}}, "lens.a is not understood"),
        ({"radial_distortion": [0.1, 0.2]}, "radial_distortion is not understood"),
        ({"distortion_updated": "see the other file"}, "distortion_updated is not understood"),
        ({"flip": True}, "flip is not understood"),
        ({"depth_scale": 4000}, "depth_scale.*input.unit_m"),
        ({"dist": D, "d": [0] * 5}, "dist and d differ"),
        ({"dist": D, "k1": 0.3}, "dist differs from k1"),
        ({"dist": [0.1, 0.2]}, "dist holds 2 numbers"),
        ({"D": [0.1, 0.2, 0.3, 0.4]}, "either lens model"),
        ({"k1": 0.1, "k4": 0.4}, "either lens model"),
        ({"camera_model": "omni"}, "omni"),
        ({"fx": 500}, "fx differs"),
        ({"K": [0.8, 0, 0.5, 0, 1.1, 0.5, 0, 0, 1]}, "in pixels"),
        ({"K": (K / 2).tolist()}, "ends in 0.5"),
        (
            {"K": [481.2, 0, 319.5, 0, -480, 239.5, 0, 0, 1]},
            r"negative focal length \(-480\).*drop the minus",
        ),
    ],
)
def test_what_could_change_the_geometry_is_refused_by_name(read, entries, cause):
    with pytest.raises(ValueError, match=cause):
        read(json.dumps({**SIZE, "K": K.tolist(), **entries}))


def test_one_of_several_cameras_is_chosen_by_name(read, tmp_path):
    with pytest.raises(ValueError, match="cam0, cam1; choose"):
        read(KALIBR + KALIBR.replace("cam0", "cam1").replace("radtan", "equidistant"))
    assert read_calibration(f"{tmp_path}/camera.yaml#cam1").distortion_model == "equidistant"
    assert geometry(read_calibration(f"{tmp_path}/camera.yaml#cam0")) == geometry(CAMERA)


def test_lens_terms_beyond_the_size_limit_are_not_dropped(read):
    with pytest.raises(ValueError, match="over the limit"):
        read(f"---\nK: {K.tolist()}\n" + "# A long story.\n" * 20_000 + f"D: {D}\n")


def test_a_calibration_without_a_size_serves_only_images_that_it_could_be_of(tmp_path):
    np.savetxt(tmp_path / "k.txt", [[30, 0, 15.5], [0, 30, 11.5], [0, 0, 1]])
    stream, wall = Stream(input={"calibration": str(tmp_path / "k.txt")}), np.full((48, 64), 2000, np.uint16)
    assert "add its width and height" in stream(wall).camera_problem
    assert stream(wall[:24, :32]).camera == Camera.pinhole(64, 48, 60, 60, 31.5, 23.5)
