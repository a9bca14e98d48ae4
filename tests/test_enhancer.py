import pickle
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from types import ModuleType

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from skimage import data

from lowlight_cli import Enhancer
from lowlight_cli.errors import DeviceError, OutputError, PhotoError, UsageError
from lowlight_cli.metrics import psnr
from lowlight_cli.runtime import placement
from lowlight_cli.store.disk import shipped

CLEAN = data.chelsea()
NOISE = np.random.default_rng(0).normal(0, 2.5, CLEAN.shape)
DARK = (CLEAN * 0.14 + NOISE).clip(0, 255).round().astype(np.uint8)
NIGHT = DARK.copy()
NIGHT[40:60, 100:130] = 255


def difference(a, b):
    return np.abs(a.astype(int) - b).max()


def roughness(pixels):
    return np.abs(np.diff(pixels.astype(int), axis=1)).mean()


@pytest.fixture(scope="module")
def fast():
    return Enhancer(device="cpu")


@pytest.fixture(scope="module", params=["fast", "best"])
def either(request):
    return Enhancer(mode=request.param, device="cpu")


def test_a_dark_noisy_photo_comes_out_bright_and_clean(either):
    undenoised = Enhancer(denoise=0)
    enhanced, noiseless = either(DARK), undenoised((CLEAN * 0.14).round().astype(np.uint8))
    assert 85 < enhanced.mean() < 150
    assert psnr(enhanced, noiseless) > psnr(undenoised(DARK), noiseless) + 3


def test_a_good_photo_is_left_alone(either):
    assert np.array_equal(either(data.astronaut()), data.astronaut())


@pytest.mark.parametrize("level", [0, 255])
def test_black_stays_black_and_white_white(either, level):
    assert (either(np.full((40, 50, 3), level, np.uint8)) == level).all()


def test_grey_stays_grey_and_lamps_white(either):
    enhanced = either(NIGHT[:, :, [1, 1, 1]])
    assert np.ptp(enhanced, axis=2).mean() < 0.001
    assert enhanced[44:56, 104:126].mean() > 247


@pytest.mark.parametrize("size", [(1, 1), (5, 7), (399, 601), (4000, 3), (3, 4000)])
def test_any_size_works(either, size):
    photo = np.random.default_rng(0).integers(17, 50, (*size, 3), dtype=np.uint8)
    enhanced = either(photo)
    assert enhanced.shape == photo.shape
    assert enhanced.mean() > photo.mean()


@pytest.mark.parametrize(("mode", "denoise"), [("fast", 1), ("fast", 2), ("fast", 0), ("best", 1)])
def test_tiled_and_untiled_agree(monkeypatch, mode, denoise):
    photo = np.tile(NIGHT, (2, 2, 1)) * np.uint16(257)
    whole = Enhancer(mode=mode, denoise=denoise, device="cpu")(photo)
    monkeypatch.setattr(placement, "CPU_TILE", 384)
    tiled = Enhancer(mode=mode, denoise=denoise, device="cpu")(photo)
    levels = (tiled.astype(int) - whole) / 257
    assert np.abs(levels).max() < 4 and np.mean(np.abs(levels) > 1) < 1e-3
    for across in (0, 2), (1, 2):  # no seam stands out as a line
        assert np.abs(levels.mean(across)).max() < 0.2


def test_a_photo_on_its_side_gets_the_same_exposure():
    enhancer = Enhancer(denoise=0)
    assert difference(np.rot90(enhancer(np.rot90(NIGHT)), -1), enhancer(NIGHT)) <= 1


def test_brightness_rises_with_strength_from_the_input():
    results = [Enhancer(strength=strength)(DARK) for strength in (0, 0.05, 0.5, 1, 1.5, 2)]
    assert np.array_equal(results[0], DARK)
    assert (np.diff([result.mean() for result in results]) > 1).all()


def test_grain_falls_with_denoise():
    grain = [roughness(Enhancer(denoise=denoise)(DARK)) for denoise in (0, 0.5, 1, 1.5, 2)]
    assert (np.diff(grain) < 0).all()


@pytest.mark.parametrize(
    ("dtype", "white"), [("u2", 65535), (">u2", 65535), ("f2", 1), ("f4", 1), ("f8", 1)]
)
def test_each_kind_of_array_comes_back_as_it_went_in(fast, dtype, white):
    photo = (DARK / 255 * white + (white > 1) / 2).astype(dtype)
    before, enhanced = photo.copy(), fast(photo)
    assert enhanced.dtype == photo.dtype
    assert np.array_equal(photo, before)
    assert difference((enhanced.astype(float) / white * 255).round(), fast(DARK)) <= 1


def test_sixteen_bits_are_not_cut_to_eight(fast):
    ramp = np.linspace(0, 1023, 1024).astype(np.uint16)[None, :, None].repeat(32, 0).repeat(3, 2)
    assert len(np.unique(fast(ramp))) > 900


