import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from skimage import data

from lowlight_cli.model.forward import divide
from lowlight_cli.model.measurements import measure
from lowlight_cli.model.pictures import luma, mean_luma
from lowlight_cli.runtime.arrays import thumbnail
from lowlight_cli.simulation import light
from lowlight_cli.simulation.camera import Camera
from lowlight_cli.simulation.distractors import with_distractors
from lowlight_cli.simulation.random import BatchRandom
from lowlight_cli.simulation.rendering import Lighting, ideal_tone

CLEAN = thumbnail(data.chelsea()).repeat(8, 1, 1, 1)
seeds = st.integers(0, 2**31)


def cameras(seed):
    torch.manual_seed(seed)
    return Camera.draw(BatchRandom.like(CLEAN))


def by_the_rule(dark, sky=0):
    tone = ideal_tone(dark, measure(dark).levels, Lighting.of(dark), torch.tensor(float(sky)))
    return divide(dark, tone)[0]


@given(seeds)
def test_a_response_curve_undoes_its_linearisation(seed):
    camera = cameras(seed)
    assert torch.allclose(camera.respond(camera.linearise(CLEAN)), CLEAN, atol=1e-3)


@given(seeds)
def test_under_exposure_is_dark_and_its_reference_is_not(seed):
    reference = light.well_exposed(CLEAN)
    dark = light.underexposed(reference, cameras(seed)).clamp(max=1)
    assert mean_luma(dark).max() < 0.35 < 0.4 < mean_luma(reference).min()


@pytest.mark.parametrize("name", ["night", "flash", "backlit", "infrared", "sky", "dimmed"])
def test_the_rule_brightens_each_light_and_keeps_grey_grey(name):
    torch.manual_seed(0)
    dark = getattr(light, name)(luma(CLEAN).expand_as(CLEAN)).clamp(0, 1)
    dark = luma(dark).expand_as(CLEAN)
    result = by_the_rule(dark)
    assert result.isfinite().all() and result.mean() > dark.mean()
    assert (result.amax(1) - result.amin(1)).max() < 1e-5


def test_the_rule_lifts_a_dark_room_and_leaves_its_lit_subject():
    dark = 0.1 * CLEAN[:1]
    dark[..., 40:90, 40:90] = (1.3 * CLEAN[:1, :, 40:90, 40:90]).clamp(0.55, 0.9)
    change = by_the_rule(dark) - dark
    assert change[..., 42:88, 42:88].abs().mean() < 6 / 255
    assert change[..., :30, :].mean() > dark[..., :30, :].mean()


def test_the_rule_leaves_a_good_photo_alone_and_a_sky_dark():
    assert torch.allclose(by_the_rule(CLEAN), CLEAN, atol=1e-5)
    assert by_the_rule(0.1 * CLEAN, sky=1).mean() < 0.2 < 0.35 < by_the_rule(0.1 * CLEAN).mean()


@given(seeds)
def test_a_visitor_leaves_most_of_the_frame_as_it_was(seed):
    torch.manual_seed(seed)
    frames = (0.1 * CLEAN).repeat(3, 1, 1, 1)
    changed = ((with_distractors(frames) - frames).abs() > 1e-3).float().mean((1, 2, 3))
    assert 0 < changed.max() < 0.5
