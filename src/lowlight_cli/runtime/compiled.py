"""`model.forward` on the CPU, run by OpenVINO from the graphs that `export` makes of it.

OpenVINO fuses per-pixel arithmetic that takes torch dozens of passes, and imports far sooner.
"""

import json
import threading
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from functools import cache
from math import prod
from typing import Any

import cv2
import numpy as np
from cachetools import LRUCache, cached

from lowlight_cli.model.geometry import CELL
from lowlight_cli.model.tone import Tone
from lowlight_cli.runtime.graph import GRAPHS, Graph
from lowlight_cli.runtime.pixels import cell_by_cell, from_cells, white_level
from lowlight_cli.runtime.tiles import CANVAS_SIDES, Tile, canvas_side
from lowlight_cli.runtime.treatment import Treatment
from lowlight_cli.settings import Mode
from lowlight_cli.store.container import Arrays, require_shapes, under
from lowlight_cli.store.weights import ILLUMINATION, StoredWeights

CHUNK = 4100  # cells divided at a time: they fit the cache, and at a power of two would collide
# A restorer holds buffers for each shape of canvas that is loaded, and FIDE's are large.
PIXELS_KEPT = {None: 6_000_000, Mode.FAST: 6_000_000, Mode.BEST: 2_700_000}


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

        self._expose = Graph("expose", under(ILLUMINATION, weights.arrays), fused=False)
        self._divide = cache(divide)
        cells_kept = PIXELS_KEPT[mode] // CELL**2
        kept: LRUCache = LRUCache(cells_kept, lambda graph: prod(graph.shapes["ratios"]))
        self._restore = cached(kept, lock=threading.Lock())(restore)
        self._canvases: list[np.ndarray] = []

    def prepare_to_expose(self, pool: Executor) -> None:
        self._expose.prepare(pool)

    def prepare_to_render(self, pool: Executor, shape: tuple[int, int], dtype: np.dtype) -> None:
        self._divide(dtype, False).prepare(pool)
        self._restore(dtype, *(canvas_side(size) // CELL for size in shape)).prepare(pool)

    def expose(self, thumbnail: np.ndarray, scale: float) -> Tone[np.ndarray]:
        with self._expose.borrowed() as expose:
            found = expose(thumbnail=thumbnail, data_scale=scale)
            return Tone(*(found[name].copy() for name in Tone._fields))

    def render(self, tile: Tile, treatment: Treatment) -> np.ndarray:
        """The tile's interior.

        It is restored on a canvas of one of a few shapes. Where the tile ends with the frame, it
        lies against the canvas's edge. Elsewhere its halo hides the rest of the canvas.
        """
        sizes = tile.pixels.shape[:2]
        height, width = (canvas_side(size) // CELL for size in sizes)
        top, left = (
            side - size // CELL if interior.start else 0
            for side, size, interior in zip((height, width), sizes, tile.interior, strict=True)
        )
        place = np.s_[top : top + sizes[0] // CELL, left : left + sizes[1] // CELL]
        with (
            self._restore(tile.pixels.dtype, height, width).borrowed() as restore,
            self._canvas(height, width) as cells,
        ):
            restore.share("cells", cells.reshape(1, height, width, -1))
            ratios = restore.buffers["ratios"][0, 0]
            ratios[...] = 1
            for around in (
                np.s_[:top],
                np.s_[place[0].stop :],
                np.s_[:, :left],
                np.s_[:, place[1].stop :],
            ):
                cells[around] = 0  # or a trace of the last photo would reach this one in `best`
            self._divide_into(cells[place], ratios[place], tile, treatment)
            given: dict[str, Any] = {"noise": treatment.noise, "amount": treatment.denoise}
            levels = restore(**{k: v for k, v in given.items() if k in restore.buffers})["levels"]
            kept = tuple(slice(it.start // CELL, -(-it.stop // CELL)) for it in tile.interior)
            interior = from_cells(levels[0][place][kept])
        return interior[tuple(slice(it.stop - it.start) for it in tile.interior)]

    @contextmanager
    def _canvas(self, height: int, width: int) -> Iterator[np.ndarray]:
        """Room for cells. A new array for each tile would cost its page faults."""
        try:
            room = self._canvases.pop()
        except IndexError:
            room = np.zeros(((CANVAS_SIDES[-1] // CELL) ** 2, 3, CELL**2), np.float32)
        try:
            yield room[: height * width].reshape(height, width, 3, CELL**2)
        finally:
            self._canvases.append(room)

    def _divide_into(
        self, cells: np.ndarray, ratios: np.ndarray, tile: Tile, treatment: Treatment
    ) -> None:
        """Fill in the reflectance, and the ratio at each cell's first green."""
        across, whole_cell = cells.shape[1], f"V{CELL**2 * cells.itemsize}"
        down = CHUNK // across  # rows of cells in a chunk
        with self._divide(tile.pixels.dtype, treatment.smooth is not None).borrowed() as divide:
            buffers = divide.buffers
            given = treatment.tone._asdict() | {"grid": treatment.grid, "smooth": treatment.smooth}
            for name in given.keys() & buffers.keys():
                buffers[name][...] = given[name]
            buffers["planes"][...] = buffers["rows"][...] = buffers["columns"][...] = 0

            def as_rows(values: np.ndarray) -> np.ndarray:
                return values[: down * across].reshape(down, across, -1)

            as_rows(buffers["columns"])[...] = tile.columns.reshape(across, CELL)
            rows, ratio = as_rows(buffers["rows"]), as_rows(buffers["ratio"][0, 1, 0, :: CELL**2])
            found = [as_rows(it[0].view(whole_cell))[..., 0] for it in buffers["reflectance"][0]]
            for top in range(0, len(cells), down):
                band, count = slice(CELL * top, CELL * (top + down)), min(down, len(cells) - top)
                planes = cv2.split(tile.pixels[band])
                for buffer, plane in zip(buffers["planes"][0, :, 0], planes, strict=True):
                    cell_by_cell(plane, buffer[: plane.size])
                rows[:count] = tile.rows[band].reshape(count, 1, CELL).repeat(across, 1)
                divide()
                for colour, values in enumerate(found):
                    cells[top : top + count].view(whole_cell)[:, :, colour, 0] = values[:count]
                ratios[top : top + count] = ratio[:count, :, 0]
