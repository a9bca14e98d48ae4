import io

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from skimage import data

from lowlight_cli.model.pictures import mean_luma
from lowlight_cli.runtime.arrays import thumbnail, to_bytes, to_tensor
from lowlight_cli.simulation.camera import Camera
from lowlight_cli.simulation.compression import jpeg, video_frame
from lowlight_cli.simulation.noise import demosaic, process_noise, sensor_noise, specks
from lowlight_cli.simulation.photograph import photograph
from lowlight_cli.simulation.random import BatchRandom

PHOTO = data.astronaut()
CLEAN = thumbnail(PHOTO, 64).repeat(12, 1, 1, 1)
seeds = st.integers(0, 2**31)


def each(value, count=1):
    return torch.full((count, 1, 1, 1), value)


@given(seeds)
def test_a_photograph_differs_from_its_twin_by_noise(seed):
    torch.manual_seed(seed)
    camera = Camera.draw(BatchRandom.like(CLEAN))
    noisy, exact = photograph(CLEAN, camera, each(0.2, 12), each(4 / 255, 12))
    assert (mean_luma(noisy) - mean_luma(exact)).abs().max() < 0.015
    assert 1 / 255 < (noisy - exact).std((1, 2, 3)).min() < 10 / 255


@pytest.mark.parametrize("quality", [0.0, 1.0])
def test_demosaicing_keeps_a_flat_colour_and_each_photosites_own_value(quality):
    mosaic = torch.tensor([[0.8, 0.5], [0.5, 0.2]]).repeat(1, 1, 8, 8)
    found = demosaic(mosaic, each(quality))[0, :, 2:-2, 2:-2]
    assert torch.allclose(found, torch.tensor([0.8, 0.5, 0.2]).view(3, 1, 1).expand_as(found))
    noise = torch.randn(1, 1, 16, 16)
    assert torch.allclose(
        demosaic(noise, each(quality))[0, 0, ::2, ::2], noise[0, 0, ::2, ::2], atol=1e-5
    )


def test_noise_ranges_from_white_to_strongly_correlated():
    torch.manual_seed(0)
    raw = sensor_noise(torch.full((64, 3, 64, 64), 0.1), each(0.01, 64), each(False, 64))
    noise = torch.cat([raw, process_noise(raw)])
    alike = (noise[..., 1:] * noise[..., :-1]).mean((1, 2, 3)) / noise.square().mean((1, 2, 3))
    assert alike.min() < 0.15 < 0.8 < alike.max()


@given(seeds)
def test_specks_are_sparse_and_mostly_faint(seed):
    torch.manual_seed(seed)
    points = specks(torch.empty(2, 3, 128, 128), each(0.01, 2))
    heights = points[points > 0]
    assert len(heights) / points.numel() == pytest.approx(0.01, rel=0.2)
    assert heights.median() < 0.15 < 0.3 < heights.max() <= 1


@pytest.mark.parametrize(("quality", "subsample"), [(30, True), (75, True), (90, False)])
def test_simulated_jpeg_makes_the_errors_of_the_real_one(quality, subsample):
    file = io.BytesIO()
    Image.fromarray(PHOTO).save(file, "JPEG", quality=quality, subsampling=2 * subsample)
    simulated = jpeg(to_tensor(PHOTO), each(quality), each(subsample))
    errors = [(np.array(x, float) - PHOTO).ravel() for x in (Image.open(file), to_bytes(simulated))]
    assert np.corrcoef(*errors)[0, 1] > 0.85


def test_a_video_frame_loses_more_at_a_larger_step():
    errors = [(video_frame(CLEAN[:1], each(step)) - CLEAN[:1]).abs().mean() for step in (2, 8, 20)]
    assert errors[0] < errors[1] < errors[2] < 0.05
