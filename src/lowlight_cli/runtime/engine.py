"""Runs the model over a photo's tiles on all cores or a GPU, in bounded memory."""

import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import cv2
import numpy as np

from lowlight_cli.cores import shared_cores
from lowlight_cli.model.geometry import HALO
from lowlight_cli.model.tone import Tone
from lowlight_cli.runtime.compiled import Compiled, covers
from lowlight_cli.runtime.graph import Graph
from lowlight_cli.runtime.pixels import in_range, keep_freed_memory
from lowlight_cli.runtime.placement import Placement
from lowlight_cli.runtime.stripes import row_offsets, without_offsets
from lowlight_cli.runtime.tiles import RESULT, Tile, Tiling
from lowlight_cli.runtime.treatment import Treatment
from lowlight_cli.settings import Mode
from lowlight_cli.store.weights import StoredWeights

if TYPE_CHECKING:
    from lowlight_cli.runtime.eager import Eager

MOST_WORKERS = 12  # each holds a tile's buffers

OutputArrays = Mapping[str, np.ndarray]


class Engine:
    """Thread-safe. `mode` is None where nothing is to be restored."""

    def __init__(
        self, weights: StoredWeights, mode: Mode | None, device: str, tell: Callable[[str], None]
    ) -> None:
        keep_freed_memory()
        self._weights, self._mode = weights, mode
        self._halo = HALO[mode]
        self.cores = shared_cores()
        self.workers = min(self.cores.count, MOST_WORKERS)
        self._room = threading.Semaphore(self.workers)
        # Torch gets a single thread: it has its own on a CPU, which a caller's thread may have
        # lost in a fork, and cuDNN plans each convolution anew for every thread.
        self._torch_thread = ThreadPoolExecutor(1, "lowlight-torch")
        self._placement = Placement(device, self._torch_thread, tell)
        self._loader = ThreadPoolExecutor(min(self.workers, 4), "lowlight-graph")
        self._first_photo = threading.Lock()
        self._compiled = Compiled(weights, mode) if covers(weights, mode) else None
        self._regions = Graph("regions", {})
        if self._compiled:  # while the first photo is read
            self._compiled.prepare_to_expose(self._loader)
        else:  # so that weights which torch refuses are refused now
            self._torch_thread.submit(lambda: self._eager).result()

    @cached_property
    def _eager(self) -> Eager:
        from lowlight_cli.runtime.eager import Eager
        from lowlight_cli.store.modules import build_model

        model = build_model(self._weights)
        return Eager(model.illumination, model.restorer(self._mode) if self._mode else None)

    def expect(self, pixels: np.ndarray) -> None:
        """Load what the first photo's tiles need while it is analysed."""
        device, side = self._placement.current
        if self._first_photo.acquire(False) and self._compiled and device == "cpu":
            tiling = Tiling.of(pixels.shape, side, self._halo)
            for _ in range(min(len(tiling), self.workers)):
                self._compiled.prepare_to_render(self._loader, tiling.shape, pixels.dtype)

    def expose(self, thumbnail: np.ndarray, scale: float) -> Tone[np.ndarray]:
        """Always on the CPU, so that every device exposes alike."""
        if self._compiled:
            return self._compiled.expose(thumbnail, scale)
        return self._torch_thread.submit(self._eager.expose, thumbnail, scale).result()

    def regions(self, thumbnail: np.ndarray, scale: float) -> np.ndarray:
        with self._regions.borrowed() as regions:
            return regions(thumbnail=thumbnail, data_scale=scale)["grid"].copy()

    def render(
        self,
        pixels: np.ndarray,
        treatment: Treatment,
        targets: OutputArrays,
        may_halve: bool = False,
    ) -> None:
        """Write each named picture into its array, which may be `pixels` itself.

        A small photo that `may_halve` is cut in two: that is more work, and is done sooner.
        """
        offsets = row_offsets(pixels, treatment.row_noise) if treatment.row_noise else None

        def render_tile(tile: Tile) -> None:
            if offsets is not None:
                rows = (tile.rows * len(pixels)).astype(int)
                tile = replace(tile, pixels=without_offsets(tile.pixels, offsets[rows]))
            with self._room:
                self._render_tile(replace(tile, pixels=in_range(tile.pixels)), treatment, targets)

        device, side = self._placement.current
        # FIDE sees a little beyond its halo, and a result must not depend on the caller.
        halved = may_halve and device == "cpu" and self.workers > 1 and self._mode != Mode.BEST
        tiling = Tiling.of(pixels.shape, side, self._halo, halved)
        tiles = tiling.cut(Tile.whole(pixels))
        self.cores.spread(render_tile, tiles, min(len(tiling), self.workers))

    def _render_tile(self, tile: Tile, treatment: Treatment, targets: OutputArrays) -> None:
        device, side = self._placement.current
        if max(tile.pixels.shape[:2]) > side:  # cut before memory ran out
            whole = {name: np.empty(tile.pixels.shape, it.dtype) for name, it in targets.items()}
            for part in Tiling.of(tile.pixels.shape, side, self._halo).cut(tile):
                self._render_tile(part, treatment, whole)
            interiors = {name: picture[tile.interior] for name, picture in whole.items()}
        else:
            try:
                interiors = self._run(tile, treatment, targets, device)
            except MemoryError:
                self._placement.give_way(device, side)
                return self._render_tile(tile, treatment, targets)
            if RESULT in interiors and (share := treatment.blend) < 1:
                original = tile.pixels[tile.interior]
                interiors[RESULT] = cv2.addWeighted(
                    original, 1 - share, interiors[RESULT], share, 0
                )
        for name, target in targets.items():
            target[tile.place] = interiors[name]

    def _run(
        self, tile: Tile, treatment: Treatment, targets: OutputArrays, device: str
    ) -> dict[str, np.ndarray]:
        """The interior of each named picture."""
        start = time.perf_counter()
        usual = device == "cpu" and set(targets) == {RESULT} and treatment.denoise <= 1
        if usual and self._compiled:
            interiors = {RESULT: self._compiled.render(tile, treatment)}
        else:
            dtypes = {name: target.dtype for name, target in targets.items()}
            interiors = self._torch_thread.submit(
                lambda: self._eager.render(tile, treatment, dtypes, device)
            ).result()
        if device == "cpu":
            seconds = (time.perf_counter() - start) / self.workers
            self._placement.count(seconds, tile.pixels.size // 3)
        return interiors
