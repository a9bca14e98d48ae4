"""Which photos the shipped model denoises, and how well, on drawn pictures."""

import copy
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skimage import data

from lowlight_cli import Enhancer
from lowlight_cli.batch.jobs import Options
from lowlight_cli.batch.work import enhance_file
from lowlight_cli.metrics import luma, psnr
from lowlight_cli.photos import encode_rgb
from lowlight_cli.runtime.noise import noise_of, sample_blocks

CLEAN = cv2.resize(data.chelsea()[60:260, 100:400], (900, 600), interpolation=cv2.INTER_CUBIC)


def grain(shape, deviation, blur=0.01, seed=0):
    noise = cv2.GaussianBlur(np.random.default_rng(seed).normal(size=shape), (0, 0), blur)
    return (deviation / noise.std() * noise).reshape(shape)


def stored(picture, quality=None):
    pixels = picture.clip(0, 255).round().astype(np.uint8)
    if quality is None:
        return pixels
    return cv2.imdecode(cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, quality])[1], 1)


@pytest.fixture(scope="module", params=["fast", "best"])
def either(request):
    return Enhancer(mode=request.param, device="cpu")


@given(st.floats(0.5, 20), st.integers(0, 2**31), st.floats(-0.2, 0.2))
def test_white_noise_is_measured_as_its_deviation_whatever_the_gradient(deviation, seed, slope):
    picture = (
        128 + slope * np.arange(-160, 160)[:, None] + grain((320, 320, 1), deviation, seed=seed)
    )
    found = 255 * noise_of(sample_blocks((picture.repeat(3, 2) / 255).astype(np.float32)))
    assert found == pytest.approx([deviation] * 3 + [0, 0], rel=0.2, abs=0.01)


@pytest.mark.parametrize(("deviation", "blur", "quality"), [(8, 0.01, None), (20, 0.6, 90)])
def test_a_bright_noisy_photo_is_denoised_and_keeps_its_light(either, deviation, blur, quality):
    noisy = stored(CLEAN + grain(CLEAN.shape, deviation, blur), quality)
    enhanced = either(noisy)
    assert psnr(enhanced, CLEAN) > psnr(noisy, CLEAN) + 5
    # Heavy noise darkens a real camera's picture a little, and the restorers give that back.
    assert enhanced.mean((0, 1)) == pytest.approx(noisy.mean((0, 1)), abs=deviation / 7)
    assert np.array_equal(Enhancer(denoise=0)(noisy), noisy)


@pytest.mark.parametrize("name", ["grass", "gravel", "brick", "film"])
def test_texture_and_fine_film_grain_are_not_noise(either, name):
    if name == "film":
        photo = stored(CLEAN + grain((600, 900, 1), 2.5))
    else:
        photo = stored(getattr(data, name)()[..., None] * np.array([0.9, 1.1, 0.7]))
    assert np.array_equal(either(photo), photo)


def test_keep_exposure_only_denoises_and_with_force_always_does():
    dark = 0.25 * CLEAN
    noisy, enhancer = stored(dark + grain(dark.shape, 6)), Enhancer(keep_exposure=True)
    assert psnr(enhancer(noisy), stored(dark)) > psnr(noisy, stored(dark)) + 5
    faint = stored(dark + grain(dark.shape, 1.5))
    assert np.array_equal(enhancer(faint), faint)
    forced = Enhancer(keep_exposure=True, force=True)(faint)
    assert psnr(forced, stored(dark)) > psnr(faint, stored(dark)) + 2


def test_coarse_infrared_grain_falls_to_a_third(either):
    scene = np.full((400, 600, 1), 14.0)
    scene[300:] = luma(CLEAN)[:100, :600, None]
    frame = stored((scene + grain(scene.shape, 6, 1)).repeat(3, 2), 85)
    before, after = (luma(it)[20:250, 20:580] for it in (frame, either(frame)))
    assert after.std() / after.mean() < before.std() / before.mean() / 3


