import threading
import time

import numpy as np
import pytest

from pyml_array.slices import SLICE_WORK, in_slices
from pyml_array.threads import free_threads, limited_to, parallel_for


@pytest.mark.parametrize("count", [0, 1, 1000])
@pytest.mark.parametrize("work_each", [1, 2**14, 2**20, 2**30])
def test_slices_cover_each_item_once_and_end_soon(count, work_each):
    pieces = []
    in_slices(count, work_each, lambda start, stop: pieces.append((start, stop)), unit=8)
    assert sorted(item for piece in pieces for item in range(*piece)) == list(range(count))
    for start, stop in pieces:
        assert start % 8 == 0
        assert (stop - start - 8) * work_each <= SLICE_WORK


def test_an_inner_loop_gets_threads_only_when_the_outer_one_runs_out(two_threads):
    free = np.zeros(10, int)
    parallel_for(10, lambda index: free.put(index, free_threads()))
    assert free.tolist() == [1] * 6 + [2] * 4
    assert free_threads() == 2


def test_n_jobs_binds_every_loop_in_its_block(two_threads):
    used = set()

    def note(index):
        used.add(threading.get_ident())
        time.sleep(0.002)

    with limited_to(1):
        parallel_for(2, lambda _: parallel_for(5, note))
    assert used == {threading.get_ident()}
