import pytest
import torch
import torch.nn.functional as F

from lowlight_cli.model import forward
from lowlight_cli.model.cells import CellTransform, to_cells, to_picture
from lowlight_cli.model.denoiser import Denoiser, DenoiserConfig
from lowlight_cli.model.fide import Ace, ContrastMap, Fide, FideConfig
from lowlight_cli.model.geometry import HALO, NOISE_SUBBANDS
from lowlight_cli.model.smoothing import low_frequencies
from lowlight_cli.settings import Mode

RESTORERS = [
    lambda: Denoiser(DenoiserConfig()),
    lambda: Fide(FideConfig()),
    lambda: Fide(FideConfig(ace=False, cdt=False, two_stages=False)),
]


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def restore(restorer, picture):
    ratio, noise = torch.full_like(picture, 2), torch.full((1, NOISE_SUBBANDS), 0.02)
    return forward.restore(restorer, picture, ratio, noise)["restored"]


def test_coefficients_hold_all_but_the_finest_colour_detail():
    picture, transform = torch.rand(2, 3, 16, 16), CellTransform()
    cells = to_cells(picture)
    found = transform(cells)
    kept, dropped = (
        to_picture(transform.inverse(cells, found, found, torch.full((1, 1, 1, 1), keep)))
        for keep in (1.0, 0.0)
    )
    grey = picture.mean(1, keepdim=True)
    half_size_colour = F.interpolate(F.avg_pool2d(picture - grey, 2), scale_factor=2)
    assert torch.allclose(kept, picture, atol=1e-5)
    assert torch.allclose(dropped, grey + half_size_colour, atol=1e-5)


@pytest.mark.parametrize("make", RESTORERS)
def test_an_untrained_restorer_adds_no_colour_to_grey(make):
    restored = restore(make(), torch.rand(1, 1, 32, 48).repeat(1, 3, 1, 1))
    assert (restored.amax(1) - restored.amin(1)).max() < 1e-5


@pytest.mark.parametrize("make", RESTORERS)
def test_every_weight_of_a_restorer_is_in_use(make):
    restorer = make()
    restore(restorer, torch.rand(1, 3, 64, 64)).square().sum().backward()
    assert [name for name, weight in restorer.named_parameters() if not weight.grad.any()] == []


def test_the_denoiser_sees_no_further_than_its_halo():
    denoiser, picture = Denoiser(DenoiserConfig()), torch.rand(1, 3, 240, 240, requires_grad=True)
    restore(denoiser, picture)[:, :, 112:128, 112:128].sum().backward()
    seen, halo = picture.grad.abs().sum((0, 1, 2)).nonzero(), HALO[Mode.FAST].full
    assert 112 - halo <= seen.min() < seen.max() < 128 + halo


def test_the_two_contrast_maps_split_the_features_between_them():
    contrast, features = ContrastMap(8), torch.randn(1, 8, 8, 8)
    both = contrast(features, inverse=True) + contrast(features, inverse=False)
    assert torch.allclose(both, torch.ones_like(both))


def test_the_context_of_identical_cells_is_their_value():
    ace, pooled = Ace(8), torch.randn(1, 8, 1, 1).expand(-1, -1, 5, 5)
    value = ace.restore(ace.project(pooled).chunk(3, 1)[2])
    assert torch.allclose(ace.context(pooled)[..., 2, 2], value[..., 2, 2], atol=1e-5)


def test_the_guided_filter_removes_texture_and_keeps_edges():
    edge = (torch.arange(32) >= 16).float().repeat(1, 3, 32, 1) * 0.6 + 0.2
    filtered = low_frequencies(edge + 0.02 * torch.randn_like(edge))
    assert (filtered - edge)[..., :10].std() < 0.008
    assert (filtered[..., 16] - filtered[..., 15]).mean() > 0.55


def test_the_contrast_map_is_the_same_with_and_without_gradients():
    contrast, features = ContrastMap(8), torch.randn(2, 8, 12, 8)
    plain = contrast(features, inverse=False)
    assert torch.allclose(contrast(features.requires_grad_(), inverse=False), plain, atol=1e-6)
