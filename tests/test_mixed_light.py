"""What the shipped model does where part of a picture is lit, on drawn pictures."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw
from skimage import data

from lowlight_cli import Enhancer
from lowlight_cli.metrics import luma

ROOM = cv2.resize(data.coffee(), (480, 320), interpolation=cv2.INTER_AREA)
FACE = data.astronaut()[60:220, 150:300]
SUBJECT = np.s_[80:240, 160:310]


def taken(picture, noise=1):
    grain = np.random.default_rng(0).normal(0, noise, picture.shape)
    return (picture + grain).clip(0, 255).round().astype(np.uint8)


def portrait(room, face):
    picture = room.astype(float)
    picture[SUBJECT] = face
    return taken(picture)


def contrast(levels):
    return levels - cv2.GaussianBlur(levels, (0, 0), 2.4)


@pytest.fixture(scope="module")
def fast():
    return Enhancer(device="cpu")


@pytest.mark.parametrize("settings", [{}, {"mode": "best"}, {"strength": 2}])
def test_a_flash_lit_subject_stays_and_its_room_is_lifted(settings):
    photo = portrait(0.12 * ROOM, FACE)
    before, after = luma(photo), luma(Enhancer(**settings)(photo))
    lit = cv2.erode((before > 130).view(np.uint8), np.ones((5, 5))) > 0
    assert abs((after - before)[lit].mean()) < 10
    assert contrast(after)[lit].std() > 0.8 * contrast(before)[lit].std()
    assert after[:, :150].mean() > 2 * before[:, :150].mean()


def test_a_backlit_subject_is_lifted_and_its_sky_stays(fast):
    photo = np.full(ROOM.shape, (195.0, 210, 235))
    photo[60:, 100:380] = 0.15 * cv2.resize(FACE, (280, 260))
    before, after = luma(taken(photo)), luma(fast(taken(photo)))
    assert after[70:, 110:370].mean() > 1.7 * before[70:, 110:370].mean()
    assert abs(after[:50].mean() - before[:50].mean()) < 3


def test_an_infrared_frame_loses_its_veil(fast):
    rows, columns = np.ogrid[:320, :480]
    spot = 1 / (1 + (np.hypot(rows - 260, columns - 240) / 110) ** 3)
    frame = taken(30 + spot * (luma(ROOM) + 60))[..., None].repeat(3, 2)
    assert np.percentile(fast(frame), 1) <= 28 < np.percentile(frame, 1)


@pytest.mark.parametrize("radius", [50, 110])
def test_a_lit_disc_gets_no_halo(fast, radius):
    rows, columns = np.ogrid[:480, :640]
    outside = np.hypot(rows - 240, columns - 320) - radius
    levels = luma(fast(taken(np.where(outside < 0, 160, 18)[..., None].repeat(3, 2))))
    for away, far in ((outside, 100), (-outside, 40)):
        near = levels[(away > 6) & (away < 30)].mean()
        assert near == pytest.approx(levels[away > far].mean(), rel=0.05)


def test_help_sets_in_gradually(fast):
    means = [luma(fast(taken(data.astronaut() * 0.9**n, 0))).mean() for n in range(14)]
    assert np.diff(means).max() < 14 and means[-1] > 85


@given(st.integers(30, 290), st.integers(30, 450))
def test_a_lamp_hardly_changes_the_rest(fast, row, column):
    photo = taken(0.15 * ROOM)
    lit = cv2.circle(photo.copy(), (column, row), 19, (255, 240, 205), -1)
    rest = cv2.circle(np.ones((320, 480), np.uint8), (column, row), 40, 0, -1) > 0
    assert fast(lit)[rest].mean() == pytest.approx(fast(photo)[rest].mean(), rel=0.05)


@pytest.mark.parametrize("shade", [128, 255])
def test_a_border_hardly_changes_the_picture(fast, shade):
    photo = taken(0.15 * ROOM)
    framed = np.pad(photo, [(25, 60), (25, 25), (0, 0)], constant_values=shade)
    assert fast(framed)[25:-60, 25:-25].mean() == pytest.approx(fast(photo).mean(), rel=0.06)


def test_black_bars_do_not_make_a_good_photo_dark(fast):
    framed = np.pad(data.chelsea(), [(70, 70), (0, 0), (0, 0)])
    assert np.array_equal(fast(framed), framed)


def test_a_starry_sky_stays_dark_with_its_stars(fast):
    random, sky = np.random.default_rng(1), np.linspace(9, 15, 600)[:, None, None] * (0.9, 1, 1.3)
    stars = np.zeros((600, 900))
    stars[random.integers(0, 480, 300), random.integers(0, 900, 300)] = random.uniform(
        200, 1200, 300
    )
    photo = sky + cv2.GaussianBlur(stars, (0, 0), 0.9)[..., None]
    photo[500:] = 0.05 * cv2.resize(ROOM, (900, 100))
    enhanced = luma(fast(taken(photo, 2)))
    assert enhanced[:500].mean() < 80
    assert np.median(enhanced[stars > 0]) > enhanced[:500].mean() + 50


@pytest.mark.parametrize("quality", [None, 90])
def test_a_dark_screenshot_is_left_alone_unless_forced(fast, quality):
    screen = Image.new("RGB", (390, 640), (18, 18, 18))
    for top in range(20, 600, 75):
        ImageDraw.Draw(screen).rounded_rectangle((12, top, 378, top + 64), 10, (36, 36, 40))
        ImageDraw.Draw(screen).text((24, top + 12), "A message to you", (225,) * 3, font_size=18)
    pixels = np.array(screen)
    if quality:
        pixels = cv2.imdecode(
            cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, quality])[1], 1
        )
    assert np.array_equal(fast(pixels), pixels)
    assert Enhancer(force=True)(pixels).mean() > pixels.mean() + 5


def test_force_lifts_a_good_photos_shadows_and_no_more(fast):
    photo = data.astronaut()
    before, after = luma(photo), luma(Enhancer(force=True)(photo))
    assert (after - before)[(before > 10) & (before < 50)].mean() > 5
    assert abs((after - before)[before > 150].mean()) < 2


@pytest.mark.parametrize("bits", [10, 12])
def test_unscaled_deep_data_comes_out_as_scaled_data_does(fast, bits):
    noise = np.random.default_rng(0).normal(0, 0.002, ROOM.shape)
    unscaled = ((0.25 * ROOM / 255 + noise).clip(0) * 2**bits).round().astype(np.uint16)
    found, expected = (luma(fast(it) / 257) for it in (unscaled, unscaled << 16 - bits))
    assert np.abs(found - expected).mean() < 10
    assert contrast(found).std() == pytest.approx(contrast(expected).std(), rel=0.15)


def test_a_360_degree_photo_gets_no_step_at_its_join(fast):
    half = 0.12 * cv2.resize(ROOM, (512, 512))
    sphere = np.hstack([half, half[:, ::-1]])
    sphere[:, 40:110] += 150 * np.hanning(70)[:, None]
    enhanced = luma(fast(taken(sphere, 0)))
    assert np.abs(enhanced[:, 0] - enhanced[:, -1]).mean() < 2


def test_a_deep_frame_of_nothing_but_noise_stays_dark(fast):
    frame = (257 * np.random.default_rng(0).normal(2, 1, (400, 600, 3)).clip(0)).astype(np.uint16)
    assert fast(frame).mean() < 257 * 30


@pytest.mark.parametrize("top", [500, 510, 520])
def test_a_thin_lit_strip_keeps_deep_data_from_being_scaled_past_white(fast, top):
    picture = cv2.resize(ROOM, (200, 3000)).astype(np.uint16) * 5
    picture[top : top + 12] = 40000
    assert fast.analyse(picture).tone.scale.item() <= 65535 / 40000 + 1e-3


def test_a_black_street_with_many_lamps_is_no_screenshot(fast):
    street = np.zeros((400, 600, 3), np.uint8)
    street[300:] = cv2.resize(ROOM, (600, 100)) // 60
    street[np.random.default_rng(0).random((400, 600)) < 0.01] = 255
    assert fast(street)[300:][street[300:] < 9].mean() > 2 * street[300:][street[300:] < 9].mean()


@given(st.integers(0, 120), st.floats(0, 0.2), st.sampled_from([(1, 1, 1), (0.85, 1, 1.3)]))
def test_a_plain_or_foggy_frame_is_not_darkened(fast, level, detail, tint):
    frame = taken((level + detail * luma(ROOM)[::4, ::4, None]) * tint, 0)
    assert fast(frame).mean() >= 0.9 * frame.mean()  # a veil may come off
