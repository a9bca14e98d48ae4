import struct
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from lowlight_cli.errors import PhotoError
from lowlight_cli.photos.photo import Photo
from lowlight_cli.photos.reading import read_header
from lowlight_cli.photos.writing import encode

FORMATS = ["JPEG", "PNG"]


@pytest.fixture(scope="module")
def files(kit):
    tags = Image.Exif()
    tags[274], tags[0x8769] = 6, {36867: "2020:01:01 00:00:00"}
    noise = np.random.default_rng(0).integers(0, 60, (48, 64, 3), np.uint8)
    return {format: kit.enhanced(kit.saved(noise, "JPEG", exif=tags), format) for format in FORMATS}


@pytest.mark.parametrize("ending", [bytes(900), b"\xff\xd9"], ids=["zeros", "end marker"])
def test_a_truncated_jpeg_is_refused_however_it_was_filled_up(kit, files, ending):
    with pytest.raises(PhotoError, match="truncated"):
        kit.decoded(files["JPEG"][:-900] + ending)


def test_a_jpeg_that_lacks_only_its_end_marker_is_read(kit, files):
    expected = kit.decoded(files["JPEG"]).pixels
    np.testing.assert_array_equal(kit.decoded(files["JPEG"][:-2]).pixels, expected)


@given(st.binary(max_size=80), st.sampled_from([b"II*\0\x08\0\0\0\x03\0", b"MM\0*"]))
def test_damaged_exif_does_not_cost_the_picture(kit, junk, start):
    source = kit.with_segment(kit.saved(kit.scene(), "JPEG"), 0xE1, b"Exif\0\0" + start + junk)
    for format in ("JPEG", "TIFF", "WebP"):
        assert kit.decoded(kit.enhanced(source, format)).pixels.size == kit.scene().size


@pytest.mark.parametrize("format", ["PNG", "TIFF", "WebP", "AVIF", "GIF"])
def test_more_than_one_frame_is_refused(kit, format):
    second = Image.fromarray(kit.scene(top=200))
    with pytest.raises(PhotoError, match=r"animated|multi-page"):
        kit.decoded(kit.saved(kit.scene(), format, save_all=True, append_images=[second]))


def test_the_size_limit_is_judged_from_the_header(kit, files, tmp_path):
    def jpeg(width, height):
        at = files["JPEG"].rindex(b"\xff\xc0") + 5
        return files["JPEG"][:at] + struct.pack(">HH", height, width) + files["JPEG"][at + 4 :]

    header = b"IHDR" + struct.pack(">II5B", 20000, 20000, 8, 2, 0, 0, 0)
    png = files["PNG"][:12] + header + struct.pack(">I", zlib.crc32(header))
    for data in (jpeg(20000, 20000), png):
        with pytest.raises(PhotoError, match="20000 x 20000 pixels is over the limit of 300 MP"):
            kit.decoded(data)
    (tmp_path / "phone.jpg").write_bytes(jpeg(16320, 12240))
    with (tmp_path / "phone.jpg").open("rb") as file:
        assert read_header(file, tmp_path).size[:2] == (16320, 12240)


def test_a_picture_too_wide_for_a_format_names_another():
    with pytest.raises(PhotoError, match=r"16383 pixels a side.*--format tif"):
        encode(Photo(np.zeros((1, 17000, 3), np.uint8), "array"), "WebP")


@given(
    st.integers(1, 70),
    st.integers(1, 70),
    st.integers(1, 100),
    st.integers(0, 2),
    st.integers(0, 3),
)
def test_no_whole_jpeg_is_taken_for_truncated(kit, height, width, quality, subsampling, restart):
    noise = np.random.default_rng(height).integers(0, 256, (height, width, 3), np.uint8)
    data = kit.saved(
        noise,
        "JPEG",
        quality=quality,
        subsampling=subsampling,
        restart_marker_blocks=restart,
        optimize=bool(width % 2),
    )
    assert kit.error(kit.decoded(data).pixels, kit.opened(data)) < 1


def test_damaged_lzw_data_is_refused_and_does_not_crash_the_process(kit):
    data = kit.saved(kit.scene(), "TIFF", compression="tiff_lzw")
    start = kit.opened(data).tag_v2[273][0]
    clear_then_unknown_codes = int("100000000" + "111111110" * 7, 2).to_bytes(9)
    with pytest.raises(PhotoError, match="damaged"):
        kit.decoded(data[:start] + clear_then_unknown_codes + data[start + 9 :])
