import io
import struct
import sys

import numpy as np
import pillow_heif
import pytest
from PIL import Image, ImageCms, IptcImagePlugin, PngImagePlugin

from lowlight_cli.errors import PhotoError
from lowlight_cli.photos import read_rgb

TAKEN = "2021:04:11 20:43:09"
NOTE = b"TRAILCAM secret-note " * 5
PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
IPTC = b"\x1c\x02\x19\x00\x0asecret-owl"


def camera_exif(note=NOTE, thumbnail=b""):
    tags = Image.Exif()
    tags[272] = "secret-camera"
    tags.get_ifd(0x8769).update({36867: TAKEN, 37500: note})
    tags.get_ifd(0x8825).update({1: "N", 2: (43.0, 28.0, 2.5)})
    block = bytearray(tags.tobytes()[6:])
    if thumbnail:
        struct.pack_into(">I", block, 10 + 12 * block[9], len(block))
        entries = (2, 513, 4, 1, len(block) + 30, 514, 4, 1, len(thumbnail), 0)
        block += struct.pack(">HHHIIHHIII", *entries) + thumbnail
    return b"Exif\0\0" + bytes(block)


@pytest.fixture
def camera_jpeg(kit):
    thumbnail = kit.saved(kit.scene(12, 16), "JPEG")
    tags = camera_exif(thumbnail=thumbnail)
    data = kit.saved(
        kit.scene(), "JPEG", exif=tags, xmp=kit.packet(), icc_profile=PROFILE, dpi=(300, 300)
    )
    resource = b"8BIM\x04\x04\0\0" + struct.pack(">I", len(IPTC)) + IPTC + b"\0"
    preview = b"8BIM\x04\x0c\0\0" + struct.pack(">I", len(thumbnail)) + thumbnail
    return kit.with_segment(data, 0xED, b"Photoshop 3.0\0" + resource + preview)


def opened(kit, data, format):
    if format == "HEIC":
        return pillow_heif.open_heif(io.BytesIO(data)).to_pillow(), pillow_heif.open_heif(
            io.BytesIO(data)
        ).info
    image = kit.opened(data)
    return image, image.info


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF", "WebP", "AVIF", "HEIC"])
def test_metadata_carries_over_to_a_format_and_back(kit, camera_jpeg, format):
    converted = kit.enhanced(camera_jpeg, format)
    holds_iptc = format in ("JPEG", "PNG", "TIFF")
    assert kit.dropped == (set() if holds_iptc else {"IPTC"})
    back = kit.enhanced(kit.enhanced(converted), "JPEG")
    for data, kind in ((converted, format), (back, "JPEG")):
        image, info = opened(kit, data, kind)
        tags = image.getexif()
        assert tags[272] == "secret-camera"
        assert tags.get_ifd(0x8769)[36867] == TAKEN
        assert tags.get_ifd(0x8769)[37500] == NOTE
        assert tags.get_ifd(0x8825)[2] == (43, 28, 2.5)
        assert info["xmp"] == kit.packet()
        assert info["icc_profile"] == PROFILE
        assert float(info["dpi"][0] if "dpi" in info else tags[282]) == pytest.approx(300, abs=0.1)
    iptc = IptcImagePlugin.getiptcinfo(kit.opened(back)) or {}
    assert iptc.get((2, 25)) == (b"secret-owl" if holds_iptc else None)


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF", "WebP", "AVIF", "HEIC"])
def test_the_maker_note_keeps_its_offset(kit, camera_jpeg, format):
    block = kit.decoded(kit.enhanced(kit.enhanced(camera_jpeg, format))).metadata.exif
    assert block.index(NOTE) == camera_exif().index(NOTE) - 6


def test_no_thumbnail_is_left_dark(kit, camera_jpeg):
    written = kit.enhanced(camera_jpeg)
    assert kit.saved(kit.scene(12, 16), "JPEG") not in written
    image = kit.opened(written)
    second = image.getexif().get_ifd(-1)
    thumbnail = kit.opened(image.info["exif"][6 + second[513] :][: second[514]])
    assert np.mean(thumbnail) == pytest.approx(np.mean(image), abs=2)


def test_a_thumbnail_that_no_longer_fits_is_left_out(kit):
    note = bytes(range(256)) * 252
    source = kit.saved(kit.scene(), "JPEG", exif=camera_exif(note, b"\xff\xd8 dark \xff\xd9"))
    written = kit.enhanced(source)
    assert note in written and b" dark " not in written
    assert kit.opened(written).getexif().get_ifd(-1) == {}


def test_exif_too_long_for_a_jpeg_keeps_date_and_place(kit):
    written = kit.enhanced(kit.saved(kit.scene(), "PNG", exif=camera_exif(NOTE * 999)), "JPEG")
    tags = kit.opened(written).getexif()
    assert tags.get_ifd(0x8769) == {36867: TAKEN} and tags.get_ifd(0x8825)[1] == "N"
    assert "MakerNote" in kit.dropped.pop()