def test_hot_pixels_go(either):
    sky = 6 + grain((256, 256, 3), 1.2, 0.6)
    spots = np.random.default_rng(0).integers((8, 8, 0), (248, 248, 3), (30, 3))
    hot = np.zeros(sky.shape)
    hot[tuple(spots.T)] = 120
    frame = stored(sky + cv2.sepFilter2D(hot, -1, *[np.array([0.25, 0.5, 0.25])] * 2))
    before, after = (it[tuple(spots.T)].mean() / it.mean() - 1 for it in (frame, either(frame)))
    assert after < before / 5


def test_a_smooth_wall_gets_no_bands_and_keeps_a_real_edge(either):
    rows, columns = np.ogrid[:900, :1200]
    light = 26 / (1 + (np.hypot(rows - 300, columns - 300) / 600) ** 2)
    wall = light[..., None] * np.array([1.15, 0.95, 0.7])
    wall[600:, 800:] *= (0.5, 0.9, 1.5)
    banded, exact = either(stored(wall, 92)), either((257 * wall).astype(np.uint16)) / 257

    def rings(picture):
        part = picture[100:500, 100:1100].astype(np.float32)
        return (cv2.GaussianBlur(part, (0, 0), 3) - cv2.GaussianBlur(part, (0, 0), 30))[
            60:-60, 60:-60
        ].std()

    def step(picture):
        return picture[650:850, 804:812].mean((0, 1)) - picture[650:850, 788:796].mean((0, 1))

    assert rings(banded) < rings(exact) + 0.6
    assert np.linalg.norm(step(banded)) > 0.75 * np.linalg.norm(step(exact))


def test_a_lifted_wall_keeps_a_little_even_grain(either):
    wall = stored(np.full((256, 384, 3), 18.0) + grain((256, 384, 3), 2.5))
    fine = np.diff(either(wall).mean(2)) / 2**0.5
    blocks = fine[:, :320].reshape(4, 64, 5, 64).std((1, 3))
    assert blocks.min() > 0.6 and blocks.max() < min(2, 1.3 * blocks.min())


@pytest.mark.parametrize("noise", [0, 2, 3, 6])
@pytest.mark.parametrize("light", [1, 0.7, 0.3])
def test_a_glance_at_a_jpeg_never_changes_its_result(light, noise):
    fast = Enhancer()
    picture = cv2.resize(data.chelsea(), (1504, 1000), interpolation=cv2.INTER_CUBIC) * light
    grain = np.random.default_rng(0).normal(0, noise, (500, 752, 3))
    pixels = (picture + cv2.resize(grain, (1504, 1000))).clip(0, 255).astype(np.uint8)
    file, decoded = (encode_rgb(pixels, "jpg"), Path("a.jpg")), []
    enhancer = copy.copy(fast)
    enhancer.enhance_in_place = lambda it: decoded.append(it) or fast.enhance_in_place(it)
    expected = enhance_file(*file, lambda: fast, Options())
    assert enhance_file(*file, lambda: enhancer, Options(), check_at_half_size=True) == expected
    assert not decoded if (light, noise) == (1, 0) else decoded or expected.left_alone


@pytest.mark.parametrize("black", [(0, 0, 2), (1, 0, 0), (1, 0, 2)])
def test_one_step_of_colour_in_black_is_not_lifted_into_a_field(black):
    grain = np.random.default_rng(0).normal(0, 1.5, data.coffee().shape)
    photo = (0.08 * data.coffee() + grain).clip(0, 255).astype(np.uint8)
    photo[:100] = black
    result = Enhancer()(photo)
    assert np.ptp(result[:60].mean((0, 1))) < 5 and np.ptp(result[200:].mean((0, 1))) > 40


def test_flat_blocks_of_level_one_show_that_a_photo_has_no_noise():
    photo = np.random.default_rng(0).integers(10, 30, (320, 320, 3), np.uint8)
    photo[:160] = 1
    assert 255 * noise_of(sample_blocks(photo)).max() < 0.01
