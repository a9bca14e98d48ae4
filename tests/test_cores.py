import threading
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lowlight_cli.cores import Cores


@given(st.integers(1, 5), st.integers(0, 20), st.integers(1, 6))
def test_each_item_is_done_once_on_no_more_threads_than_allowed(count, items, most):
    cores, done = Cores(count), []

    def work(item):
        time.sleep(0.001)
        done.append((item, threading.get_ident()))

    cores.spread(work, range(items), most)
    assert sorted(item for item, _ in done) == list(range(items))
    assert len({thread for _, thread in done}) <= min(count, most)
    assert all(cores.idle.acquire(False) for _ in range(count))


def test_an_idle_core_helps_and_a_busy_one_does_not():
    cores, meeting, threads = Cores(2), threading.Barrier(2, timeout=5), set()
    cores.spread(lambda _: meeting.wait(), range(2), 2)
    with cores.idle, cores.idle:
        cores.spread(lambda _: threads.add(threading.get_ident()), range(50), 2)
    assert threads == {threading.get_ident()}


def test_a_helpers_error_reaches_the_caller():
    meeting, caller = threading.Barrier(2, timeout=5), threading.get_ident()

    def work(_):
        meeting.wait()
        if threading.get_ident() != caller:
            raise MemoryError

    with pytest.raises(MemoryError):
        Cores(2).spread(work, range(2), 2)
