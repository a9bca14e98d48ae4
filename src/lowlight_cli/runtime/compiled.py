"""`model.forward` on the CPU, run by OpenVINO from the graphs that `export` makes of it.

OpenVINO fuses per-pixel arithmetic that takes torch dozens of passes, and imports far sooner.
"""

import json
import threading
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from functools import cache
from itertools import takewhile
from math import prod
from typing import Any

import cv2
import numpy as np
from cachetools import LRUCache, cached

from lowlight_cli.model.geometry import CELL, SMOOTH_SIDE
from lowlight_cli.model.tone import Tone
from lowlight_cli.runtime.banding import at_columns
from lowlight_cli.runtime.graph import GRAPHS, Graph, Run
from lowlight_cli.runtime.pixels import from_cells, into_cells, white_level
from lowlight_cli.runtime.tiles import CPU_TILE, Tile, canvas_side
from lowlight_cli.runtime.treatment import Treatment
from lowlight_cli.settings import Mode
from lowlight_cli.store.container import Arrays, require_shapes, under
from lowlight_cli.store.weights import ILLUMINATION, StoredWeights

SORTED = "brightness", "peaks"  # by NumPy, between the two graphs that expose a photo
CHUNK_ROWS = 64  # divided at a time, so that they stay in the cache
# A tone's fields that are 0 in a photo with nothing lit. Without both, a graph takes half the time.
UNLIT = "sparing", "edge_aware"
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


def _zeros_of(tone: Tone[np.ndarray]) -> tuple[str, ...]:
    """The first fields of UNLIT that are 0. Each such choice is a graph of its own."""
    return tuple(takewhile(lambda name: not getattr(tone, name).any(), UNLIT))


def _divide_into(
    divide: Run, cells: np.ndarray, ratios: np.ndarray, tile: Tile, treatment: Treatment
) -> None:
    """Fill in the reflectance, and the ratio at each cell's first green."""
    buffers, width = divide.buffers, tile.pixels.shape[1]
    buffers["planes"][...] = buffers["rows"][...] = buffers["columns"][...] = 0
    buffers["columns"][:width] = tile.columns
    given = treatment.tone._asdict() | {"grid": treatment.grid}
    if treatment.smooth is not None:
        given["smooth"] = at_columns(treatment.smooth, buffers["columns"])
    for name in given.keys() & buffers.keys():
        buffers[name][...] = given[name]
    for top in range(0, len(tile.rows), CHUNK_ROWS):
        rows = tile.rows[top : top + CHUNK_ROWS]
        used = np.s_[0, :, : len(rows), :width]
        buffers["rows"][: len(rows)] = rows
        cv2.split(tile.pixels[top : top + CHUNK_ROWS], list(buffers["planes"][used]))
        divide()
        band = slice(top // CELL, (top + CHUNK_ROWS) // CELL)
        into_cells(buffers["reflectance"][used], cells[band])
        ratios[band] = buffers["ratio"][0, 0, : len(rows) // CELL, : width // CELL]


class Compiled:
    """Thread-safe."""

    def __init__(self, weights: StoredWeights, mode: Mode | None) -> None:
        _require_exported_shapes(weights)

        def divide(dtype: np.dtype, width: int, banded: bool, zeros: tuple[str, ...]) -> Graph:
            constants = _white(dtype) | {name: np.zeros((), np.float32) for name in zeros}
            shapes = {"planes": [1, 3, CHUNK_ROWS, width], "rows": [CHUNK_ROWS], "columns": [width]}
            shapes |= {"smooth": [1, 5, SMOOTH_SIDE, width]} if banded else {}
            return Graph("deband" if banded else "divide", constants, shapes, {"planes": dtype})

        def restore(dtype: np.dtype, height: int, width: int) -> Graph:
            constants = under(f"restorers.{mode}.", weights.arrays) | _white(dtype)
            shapes = {"cells": [1, height, width, 3 * CELL**2], "ratios": [1, 1, height, width]}
            return Graph(mode or "plain", constants, shapes, {"levels": dtype})

        illumination = under(ILLUMINATION, weights.arrays)
        self._pool = Graph("pool", illumination, fused=False)
        self._expose = Graph("expose", illumination, fused=False)
        self._divide = cache(divide)
        cells_kept = PIXELS_KEPT[mode] // CELL**2
        kept: LRUCache = LRUCache(cells_kept, lambda graph: prod(graph.shapes["ratios"]))
        self._restore = cached(kept, lock=threading.Lock())(restore)
        self._canvases: list[np.ndarray] = []

    def prepare_to_expose(self, pool: Executor) -> None:
        self._expose.prepare(pool)
        self._pool.prepare(pool)

    def prepare_to_render(self, pool: Executor, shape: tuple[int, int], dtype: np.dtype) -> None:
        """Each call is for one more thread."""
        self._restore(dtype, *(canvas_side(size) // CELL for size in shape)).prepare(pool)

    def expose(self, thumbnail: np.ndarray, scale: float) -> Tone[np.ndarray]:
        with self._pool.borrowed() as pool, self._expose.borrowed() as expose:
            pooled = pool(thumbnail=thumbnail, data_scale=scale)
            given = {name: pooled[name] for name in pooled.keys() & expose.buffers.keys()}
            found = expose(**given, **{f"sorted_{it}": np.sort(pooled[it], None) for it in SORTED})
            return Tone(*(found[name].copy() for name in Tone._fields))

    def render(self, tile: Tile, treatment: Treatment) -> np.ndarray:
        """The tile's interior. It is restored in the corner of a canvas of one of a few shapes."""
        sizes = tile.pixels.shape[:2]
        height, width = (canvas_side(size) // CELL for size in sizes)
        down, across = (size // CELL for size in sizes)
        banded, zeros = treatment.smooth is not None, _zeros_of(treatment.tone)
        divider = self._divide(tile.pixels.dtype, CELL * width, banded, zeros)
        ratios = np.ones((height, width), np.float32)
        given: dict[str, Any] = {"noise": treatment.noise, "amount": treatment.denoise}
        with self._canvas(height, width) as cells:
            cells[down:] = cells[:, across:] = 0  # or the last photo would reach this one in `best`
            with divider.borrowed() as divide:
                _divide_into(divide, cells[:down, :across], ratios[:down, :across], tile, treatment)
            with self._restore(tile.pixels.dtype, height, width).borrowed() as restore:
                restore.share("cells", cells.reshape(1, height, width, -1))
                given["ratios"] = ratios
                found = restore(**{k: v for k, v in given.items() if k in restore.buffers})
                kept = tuple(slice(it.start // CELL, -(-it.stop // CELL)) for it in tile.interior)
                interior = from_cells(found["levels"][0][kept])
        return interior[tuple(slice(it.stop - it.start) for it in tile.interior)]

    @contextmanager
    def _canvas(self, height: int, width: int) -> Iterator[np.ndarray]:
        """Room for cells. A new array for each tile would cost its page faults."""
        try:
            room = self._canvases.pop()
        except IndexError:
            room = np.zeros(((CPU_TILE // CELL) ** 2, 3, CELL**2), np.float32)
        try:
            yield room[: height * width].reshape(height, width, 3, CELL**2)
        finally:
            self._canvases.append(room)
