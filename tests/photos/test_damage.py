"""Copies that were cut short, filled up with zeros, or corrupted."""

import contextlib
import io
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from PIL import Image

from lowlight_cli.errors import PhotoError
from lowlight_cli.photos import read_rgb
from lowlight_cli.photos.formats import opencv
from lowlight_cli.photos.reading import decode, read_header

PLAIN = ["BMP", "plain TIFF"]  # where zeros are black
KINDS = ["JPEG", "progressive", "PNG", "TIFF", "WebP", "lossless WebP", "AVIF", "HEIC", "DNG"]
KINDS += ["JPEG XL DNG", *PLAIN]
NOISE = np.random.default_rng(0).integers(1, 60, (96, 128, 3), np.uint8)


@pytest.fixture(scope="module")
def files(kit):
    tags = Image.Exif()
    tags[274], tags[0x8769] = 6, {36867: "2020:01:01 00:00:00"}
    source = kit.saved(NOISE, "JPEG", exif=tags, xmp=kit.packet())
    return {
        kind: kit.enhanced(source, kind) for kind in ("JPEG", "PNG", "TIFF", "WebP", "AVIF", "HEIC")
    } | {
        "progressive": kit.saved(NOISE, "JPEG", progressive=True),
        "lossless WebP": kit.saved(NOISE, "WebP", lossless=True),
        "BMP": kit.saved(NOISE, "BMP"),
        "plain TIFF": kit.saved(NOISE, "TIFF"),
        "DNG": kit.dng(NOISE[..., 0] * 100.0),
        "JPEG XL DNG": kit.dng(NOISE * 100.0, compression=52546, tile=(64, 64)),
    }


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("kept", [0.02, 0.51, 0.97])
@pytest.mark.parametrize("fill", [b"", b"\0"], ids=["cut", "zeros"])
def test_an_interrupted_copy_is_named_with_its_cause(files, tmp_path, kind, kept, fill):
    whole = files[kind]
    count = max(int(len(whole) * kept * (0.9 if kind in ("WebP", "AVIF", "HEIC") else 1)), 40)
    (tmp_path / "cut.jpg").write_bytes(whole[:count] + fill * (len(whole) - count))
    with pytest.raises(PhotoError, match=r"cut\.jpg: .*truncated"):
        read_rgb(tmp_path / "cut.jpg")


@settings(max_examples=200)
@given(st.sampled_from(KINDS), st.integers(1, 10**6), st.booleans())
@pytest.mark.filterwarnings("ignore::UserWarning:PIL")
def test_no_file_that_lacks_picture_data_is_read(kit, files, kind, seed, is_filled):
    whole = files[kind]
    lost = int(len(whole) ** np.random.default_rng(seed).random())
    # A black that begins with a row may be a border.
    assume(not (kind in PLAIN and is_filled and lost % NOISE[0].size < 32))
    try:
        found = kit.decoded(whole[:-lost] + bytes(lost * is_filled)).pixels
    except PhotoError:
        return
    # The last few bytes of a stream cannot be told from padding.
    assert (found != kit.decoded(whole).pixels).any(2).sum() <= 3 * 16 * 16


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "AVIF", "HEIC"])
def test_a_blank_sector_in_the_middle_is_refused(kit, files, kind):
    whole, middle = files[kind], len(files[kind]) // 2
    with pytest.raises(PhotoError, match="truncated"):
        kit.decoded(whole[:middle] + bytes(512) + whole[middle + 512 :])


@settings(max_examples=200)
@given(st.sampled_from(KINDS), st.integers(0, 700), st.binary(min_size=1, max_size=2))
@pytest.mark.filterwarnings("ignore::UserWarning:PIL", "ignore::RuntimeWarning")
def test_flipped_bytes_give_a_picture_or_a_one_line_refusal(kit, files, kind, at, junk):
    damaged = files[kind][:at] + junk + files[kind][at + len(junk) :]
    try:
        assume(max(read_header(io.BytesIO(damaged), Path("photo")).size) < 1000)
        assert kit.decoded(kit.enhanced(damaged, "JPEG")).pixels.size > 0
    except PhotoError as error:
        assert len(str(error).splitlines()) == 1


@given(st.sampled_from(["bar", "disc", "all"]), st.integers(1, 90), st.integers(1, 100))
def test_black_at_the_end_of_a_whole_picture_is_no_damage(kit, shape, size, quality):
    shown = np.zeros((400, 128, 1), np.uint8)
    if shape == "bar":
        shown[:size] = 1
    elif shape == "disc":
        cv2.circle(shown, (64, 50), size, 1, -1)
    picture = np.tile(NOISE, (5, 1, 1))[:400] * shown
    for format, options in (
        ("WebP", {"quality": quality, "method": size % 7}),
        ("WebP", {"lossless": True}),
        ("JPEG", {"quality": quality, "optimize": True}),
        ("AVIF", {"quality": quality, "speed": 10}),
        ("TIFF", {}),
        ("TIFF", {"compression": "packbits"}),
        ("BMP", {}),
    ):
        stored = picture[::-1] if format == "BMP" else picture
        assert kit.decoded(kit.saved(stored, format, **options)).pixels.shape == picture.shape


def test_zeros_after_a_whole_raw_file_are_padding(kit, files):
    padded = kit.decoded(files["DNG"] + bytes(3000))
    np.testing.assert_array_equal(padded.pixels, kit.decoded(files["DNG"]).pixels)


@pytest.mark.parametrize("name", ["formats/raw/RAW_KODAK_DC50.KDC", "cases/rw2-tags/made.rw2"])
@pytest.mark.parametrize("fill", [b"", b"\0"], ids=["cut", "zeros"])
def test_other_makers_raw_files_are_checked_too(shared_data, name, fill):
    whole = (shared_data / name).read_bytes()
    assert decode(whole, Path(name)).pixels.size
    with pytest.raises(PhotoError, match="truncated"):
        decode(whole[:-20000] + fill * 20000, Path(name))


def test_a_codec_that_runs_out_of_memory_is_not_taken_for_damage(kit, files, monkeypatch):
    def refuse(*_):
        raise cv2.error("(-4:Insufficient memory) Failed to allocate 900 bytes")

    monkeypatch.setattr(opencv, "decode", refuse)
    with pytest.raises(MemoryError):
        kit.decoded(files["PNG"])


def test_a_loop_of_tiff_directories_ends(kit, files):
    data = bytearray(files["plain TIFF"])
    first = int.from_bytes(data[4:8], "little")
    link = first + 2 + 12 * data[first]
    data[link : link + 4] = data[4:8]
    with contextlib.suppress(PhotoError):
        assert kit.decoded(bytes(data)).pixels.shape == NOISE.shape
