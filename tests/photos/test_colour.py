import io
import struct
import zlib

import imagecodecs
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image, ImageCms, PngImagePlugin

from lowlight_cli.errors import UsageError
from lowlight_cli.photos import colour, icc
from lowlight_cli.photos.photo import Photo
from lowlight_cli.photos.pillow import transform_pillow
from lowlight_cli.photos.working import change_photo, model_view

SRGB = imagecodecs.cms_profile("srgb")
PROPHOTO = (0.3457, 0.3585, 0.7347, 0.2653, 0.1596, 0.8404, 0.0366, 0.0001)
PROFILES = {
    "Adobe RGB": imagecodecs.cms_profile("adobergb"),
    "linear": imagecodecs.cms_profile("linearrgb"),
    "ProPhoto": icc.profile_of(colour.ColourSpace(colour.RAMP**1.8, colour.colorants(PROPHOTO))),
}
DISPLAY_P3 = icc.profile_of(colour.from_code_points(12, 13))


def converted(pixels, source, target):
    """By Little CMS, in floating point and unclipped."""
    values = (pixels / np.iinfo(pixels.dtype).max).astype(np.float32)
    return imagecodecs.cms_transform(values, source, target, colorspace="rgb", intent=1)


def png_with(kit, pixels, **chunks):
    info = PngImagePlugin.PngInfo()
    for name, payload in chunks.items():
        info.add(name.encode(), payload)
    return kit.saved(pixels, "PNG", pnginfo=info)


@pytest.mark.parametrize("name", PROFILES)
def test_a_scene_comes_out_the_same_whatever_its_profile(kit, name):
    stored = np.rint(converted(kit.scene(), SRGB, PROFILES[name]) * 65535).astype(np.uint16)
    photo = Photo(stored, "array", space=icc.colour_space(PROFILES[name]))
    assert kit.error(model_view(photo) / 257, kit.scene()) < 0.2
    change_photo(photo, kit.double)
    assert kit.error(converted(photo.pixels, PROFILES[name], SRGB) * 255, kit.scene() * 2) < 0.4


@given(arrays(np.uint8, (4, 5, 3)), st.sampled_from([*PROFILES.values(), DISPLAY_P3]))
def test_the_way_in_and_back_loses_no_colour(pixels, profile):
    photo = Photo(pixels.copy(), "array", space=icc.colour_space(profile))
    change_photo(photo, lambda view: True)
    assert np.abs(photo.pixels.astype(int) - pixels).max() <= 2


@pytest.mark.parametrize("profile", [PROFILES["Adobe RGB"], DISPLAY_P3])
def test_a_green_beyond_srgb_stays_beyond_it(kit, profile):
    source = kit.saved(np.full((4, 4, 3), (0, 70, 0), np.uint8), "PNG", icc_profile=profile)
    written = kit.opened(kit.enhanced(source))
    red, green, _ = written.getpixel((0, 0))
    assert written.info["icc_profile"] == profile
    assert green > 130 and red < 15


def test_a_format_without_profiles_gets_srgb(kit):
    source = kit.saved(kit.scene(top=200), "PNG", icc_profile=DISPLAY_P3)
    written = kit.opened(kit.enhanced(source, "BMP", change=lambda pixels: False))
    assert (
        kit.error(written, converted(kit.scene(top=200), DISPLAY_P3, SRGB).clip(0, 1) * 255) < 0.5
    )


def test_png_gamma_is_honoured_and_becomes_a_profile_elsewhere(kit):
    source = png_with(kit, np.full((4, 4, 3), 13, np.uint8), gAMA=struct.pack(">I", 100_000))
    assert model_view(kit.decoded(source))[0, 0, 0] / 257 == pytest.approx(64, abs=1)
    assert kit.opened(kit.enhanced(source)).info == {"gamma": 1.0}
    tiff = kit.opened(kit.enhanced(source, "TIFF"))
    shown = ImageCms.profileToProfile(tiff, io.BytesIO(tiff.info["icc_profile"]), io.BytesIO(SRGB))
    assert shown.getpixel((0, 0))[0] == pytest.approx(128, abs=2)


def test_a_cameras_adobe_rgb_mark_survives_stripping_as_a_profile(kit):
    tags = Image.Exif()
    tags[0x8769] = {40961: 65535, 40965: {1: "R03"}}
    written = kit.opened(
        kit.enhanced(kit.saved(kit.scene(), "JPEG", exif=tags), strip_metadata=True)
    )
    through = converted(kit.scene(top=200), written.info["icc_profile"], PROFILES["Adobe RGB"])
    assert kit.error(through * 255, kit.scene(top=200)) < 0.5


