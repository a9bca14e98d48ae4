import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from skimage import data
from skimage.metrics import structural_similarity

from lowlight_cli.runtime.arrays import thumbnail
from lowlight_cli.training.corpus import CROP, VIEW, Corpus, Shots
from lowlight_cli.training.losses import psnr, structure_loss
from lowlight_cli.training.patches import match_exposure, simulated_patches
from lowlight_cli.training.phase import map_tensors
from lowlight_cli.training.sampling import crop
from lowlight_cli.training.thumbnails import PairKind, default_targets, mixed_pairs

PHOTO = data.astronaut()
SHOTS = Shots(thumbnail(PHOTO, VIEW).half(), (255 * thumbnail(PHOTO, CROP)).byte(), torch.zeros(1))
seeds = st.integers(0, 2**31)


@given(seeds, st.integers(1, 9))
def test_a_draw_of_any_size_is_whole_and_finite(seed, count):
    torch.manual_seed(seed)
    paired = Shots(torch.cat([SHOTS.views / 5, SHOTS.views], 1), SHOTS.crops, SHOTS.locations)
    corpus, found = Corpus({"set": paired}, SHOTS, SHOTS), []
    for examples in (mixed_pairs(corpus, count, styled=0.5), simulated_patches(SHOTS.crops, count)):
        map_tensors(
            lambda tensor: found.append((len(tensor), bool(tensor.isfinite().all()))), examples
        )
    assert set(found) == {(count, True)}


def test_a_reference_that_bleaches_a_lit_subject_is_not_the_defaults_target():
    reference = thumbnail(PHOTO)
    dark = reference / 8
    dark[..., 40:90, 40:90], reference[..., 40:90, 40:90] = 0.71, 0.98
    subject = {}
    for origin in (PairKind.REAL, PairKind.STYLED):
        targets = default_targets(torch.cat([dark, reference], 1), torch.full((1, 1, 1, 1), origin))
        subject[origin] = targets.pairs.pixels.wanted[..., 12:20, 12:20].mean().item()
    assert subject == pytest.approx({PairKind.REAL: 0.71, PairKind.STYLED: 0.98}, abs=0.02)


def test_patches_range_from_clean_to_drowned_and_from_no_gain_to_much():
    torch.manual_seed(0)
    patches = simulated_patches(SHOTS.crops, 64)
    scores, gains = psnr(patches.reflectance, patches.wanted), patches.ratio.mean((1, 2, 3))
    assert scores.min() < 18 < 42 < scores.max()
    assert gains.min() == pytest.approx(1) and gains.max() > 8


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


def test_the_structure_loss_is_about_one_minus_ssim():
    clean = thumbnail(PHOTO, 160)
    noisy = (clean + 0.05 * torch.randn_like(clean)).clamp(0, 1)
    options = {"gaussian_weights": True, "use_sample_covariance": False, "data_range": 1}
    ssim = structural_similarity(clean[0].numpy(), noisy[0].numpy(), channel_axis=0, **options)
    assert 1 - structure_loss(noisy, clean).item() == pytest.approx(ssim, abs=0.02)
