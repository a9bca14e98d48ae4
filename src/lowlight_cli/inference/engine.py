"""Runs the model over a photo's tiles on all cores or a GPU, in bounded memory."""

import copy
import threading
from collections import deque
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
import torch

from lowlight_cli.cores import usable_cores
from lowlight_cli.inference.analysis import Treatment, analyse
from lowlight_cli.inference.arrays import from_cells, pixels_to_cells
from lowlight_cli.inference.device import restorer_precision
from lowlight_cli.inference.render import render
from lowlight_cli.inference.tiles import Tile, cut_tiles
from lowlight_cli.model.network import Illumination, Restorer

TILE_SIDE = {"cpu": 800, "cuda": 2048}
SMALLEST_GPU_TILE = 256
MOST_WORKERS = 12  # each holds a tile's tensors, and more would mostly wait for Python's lock

Targets = Mapping[str, np.ndarray]


class Engine:
    """Thread-safe. Its workers are single-threaded, which beats one multi-threaded pass."""

    def __init__(
        self, illumination: Illumination, restorer: Restorer | None, device: torch.device
    ) -> None:
        self.illumination = illumination  # stays on the CPU, so that every device exposes alike
        self.restorer = restorer and restorer.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.device, self.side = device, TILE_SIDE[device.type]
        self.notices: list[str] = []
        self._placed = {torch.device("cpu"): self.restorer}
        self._lock = threading.Lock()
        self.workers = min(usable_cores(), MOST_WORKERS)
        torch.get_num_threads()  # fixes this thread's count before the workers set theirs
        self._pool = ThreadPoolExecutor(self.workers, "tile", torch.set_num_threads, (1,))
        # cuDNN plans each convolution anew for every thread that runs it, so a GPU gets just one.
        self._gpu_feeder = ThreadPoolExecutor(1, "gpu")

    def analyse(self, pixels: np.ndarray, strength: float, denoise: float) -> Treatment:
        return self._pool.submit(analyse, pixels, self.illumination, strength, denoise).result()

    def fill(self, pixels: np.ndarray, treatment: Treatment, targets: Targets) -> None:
        """Write each named picture into its array, which may be `pixels` itself."""
        running: deque[Future[None]] = deque()
        try:
            for tile in cut_tiles(Tile.whole(pixels), self.side, self._halo):
                if len(running) > 2 * self.workers:
                    running.popleft().result()
                pool = self._gpu_feeder if self.device.type == "cuda" else self._pool
                running.append(pool.submit(self._fill_tile, tile, treatment, targets))
            while running:
                running.popleft().result()
        finally:
            for waiting in running:
                waiting.cancel()

    @property
    def _halo(self) -> int:
        return 0 if self.restorer is None else self.restorer.halo

    def _fill_tile(self, tile: Tile, treatment: Treatment, targets: Targets) -> None:
        pictures = None
        while pictures is None:
            device, side = self.device, self.side
            if max(tile.pixels.shape[:2]) > side + 2 * self._halo:  # cut before memory ran out
                pictures = {k: np.empty(tile.pixels.shape, v.dtype) for k, v in targets.items()}
                for part in cut_tiles(tile, side, self._halo):
                    self._fill_tile(part, treatment, pictures)
                break
            try:
                pictures = self._render(tile, treatment, targets, device)
            except torch.OutOfMemoryError:
                self._give_way(device, side)
        for name, target in targets.items():
            target[tile.place] = pictures[name][tile.core]

    @torch.inference_mode()
    def _render(
        self, tile: Tile, treatment: Treatment, targets: Targets, device: torch.device
    ) -> dict[str, np.ndarray]:
        with self._lock:
            if device not in self._placed:
                self._placed[device] = self.restorer and copy.deepcopy(self.restorer).to(device)
        rows, columns = (torch.from_numpy(p).to(device) for p in (tile.rows, tile.columns))
        cells, precision = pixels_to_cells(tile.pixels, device), restorer_precision(device)
        made = render(cells, rows, columns, treatment, self._placed[device], precision, targets)
        return {name: from_cells(made[name], target.dtype) for name, target in targets.items()}

    def _give_way(self, device: torch.device, side: int) -> None:
        with self._lock:
            if (device, side) != (self.device, self.side):
                return  # another worker already has
            if device.type == "cpu":
                raise MemoryError
            if side > SMALLEST_GPU_TILE:
                self.side = side // 2
                self.notices.append(f"{device} is out of memory; using tiles of {self.side} pixels")
            else:
                self.device, self.side = torch.device("cpu"), TILE_SIDE["cpu"]
                self.notices.append(f"{device} is out of memory; going on with the CPU")
