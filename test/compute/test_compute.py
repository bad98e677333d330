import multiprocessing
import threading
import time

import numpy as np
import pytest

from depthsr_ros.compute.planes import Planes, aligned, flagged_pixels
from depthsr_ros.compute.workers import Pass, Workers


def test_a_plane_is_lent_until_it_and_its_views_are_dropped():
    planes = Planes(5, 7)
    view = planes.interior(planes.new())
    other = planes.new()
    assert not np.shares_memory(view, other)
    address = view.ctypes.data
    del view
    assert planes.interior(planes.new()).ctypes.data == address


def test_aligned_arrays_start_on_a_cache_line():
    assert {aligned((size, 3)).ctypes.data % 64 for size in range(1, 40)} == {0}


@pytest.mark.parametrize("shape", [(1, 1), (5, 16), (7, 33)])
def test_flags_name_the_pixels_of_the_frame(shape):
    planes = Planes(*shape)
    np.testing.assert_array_equal(
        planes.coordinates(flagged_pixels(planes.inside)), np.indices(shape).reshape(2, -1)
    )


@pytest.mark.parametrize("threads", [1, 2, 5])
@pytest.mark.parametrize("count", [0, 1, 17, 1000])
def test_workers_cover_every_item_once(threads, count):
    parts = []
    Workers(threads).run(lambda start, stop: parts.append(range(start, stop)), count, least=4, most=100)
    assert sorted(item for part in parts for item in part) == list(range(count))
    assert all(len(part) <= 100 for part in parts)


@pytest.mark.parametrize("rows", [1, 49, 60, 97, 300])
@pytest.mark.parametrize("reaches", [[2], [2, 2, 4, 4, 10, 2], [9, 1, 1, 1]])
def test_passes_in_bands_give_what_one_after_another_do(rows, reaches):
    def add_neighbours(start, stop, source, target, reach):
        for row in range(start, stop):
            target[row] = source[max(row - reach, 0) : row + reach + 1].sum()

    expected, found = np.random.default_rng(0).random((1, 2, rows)).repeat(2, 0)
    for index, reach in enumerate(reaches):
        add_neighbours(0, rows, expected[index % 2], expected[1 - index % 2], reach)
    passes = [Pass(add_neighbours, (found[i % 2], found[1 - i % 2], n), n) for i, n in enumerate(reaches)]
    Workers(4).run_passes(passes, rows)
    np.testing.assert_array_equal(found, expected)


def test_an_error_in_any_part_reaches_the_caller_and_the_workers_go_on():
    def fail_late(start, stop):
        if stop == 100:
            raise KeyError("the last part")

    workers = Workers(2)
    for _ in range(20):
        with pytest.raises(KeyError, match="the last part"):
            workers.run(fail_late, 100, least=1)


def test_threads_end_with_their_workers():
    before = set(threading.enumerate())
    Workers(2).run(lambda start, stop: time.sleep(0.001), 100)
    for thread in set(threading.enumerate()) - before:
        thread.join(10)
        assert not thread.is_alive()


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_workers_serve_a_forked_child():
    workers, context = Workers(2), multiprocessing.get_context("fork")
    workers.run(lambda start, stop: None, 100)
    covered = context.Array("b", 100)

    def mark(start, stop):
        covered[start:stop] = [1] * (stop - start)

    child = context.Process(target=workers.run, args=(mark, 100))
    child.start()
    child.join(30)
    assert (child.exitcode, sum(covered)) == (0, 100)
