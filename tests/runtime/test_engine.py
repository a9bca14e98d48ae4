import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skimage import data

from lowlight_cli.model.cells import to_cells
from lowlight_cli.runtime import engine
from lowlight_cli.runtime.analysis import analyse
from lowlight_cli.runtime.arrays import thumbnail, to_tensor
from lowlight_cli.runtime.pixels import cell_by_cell, from_cells
from lowlight_cli.runtime.tiles import Tile, cut_tiles
from lowlight_cli.settings import Settings
from lowlight_cli.store.weights import read_weights

DARK = np.tile(data.chelsea() // 7, (2, 2, 1))


@given(
    st.integers(1, 150),
    st.integers(1, 150),
    st.sampled_from([16, 48, 64]),
    st.sampled_from([0, 16, 48]),
)
def test_tiles_cover_the_frame_once_and_never_see_a_result(height, width, side, halo):
    frame = np.zeros((height, width, 3), np.uint8)
    shapes = set()
    for tile in cut_tiles(Tile.whole(frame), side, halo):
        assert not tile.pixels.any()
        shapes.add(tile.pixels.shape[:2])
        for kept, placed, length, size in zip(
            tile.core, tile.place, tile.pixels.shape, frame.shape, strict=False
        ):
            assert length % 16 == (placed.start - kept.start) % 16 == 0
            assert length <= side + 2 * halo
            assert kept.start >= min(halo, placed.start)
            assert length - kept.stop >= min(halo, size - placed.stop)
        frame[tile.place] += tile.pixels[tile.core] + 1
    assert (frame == 1).all()
    assert len(shapes) == 1


@given(st.integers(0, 2**31), st.sampled_from([np.uint8, np.uint16]))
def test_the_quick_conversions_are_exact(seed, dtype):
    pixels = np.random.default_rng(seed).integers(0, np.iinfo(dtype).max, (16, 48, 3), dtype, True)
    planes = pixels.transpose(2, 0, 1).copy()
    cells = np.concatenate([cell_by_cell(plane).reshape(4, 12, 16) for plane in planes], 2)
    assert np.allclose(cells / np.iinfo(dtype).max, to_cells(to_tensor(pixels))[0].numpy())
    assert np.array_equal(from_cells(cells), pixels)


def test_a_thumbnail_keeps_what_lies_between_the_levels():
    pixels = (np.random.default_rng(0).random((2000, 3000, 3)) < 0.3).astype(np.uint8)
    assert 255 * thumbnail(pixels).median().item() == pytest.approx(0.3, abs=0.01)


def run(device):
    pixels, notices = DARK.copy(), []
    runner = engine.Engine(read_weights(), "fast", device, notices.append)
    runner.render(pixels, analyse(pixels, runner.expose, Settings()), {"result": pixels})
    return pixels, notices


@pytest.mark.parametrize(("room", "last_notice"), [(700**2, "tiles of 512"), (0, "with the CPU")])
def test_a_gpu_out_of_memory_shrinks_the_tile_and_then_gives_way(monkeypatch, room, last_notice):
    expected, _ = run("cpu")
    real = engine.Engine._run

    def small_gpu(self, tile, treatment, targets, device):
        if device != "cpu" and tile.pixels[..., 0].size > room:
            raise MemoryError
        return real(self, tile, treatment, targets, "cpu")

    monkeypatch.setattr(engine.Engine, "_run", small_gpu)
    found, notices = run("cuda:0")
    assert last_notice in notices[-1]
    assert np.abs(found.astype(int) - expected).max() <= 1


def test_workers_are_bounded_on_a_large_machine(monkeypatch):
    monkeypatch.setattr(engine, "usable_cores", lambda: 64)
    assert engine.Engine(read_weights(), None, "cpu", print).workers == engine.MOST_WORKERS
