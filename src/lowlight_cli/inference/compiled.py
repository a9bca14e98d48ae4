"""The model on the CPU, run by OpenVINO from the graphs that `export` makes of the torch modules.

OpenVINO fuses per-pixel arithmetic that takes torch dozens of passes, and imports far sooner.
"""

import json
import threading
from collections.abc import Callable
from functools import lru_cache

import cv2
import numpy as np

from lowlight_cli.inference.analysis import Treatment
from lowlight_cli.inference.graph import GRAPHS, Graph
from lowlight_cli.inference.pixels import cell_by_cell, from_cells, white_level
from lowlight_cli.inference.tiles import Tile
from lowlight_cli.model.files import Arrays, under
from lowlight_cli.model.geometry import CELL
from lowlight_cli.model.stored import ILLUMINATION, StoredWeights
from lowlight_cli.settings import Mode

CHUNK = 4100  # cells divided at a time: they fit the cache, and at a power of two would collide
# A restorer is compiled for one shape of tile, and holds on to its buffers; FIDE's are large.
SHAPES_KEPT = {None: 4, Mode.FAST: 4, Mode.BEST: 2}


def covers(weights: StoredWeights, mode: Mode | None) -> bool:
    """Whether these weights belong to the architecture that the graphs were exported from."""
    ours, theirs = json.loads((GRAPHS / "architecture.json").read_bytes()), weights.architecture
    same_restorer = ours["restorers"].get(mode) == theirs["restorers"].get(mode)
    return bool(ours["widths"] == theirs["widths"] and same_restorer)


def _shared(make: Callable[..., Graph], kept: int = 1) -> Callable[..., Graph]:
    """A cache under a lock: threads that want one graph wait for it, and do not each compile it."""
    cached, lock = lru_cache(kept)(make), threading.Lock()

    def get(*key: object) -> Graph:
        with lock:
            return cached(*key)

    return get


def _white(dtype: np.dtype) -> Arrays:
    return {"white": np.array(white_level(dtype), np.float32)}


class Compiled:
    """Thread-safe."""

    def __init__(self, weights: StoredWeights, mode: Mode | None, workers: int) -> None:
        def restore(dtype: np.dtype, height: int, width: int) -> Graph:
            constants = under(f"restorers.{mode}.", weights.arrays) | _white(dtype)
            shapes = {"cells": [1, height, width, 3 * CELL**2], "ratios": [1, 1, height, width]}
            return Graph(mode or "plain", workers, constants, shapes, gives=dtype)

        self._expose = _shared(
            lambda: Graph("expose", workers, under(ILLUMINATION, weights.arrays))
        )
        self._gain = _shared(lambda: Graph("gain", workers, {}))
        self._restore = _shared(restore, SHAPES_KEPT[mode])
        self._own = threading.local()

    def prepare_to_expose(self) -> None:
        self._expose()

    def prepare_to_render(self) -> None:
        """Compile what nearly every photo needs, whatever its size."""
        self._gain()
        self._divide(np.dtype(np.uint8))

    def expose(self, thumbnail: np.ndarray, stops: float) -> list[np.ndarray]:
        return [found.copy() for found in self._expose()(thumbnail, np.array(stops, np.float32))]

    def _divide(self, dtype: np.dtype) -> Graph:
        """Each thread has its own: a shared one runs on another core, away from the chunk."""
        graphs: dict[np.dtype, Graph] = vars(self._own).setdefault("graphs", {})
        if dtype not in graphs:
            graphs[dtype] = Graph("divide", 1, _white(dtype), takes=dtype)
        return graphs[dtype]

    def _room_for(self, count: int) -> np.ndarray:
        """This thread's buffer of cells. A new one for each tile would cost its page faults."""
        if len(getattr(self._own, "cells", ())) < count:
            self._own.cells = np.empty((count, 3, CELL**2), np.float32)
        return np.asarray(self._own.cells[:count])

    def _divided(self, tile: Tile, treatment: Treatment) -> tuple[np.ndarray, np.ndarray]:
        """The reflectance as a row of cells, and the ratio at each one's first green."""
        coarse, *tone = treatment.tone
        (gain,) = self._gain()(coarse, tile.rows, tile.columns)
        divide = self._divide(tile.pixels.dtype)
        (planes, its_gain, *its_tone), (divided, ratio) = divide.buffers()
        for buffer, value in zip([planes, its_gain, *its_tone], [0, 1, *tone], strict=True):
            buffer[...] = value
        buffers = *planes.reshape(3, -1), its_gain.reshape(-1)
        cells = self._room_for(gain.size // CELL**2)
        ratios = np.empty(len(cells), np.float32)
        done, rows = 0, CELL * (CHUNK * CELL // len(tile.columns))
        for top in range(0, len(tile.rows), rows):
            band = *cv2.split(tile.pixels[top : top + rows]), gain[top : top + rows]
            for buffer, plane in zip(buffers, band, strict=True):
                buffer[: plane.size] = cell_by_cell(plane)
            count = band[0].size // CELL**2
            divide.run()
            cells[done : done + count] = divided[:count]
            ratios[done : done + count] = ratio[0, 1, 0, :: CELL**2][:count]
            done += count
        return cells, ratios

    def render(self, tile: Tile, treatment: Treatment) -> np.ndarray:
        height, width = (size // CELL for size in tile.pixels.shape[:2])
        cells, ratios = self._divided(tile, treatment)
        (levels,) = self._restore(tile.pixels.dtype, height, width)(
            cells.reshape(1, height, width, -1),
            ratios.reshape(1, 1, height, width),
            np.array(treatment.denoise, np.float32),
        )
        return from_cells(levels[0])