def test_a_pillow_image_and_a_read_only_view_give_the_array_s_result(fast):
    view = np.asfortranarray(DARK[:, :, ::-1])[:, :, ::-1]
    view.flags.writeable = False
    assert np.array_equal(np.asarray(fast(Image.fromarray(DARK))), fast(DARK))
    assert np.array_equal(fast(view), fast(DARK))


@given(st.integers(0, 2**31), st.integers(1, 40), st.integers(1, 40), st.floats(0, 1))
def test_no_value_that_is_not_a_number_comes_out(fast, seed, height, width, level):
    random = np.random.default_rng(seed)
    pixels = (level * random.random((height, width, 3)) ** 4).astype(np.float32)
    pixels.flat[random.integers(pixels.size, size=3)] = [np.nan, np.inf, -np.inf]
    before, changed = pixels.copy(), fast.enhance_in_place(pixels)
    in_range = 0 <= pixels.min() <= pixels.max() <= 1
    assert in_range if changed else np.array_equal(pixels, before, equal_nan=True)


@pytest.mark.parametrize(
    ("photo", "cause"),
    [
        (DARK[..., :2], "shape"),
        (DARK[:0], "shape"),
        (DARK.astype(int), "uint8"),
        (DARK.astype(float), "from 0 to 1"),
        (DARK * np.nan, "from 0 to 1"),
    ],
)
def test_other_arrays_are_refused_by_cause(fast, photo, cause):
    with pytest.raises(ValueError, match=cause):
        fast(photo)


@pytest.mark.parametrize(
    "settings", [{"mode": "slow"}, {"strength": 3}, {"denoise": float("nan")}, {"device": "tpu"}]
)
def test_wrong_settings_are_refused(settings):
    with pytest.raises(UsageError, match=next(iter(settings))):
        Enhancer(**settings)


def test_a_gpu_that_cannot_be_had_is_an_error():
    with pytest.raises(DeviceError, match="--device cpu"):
        Enhancer(device="cuda:63")


def test_threads_share_one_enhancer_and_torch_keeps_its_own(fast):
    threads, photos = torch.get_num_threads(), [DARK[: 100 + 10 * n] for n in range(6)]
    with ThreadPoolExecutor(3) as pool:
        together = list(pool.map(fast, photos))
    assert all(np.array_equal(a, fast(b)) for a, b in zip(together, photos, strict=True))
    assert torch.get_num_threads() == threads


def test_layers_explain_the_result(either):
    layers = {name: layer / 255 for name, layer in either.layers(DARK).items()}
    extra = {"content", "amplified"} if either.settings.mode == "best" else set()
    assert set(layers) == {"illumination", "reflectance", "noise"} | extra
    rebuilt = layers["reflectance"] - (layers["noise"] - 0.5) / 2
    assert np.median(np.abs(rebuilt - either(DARK) / 255)) < 1 / 255
    assert np.median(np.abs(layers["reflectance"] * layers["illumination"] - DARK / 255)) < 0.03


def test_help_imports_neither_torch_nor_numpy():
    command = [sys.executable, "-X", "importtime", "-m", "lowlight_cli", "--help"]
    run = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "enhance" in run.stdout
    assert "torch" not in run.stderr and "numpy" not in run.stderr


def test_a_pickled_treatment_renders_what_a_call_does(fast):
    treatment = pickle.loads(pickle.dumps(fast.analyse(NIGHT)))
    assert np.array_equal(fast.render(NIGHT, treatment), fast(NIGHT))
    assert len(pickle.dumps(treatment)) < 200_000


@given(st.floats(0, 1))
def test_a_mixed_treatment_lies_between_its_ends(fast, share):
    gentle, strong = fast.analyse(DARK * 2), fast.analyse(DARK)
    ends = [fast.render(DARK, treatment) for treatment in (gentle, strong)]
    mixed = fast.render(DARK, gentle.mix(strong, np.float64(share))).mean()
    assert ends[0].mean() + 10 < ends[1].mean()
    assert mixed == pytest.approx(np.interp(share, (0, 1), [end.mean() for end in ends]), abs=4)
    assert difference(fast.render(DARK, gentle.mix(strong, 1)), ends[1]) == 0


def test_a_pickled_enhancer_brings_its_scene_and_settings(tmp_path):
    scene = shutil.copy(shipped("fivek"), tmp_path / "scene")
    enhancer = Enhancer(scene=scene, strength=0.7)
    pickled = pickle.dumps(enhancer)
    scene.unlink()
    assert np.array_equal(pickle.loads(pickled)(DARK), enhancer(DARK))


