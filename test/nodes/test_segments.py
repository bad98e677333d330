"""Which files in /dev/shm are taken for dead. This needs no ROS."""

import fcntl

from depthsr_ros.nodes.transport.segments import remove_dead_segments


def test_only_segments_whose_lock_is_free_are_removed(tmp_path):
    dead = [f"{domain}_0123456789abcdef{end}" for domain in ("fastdds", "fastrtps") for end in ("", "_el")]
    live = ["fastdds_aaaaaaaaaaaaaaaa", "fastdds_aaaaaaaaaaaaaaaa_el"]
    being_made, without_lock = "fastdds_bbbbbbbbbbbbbbbb_el", "fastdds_cccccccccccccccc"
    others = [
        being_made,
        without_lock,
        "fastdds_port7411",
        "fastdds_port7411_el",
        "fast_data",
        "fast_data_el",
    ]
    for name in dead + live + others:
        (tmp_path / name).touch()
    with (tmp_path / live[1]).open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        remove_dead_segments(tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == {*live, *others}
