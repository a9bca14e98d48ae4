import torch
from hypothesis import given
from hypothesis import strategies as st

from lowlight_cli.model.forward import divide
from lowlight_cli.model.gain import gain_only
from lowlight_cli.model.geometry import THUMBNAIL
from lowlight_cli.model.illumination import MAX_GAIN
from lowlight_cli.model.network import Model
from lowlight_cli.model.tone import CURVE_DEGREE

seeds = st.integers(0, 2**31)


def wild_tone(thumbnail, seed):
    """What an arbitrary head makes of a photo: the guarantees must not depend on training."""
    torch.manual_seed(seed)
    illumination = Model().illumination.eval().requires_grad_(False)
    for parameter in illumination.head.parameters():
        parameter.normal_(0, 0.3)
    return illumination.head(illumination.encoder(thumbnail))


def thumbnail_of(seed, level, channels=3):
    torch.manual_seed(seed)
    return (level * torch.rand(1, channels, THUMBNAIL, THUMBNAIL)).expand(-1, 3, -1, -1).clone()


@given(seeds)
def test_a_gain_of_one_changes_nothing(seed):
    picture = thumbnail_of(seed, 1)
    reflectance, _ = divide(picture, gain_only(torch.ones(1, 1, 16, 16)))
    assert torch.allclose(reflectance, picture, atol=1e-5)


@given(seeds, st.floats(1, MAX_GAIN))
def test_any_curve_rises_from_black_to_white(seed, gain):
    torch.manual_seed(seed)
    neutral = gain_only(torch.full((1, 1, 16, 16), gain))
    contrast = (2 * torch.randn(1, CURVE_DEGREE)).softmax(1)
    tone = neutral._replace(contrast=contrast, per_channel=torch.rand(1, 1, 1, 1))
    curve = divide(torch.linspace(0, 1, 256).repeat(1, 3, 1, 1), tone)[0][0, 0, 0]
    assert curve[0] == 0
    assert abs(curve[-1] - 1) < 1e-4
    assert curve.diff().min() > -1e-4


@given(seeds, st.floats(0.005, 1))
def test_any_head_gives_a_gain_within_bounds_and_keeps_white(seed, level):
    tone = wild_tone(thumbnail_of(seed, level), seed)
    assert 1 <= tone.gain.min() <= tone.gain.max() <= MAX_GAIN + 1e-3
    assert (divide(torch.ones(1, 3, 4, 4), tone)[0] - 1).abs().max() < 1e-3


@given(seeds, st.floats(0.02, 0.5))
def test_any_head_keeps_a_grey_frame_with_a_logo_grey(seed, level):
    grey = thumbnail_of(seed, level, channels=1)
    with_logo = grey.clone()
    with_logo[:, 1, :20, :40] = 0.8
    reflectance, _ = divide(grey, wild_tone(with_logo, seed))
    assert (reflectance.amax(1) - reflectance.amin(1)).max() < 1e-4


@given(seeds)
def test_no_head_touches_a_bright_or_an_empty_frame(seed):
    for picture in (0.6 + thumbnail_of(seed, 0.4), thumbnail_of(seed, 0)):
        assert torch.allclose(divide(picture, wild_tone(picture, seed))[0], picture, atol=1e-5)
