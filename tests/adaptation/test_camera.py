import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from lowlight_cli.adaptation.camera import measure_black, measure_noise, measure_profile
from lowlight_cli.adaptation.evidence import noise_patches
from lowlight_cli.runtime.arrays import thumbnail
from lowlight_cli.runtime.flat_field import squared_radius


def black_of(pictures):
    photos = torch.cat([thumbnail(picture) for picture in pictures])
    return 255 * measure_black(photos, torch.arange(len(photos))).flatten().numpy()


@given(st.tuples(*[st.floats(4.5, 10)] * 3))
def test_black_offsets_are_measured_and_never_overestimated(studio, black):
    left = black - black_of(studio.dark(seed, black) for seed in range(10))
    assert left.min() >= 0 and left.max() < 2 and np.ptp(left) < 0.5


def test_a_healthy_camera_has_no_black_level(studio):
    assert not black_of(studio.dark(seed) for seed in range(5)).any()


def test_a_small_offset_in_nearly_well_exposed_photos_is_left_to_the_head(studio):
    assert not black_of(0.6 * studio.bright(seed) + 7 / 255 for seed in range(10)).any()


def test_a_black_banner_does_not_hide_the_black_level(studio):
    pictures = [studio.dark(seed, (7, 7, 7)) for seed in range(5)]
    for picture in pictures:
        picture[:8] = 0
    assert black_of(pictures) == pytest.approx([5.5, 5.5, 5.5], abs=1)


@pytest.mark.parametrize("light", [(1.3, 0.8, 0.2), (0.5, 1.2, 0.5)])
@pytest.mark.parametrize("count", [1, 6])
def test_coloured_light_is_no_cast(studio, light, count):
    """Nothing here is black, so even the darkest corner has the light's colour."""
    greys = [studio.bright(seed).mean(2, keepdims=True) + 0.15 for seed in range(count)]
    pictures = np.stack(greys) * 0.15 * np.float32(light)
    corrected = pictures.mean((0, 1, 2)) - black_of(pictures) / 255
    assert corrected / corrected.sum() == pytest.approx(np.divide(light, sum(light)), abs=0.01)


@given(st.floats(0.5, 4))
def test_noise_is_measured(studio, noise):
    flat = np.random.default_rng(0).normal(0.1, noise / 255, (200, 300, 3)).astype(np.float32)
    flat[:, 150:] += studio.bright(0, (150, 200)) / 2
    assert 255 * measure_noise(noise_patches(flat)) == pytest.approx(noise, rel=0.1)


@pytest.mark.parametrize(
    ("losses", "is_the_lens"), [((0.5,) * 5, True), ((0.25, 0.35, 0.5, 0.6, 0.7), False)]
)
def test_a_few_views_show_a_fall_off_only_if_they_agree(losses, is_the_lens):
    walls = np.random.default_rng(0).uniform(0.05, 0.2, (5, 1, 4, 4)).repeat(64, 2).repeat(64, 3)
    lit = walls * (1 - np.reshape(losses, (5, 1, 1, 1)) * squared_radius(256))
    photos = torch.from_numpy(lit.repeat(3, 1)).float()
    assert (measure_profile(photos, torch.arange(5), None).falloff > 0.3) == is_the_lens
