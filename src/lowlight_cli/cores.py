"""How many processor cores this process may use, and sharing them among its threads."""

import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import cache

from loky import cpu_count


def usable_cores() -> int:
    """The core count within CPU affinity, container quotas and `limit_cores`."""
    return int(cpu_count())


def limit_cores(count: int) -> None:
    """Call it before torch is imported."""
    os.environ["LOKY_MAX_CPU_COUNT"] = str(count)
    os.environ["OMP_NUM_THREADS"] = str(usable_cores())


class Cores:
    """A thread that computes for a batch holds one of `idle`. The rest help whoever has work."""

    def __init__(self, count: int) -> None:
        self.count, self.idle = count, threading.Semaphore(count)
        self._helpers = ThreadPoolExecutor(count, "lowlight-helper")

    def spread[Item](
        self, work: Callable[[Item], object], items: Iterable[Item], most: int
    ) -> None:
        """Work through the items in this thread, and in up to `most` in all as cores are idle."""
        waiting, lock, stopped = iter(items), threading.Lock(), threading.Event()
        helping: list[Future[None]] = []

        def take() -> Item | None:
            with lock:
                return None if stopped.is_set() else next(waiting, None)

        def help_out() -> None:
            try:
                while (item := take()) is not None:
                    work(item)
            finally:
                stopped.set()
                self.idle.release()

        try:
            while (item := take()) is not None:
                while len(helping) + 1 < min(most, self.count) and self.idle.acquire(False):
                    helping.append(self._helpers.submit(help_out))
                work(item)
        finally:
            stopped.set()
            wait(helping)
        for helper in helping:
            helper.result()


def shared_cores() -> Cores:
    return _cores_of(os.getpid(), usable_cores())


@cache
def _cores_of(process: int, count: int) -> Cores:
    """Each process has its own, since threads do not survive a fork."""
    return Cores(count)
