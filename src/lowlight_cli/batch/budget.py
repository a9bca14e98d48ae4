"""How much memory the files that are under way may hold."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

_MB = 1 << 20


def memory_for(cores: int) -> int:
    return min(max(cores, 2) * 200 * _MB, 3072 * _MB)


class MemoryBudget:
    """Admits work in turn while it fits. Work larger than the whole budget runs alone."""

    def __init__(self, total: int) -> None:
        self._total = self._free = total
        self._turn = threading.Lock()
        self._freed = threading.Condition()

    @contextmanager
    def holding(self, amount: int) -> Iterator[None]:
        amount = min(amount, self._total)
        with self._turn, self._freed:
            self._freed.wait_for(lambda: self._free >= amount)
            self._free -= amount
        try:
            yield
        finally:
            with self._freed:
                self._free += amount
                self._freed.notify()
