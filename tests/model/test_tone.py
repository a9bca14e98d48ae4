import torch
from hypothesis import given
from hypothesis import strategies as st

from lowlight_cli.model.forward import KNEE, divide
from lowlight_cli.model.gain import gain_only
from lowlight_cli.model.geometry import THUMBNAIL
from lowlight_cli.model.illumination import MAX_GAIN
from lowlight_cli.model.measurements import without_lamps
from lowlight_cli.model.network import Model
from lowlight_cli.model.tone import CURVE_DEGREE

seeds, shares = st.integers(0, 2**31), st.floats(0, 1)


def wild_tone(thumbnail, seed):
    """What an arbitrary head makes of a photo: the guarantees must not depend on training."""
    torch.manual_seed(seed)
    illumination = Model().illumination.eval().requires_grad_(False)
    for parameter in illumination.head.parameters():
        parameter.normal_(0, 0.3)
    return illumination.head(illumination.encode(thumbnail))


def tone_of(gain, **shares):
    fields = {name: torch.full((1, 1, 1, 1), float(value)) for name, value in shares.items()}
    return gain_only(torch.full((1, 1, 1, 1), float(gain)))._replace(**fields)


def thumbnail_of(seed, level, channels=3):
    torch.manual_seed(seed)
    return (level * torch.rand(1, channels, THUMBNAIL, THUMBNAIL)).expand(-1, 3, -1, -1).clone()


@given(seeds, shares, shares)
def test_a_gain_of_one_changes_nothing(seed, sparing, edge_aware):
    picture = thumbnail_of(seed, 1)
    reflectance, _ = divide(picture, tone_of(1, sparing=sparing, edge_aware=edge_aware))
    assert torch.allclose(reflectance, picture, atol=1e-5)


@given(seeds, st.floats(1, MAX_GAIN), shares, shares)
def test_any_curve_rises_from_black_to_white(seed, gain, per_channel, sparing):
    torch.manual_seed(seed)
    contrast = (2 * torch.randn(1, CURVE_DEGREE)).softmax(1)
    tone = tone_of(gain, per_channel=per_channel, sparing=sparing)._replace(contrast=contrast)
    curve = divide(torch.linspace(0, 1, 256).repeat(1, 3, 1, 1), tone)[0][0, 0, 0]
    assert curve[0] == 0
    assert abs(curve[-1] - 1) < 1e-4
    assert curve.diff().min() > -1e-4


@given(seeds, st.floats(0.005, 1))
def test_any_head_gives_a_gain_within_bounds_and_keeps_white(seed, level):
    tone = wild_tone(thumbnail_of(seed, level), seed)
    assert 1 - 1e-5 <= tone.gain.min() <= tone.gain.max() <= MAX_GAIN + 1e-3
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


@given(seeds, st.floats(1, MAX_GAIN))
def test_full_sparing_leaves_what_is_lit_as_it_is(seed, gain):
    picture = KNEE + thumbnail_of(seed, 1 - KNEE)
    assert torch.allclose(divide(picture, tone_of(gain, sparing=1))[0], picture, atol=1e-4)


@given(seeds, st.floats(0.15, 0.45))
def test_following_the_region_keeps_the_contrast_that_following_the_pixel_loses(seed, level):
    picture = level * (0.95 + thumbnail_of(seed, 0.1, channels=1))
    by_pixel, by_region = (
        divide(picture, tone_of(8, sparing=0.6, edge_aware=e))[0] for e in (0, 1)
    )
    kept = [
        (each.std() / each.mean()) / (picture.std() / picture.mean())
        for each in (by_pixel, by_region)
    ]
    assert kept[0] < 0.8 < 0.85 < kept[1] < 1.05


@given(st.floats(1, 12), st.floats(0.02, 0.15), st.floats(0.4, 1), st.floats(0.5, 4), shares)
def test_an_edge_gets_no_outline(gain, dark, lit, softness, sparing):
    edge = torch.sigmoid((torch.arange(128.0) - 64) / softness).repeat(1, 3, 128, 1)
    tone = tone_of(gain, sparing=sparing, edge_aware=1)
    row = divide(dark + (lit - dark) * edge, tone)[0][0, 0, 64]
    assert (row.cummax(0).values - row).max() < 0.03
    assert row.max() <= 1 + 1e-4


def test_lamps_are_hidden_from_the_network_and_a_window_is_not():
    dark = thumbnail_of(0, 0.1)
    lamp, window = dark.clone(), dark.clone()
    lamp[..., 20:31, 20:31], window[..., :40, :40] = 1, 1
    assert without_lamps(lamp).max() <= 0.1
    assert torch.equal(without_lamps(window), window)
