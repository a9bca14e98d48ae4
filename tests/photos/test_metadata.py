import io
import struct
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pillow_heif
import pytest
import tifffile
from PIL import Image, ImageCms, IptcImagePlugin, PngImagePlugin

from lowlight_cli.errors import PhotoError
from lowlight_cli.photos import read_rgb
from lowlight_cli.photos.formats import raw
from lowlight_cli.photos.reading import decode
from lowlight_cli.photos.writing import encode

TAKEN = "2021:04:11 20:43:09"
NOTE = b"TRAILCAM secret-note " * 5
PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
IPTC = b"\x1c\x02\x19\x00\x0asecret-owl"


def packet(attributes=b"", elements=b""):
    return (
        b'<x:xmpmeta xmlns:x="adobe:ns:meta/">'
        b'<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
        b'<rdf:Description xmlns:dc="http://purl.org/dc/elements/1.1/" dc:source="secret-xmp"'
        + attributes + b">" + elements + b"</rdf:Description></rdf:RDF></x:xmpmeta>"
    )  # fmt: skip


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
        kit.scene(), "JPEG", exif=tags, xmp=packet(), icc_profile=PROFILE, dpi=(300, 300)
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
        assert info["xmp"] == packet()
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


def test_a_long_profile_and_long_xmp_are_split_over_segments(kit):
    profile, long_packet = PROFILE + bytes(150_000), packet(elements=b"<dc:a>x</dc:a>" * 9000)
    written = kit.enhanced(
        kit.saved(kit.scene(), "WebP", icc_profile=profile, xmp=long_packet), "JPEG"
    )
    image = kit.opened(written)
    assert image.info["icc_profile"] == profile
    assert (
        b"".join(data[75:] for _, data in image.applist if b"/xmp/extension/" in data)
        == long_packet
    )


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
    gain_map.encoderinfo = {"xmp": packet(gain)}
    source = kit.saved(
        kit.scene(),
        "MPO",
        save_all=True,
        append_images=[gain_map],
        xmp=packet(gain + container, directory),
    )
    written = kit.enhanced(source)
    assert kit.dropped == {"gain map"}
    assert written.count(b"\xff\xd8") == 1 and b"MPF\0" not in written
    assert ElementTree.canonicalize(kit.opened(written).info["xmp"]) == ElementTree.canonicalize(
        packet()
    )


def test_a_motion_photo_loses_its_video_and_says_so(kit):
    flags = b' xmlns:GCamera="http://ns.google.com/photos/1.0/camera/" GCamera:MotionPhoto="1"'
    written = kit.enhanced(
        kit.saved(kit.scene(), "JPEG", xmp=packet(flags)) + b"\0\0\0\x18ftypmp42"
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


@pytest.fixture
def dng(tmp_path):
    """A grey card at a tenth of full scale, under light that the camera measured as warm."""
    mosaic = np.tile(np.array([[6554, 6554], [6554, 3277]], np.uint16), (32, 40))
    ratios = [n for value in np.eye(3, dtype=int).ravel() for n in (value, 1)]
    tags = [
        (271, "s", 0, "Lowlight"),
        (272, "s", 0, "Test camera"),
        (33421, "H", 2, (2, 2)),
        (33422, "B", 4, (0, 1, 1, 2)),
        (50706, "B", 4, (1, 4, 0, 0)),
        (50721, "2i", 9, ratios),
        (50728, "2I", 3, (1, 1, 1, 1, 1, 2)),
        (34666, "I", 1, 0xE0E0E0E0),  # tifffile will not write these two pointers
        (34854, "I", 1, 0xE1E1E1E1),
    ]
    tifffile.imwrite(file := io.BytesIO(), mosaic, photometric="cfa", extratags=tags, metadata=None)
    data = file.getvalue()
    for tag, mark, entry in (
        (
            34665,
            0xE0E0E0E0,
            struct.pack("<HHHII4x", 1, 36867, 2, 20, len(data) + 18) + TAKEN.encode() + b"\0",
        ),
        (34853, 0xE1E1E1E1, struct.pack("<HHHI4s4x", 1, 1, 2, 2, b"S")),
    ):
        pointer = struct.pack("<HHII", tag, 4, 1, len(data))
        data = data.replace(struct.pack("<HHII", tag + 1, 4, 1, mark), pointer) + entry
    (tmp_path / "a.dng").write_bytes(data)
    return tmp_path / "a.dng"


def test_raw_is_developed_deep_with_the_cameras_balance_and_no_brightening(dng):
    pixels = read_rgb(dng)
    assert pixels.dtype == np.uint16
    assert pixels[32, 40] / 65535 == pytest.approx([1.055 * 0.1 ** (1 / 2.4) - 0.055] * 3, abs=0.01)


def test_raw_becomes_a_tagged_tiff_with_date_camera_and_place(dng):
    written = encode(decode(dng.read_bytes(), Path("-")), "TIFF")
    page = tifffile.TiffFile(io.BytesIO(written)).pages[0]
    assert page.dtype == np.uint16 and page.shape == (64, 80, 3)
    assert ImageCms.getProfileDescription(io.BytesIO(page.iccprofile)).strip() == "sRGB"
    assert page.tags["Model"].value == "Test camera"
    assert page.tags["ExifTag"].value["DateTimeOriginal"] == TAKEN
    assert page.tags["GPSTag"].value["GPSLatitudeRef"] == "S"
    assert "DNGVersion" not in page.tags


@pytest.mark.parametrize(("module", "extra"), [("rawpy", "raw"), ("pillow_heif", "heic")])
def test_a_missing_extra_gives_the_install_command(kit, dng, monkeypatch, module, extra):
    if extra == "heic":
        dng.write_bytes(kit.enhanced(kit.saved(kit.scene(), "PNG"), "HEIC"))
    monkeypatch.setitem(sys.modules, module, None)
    monkeypatch.delitem(sys.modules, f"lowlight_cli.photos.formats.{extra}", raising=False)
    package = module.replace("_", "-")
    with pytest.raises(PhotoError, match=f"a.dng.*{extra} extra: pip install {package}"):
        read_rgb(dng)


def test_raw_containers_that_are_not_tiff_give_up_their_exif():
    def block(tags):
        (made := Image.Exif()).update(tags)
        return made.tobytes()[6:]

    canon = b"\0\0\0\x18ftypcrx CMT1%sCMT2%sCMT4%s" % tuple(
        map(block, ({272: "secret-camera"}, {36867: TAKEN}, {1: "N"}))
    )
    for data in (canon, b"FUJIFILMCCD-RAW \xff\xd8\xff\xe1\1\0" + camera_exif()):
        (tags := Image.Exif()).load(raw.metadata_of(data, None).exif)
        found = tags[272], tags.get_ifd(0x8769)[36867], tags.get_ifd(0x8825)[1]
        assert found == ("secret-camera", TAKEN, "N")
