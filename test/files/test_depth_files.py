import io
import tracemalloc
import zipfile

import cv2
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
    [
        ("tiefe ö.png", COUNTS),
        ("a.TIF", COUNTS),
        ("a.tiff", METRES),
        ("a.npy", COUNTS),
        ("a.NPY", METRES),
        ("a.pgm", COUNTS),
        ("a.pfm", METRES),
        ("a.npz", COUNTS),
        ("a.npz", METRES),
    ],
)
def test_files_round_trip_exactly(tmp_path, name, depth):
    write_depth(tmp_path / name, depth)
    read = read_depth(tmp_path / name)
    assert read.dtype == depth.dtype
    np.testing.assert_array_equal(read, depth)


@pytest.mark.parametrize(
    "stored",
    [COUNTS.astype(">u2"), COUNTS.astype(int), COUNTS[..., None], COUNTS[None, None], METRES.astype(float)],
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
        ("a.pgm", b"P5 2 1 255 ab", "8-bit"),
        ("a.pgm", b"P5 2 1 65535 abc", "cut off"),
        ("a.pgm", 2 * b"P5 2 1 65535 abcd", "more follows"),
        ("a.pgm", b"P5 60000 60000 65535 ab", "limit"),
        ("a.pfm", b"Pf\n60000 60000\n-1\nabcd", "limit"),
        ("a.pfm", b"Pf\n1 1\n-0.003922\nabcd", "scale -0.003922"),
        ("a.npz", b"PK", "not a whole .npz"),
        ("a.raw", b"ab", "a_metadata.csv is not beside"),
        ("a.exr", b"", "OpenEXR.*oiiotool"),
        ("a.h5", b"", "HDF5.*numpy.save"),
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


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a.pgm", b"P5\n# Kinect\n3 2\n65535\n" + COUNTS.astype(">u2").tobytes(), COUNTS),
        ("a.pgm", b"P5 1 1 4095\n\x05\xdc", [[1500]]),
        ("a.pgm", b"P2\r\n2 1\r\n10000\r\n1500 7\r\n", [[1500, 7]]),
        ("a.pfm", b"Pf\n3 2\n-1.0\n" + METRES[::-1].astype("<f4").tobytes(), METRES),
        ("a.pfm", b"Pf\n3 2\n1.000000\n" + METRES[::-1].astype(">f4").tobytes(), METRES),
    ],
)
def test_portable_maps_as_other_programs_write_them(tmp_path, name, content, expected):
    (tmp_path / name).write_bytes(content)
    np.testing.assert_array_equal(read_depth(tmp_path / name), expected)


def test_the_viewers_raw_file_is_read_by_its_table(tmp_path):
    table = "Frame Info: \r\nType,Depth\r\nFormat,Z16\r\nResolution x,3\r\nResolution y,2\r\n"
    (tmp_path / "a_Depth.raw").write_bytes(COUNTS.astype("<u2").tobytes())
    (tmp_path / "a_Depth_metadata.csv").write_text(table)
    np.testing.assert_array_equal(read_depth(tmp_path / "a_Depth.raw"), COUNTS)
    for old, new, cause in [("Z16", "Y16", "Y16"), ("x,3", "x,4", "takes 16"), ("x,3", "x,99999", "limit")]:
        (tmp_path / "a_Depth_metadata.csv").write_text(table.replace(old, new))
        with pytest.raises(ValueError, match=cause):
            read_depth(tmp_path / "a_Depth.raw")


def test_nothing_in_a_file_of_several_images_is_dropped(tmp_path):
    cv2.imwritemulti(str(tmp_path / "a.tiff"), 5 * [COUNTS])
    np.savez(tmp_path / "a.npz", depth=COUNTS, scale=0.25)
    for name, cause in [("a.tiff", "several pages"), ("a.npz", r"2 arrays \(depth, scale\)")]:
        with pytest.raises(ValueError, match=cause):
            read_depth(tmp_path / name)


@pytest.mark.parametrize(("shape", "kind"), [((30000, 30000), "<f8"), ((99, 99), "|S99999"), ((9, 9), "|O")])
def test_an_npz_is_refused_by_its_header(tmp_path, shape, kind):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": kind, "fortran_order": False, "shape": shape})
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as archive:
        archive.writestr("depth.npy", header.getvalue())
    tracemalloc.start()
    with pytest.raises(ValueError, match=r"limit|neither"):
        read_depth(tmp_path / "a.npz")
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 1 << 22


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