FORKING = """
import multiprocessing, os, numpy as np, torch
from concurrent.futures import ThreadPoolExecutor
from lowlight_cli import Enhancer

photo = np.random.default_rng(0).integers(5, 40, (1300, 1200, 3), np.uint8)
def inherited(_): return enhancer(photo)
class Photos(torch.utils.data.Dataset):
    def __len__(self): return 2
    def __getitem__(self, _): return enhancer(photo)

Enhancer(device="cpu")  # two threads fork while it compiles
with ThreadPoolExecutor(2) as threads:
    [*threads.map(lambda _: os.fork() or os._exit(0), range(2))]

for denoise in (1, 1.5):  # by the graphs, and by torch
    enhancer = Enhancer(denoise=denoise, device="cpu")
    with multiprocessing.get_context("fork").Pool(1) as pool:  # while it is still compiling
        results = pool.map(inherited, [0])
    expected = enhancer(photo)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        results += pool.map(inherited, [0]) + pool.map(enhancer, [photo])
    workers = {"num_workers": 1, "multiprocessing_context": "fork"}
    results += torch.utils.data.DataLoader(Photos(), None, **workers)
    print(*(np.abs(np.asarray(result, int) - expected).max() <= 1 for result in results))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks safely")
def test_an_enhancer_works_in_forked_workers():
    run = subprocess.run([sys.executable, "-c", FORKING], capture_output=True, timeout=120)
    assert run.stdout.split() == [b"True"] * 10, run.stderr


@pytest.mark.cuda
@pytest.mark.parametrize("mode", ["fast", "best"])
@pytest.mark.parametrize(("dtype", "white"), [("u1", 255), ("u2", 65535), ("f4", 1)])
def test_cuda_and_the_cpu_agree(mode, dtype, white):
    photo = (np.tile(NIGHT, (1, 6, 1)) * (white / 255)).astype(dtype)
    on_cpu, on_gpu = (Enhancer(mode=mode, device=device)(photo) for device in ("cpu", "cuda"))
    levels = (on_cpu.astype(float) - on_gpu) * (255 / white)
    assert np.abs(levels).max() <= 4 and levels.std() < 0.5  # their tiles and precision differ


@pytest.mark.parametrize("shape", [DARK.shape[:2], (*DARK.shape[:2], 1)])
def test_a_grey_array_is_enhanced_as_its_three_equal_channels_are(fast, shape):
    grey = DARK[..., 1].reshape(shape)
    expected = fast(DARK[..., 1:2].repeat(3, 2))[..., 1].reshape(shape)
    assert np.array_equal(fast(grey), expected) and expected.mean() > 2 * grey.mean()


def test_each_photo_of_a_batch_is_treated_by_itself(fast):
    batch = np.stack([DARK, DARK * 3, DARK // 2])
    assert np.array_equal(fast(batch), np.stack([fast(photo) for photo in batch]))


@pytest.mark.parametrize("dtype", [torch.uint8, torch.float32, torch.float16, torch.bfloat16])
@pytest.mark.parametrize("part", [np.s_[:], np.s_[0], np.s_[:, 1:2], np.s_[0, 1]])
def test_a_tensor_comes_back_in_its_own_shape_and_type(fast, dtype, part):
    white = 255 if dtype == torch.uint8 else 1
    levels = torch.from_numpy(np.stack([DARK, DARK * 2])).permute(0, 3, 1, 2)[part]
    given = (levels.float() * white / 255).to(dtype).requires_grad_(white == 1)
    before, found = given.clone(), fast(given)
    assert (found.shape, found.dtype) == (given.shape, dtype) and torch.equal(given, before)
    expected = fast(levels.numpy()) if levels.ndim == 2 else fast(levels.movedim(-3, -1).numpy())
    found = found.float() * 255 / white
    found = found if found.ndim == 2 else found.movedim(-3, -1)
    assert np.abs(found.numpy() - expected).mean() < 1


def test_a_tensor_with_its_channels_last_is_refused(fast):
    with pytest.raises(ValueError, match="channels, height, width"):
        fast(torch.from_numpy(DARK))


def test_file_gives_what_the_command_does_and_replaces_nothing(fast, lowlight, tmp_path):
    source, target, exif = tmp_path / "a.jpg", tmp_path / "out" / "b.jpg", Image.Exif()
    exif[0x110] = "Camera"
    Image.fromarray(DARK).save(source, exif=exif)
    assert fast.file(source, target) is True
    lowlight("enhance", source)
    assert target.read_bytes() == (tmp_path / "enhanced" / "a.jpg").read_bytes()
    assert Image.open(target).getexif()[0x110] == "Camera"
    with pytest.raises(OutputError, match="overwrite=True"):
        fast.file(source, target)
    with pytest.raises(OutputError, match="is the input"):
        fast.file(source, source, overwrite=True)
    with pytest.raises(PhotoError, match=r"missing\.jpg"):
        fast.file(tmp_path / "missing.jpg", tmp_path / "c.png")


def test_an_array_is_enhanced_while_another_thread_imports_pillow_or_torch(fast, monkeypatch):
    expected = fast(DARK)
    for name in "PIL.Image", "torch":
        monkeypatch.setitem(sys.modules, name, ModuleType(name))
    assert np.array_equal(fast(DARK), expected)
