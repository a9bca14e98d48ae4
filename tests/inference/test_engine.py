import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from skimage import data

from lowlight_cli.inference import engine
from lowlight_cli.inference.arrays import from_cells, pixels_to_cells, thumbnail, to_tensor
from lowlight_cli.inference.tiles import Tile, cut_tiles
from lowlight_cli.metrics import psnr
from lowlight_cli.model.cells import to_cells
from lowlight_cli.model.weights import load_weights

CPU = torch.device("cpu")
DARK = np.tile(data.chelsea() // 7, (2, 2, 1))


@given(
    st.integers(1, 150),
    st.integers(1, 150),
    st.sampled_from([16, 48, 64]),
    st.sampled_from([0, 16, 48]),
)
def test_tiles_cover_the_frame_once_and_never_see_a_result(height, width, side, halo):
    frame = np.zeros((height, width, 3), np.uint8)
    for tile in cut_tiles(Tile.whole(frame), side, halo):
        assert not tile.pixels.any()
        assert tile.pixels.shape[0] % 16 == tile.pixels.shape[1] % 16 == 0
        frame[tile.place] += tile.pixels[tile.core] + 1
    assert (frame == 1).all()


@given(st.integers(0, 2**31), st.sampled_from([np.uint8, np.uint16]))
def test_the_quick_conversions_are_exact(seed, dtype):
    pixels = np.random.default_rng(seed).integers(0, np.iinfo(dtype).max, (16, 48, 3), dtype, True)
    cells = pixels_to_cells(pixels, CPU)
    assert torch.allclose(cells, to_cells(to_tensor(pixels)))
    assert np.array_equal(from_cells(cells, pixels.dtype), pixels)
    assert set(np.unique(from_cells(1e3 * (cells > 0.5) - 9, pixels.dtype))) == {
        0,
        np.iinfo(dtype).max,
    }


def test_a_thumbnail_keeps_what_lies_between_the_levels():
    pixels = (np.random.default_rng(0).random((2000, 3000, 3)) < 0.3).astype(np.uint8)
    assert 255 * thumbnail(pixels).median().item() == pytest.approx(0.3, abs=0.01)


def run(device):
    model, pixels = load_weights(), DARK.copy()
    runner = engine.Engine(model.illumination, model.restorer("fast"), device)
    runner.fill(pixels, runner.analyse(pixels, 1, 1), {"result": pixels})
    return pixels, runner.notices


@pytest.mark.parametrize(("room", "last_notice"), [(700**2, "tiles of 512"), (0, "with the CPU")])
def test_a_gpu_out_of_memory_shrinks_the_tile_and_then_gives_way(monkeypatch, room, last_notice):
    expected, _ = run(CPU)
    real = engine.Engine._render

    def small_gpu(self, tile, treatment, targets, device):
        if device.type == "cuda" and tile.pixels[..., 0].size > room:
            raise torch.OutOfMemoryError
        return real(self, tile, treatment, targets, CPU)

    monkeypatch.setattr(engine.Engine, "_render", small_gpu)
    found, notices = run(torch.device("cuda", 0))
    assert last_notice in notices[-1]
    assert np.abs(found.astype(int) - expected).max() <= 1


def test_bfloat16_costs_nothing_visible(monkeypatch):
    results = []
    for precision in (torch.float32, torch.bfloat16):
        monkeypatch.setattr(engine, "restorer_precision", lambda _, chosen=precision: chosen)
        results.append(run(CPU)[0])
    assert 50 < psnr(*results) < np.inf


def test_workers_are_bounded_on_a_large_machine(monkeypatch):
    monkeypatch.setattr(engine, "usable_cores", lambda: 64)
    model = load_weights()
    assert engine.Engine(model.illumination, None, CPU).workers == engine.MOST_WORKERS
