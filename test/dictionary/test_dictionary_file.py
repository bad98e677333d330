import numpy as np
import pytest

from depthsr_ros.dictionary.file import SHIPPED, load_dictionary
from depthsr_ros.training.settings import LearningSettings


@pytest.mark.parametrize("scale", [2, 3, 4])
def test_shipped_dictionaries_come_from_the_default_command(scale):
    dictionary = load_dictionary("", scale)
    assert (len(dictionary.low_atoms), dictionary.off_centre) == (1000, False)
    assert dictionary.training["source"] == {"kind": "generated"}
    assert LearningSettings(scale=scale).values().items() <= dictionary.training.items()


def test_shipped_dictionaries_are_small():
    assert 0 < sum(path.stat().st_size for path in SHIPPED.iterdir()) <= 10_000_000


def test_saving_loses_nothing_and_replaces_nothing_unasked(tmp_path):
    original, path = load_dictionary("", 2), tmp_path / "copy.npz"
    original.save(path)
    np.testing.assert_equal(vars(load_dictionary(path, 2)), vars(original))
    with pytest.raises((ValueError, OSError), match="exists"):
        load_dictionary("", 3).save(path)
    assert list(tmp_path.iterdir()) == [path]
    assert load_dictionary(path, 2).scale == 2


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"format_version": 2}, "format version is 2"),
        ({"scale": 3}, "high_atoms"),
        ({"scale": np.inf}, "infinity"),
        ({"shock_steps": 1000}, "out of range"),
        ({"leaves": np.full((32, 32), 1000)}, "does not exist"),
        ({"anchors": np.full((1000, 24), np.nan)}, "anchors is not a finite"),
        ({"training": np.array({"a": 1}, object)}, "allow_pickle"),
        ({"regressors": None}, "regressors"),
        ({"padding": np.zeros(70 << 20, np.uint8)}, "unpacks to more"),
    ],
)
def test_a_wrong_member_is_named(tmp_path, changes, words):
    with np.load(SHIPPED / "x2.npz") as stored:
        members = {name: value for name, value in {**stored, **changes}.items() if value is not None}
    np.savez(tmp_path / "changed.npz", **members)
    with pytest.raises(ValueError, match=words):
        load_dictionary(tmp_path / "changed.npz", 2)


def test_cut_off_and_corrupted_files_are_refused(tmp_path):
    whole, path = (SHIPPED / "x2.npz").read_bytes(), tmp_path / "damaged.npz"
    for at in np.random.default_rng(0).integers(2000, len(whole) - 2000, 10):
        for damaged in b"", whole[:at], whole[:at] + bytes(64) + whole[at + 64 :]:
            path.write_bytes(damaged)
            with pytest.raises(ValueError, match="damaged"):
                load_dictionary(path, 2)


def test_a_missing_file_and_a_wrong_scale_are_named(tmp_path):
    with pytest.raises(ValueError, match="does not exist"):
        load_dictionary(tmp_path / "none.npz", 2)
    with pytest.raises(ValueError, match="is for scale 4, but scale is 2"):
        load_dictionary(SHIPPED / "x4.npz", 2)
