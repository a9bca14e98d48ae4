import io

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from skimage import data
from skimage.metrics import structural_similarity

from lowlight_cli.model.pictures import luma
from lowlight_cli.runtime.arrays import thumbnail, to_bytes, to_tensor
from lowlight_cli.simulation.camera import Camera
from lowlight_cli.simulation.compression import compress
from lowlight_cli.simulation.light import night, photograph, simulate_thumbnails, underexpose
from lowlight_cli.simulation.noise import add_noise, specks
from lowlight_cli.simulation.random import BatchRandom
from lowlight_cli.training.batches import crop, match_exposure, simulated_patches
from lowlight_cli.training.corpus import CROP, Shots
from lowlight_cli.training.losses import structure_loss

PHOTO = data.astronaut()
CLEAN = thumbnail(PHOTO, 64).repeat(12, 1, 1, 1)
seeds = st.integers(0, 2**31)


def cameras(seed):
    torch.manual_seed(seed)
    return Camera.draw(BatchRandom(len(CLEAN), CLEAN.device))


def means(pictures):
    return luma(pictures).mean((1, 2, 3))


@given(seeds)
def test_a_response_curve_undoes_its_linearisation(seed):
    camera = cameras(seed)
    assert torch.allclose(camera.respond(camera.linearise(CLEAN)), CLEAN, atol=1e-3)


@given(seeds)
def test_simulated_pairs_are_in_range(seed):
    for picture in simulate_thumbnails(CLEAN, cameras(seed)):
        assert 0 <= picture.min() <= picture.max() <= 1 + 1e-5


@given(seeds)
def test_under_exposure_is_dark_and_its_reference_is_not(seed):
    camera = cameras(seed)
    light, reference = underexpose(CLEAN, camera)
    assert means(camera.respond(light).clamp(max=1)).max() < 0.3 < 0.4 < means(reference).min()


@given(seeds)
def test_a_night_reference_is_nowhere_darker(seed):
    camera = cameras(seed)
    light, reference = night(CLEAN, camera)
    assert (reference - camera.respond(light)).min() > -1e-3


@given(seeds)
def test_a_photograph_differs_from_its_twin_by_noise(seed):
    level = torch.full((len(CLEAN), 1, 1, 1), 0.15)
    noisy, exact = photograph(CLEAN, cameras(seed), level, signal_to_noise=40 * level)
    assert (means(noisy) - means(exact)).abs().max() < 0.015
    assert (noisy - exact).std((1, 2, 3)).min() > 1 / 255


def test_noise_ranges_from_white_to_strongly_correlated():
    torch.manual_seed(0)
    noise = add_noise(torch.full((64, 3, 64, 64), 0.1), torch.tensor(5.0)) - 0.1
    alike = (noise[..., 1:] * noise[..., :-1]).mean((1, 2, 3)) / noise.square().mean((1, 2, 3))
    assert alike.min() < 0.15 < 0.7 < alike.max()


@given(seeds)
def test_specks_are_sparse_and_mostly_faint(seed):
    torch.manual_seed(seed)
    density, sharp = torch.full((2, 1, 1, 1), 0.01), torch.full((2, 1, 1, 1), 0.1)
    points = specks(BatchRandom(2, CLEAN.device), (128, 128), density, sharp)
    heights = points[points > 0.01]
    assert len(heights) / points.numel() == pytest.approx(0.01, rel=0.2)
    assert heights.median() < 0.15 < 0.4 < heights.max() <= 1


def test_some_patches_are_a_night_sky_with_more_noise_than_picture():
    torch.manual_seed(0)
    crops = (255 * thumbnail(PHOTO, CROP)).byte()
    noisy, _, clean = simulated_patches(Shots(CLEAN, crops, torch.zeros(1)), 48)
    drowned = (noisy - clean).std((1, 2, 3)) > clean.std((1, 2, 3))
    assert noisy.isfinite().all()
    assert 0 < (drowned & (means(clean) < 0.1)).sum() < 12


@pytest.mark.parametrize(("quality", "subsample"), [(75, True), (90, False)])
def test_simulated_jpeg_makes_the_errors_of_the_real_one(quality, subsample):
    Image.fromarray(PHOTO).save(
        file := io.BytesIO(), "JPEG", quality=quality, subsampling=2 * subsample
    )
    simulated = compress(to_tensor(PHOTO), torch.tensor(quality), torch.tensor(subsample))
    errors = [(np.array(x, float) - PHOTO).ravel() for x in (Image.open(file), to_bytes(simulated))]
    assert np.corrcoef(*errors)[0, 1] > 0.85


@given(seeds)
def test_a_crop_keeps_pixels_as_they_are(seed):
    torch.manual_seed(seed)
    piece = crop(torch.arange(64.0 * 64).view(1, 1, 64, 64), 32)[0, 0]
    assert {piece.diff(dim=axis).abs().unique().item() for axis in (0, 1)} == {1, 64}


def test_matching_exposure_leaves_the_noise_as_the_difference():
    reference = thumbnail(PHOTO, 128)
    toned = reference**0.8 * torch.tensor([0.9, 0.8, 0.6]).view(1, 3, 1, 1)
    matched = match_exposure(reference, toned + 0.05 * torch.randn_like(toned))
    assert (matched - toned).square().mean().sqrt() < 0.01


def test_the_structure_loss_is_one_minus_ssim():
    clean = thumbnail(PHOTO, 160)
    noisy = (clean + 0.05 * torch.randn_like(clean)).clamp(0, 1)
    options = {"gaussian_weights": True, "use_sample_covariance": False, "data_range": 1}
    ssim = structural_similarity(clean[0].numpy(), noisy[0].numpy(), channel_axis=0, **options)
    assert 1 - structure_loss(noisy, clean).item() == pytest.approx(ssim, abs=0.02)
