"""`model.forward` on the CPU, run by OpenVINO from the graphs that `export` makes of it.

OpenVINO fuses per-pixel arithmetic that takes torch dozens of passes, and imports far sooner.
"""

import json
import threading
from functools import cache, lru_cache
from typing import Any

import cv2
import numpy as np

from lowlight_cli.model.geometry import CELL
from lowlight_cli.model.tone import Tone
from lowlight_cli.runtime.graph import GRAPHS, Graph
from lowlight_cli.runtime.pixels import cell_by_cell, from_cells, white_level
from lowlight_cli.runtime.tiles import Tile
from lowlight_cli.runtime.treatment import Treatment
from lowlight_cli.settings import Mode
from lowlight_cli.store.container import Arrays, require_shapes, under
from lowlight_cli.store.weights import ILLUMINATION, StoredWeights

CHUNK = 4100  # cells divided at a time: they fit the cache, and at a power of two would collide
# A restorer is compiled for one shape of tile, and holds on to its buffers; FIDE's are large.
SHAPES_KEPT = {None: 4, Mode.FAST: 4, Mode.BEST: 2}


@cache
def _exported() -> dict[str, Any]:
    """The "architecture" that the graphs were exported from, and its tensors' "shapes"."""
    return dict(json.loads((GRAPHS / "architecture.json").read_bytes()))


def covers(weights: StoredWeights, mode: Mode | None) -> bool:
    """Whether the graphs compute the architecture that these weights state."""
    ours, theirs = _exported()["architecture"], weights.architecture
    same_restorer = ours["restorers"].get(mode) == theirs["restorers"].get(mode)
    return bool(ours["illumination"] == theirs["illumination"] and same_restorer)


def _require_exported_shapes(weights: StoredWeights) -> None:
    """Check each part of the weights whose architecture the graphs know."""
    stated = {f"restorers.{mode}.": mode for mode in weights.architecture["restorers"]}
    known = (ILLUMINATION, *(part for part, mode in stated.items() if covers(weights, mode)))
    unknown = tuple(part for part in stated if part not in known)
    arrays = {name: array for name, array in weights.arrays.items() if not name.startswith(unknown)}
    shapes = {
        name: shape for name, shape in _exported()["shapes"].items() if name.startswith(known)
    }
    require_shapes(weights.path, arrays, shapes)


def _white(dtype: np.dtype) -> Arrays:
    return {"white": np.array(white_level(dtype), np.float32)}


class Compiled:
    """Thread-safe."""

    def __init__(self, weights: StoredWeights, mode: Mode | None) -> None:
        _require_exported_shapes(weights)

        def divide(dtype: np.dtype, banded: bool) -> Graph:
            return Graph("deband" if banded else "divide", _white(dtype), types={"planes": dtype})

        def restore(dtype: np.dtype, height: int, width: int) -> Graph:
            constants = under(f"restorers.{mode}.", weights.arrays) | _white(dtype)
            shapes = {"cells": [1, height, width, 3 * CELL**2], "ratios": [1, 1, height, width]}
            return Graph(mode or "plain", constants, shapes, {"levels": dtype})

        def blend(dtype: np.dtype, count: int) -> Graph:
            shapes = dict.fromkeys(("original", "enhanced"), (count,))
            return Graph("blend", _white(dtype), shapes, dict.fromkeys((*shapes, "mixed"), dtype))

        self._expose = Graph("expose", under(ILLUMINATION, weights.arrays))
        self._divide = cache(divide)
        self._restore, self._blend = (lru_cache(SHAPES_KEPT[mode])(g) for g in (restore, blend))
        self._own = threading.local()

    def prepare_to_expose(self) -> None:
        self._expose.prepare()

    def prepare_to_render(self) -> None:
        """Compile what nearly every photo needs, whatever its size."""
        self._divide(np.dtype(np.uint8), False).prepare()

    def expose(
        self, thumbnail: np.ndarray, frame: np.ndarray, scale: float
    ) -> tuple[Tone[np.ndarray], np.ndarray]:
        with self._expose.borrowed() as expose:
            found = expose(thumbnail=thumbnail, frame=frame, data_scale=scale)
            return Tone(*(found[name].copy() for name in Tone._fields)), found["grid"].copy()

    def render(self, tile: Tile, treatment: Treatment) -> np.ndarray:
        dtype, (height, width) = tile.pixels.dtype, (n // CELL for n in tile.pixels.shape[:2])
        cells, ratios = self._divided(tile, treatment)
        with self._restore(dtype, height, width).borrowed() as restore:
            restored = restore(
                cells=cells.reshape(1, height, width, -1),
                ratios=ratios.reshape(1, 1, height, width),
                noise=treatment.noise,
                amount=treatment.denoise,
            )
            enhanced = from_cells(restored["levels"][0])
        if treatment.blend < 1:
            with self._blend(dtype, enhanced.size).borrowed() as blend:
                pictures = {"original": tile.pixels.ravel(), "enhanced": enhanced.ravel()}
                enhanced.ravel()[:] = blend(**pictures, amount=treatment.blend)["mixed"]
        return enhanced

    def _room_for(self, count: int) -> np.ndarray:
        """This thread's buffer of cells. A new one for each tile would cost its page faults."""
        if len(getattr(self._own, "cells", ())) < count:
            self._own.cells = np.empty((count, 3, CELL**2), np.float32)
        return np.asarray(self._own.cells[:count])

    def _divided(self, tile: Tile, treatment: Treatment) -> tuple[np.ndarray, np.ndarray]:
        """The reflectance as a row of cells, and the ratio at each one's first green."""
        cells = self._room_for(len(tile.rows) * len(tile.columns) // CELL**2)
        ratios = np.empty(len(cells), np.float32)
        across = len(tile.columns) // CELL
        down = CHUNK // across  # rows of cells in a chunk
        with self._divide(tile.pixels.dtype, treatment.smooth is not None).borrowed() as divide:
            buffers = divide.buffers()
            given = treatment.tone._asdict() | {"grid": treatment.grid, "smooth": treatment.smooth}
            for name in given.keys() & buffers.keys():
                buffers[name][...] = given[name]
            rows, columns = buffers["rows"], buffers["columns"]
            buffers["planes"][...] = rows[...] = columns[...] = 0
            columns[: down * across] = np.tile(tile.columns, down).reshape(-1, CELL)
            for top in range(0, len(tile.rows), CELL * down):
                band = slice(top, top + CELL * down)
                planes = cv2.split(tile.pixels[band])
                for buffer, plane in zip(buffers["planes"].reshape(3, -1), planes, strict=True):
                    buffer[: plane.size] = cell_by_cell(plane)
                done, count = top // CELL * across, planes[0].size // CELL**2
                rows[:count] = tile.rows[band].reshape(-1, CELL).repeat(across, 0)
                divide.on_buffers()
                cells[done : done + count] = buffers["cells"][:count]
                ratios[done : done + count] = buffers["ratio"][0, 1, 0, :: CELL**2][:count]
        return cells, ratios