@pytest.mark.parametrize(("transfer", "reference_white"), [(16, 0.58), (18, 0.75)])
def test_hdr_is_tone_mapped(kit, transfer, reference_white):
    signal = np.rint(np.array([[0, reference_white, reference_white + 0.1, 1]]) * 1023)
    source = imagecodecs.avif_encode(
        np.dstack([signal.astype(np.uint16)] * 3),
        100,
        bitspersample=10,
        primaries=9,
        transfer=transfer,
    )
    photo = kit.decoded(source)
    black, white, brighter, peak = model_view(photo)[0, :, 1] / 257
    assert black == 0 and white == pytest.approx(231, abs=2) and white < brighter < peak
    assert photo.dropped == {"HDR range (tone-mapped)"}
    assert (
        kit.error(kit.decoded(kit.enhanced(source, change=lambda p: True)).pixels, photo.pixels)
        < 600
    )


@given(st.integers(0, len(DISPLAY_P3)), st.binary(max_size=8))
def test_a_damaged_profile_still_gives_a_usable_space(at, junk):
    space = icc.colour_space(DISPLAY_P3[: at % 400] + junk + DISPLAY_P3[at % 400 + len(junk) : at])
    assert np.isfinite(space.curve).all() and np.isfinite(space.to_srgb).all()


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "L", "LA", "CMYK", "YCbCr", "RGBX"])
def test_a_pillow_image_comes_back_as_the_same_kind(kit, mode):
    image = Image.fromarray(kit.scene()).convert(mode)
    image.info["exif"] = b"kept"
    before = image.tobytes()
    result = transform_pillow(image, kit.double)
    assert (result.mode, result.info, image.tobytes()) == (mode, {"exif": b"kept"}, before)
    assert kit.error(result.convert("RGB"), np.asarray(image.convert("RGB")) * 2) < 1.5


@pytest.mark.parametrize("dtype", ["<u2", ">u2", "<i4", "<f4"])
def test_deep_pillow_images_are_exact(kit, dtype):
    samples = (np.arange(12).reshape(3, 4) / (32 if "f" in dtype else 1)).astype(dtype)
    image = Image.fromarray(samples)
    result = transform_pillow(image, kit.double)
    assert result.mode == image.mode
    np.testing.assert_array_equal(result, samples * 2)


def test_a_pillow_palette_becomes_rgb_with_its_transparency(kit):
    image = Image.fromarray(kit.scene()).quantize(8)
    assert transform_pillow(image, kit.double).mode == "RGB"
    image.info["transparency"] = 0
    result = transform_pillow(image, kit.double)
    np.testing.assert_array_equal(result.getchannel("A"), image.convert("RGBA").getchannel("A"))


def test_a_pillow_profile_is_handled_as_in_a_file(kit):
    source = kit.saved(kit.scene(), "PNG", icc_profile=PROFILES["ProPhoto"])
    np.testing.assert_array_equal(
        transform_pillow(kit.opened(source), kit.double), kit.opened(kit.enhanced(source))
    )


def test_pillow_floats_on_another_scale_are_refused(kit):
    with pytest.raises(UsageError, match="from 0 to 1"):
        transform_pillow(Image.new("F", (2, 2), 40), kit.double)


def test_in_png_code_points_outrank_a_profile(kit):
    profile = b"p\0\0" + zlib.compress(icc.profile_of(colour.ADOBE_RGB))
    source = png_with(kit, kit.scene(), cICP=bytes([12, 13, 0, 1]), iCCP=profile)
    for data in (source, kit.enhanced(source), kit.enhanced(source, "JPEG")):
        wanted = colour.from_code_points(12, 13).to_srgb
        assert kit.decoded(data).space.to_srgb == pytest.approx(wanted, abs=0.002)


def test_narrow_range_png_is_expanded(kit):
    written = kit.enhanced(
        png_with(kit, kit.scene(), cICP=bytes([1, 13, 0, 0])), change=lambda _: True
    )
    wanted = ((kit.scene() - 16.0) * 255 / 219).clip(0)
    assert kit.error(kit.decoded(written).pixels, wanted) < 0.5


@given(st.lists(st.sampled_from([0, 1, 30000, 33000, 100000, 2**32 - 1]), min_size=8, max_size=8))
def test_degenerate_chromaticities_do_not_cost_the_picture(kit, corners):
    source = png_with(
        kit, kit.scene(), cHRM=np.array(corners, ">u4").tobytes(), gAMA=(100000).to_bytes(4)
    )
    assert kit.decoded(kit.enhanced(source, "JPEG")).pixels.mean() > kit.scene().mean()


@pytest.mark.parametrize("format", ["AVIF", "HEIC"])
def test_a_profile_is_not_contradicted_by_code_points(kit, format):
    profile = icc.profile_of(colour.from_code_points(12, 13))
    written = kit.enhanced(kit.saved(kit.scene(), "PNG", icc_profile=profile), format)
    assert kit.decoded(written).icc == profile and b"nclx\0\1" not in written
    assert b"nclx\0\1\0\x0d" in kit.enhanced(kit.saved(kit.scene(), "PNG"), format)


def test_a_profile_that_lacks_a_primary_counts_as_srgb():
    profile = icc.profile_of(colour.ADOBE_RGB).replace(b"bXYZ", b"none")
    assert icc.colour_space(profile).is_srgb
