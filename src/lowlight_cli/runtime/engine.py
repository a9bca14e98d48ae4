"""Runs the model over a photo's tiles on all cores or a GPU, in bounded memory."""

import threading
from collections import deque
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from lowlight_cli.cores import usable_cores
from lowlight_cli.model.geometry import HALO
from lowlight_cli.model.tone import Tone
from lowlight_cli.runtime.compiled import Compiled, covers
from lowlight_cli.runtime.graph import Graph
from lowlight_cli.runtime.pixels import in_range
from lowlight_cli.runtime.stripes import row_offsets, without_offsets
from lowlight_cli.runtime.tiles import RESULT, Tile, cut_tiles
from lowlight_cli.runtime.treatment import Treatment
from lowlight_cli.settings import Mode
from lowlight_cli.store.weights import StoredWeights

if TYPE_CHECKING:
    from lowlight_cli.runtime.eager import Eager

CPU_TILE, GPU_TILE, SMALLEST_GPU_TILE = 1024, 2048, 256
MOST_WORKERS = 12  # each holds a tile's buffers

Targets = Mapping[str, np.ndarray]


class Engine:
    """Thread-safe. `mode` is None where nothing is to be restored."""

    def __init__(
        self, weights: StoredWeights, mode: Mode | None, device: str, tell: Callable[[str], None]
    ) -> None:
        self._weights, self._mode = weights, mode
        self._halo = HALO[mode] if mode else 0
        self.device, self.side = device, CPU_TILE if device == "cpu" else GPU_TILE
        self._tell = tell
        self.workers = min(usable_cores(), MOST_WORKERS)
        self._compiled = Compiled(weights, mode) if covers(weights, mode) else None
        self._regions, self._lock = Graph("regions", {}), threading.Lock()
        # Workers that each take a tile beat one pass on all cores. Torch gets a single thread:
        # it has its own on a CPU, which a caller's thread may have lost in a fork, and cuDNN plans
        # each convolution anew for every thread.
        self._pool = ThreadPoolExecutor(self.workers, "tile")
        self._torch_thread = ThreadPoolExecutor(1, "torch")
        if self._compiled:  # while the first photo is read
            self._pool.submit(self._compiled.prepare_to_expose)
            if device == "cpu":
                self._pool.submit(self._compiled.prepare_to_render)
        else:  # so that weights which torch refuses are refused now
            self._torch_thread.submit(lambda: self._eager).result()

    @cached_property
    def _eager(self) -> "Eager":
        from lowlight_cli.runtime.eager import Eager
        from lowlight_cli.store.modules import build_model

        model = build_model(self._weights)
        return Eager(model.illumination, model.restorer(self._mode) if self._mode else None)

    def expose(
        self, thumbnail: np.ndarray, frame: np.ndarray, scale: float
    ) -> tuple[Tone[np.ndarray], np.ndarray]:
        """Always on the CPU, so that every device exposes alike."""
        if self._compiled:
            return self._compiled.expose(thumbnail, frame, scale)
        return self._torch_thread.submit(self._eager.expose, thumbnail, frame, scale).result()

    def regions(self, frame: np.ndarray, scale: float) -> np.ndarray:
        """The second part of `expose` alone. It takes no weights."""
        with self._regions.borrowed() as regions:
            return regions(frame=frame, data_scale=scale)["grid"].copy()

    def render(self, pixels: np.ndarray, treatment: Treatment, targets: Targets) -> None:
        """Write each named picture into its array, which may be `pixels` itself."""
        running: deque[Future[None]] = deque()
        offsets = row_offsets(pixels, treatment.row_noise) if treatment.row_noise else None

        def render_tile(tile: Tile) -> None:
            if offsets is not None:
                rows = (tile.rows * len(pixels)).astype(int)
                tile = replace(tile, pixels=without_offsets(tile.pixels, offsets[rows]))
            self._render_tile(tile, treatment, targets)

        try:
            for tile in cut_tiles(Tile.whole(pixels), self.side, self._halo):
                if len(running) > 2 * self.workers:
                    running.popleft().result()
                running.append(self._pool.submit(render_tile, tile))
            while running:
                running.popleft().result()
        finally:
            for waiting in running:
                waiting.cancel()

    def _render_tile(self, tile: Tile, treatment: Treatment, targets: Targets) -> None:
        tile, pictures = replace(tile, pixels=in_range(tile.pixels)), None
        while pictures is None:
            device, side = self.device, self.side
            if max(tile.pixels.shape[:2]) > side + 2 * self._halo:  # cut before memory ran out
                pictures = {k: np.empty(tile.pixels.shape, v.dtype) for k, v in targets.items()}
                for part in cut_tiles(tile, side, self._halo):
                    self._render_tile(part, treatment, pictures)
                break
            try:
                pictures = self._run(tile, treatment, targets, device)
            except MemoryError:
                self._give_way(device, side)
        for name, target in targets.items():
            target[tile.place] = pictures[name][tile.core]

    def _run(
        self, tile: Tile, treatment: Treatment, targets: Targets, device: str
    ) -> dict[str, np.ndarray]:
        usual = device == "cpu" and set(targets) == {RESULT} and treatment.denoise <= 1
        if usual and self._compiled:
            return {RESULT: self._compiled.render(tile, treatment)}
        dtypes = {name: target.dtype for name, target in targets.items()}
        return self._torch_thread.submit(
            lambda: self._eager.render(tile, treatment, dtypes, device)
        ).result()

    def _give_way(self, device: str, side: int) -> None:
        with self._lock:
            if (device, side) != (self.device, self.side):
                return  # another worker already has
            if device == "cpu":
                raise MemoryError
            if side > SMALLEST_GPU_TILE:
                self.side = side // 2
                self._tell(f"{device} is out of memory; using tiles of {self.side} pixels")
            else:
                self.device, self.side = "cpu", CPU_TILE
                self._tell(f"{device} is out of memory; going on with the CPU")
