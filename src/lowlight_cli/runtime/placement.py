"""Where tiles are rendered: it moves to a GPU when that pays, and back when memory runs out."""

import threading
from collections.abc import Callable
from concurrent.futures import Executor

from lowlight_cli.runtime.device import choose_device, may_have_gpu
from lowlight_cli.runtime.tiles import CPU_TILE, GPU_TILE

SMALLEST_GPU_TILE = 512
# Seconds, roughly as 0.1.0 took on an H200: starting torch and CUDA, each tile, and each pixel.
GPU_START, GPU_A_TILE, GPU_A_PIXEL = 7, 2e-3, 8e-9


class Placement:
    """`auto` starts on the CPU, and starts a GPU once that would have saved what starting costs."""

    def __init__(self, device: str, starter: Executor, tell: Callable[[str], None]) -> None:
        self._starter, self._tell, self._lock = starter, tell, threading.Lock()
        self._may_move, self._seconds_lost = device == "auto", 0.0
        self._move_to("cpu" if self._may_move else choose_device(device))

    def _move_to(self, device: str) -> None:
        self.current = device, CPU_TILE if device == "cpu" else GPU_TILE

    def count(self, seconds: float, pixels: int) -> None:
        """A tile has added these seconds to the run, on the CPU."""
        with self._lock:
            saved = seconds - GPU_A_TILE - GPU_A_PIXEL * pixels
            self._seconds_lost = max(0, self._seconds_lost + saved)
            if self._may_move and self._seconds_lost > GPU_START:
                self._may_move = False
                if may_have_gpu():  # the CPU goes on meanwhile
                    self._starter.submit(lambda: self._move_to(choose_device("auto")))

    def give_way(self, device: str, side: int) -> None:
        """Memory has run out there, with tiles of that side."""
        with self._lock:
            if (device, side) != self.current:
                return  # another worker already has
            if device == "cpu":
                raise MemoryError
            if side > SMALLEST_GPU_TILE:
                self.current = device, side // 2
                self._tell(f"{device} is out of memory; using tiles of {side // 2} pixels")
            else:
                self._move_to("cpu")
                self._tell(f"{device} is out of memory; going on with the CPU")
