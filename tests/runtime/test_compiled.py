import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, wait

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from skimage import data

from lowlight_cli import Enhancer
from lowlight_cli.model.sampling import Positions
from lowlight_cli.runtime import compiled, engine
from lowlight_cli.runtime.banding import at_columns
from lowlight_cli.runtime.eager import Eager
from lowlight_cli.runtime.graph import Graph
from lowlight_cli.settings import Mode
from lowlight_cli.store.modules import load_weights, save_weights
from lowlight_cli.store.weights import read_weights

NIGHT = (data.coffee()[:301, :403] * np.linspace(0.02, 0.3, 403)[:, None]).astype(np.uint8)
NIGHT[40:60, 100:130] = 255, 170, 40


@pytest.fixture(scope="module")
def other_weights(tmp_path_factory):
    """The shipped architecture with every weight changed: none may be baked into a graph."""
    model, path = load_weights(), tmp_path_factory.mktemp("weights") / "other"
    torch.manual_seed(0)
    for tensor in model.state_dict().values():
        if tensor.is_floating_point():
            tensor.mul_(1 + 0.02 * torch.randn(tensor.shape))
    model.illumination.camera_black.add_(torch.tensor([0.01, 0.004, 0.008]).view(3, 1, 1))
    save_weights(model, path, {})
    return path


@pytest.mark.parametrize(
    "settings",
    [{}, {"mode": "best", "strength": 1.6}, {"denoise": 0}, {"denoise": 0.4, "strength": 0.3}],
)
def test_the_graphs_compute_what_the_torch_modules_do(other_weights, monkeypatch, settings):
    photo = NIGHT * np.uint16(257)
    with monkeypatch.context() as without_torch:
        without_torch.delattr(Eager, "render")
        by_graphs = Enhancer(weights=other_weights, device="cpu", **settings)(photo)
    monkeypatch.setattr(engine, "covers", lambda *_: False)
    by_torch = Enhancer(weights=other_weights, device="cpu", **settings)(photo)
    levels = (by_graphs.astype(int) - by_torch) / 257
    # The graphs' restorers make their corrections in bfloat16, where the processor has it.
    most = 0.06 if settings.get("denoise") == 0 else 4
    assert np.abs(levels).max() < most and levels.std() < most / 15, "run 'make graphs'"


def test_the_graphs_take_bands_off_as_the_torch_modules_do(monkeypatch):
    wall = (
        np.rint(np.linspace(10, 16, 400)[:, None] * (1.2, 1, 0.7))
        .astype(np.uint8)[None]
        .repeat(300, 0)
    )
    by_graphs = Enhancer(device="cpu")
    assert by_graphs.analyse(wall).smooth is not None
    monkeypatch.setattr(engine, "covers", lambda *_: False)
    assert np.abs(by_graphs(wall).astype(int) - Enhancer(device="cpu")(wall)).max() <= 1


def test_the_graphs_cover_the_shipped_weights():
    assert all(compiled.covers(read_weights(), mode) for mode in (*Mode, None))


def test_another_architecture_runs_without_them(tmp_path):
    model = load_weights()
    model.add_restorer(Mode.FAST, widths=(24, 16, 16))
    save_weights(model, tmp_path / "narrow", {})
    assert not compiled.covers(read_weights(tmp_path / "narrow"), Mode.FAST)
    assert Enhancer(weights=tmp_path / "narrow")(NIGHT).mean() > 2 * NIGHT.mean()


def test_enhancing_on_the_cpu_imports_no_torch_pillow_or_telemetry(studio, tmp_path):
    folder = studio.save(tmp_path / "night", [studio.dark(0)])
    script = (
        "import sys\nfrom lowlight_cli.cli import main\ntry: main()\nfinally: print(*sys.modules)"
    )
    command = [sys.executable, "-c", script, "enhance", folder, "--scene", "lol", "--device", "cpu"]
    imported = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    assert "openvino" in imported
    assert [name for name in imported if name in ("torch", "PIL") or "telemetry" in name] == []


def test_threads_share_a_graph_until_they_have_waited_as_long_as_a_copy_takes():
    graph = Graph("regions", {})
    with graph.borrowed() as first, ThreadPoolExecutor(1) as other:

        def borrow():
            with graph.borrowed() as run:
                return run

        copy = other.submit(borrow).result()  # which is not kept waiting for ever
        assert copy is not first
    graph._patience = 60
    with ThreadPoolExecutor(1) as other, graph.borrowed(), graph.borrowed():
        waiting = other.submit(borrow)
        assert not wait([waiting], 0.2).done
    assert waiting.result() in (first, copy) and graph._patience < 60


@given(st.integers(0, 2**31))
def test_a_smooth_map_is_read_as_the_models_other_maps_are(seed):
    torch.manual_seed(seed)
    smooth, at = torch.rand(1, 5, 128, 128), Positions(torch.rand(9), torch.rand(40))
    along = torch.from_numpy(at_columns(smooth.numpy(), at.columns.numpy()))
    assert torch.allclose(at.sample_rows(along), at.sample(smooth), atol=1e-4)


RACING = """
import builtins, threading, time
from lowlight_cli.runtime.graph import GRAPHS, ov

tensor = ov.compile_model(GRAPHS / "regions.onnx", "CPU").create_infer_request().input_tensors[0]
builtins.__import__ = lambda *given, real=builtins.__import__: time.sleep(0.05) or real(*given)
for _ in range(2):
    threading.Thread(target=lambda: print(tensor.data.ndim, end="")).start()
"""


def test_threads_that_load_their_first_graphs_together_do_not_wait_for_each_other():
    assert subprocess.check_output([sys.executable, "-c", RACING], timeout=30) == b"44"


@pytest.mark.parametrize("white", [np.uint8(255), np.uint16(65535)])
def test_levels_are_rounded_once_and_do_not_wrap(white):
    photo = NIGHT.astype(white.dtype) * (white // 255)
    photo[-8:] = white
    enhancer = Enhancer(denoise=0, device="cpu")
    enhanced, exact = enhancer(photo), enhancer(photo / np.float32(white))
    assert (enhanced[-8:] == white).all()
    assert abs((enhanced - exact.astype(float) * white).mean()) < 0.1


def test_cached_graphs_give_the_same_picture_and_a_damaged_one_is_made_again(
    empty_cache, monkeypatch
):
    first = Enhancer(device="cpu", denoise=0)(NIGHT)
    blobs = sorted((empty_cache / "graphs").glob("*.blob"))
    assert len(blobs) == 5
    blobs[0].write_bytes(blobs[0].read_bytes()[:-100] + bytes(100))
    assert np.array_equal(Enhancer(device="cpu", denoise=0)(NIGHT), first)
    assert not np.array_equal(Enhancer("lol", device="cpu", denoise=0)(NIGHT), first)
    monkeypatch.setenv("LOWLIGHT_CACHE_DIR", str(blobs[0]))  # a file, so nothing can be kept there
    assert np.array_equal(Enhancer(device="cpu", denoise=0)(NIGHT), first)
