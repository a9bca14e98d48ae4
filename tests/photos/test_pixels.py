import io
import subprocess
import sys

import cv2
import imagecodecs
import numpy as np
import pillow_heif
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image, ImageOps

from lowlight_cli.errors import PhotoError
from lowlight_cli.photos import encode_rgb, find_photos, read_rgb
from lowlight_cli.photos.photo import Photo
from lowlight_cli.photos.writing import encode

FORMATS = ["JPEG", "PNG", "TIFF", "WebP", "AVIF", "BMP", "HEIC"]


def tiff(samples, **options):
    tifffile.imwrite(file := io.BytesIO(), samples, **options)
    return file.getvalue()


def shown(kit, data):
    """The picture as another library displays it."""
    if data[4:8] == b"ftyp" and data[8:12] != b"avif":
        return pillow_heif.open_heif(io.BytesIO(data)).to_pillow()
    return ImageOps.exif_transpose(kit.opened(data))


def saved_as(kit, pixels, format, **options):
    if format != "HEIC":
        return (
            kit.saved(pixels, format, quality=95, **options)
            if format != "TIFF"
            else kit.saved(pixels, format, **options)
        )
    pillow_heif.from_pillow(Image.fromarray(pixels)).save(
        file := io.BytesIO(), quality=90, **options
    )
    return file.getvalue()


@pytest.mark.parametrize("source", FORMATS)
@pytest.mark.parametrize("target", FORMATS)
def test_every_format_converts_to_every_other(kit, source, target):
    written = kit.enhanced(saved_as(kit, kit.scene(), source), target)
    assert kit.decoded(written).format == target
    assert kit.error(shown(kit, written), kit.scene() * 2) < 2.5


@given(
    arrays(
        st.sampled_from([np.uint8, np.uint16]),
        st.tuples(st.integers(1, 9), st.integers(1, 9), st.integers(1, 4)),
    ),
    st.sampled_from(["PNG", "TIFF"]),
)
def test_lossless_formats_return_every_sample(kit, channels, format):
    written = encode(Photo.from_channels(channels.copy(), "array"), format)
    again = kit.decoded(kit.enhanced(written, change=lambda pixels: True)).channels()
    assert again.dtype == channels.dtype
    np.testing.assert_array_equal(again, channels)


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("size", [(1, 1), (7, 5), (3, 700)])
def test_odd_sizes_survive(kit, format, size):
    written = encode(Photo(np.full((*size, 3), 40, np.uint8), "array"), format)
    assert kit.error(kit.decoded(kit.enhanced(written)).pixels, np.full((*size, 3), 80)) < 4


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
@pytest.mark.parametrize("format", ["PNG", "TIFF"])
def test_sixteen_bits_stay_sixteen_when_the_brightest_value_is_200(kit, format, channels):
    samples = np.random.default_rng(0).integers(1, 201, (9, 11, channels), np.uint16).squeeze()
    if format == "PNG":
        written = imagecodecs.png_decode(kit.enhanced(imagecodecs.png_encode(samples)))
    else:
        model = "rgb" if channels > 2 else "minisblack"
        alpha = ["unassalpha"] * (channels in (2, 4))
        source = tiff(
            samples, photometric=model, extrasamples=alpha, byteorder=">", compression="lzw"
        )
        written = tifffile.imread(io.BytesIO(kit.enhanced(source)))
    factors = {1: 2, 2: [2, 1], 3: 2, 4: [2, 2, 2, 1]}[channels]
    assert written.dtype == np.uint16
    np.testing.assert_array_equal(written, samples * factors)


def test_deep_input_is_brightened_before_it_is_cut_to_eight_bits(kit):
    ramp = np.arange(256, dtype=np.uint16).reshape(1, -1).repeat(8, axis=0)

    def lift(pixels):
        pixels *= 257
        return True

    written = kit.enhanced(imagecodecs.png_encode(ramp), "BMP", change=lift)
    np.testing.assert_array_equal(kit.opened(written).convert("L"), ramp)


