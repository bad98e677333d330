import numpy as np
import pytest
from support.camera_messages import encoded

from depthsr_ros.base.atomic import atomic_output
from depthsr_ros.files.depth_files import read_depth, write_depth
from depthsr_ros.files.ply import write_ply

COUNTS = np.array([[0, 1, 65535], [1000, 2000, 3000]], np.uint16)
METRES = np.array([[np.nan, np.inf, -np.inf], [0.001, 1.2345678, 70]], np.float32)


@pytest.mark.parametrize(
    ("name", "depth"),
    [("tiefe ö.png", COUNTS), ("a.TIF", COUNTS), ("a.tiff", METRES), ("a.npy", COUNTS), ("a.NPY", METRES)],
)
def test_files_round_trip_exactly(tmp_path, name, depth):
    write_depth(tmp_path / name, depth)
    read = read_depth(tmp_path / name)
    assert read.dtype == depth.dtype
    np.testing.assert_array_equal(read, depth)


@pytest.mark.parametrize(
    "stored", [COUNTS.astype(">u2"), COUNTS.astype(int), COUNTS[..., None], METRES.astype(float)]
)
def test_arrays_as_scripts_save_them(tmp_path, stored):
    np.save(tmp_path / "a.npy", np.asfortranarray(stored))
    read = read_depth(tmp_path / "a.npy")
    assert read.dtype == (np.float32 if stored.dtype.kind == "f" else np.uint16)
    np.testing.assert_array_equal(read, stored.squeeze())


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.png", encoded(".png", np.ones((4, 4, 3), np.uint8)), "colour"),
        ("a.png", encoded(".png", np.ones((4, 4), np.uint8)), "8-bit"),
        ("a.png", encoded(".png", COUNTS)[:-20], "cut off"),
        ("a.png", b"", "neither PNG nor TIFF"),
        ("a.jpg", b"", "ends in"),
        ("a.npy", b"", "not a whole .npy"),
        ("a.npy", np.array([[{}]]), "not a whole .npy"),
        ("a.npy", np.ones((2, 2, 3)), "2-D"),
        ("a.npy", np.array([[70000]]), "65535"),
        ("a.npy", np.ones((1, 20000), np.uint16), "limit"),
        ("a.png", None, "No such file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_named_with_the_cause(tmp_path, name, content, cause):
    if isinstance(content, bytes):
        (tmp_path / name).write_bytes(content)
    elif content is not None:
        np.save(tmp_path / name, content)
    with pytest.raises(ValueError, match=f"{name}: .*{cause}"):
        read_depth(tmp_path / name)


def test_floats_are_not_squeezed_into_a_png(tmp_path):
    with pytest.raises(ValueError, match="tiff"):
        write_depth(tmp_path / "a.png", METRES)


def test_a_ply_holds_the_finite_points(tmp_path):
    write_ply(tmp_path / "a.ply", np.array([[[1, 2, 3], [np.nan] * 3, [4, 5, 6]]], np.float32))
    header, body = (tmp_path / "a.ply").read_bytes().split(b"end_header\n")
    assert header.startswith(b"ply\nformat binary_little_endian 1.0\nelement vertex 2\n")
    assert np.frombuffer(body, "<f4").tolist() == [1, 2, 3, 4, 5, 6]


@pytest.mark.parametrize("inner", ["", "part"], ids=["file", "folder"])
def test_an_output_appears_whole_and_replaces_only_when_asked(tmp_path, inner):
    target = tmp_path / "out.png"

    def write(text, overwrite=False, interrupt=False):
        with atomic_output(target, overwrite) as draft:
            assert draft.name == target.name and draft != target
            (draft / inner).parent.mkdir(exist_ok=True)
            (draft / inner).write_text(text)
            if interrupt:
                raise KeyboardInterrupt

    write("first")
    with pytest.raises(ValueError, match="already exists"):
        write("second")
    with pytest.raises(KeyboardInterrupt):
        write("third", overwrite=True, interrupt=True)
    assert (target / inner).read_text() == "first"
    write("fourth", overwrite=True)
    assert (target / inner).read_text() == "fourth"
    assert list(tmp_path.iterdir()) == [target]


def test_an_output_that_appeared_meanwhile_is_kept(tmp_path):
    with pytest.raises(ValueError, match="already exists"), atomic_output(tmp_path / "a") as draft:
        draft.write_text("ours")
        (tmp_path / "a").write_text("theirs")
    assert (tmp_path / "a").read_text() == "theirs"


def test_a_file_never_replaces_a_folder(tmp_path):
    (tmp_path / "a").mkdir()
    with pytest.raises(ValueError, match="folder"), atomic_output(tmp_path / "a", overwrite=True) as draft:
        draft.touch()
    assert (tmp_path / "a").is_dir()
