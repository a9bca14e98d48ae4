import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from skimage import data

from lowlight_cli import Enhancer, cores
from lowlight_cli.model.cells import to_cells
from lowlight_cli.model.geometry import HALO
from lowlight_cli.runtime import device, engine, placement
from lowlight_cli.runtime.analysis import analyse
from lowlight_cli.runtime.arrays import thumbnail, to_tensor
from lowlight_cli.runtime.pixels import area_means, from_cells, into_cells
from lowlight_cli.runtime.tiles import Tile, Tiling
from lowlight_cli.settings import Mode, Settings
from lowlight_cli.store.weights import read_weights

DARK = np.tile(data.chelsea() // 7, (2, 2, 1))


@settings(max_examples=150)
@given(
    st.integers(1, 1300),
    st.integers(1, 700),
    st.sampled_from([384, 512, 1152]),
    st.sampled_from([*HALO.values()]),
    st.booleans(),
)
def test_tiles_cover_the_frame_once_and_never_see_a_result(height, width, side, halo, halved):
    frame = np.zeros((height, width, 3), np.uint8)
    tiling = Tiling.of(frame.shape, side, halo, halved)
    for tile in tiling.cut(Tile.whole(frame)):
        assert not tile.pixels.any() and tile.pixels.shape[:2] == tiling.shape
        for kept, placed, length, size in zip(
            tile.interior, tile.place, tile.pixels.shape, frame.shape, strict=False
        ):
            assert length % 16 == kept.start % 16 == placed.start % 16 == 0
            assert length <= side and placed.start < placed.stop
            assert kept.start >= min(halo.least, placed.start)
            assert length - kept.stop >= min(halo.least, size - placed.stop)
        frame[tile.place] += tile.pixels[tile.interior] + 1
    assert (frame == 1).all()


@given(st.integers(385, 1152), st.integers(1, 1152))
def test_a_small_photo_is_halved_into_two_tiles(height, width):
    assert len(Tiling.of((height, width), 1152, HALO[Mode.FAST], halved=True)) == 2


@pytest.mark.parametrize("shape", [(3024, 4032), (3456, 5184), (4000, 6000), (1080, 1920)])
@pytest.mark.parametrize("mode", [None, Mode.FAST])
def test_a_cameras_photo_takes_few_tiles_that_waste_little(shape, mode):
    tiling = Tiling.of(shape, 1152, HALO[mode])
    assert len(tiling) <= 30 and len(tiling) * np.prod(tiling.shape) < 1.25 * np.prod(shape)


@pytest.fixture(scope="module")
def fast():
    return Enhancer(device="cpu")


@settings(max_examples=12)
@given(st.integers(1, 1300), st.integers(1, 700))
def test_neither_halving_nor_what_was_on_the_canvas_changes_a_pixel(fast, width, height):
    photo = np.tile(DARK, (2, 2, 1))[:height, :width]
    whole = photo.copy()
    fast.enhance_in_place(whole)
    for canvas in fast._engine._compiled._canvases:
        canvas[...] = np.random.default_rng(0).random(canvas.shape[1:])
    assert np.array_equal(fast(photo), whole)


def test_in_best_a_result_does_not_depend_on_the_photo_before():
    best, photo = Enhancer(mode="best", device="cpu"), DARK[:208, :208] * np.uint16(257)
    first = best(photo)
    best(DARK[:384, :384] * np.uint16(600))
    assert np.array_equal(best(photo), first)


def test_many_sizes_share_a_few_graphs(empty_cache):
    enhancer = Enhancer(device="cpu")
    for step in range(40):
        enhancer(DARK[: 200 + 3 * step, : 380 - 4 * step])
    assert len(list(empty_cache.glob("graphs/*.blob"))) == 5  # one of them is the restorer


@given(st.integers(1, 90), st.integers(1, 90))
def test_a_thumbnail_averages_each_pixel_by_its_area(height, width):
    pixels = np.random.default_rng(height).integers(0, 256, (height, width, 3), np.uint8)
    exact = pixels.repeat(16, 0).repeat(16, 1).reshape(16, height, 16, width, 3).mean((1, 3))
    assert area_means(pixels, 16) == pytest.approx(exact, abs=0.5)


@given(st.integers(0, 2**31), st.sampled_from([np.uint8, np.uint16]))
def test_the_quick_conversions_are_exact(seed, dtype):
    pixels = np.random.default_rng(seed).integers(0, np.iinfo(dtype).max, (16, 48, 3), dtype, True)
    planes = pixels.transpose(2, 0, 1).copy()
    cells = np.empty((4, 12, 48), dtype)
    into_cells(planes, cells.reshape(4, 12, 3, 16))
    assert np.allclose(cells / np.iinfo(dtype).max, to_cells(to_tensor(pixels))[0].numpy())
    assert np.array_equal(from_cells(cells), pixels)


def test_a_thumbnail_keeps_what_lies_between_the_levels():
    pixels = (np.random.default_rng(0).random((2000, 3000, 3)) < 0.3).astype(np.uint8)
    assert 255 * thumbnail(pixels).median().item() == pytest.approx(0.3, abs=0.01)


def run(where):
    pixels, notices = DARK.copy(), []
    runner = engine.Engine(read_weights(), "fast", where, notices.append)
    runner.render(pixels, analyse(pixels, runner, Settings()), {"result": pixels})
    return pixels, notices


@pytest.mark.parametrize(("room", "last_notice"), [(600**2, "tiles of 512"), (0, "with the CPU")])
def test_a_gpu_out_of_memory_shrinks_the_tile_and_then_gives_way(monkeypatch, room, last_notice):
    expected, _ = run("cpu")
    real = engine.Engine._run
    monkeypatch.setattr(placement, "choose_device", lambda name: name)

    def small_gpu(self, tile, treatment, targets, where):
        if where != "cpu" and tile.pixels[..., 0].size > room:
            raise MemoryError
        return real(self, tile, treatment, targets, "cpu")

    monkeypatch.setattr(engine.Engine, "_run", small_gpu)
    found, notices = run("cuda:0")
    assert last_notice in notices[-1]
    levels = np.abs(found.astype(int) - expected)
    assert levels.max() < 4 and levels.mean() < 0.02  # they differ only along seams


def test_workers_are_bounded_on_a_large_machine(monkeypatch):
    monkeypatch.setattr(cores, "usable_cores", lambda: 64)
    assert engine.Engine(read_weights(), None, "cpu", print).workers == engine.MOST_WORKERS


@pytest.mark.parametrize(
    ("seconds", "tiles", "expected"), [(0.1, 20, "cpu"), (0.1, 200, "cuda:0"), (0.004, 9000, "cpu")]
)
def test_auto_starts_a_gpu_only_for_work_that_pays_for_it(monkeypatch, seconds, tiles, expected):
    monkeypatch.setattr(placement, "may_have_gpu", lambda: True)
    monkeypatch.setattr(placement, "choose_device", lambda _: "cuda:0")
    with ThreadPoolExecutor(1) as starter:
        where = placement.Placement("auto", starter, print)
        for _ in range(tiles):
            where.count(seconds, 1_000_000)
    assert where.current[0] == expected


def test_a_torch_without_cuda_is_not_imported_beside_a_driver():
    import torch

    assert device._torch_has_cuda() == torch.backends.cuda.is_built()
    script = (
        "import ctypes, sys; from lowlight_cli.runtime import device; ctypes.CDLL = print;"
        "device._torch_has_cuda = lambda real=device._torch_has_cuda: real() and False;"
        "sys.exit(device.choose_device('auto') != 'cpu' or 'torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
