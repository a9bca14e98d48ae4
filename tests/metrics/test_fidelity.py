import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from lowlight_cli.metrics import gt_mean_psnr, psnr, ssim


@given(st.integers(11, 600), st.integers(11, 40), st.integers(1, 120), st.integers(0, 999))
def test_psnr_and_ssim_agree_with_scikit_image(height, width, noise, seed):
    random = np.random.default_rng(seed)
    reference = random.integers(0, 256, (height, width, 3), np.uint8)
    picture = (reference + random.normal(0, noise, reference.shape)).clip(0, 255).astype(np.uint8)
    expected = structural_similarity(
        picture, reference, channel_axis=2, gaussian_weights=True, use_sample_covariance=False
    )
    assert ssim(picture, reference) == pytest.approx(expected, abs=1e-9)
    assert psnr(picture, reference) == pytest.approx(peak_signal_noise_ratio(reference, picture))


def test_equal_pictures_score_perfectly():
    picture = np.random.default_rng(0).integers(0, 256, (20, 20, 3), np.uint8)[::-1, :, ::-1]
    assert psnr(picture, picture) == math.inf
    assert ssim(picture, picture) == pytest.approx(1)


def test_ssim_is_undefined_where_its_window_does_not_fit():
    assert math.isnan(ssim(*np.zeros((2, 10, 40, 3), np.uint8)))


def test_gt_mean_psnr_forgives_exposure_only():
    dark = np.random.default_rng(0).integers(0, 64, (20, 20, 3), np.uint8)
    assert psnr(dark, dark * 4) < 10
    assert gt_mean_psnr(dark, dark * 4) > 100
    assert gt_mean_psnr(dark[::-1], dark * 4) < 10
    assert gt_mean_psnr(dark * 0, dark) == pytest.approx(psnr(dark * 0, dark))


@pytest.mark.parametrize("metric", [psnr, ssim, gt_mean_psnr])
@pytest.mark.parametrize("other", [np.zeros((12, 12, 3)), np.zeros((1, 12, 3), np.uint8)])
def test_other_scales_and_sizes_are_refused(metric, other):
    with pytest.raises(ValueError, match="uint8 pictures of one size"):
        metric(np.zeros((12, 12, 3), np.uint8), other)