@pytest.mark.parametrize("bits", [10, 12])
def test_deep_avif_keeps_its_scale_and_depth(kit, bits):
    samples = kit.scene(top=2**bits // 4 + 1)
    source = imagecodecs.avif_encode(samples, 100, bitspersample=bits, speed=10)
    assert kit.error(kit.decoded(source).pixels, samples / (2**bits - 1) * 65535) < 100
    assert kit.error(imagecodecs.avif_decode(kit.enhanced(source)), samples * 2) < 2**bits / 200


def test_deep_heic_keeps_its_scale_and_depth(kit):
    samples = kit.scene(top=16000)
    pillow_heif.encode("RGB;16", (64, 48), samples.tobytes(), file := io.BytesIO(), quality=95)
    written = pillow_heif.open_heif(io.BytesIO(kit.enhanced(file.getvalue())), False)
    assert written.info["bit_depth"] == 10
    assert kit.error(np.asarray(written), samples * 2) < 500


@pytest.mark.parametrize("format", FORMATS)
def test_grey_stays_grey(kit, format):
    grey = kit.scene()[..., 0]
    written = kit.decoded(kit.enhanced(kit.saved(grey, "PNG"), format))
    assert written.grey or (format == "WebP" and np.ptp(written.pixels, axis=2).max() <= 1)
    assert kit.error(written.pixels[..., 0], grey * 2) < 1.5


@pytest.mark.parametrize("format", FORMATS[1:])
@pytest.mark.parametrize("colours", [1, 3])
def test_alpha_is_unchanged(kit, format, colours):
    alpha = np.random.default_rng(0).integers(0, 256, (48, 64), np.uint8)
    source = kit.saved(np.dstack([kit.scene()[..., :colours], alpha]), "PNG")
    np.testing.assert_array_equal(shown(kit, kit.enhanced(source, format)).getchannel("A"), alpha)


def test_transparency_becomes_white_in_a_jpeg_and_is_reported(kit):
    source = kit.saved(np.zeros((8, 8, 4), np.uint8), "PNG")
    assert np.asarray(kit.opened(kit.enhanced(source, "JPEG"))).min() == 255
    assert kit.dropped == {"transparency (now white)"}


def test_what_lies_under_full_transparency_is_not_shown_to_the_model(kit):
    cut_out = np.zeros((8, 8, 4), np.uint8)
    cut_out[:2] = (100, 100, 100, 255)
    seen = []
    written = kit.enhanced(kit.saved(cut_out, "PNG"), change=lambda p: seen.append(p.min()) or True)
    assert seen == [100]
    np.testing.assert_array_equal(kit.opened(written), cut_out)


@pytest.mark.parametrize("format", ["PNG", "TIFF", "BMP"])
def test_palette_images_come_out_as_rgb(kit, format):
    palette = Image.fromarray(kit.scene()).quantize(16)
    written = kit.opened(kit.enhanced(kit.saved(palette, format)))
    np.testing.assert_array_equal(written, np.asarray(palette.convert("RGB")) * 2)


@pytest.mark.parametrize("mode", ["P", "L", "RGB"])
def test_a_transparent_colour_becomes_alpha(kit, mode):
    image = Image.fromarray(kit.scene()).convert(mode)
    source = kit.saved(image, "PNG", transparency=image.getpixel((0, 0)))
    expected = np.asarray(kit.opened(source).convert("RGBA"))[..., 3]
    assert expected.min() == 0
    np.testing.assert_array_equal(kit.opened(kit.enhanced(source)).getchannel("A"), expected)


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF", "WebP", "AVIF", "HEIC"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_displays_as_the_input_did(kit, tmp_path, format, orientation):
    tags = Image.Exif()
    tags[274] = orientation
    source = saved_as(kit, kit.scene(), format, exif=tags.tobytes())
    expected = np.asarray(shown(kit, source))
    assert expected.shape[0] == (64 if orientation >= 5 else 48)
    (tmp_path / "photo").write_bytes(source)
    assert kit.error(read_rgb(tmp_path / "photo"), expected) < 1
    for options in ({}, {"strip_metadata": True}, {"format": "JPEG"}, {"format": "BMP"}):
        assert kit.error(shown(kit, kit.enhanced(source, **options)), expected * 2) < 2


def test_progressive_and_cmyk_jpegs_give_the_same_picture(kit):
    cmyk = Image.fromarray(kit.scene()).convert("CMYK")
    for source in (
        kit.saved(kit.scene(), "JPEG", progressive=True, quality=95),
        kit.saved(cmyk, "JPEG", quality=95),
    ):
        assert kit.error(kit.opened(kit.enhanced(source)), kit.scene() * 2) < 2
    assert kit.dropped == {"CMYK (now sRGB)"}


@pytest.mark.parametrize(
    "options",
    [
        {"compression": "lzw", "predictor": True},
        {"tile": (16, 16), "compression": "zlib"},
        {"bigtiff": True},
        {"compression": "jpeg", "compressionargs": {"level": 98}},
        {"planarconfig": "separate"},
    ],
)
def test_tiff_layouts_give_the_same_picture(kit, options):
    stored = np.moveaxis(kit.scene(), 2, 0) if "planarconfig" in options else kit.scene()
    source = tiff(stored, photometric="rgb", **options)
    assert kit.error(tifffile.imread(io.BytesIO(kit.enhanced(source))), kit.scene() * 2) < 1.5


def test_tiff_sample_types_are_read_on_their_own_scale(kit):
    def first(samples, **options):
        return kit.decoded(tiff(samples, **options)).pixels[0, 0].tolist()

    assert first(np.full((4, 4), 0.25, np.float32)) == [16384]
    assert first(np.full((4, 4), 4095, np.uint16), bitspersample=12) == [65535]
    assert first(np.full((4, 4), 55, np.uint8), photometric="miniswhite") == [200]
    assert first(np.ones((4, 8), bool), photometric="minisblack") == [255]
    premultiplied = np.full((4, 4, 4), (20, 20, 20, 51), np.uint8)
    assert first(premultiplied, photometric="rgb", extrasamples=["assocalpha"]) == [100] * 3
    inks = np.full((4, 4, 4), (65535, 0, 0, 0), np.uint16)
    assert first(inks, photometric="separated") == [0, 65535, 65535]
    with pytest.raises(PhotoError, match="outside black to white"):
        first(np.full((4, 4), np.nan, np.float32))


def test_default_jpeg_quality_does_not_follow_a_poor_input(kit):
    textured = cv2.GaussianBlur(
        np.random.default_rng(0).integers(0, 120, (64, 64), np.uint8), (3, 3), 0
    )
    source = kit.saved(textured, "JPEG", quality=20)
    expected = np.asarray(kit.opened(source)) * 2
    assert cv2.PSNR(np.asarray(kit.opened(kit.enhanced(source))), expected) > 42
    assert len(kit.enhanced(source, quality=30)) < len(kit.enhanced(source)) * 0.7


def test_lossless_webp_stays_lossless(kit):
    written = kit.enhanced(kit.saved(kit.scene(), "WebP", lossless=True))
    np.testing.assert_array_equal(kit.opened(written), kit.scene() * 2)


def test_a_reduced_jpeg_is_never_shorter_than_asked(kit, tmp_path):
    (path := tmp_path / "a.jpg").write_bytes(kit.saved(kit.scene(400, 640), "JPEG"))
    sides = [read_rgb(path, at_least=side).shape for side in (50, 100, 101, 300, 999)]
    assert sides == [(50, 80, 3), (100, 160, 3), (200, 320, 3), (400, 640, 3), (400, 640, 3)]


def test_encode_rgb_leaves_its_argument_alone(kit):
    pixels = kit.scene()
    assert kit.error(kit.opened(encode_rgb(pixels, "jpg")), kit.scene()) < 1
    np.testing.assert_array_equal(pixels, kit.scene())


def test_common_formats_are_read_without_heavy_imports(kit, tmp_path):
    for format in ("JPEG", "PNG", "WebP"):
        (tmp_path / f"a.{format}").write_bytes(kit.saved(kit.scene(), format))
    script = (
        "import sys, pathlib; from lowlight_cli.photos import find_photos, read_rgb\n"
        "print(len([read_rgb(p) for p in find_photos(pathlib.Path(sys.argv[1]))]),"
        " {'torch', 'imagecodecs', 'tifffile', 'rawpy', 'pillow_heif'} & set(sys.modules))"
    )
    assert (
        subprocess.check_output([sys.executable, "-c", script, tmp_path], text=True) == "3 set()\n"
    )


def test_public_samples_match_pillow_or_are_refused_for_their_frames(kit, shared_data):
    refused, errors = [], {}
    for path in find_photos(shared_data / "formats", recursive=True):
        try:
            photo = kit.decoded(path.read_bytes()) if path.parent.name != "raw" else None
            pixels = read_rgb(path)
        except PhotoError:
            refused.append(path.name)
            continue
        if photo and photo.space.is_srgb and not photo.deep:
            by_pillow = shown(kit, path.read_bytes()).convert("RGBA").convert("RGB")
            errors[path] = kit.error(pixels, by_pillow)
    assert len(errors) > 10 and max(errors.values()) < 1.5, errors
    assert refused == ["G31D_MULTI.TIF", "rotating-squares.webp"]


@pytest.mark.parametrize("format", ["HEIC", "AVIF"])
def test_premultiplied_colours_are_divided_by_their_alpha(kit, format):
    straight = np.full((32, 32, 4), (100, 50, 20, 128), np.uint8)
    if format == "AVIF":
        data = kit.saved(straight, "AVIF", quality=100, alpha_premultiplied=True)
    else:
        stored = np.full((32, 32, 4), (50, 25, 10, 128), np.uint8).tobytes()
        pillow_heif.encode("RGBa", (32, 32), stored, file := io.BytesIO(), quality=-1)
        data = file.getvalue()
    assert kit.error(kit.decoded(data).channels(), straight) < 2


def test_limited_range_grey_avif_is_expanded(kit):
    ramp = np.tile(np.arange(256, dtype=np.uint8), (16, 1))
    full = kit.saved(ramp, "AVIF", quality=100)
    limited = kit.saved(ramp, "AVIF", quality=100, range="limited")
    assert limited != full
    assert kit.error(kit.decoded(limited).pixels[..., 0], ramp) < 0.6


@pytest.mark.parametrize("format", ["HEIC", "AVIF"])
@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_quality_100_is_lossless(kit, format, channels):
    noise = np.random.default_rng(0).integers(0, 256, (33, 47, channels), np.uint8)
    written = encode(Photo.from_channels(noise.copy(), "array"), format, 100)
    found = kit.decoded(written).channels()
    np.testing.assert_array_equal(found[..., [0, -1]], noise[..., [0, -1]])
    assert channels < 3 or np.array_equal(found, noise)


def test_grey_avif_follows_the_quality(kit):
    noise = np.random.default_rng(0).integers(0, 60, (64, 64), np.uint8)
    low, high = (encode(Photo.from_channels(noise, "array"), "AVIF", it) for it in (30, 90))
    assert len(low) < 0.7 * len(high) and kit.decoded(low).grey


def test_avif_metadata_may_follow_the_picture(kit):
    (tags := Image.Exif())[272] = "Camera"
    written = kit.enhanced(kit.saved(kit.scene(), "JPEG", exif=tags), "AVIF")
    assert b"Camera" in written[-60:]
    assert b"Camera" in kit.decoded(written).metadata.exif