def test_a_long_profile_is_split_over_segments(kit):
    profile = PROFILE + bytes(150_000)
    written = kit.enhanced(kit.saved(kit.scene(), "WebP", icc_profile=profile), "JPEG")
    assert kit.opened(written).info["icc_profile"] == profile


@pytest.mark.parametrize("source", ["JPEG", "PNG", "TIFF", "WebP", "AVIF", "HEIC"])
def test_stripping_leaves_only_the_profile(kit, camera_jpeg, source):
    commented = kit.with_segment(camera_jpeg, 0xFE, b"secret-comment") + b"secret-trailer"
    stripped = kit.enhanced(kit.enhanced(commented, source), strip_metadata=True)
    image, info = opened(kit, stripped, source)
    assert b"secret" not in stripped and b"Raw profile" not in stripped
    assert not {272, 0x8769, 0x8825} & set(image.getexif())
    assert info["icc_profile"] == PROFILE


def test_comments_and_text_stay_in_their_own_format(kit):
    text = PngImagePlugin.PngInfo()
    text.add_itxt("Title", "Nuit étoilée", zip=True)
    source = kit.saved(kit.scene(), "PNG", pnginfo=text)
    assert kit.opened(kit.enhanced(source)).text == {"Title": "Nuit étoilée"}
    assert b"Title" not in kit.enhanced(source, strip_metadata=True)
    written = kit.enhanced(kit.saved(kit.scene(), "JPEG", comment="site 4"))
    assert kit.opened(written).info["comment"] == b"site 4"
    kit.enhanced(written, "PNG")
    assert kit.dropped == {"comments and other JPEG-only metadata"}


def test_bmp_keeps_its_resolution_and_says_what_it_cannot_keep(kit, camera_jpeg):
    assert kit.opened(kit.enhanced(camera_jpeg, "BMP")).info["dpi"][0] == pytest.approx(
        300, abs=0.1
    )
    assert kit.dropped == {"EXIF and XMP", "IPTC"}


def test_a_gain_map_is_dropped_with_its_pointers(kit):
    gain = b' xmlns:g="http://ns.adobe.com/hdr-gain-map/1.0/" g:Version="1.0"'
    container = b' xmlns:Container="http://ns.google.com/photos/1.0/container/"'
    directory = b"<Container:Directory><rdf:li><Container:Item/></rdf:li></Container:Directory>"
    gain_map = Image.new("L", (16, 12))
    gain_map.encoderinfo = {"xmp": kit.packet(gain)}
    source = kit.saved(
        kit.scene(),
        "MPO",
        save_all=True,
        append_images=[gain_map],
        xmp=kit.packet(gain + container, directory),
    )
    written = kit.enhanced(source)
    assert kit.dropped == {"gain map"}
    assert written.count(b"\xff\xd8") == 1 and b"MPF\0" not in written
    left = kit.opened(written).info["xmp"]
    assert b"secret-xmp" in left and b"gain-map" not in left and b"Container" not in left


def test_a_motion_photo_loses_its_video_and_says_so(kit):
    flags = b' xmlns:GCamera="http://ns.google.com/photos/1.0/camera/" GCamera:MotionPhoto="1"'
    written = kit.enhanced(
        kit.saved(kit.scene(), "JPEG", xmp=kit.packet(flags)) + b"\0\0\0\x18ftypmp42"
    )
    assert kit.dropped == {"motion photo video"}
    assert b"MotionPhoto" not in written and b"ftyp" not in written


def test_every_view_of_an_mpo_is_enhanced(kit):
    views = [kit.scene(), kit.scene()[::-1], kit.scene()[:, ::-1]]
    others = [Image.fromarray(view) for view in views[1:]]
    source = kit.saved(views[0], "MPO", save_all=True, append_images=others, quality=95)
    written = kit.opened(kit.enhanced(kit.enhanced(source, change=lambda pixels: True)))
    assert written.n_frames == 3
    for number, view in enumerate(views):
        written.seek(number)
        assert kit.error(written, view * 2) < 2.5
    with pytest.raises(PhotoError, match="several views"):
        kit.enhanced(source, "PNG")


@pytest.mark.parametrize(("module", "extra"), [("rawpy", "raw"), ("pillow_heif", "heic")])
def test_a_missing_extra_gives_the_install_command(kit, tmp_path, monkeypatch, module, extra):
    heic, dng = kit.enhanced(kit.saved(kit.scene(), "PNG"), "HEIC"), tmp_path / "a.dng"
    dng.write_bytes(heic if extra == "heic" else kit.dng(np.ones((64, 64))))
    monkeypatch.setitem(sys.modules, module, None)
    monkeypatch.delitem(sys.modules, f"lowlight_cli.photos.formats.{extra}", raising=False)
    package = module.replace("_", "-")
    with pytest.raises(PhotoError, match=f"a.dng.*{extra} extra: pip install {package}"):
        read_rgb(dng)
