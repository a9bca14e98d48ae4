import hashlib
import io
import re
import struct
from xml.etree import ElementTree

import numpy as np
import pillow_heif
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps

from lowlight_cli.photos.metadata import xmp
from lowlight_cli.photos.sidecar import add_sidecar, read_sidecar
from lowlight_cli.photos.writing import encode

STANDARD, EXTENDED = b"http://ns.adobe.com/xap/1.0/\0", b"http://ns.adobe.com/xmp/extension/\0"
CRS = b' xmlns:crs="http://ns.adobe.com/camera-raw-settings/1.0/" crs:Exposure2012="+2"'
RATED = b' xmlns:xmp="http://ns.adobe.com/xap/1.0/" xmp:Rating="%d"'
STORY = "Nuit étoilée & co. " * 9000
LONG = b"<dc:description>%s</dc:description>" % STORY.replace("&", "&amp;").encode()


def values(packet):
    """Every simple value by its local name, as another parser reads them."""
    found = {}
    for element in ElementTree.fromstring(packet).iter():
        for name, value in [*element.attrib.items(), (element.tag, element.text)]:
            found[name.rpartition("}")[2]] = value
    return found


def with_extension(kit, extension):
    digest = hashlib.md5(extension).hexdigest().upper().encode()
    pointer = b' xmlns:n="http://ns.adobe.com/xmp/note/" n:HasExtendedXMP="%s"' % digest
    data = kit.saved(kit.scene(), "JPEG", xmp=kit.packet(pointer))
    for at in range(0, len(extension), 60000):  # which puts the last part first
        head = EXTENDED + digest + struct.pack(">II", len(extension), at)
        data = kit.with_segment(data, 0xE1, head + extension[at : at + 60000])
    return data


def test_a_long_packet_keeps_its_short_values_where_every_program_finds_them(kit):
    source = kit.saved(kit.scene(), "WebP", xmp=kit.packet(RATED % 4, LONG))
    image = kit.opened(kit.enhanced(source, "JPEG"))
    extension = b"".join(data[75:] for _, data in image.applist if data.startswith(EXTENDED))
    standard = values(image.info["xmp"])
    assert (standard["Rating"], standard["source"]) == ("4", "secret-xmp")
    assert standard["HasExtendedXMP"] == hashlib.md5(extension).hexdigest().upper()
    assert values(extension)["description"] == STORY


@pytest.mark.parametrize("format", ["PNG", "TIFF", "WebP", "AVIF"])
def test_extended_xmp_survives_conversion_without_its_pointer(kit, format):
    source = with_extension(kit, kit.packet(b' dc:rights="Mine"', LONG))
    found = values(kit.opened(kit.enhanced(kit.enhanced(source), format)).info["xmp"])
    assert (found["rights"], found["description"]) == ("Mine", STORY)
    assert "HasExtendedXMP" not in found and not kit.dropped


def test_googles_depth_map_and_dark_original_are_removed(kit):
    google = b' xmlns:%s="http://ns.google.com/photos/1.0/%s/" %s:Data="%s"'
    hidden = google % (b"d", b"depthmap", b"d", b"DEPTH" * 20000)
    hidden += google % (b"i", b"image", b"i", b"DARK" * 20000)
    written = kit.enhanced(with_extension(kit, kit.packet(hidden + b' dc:rights="Mine"')))
    assert not re.search(b"DEPTH|DARK|HasExtended", written) and b"Mine" in written
    assert kit.dropped == {"depth map or mask", "embedded original"}


def test_padding_is_no_reason_for_an_extension(kit):
    padded = kit.packet(CRS, b" " * 100) + b" " * 3_000_000 + b'<?xpacket end="w"?>'
    written = kit.enhanced(kit.saved(kit.scene(), "WebP", xmp=padded), "JPEG")
    assert len(written) < 5000 and values(kit.opened(written).info["xmp"])["source"]


@given(st.lists(st.integers(0, 900), max_size=40), st.integers(1000, 5000))
def test_splitting_and_joining_loses_nothing(kit, lengths, room):
    elements = b"".join(b"<dc:p%d>%s</dc:p%d>" % (n, b"x" * k, n) for n, k in enumerate(lengths))
    standard, extension = xmp.split(kit.packet(elements=elements), room)
    assert len(standard) <= room
    whole = values(xmp.joined(standard, extension))
    assert values(kit.packet(elements=elements)).items() <= whole.items()


@pytest.mark.parametrize(
    "applied", [b"", b' crs:AlreadyApplied="False"', b' crs:AlreadyApplied="True"']
)
def test_camera_raw_settings_stay_only_if_they_are_history(kit, applied):
    written = kit.enhanced(kit.saved(kit.scene(), "JPEG", xmp=kit.packet(CRS + applied)))
    assert (b"Exposure2012" in written) == (b"True" in applied) == (not kit.dropped)


def test_a_packet_reads_no_other_file(kit, tmp_path):
    (tmp_path / "secret").write_text("password")
    doctype = b'<!DOCTYPE x [<!ENTITY e SYSTEM "%s">]>' % (tmp_path / "secret").as_uri().encode()
    packet = doctype + kit.packet(CRS, b"<dc:title>&e;</dc:title>")
    written = kit.enhanced(kit.saved(kit.scene(), "JPEG", xmp=packet))
    assert b"password" not in written and values(kit.opened(written).info["xmp"])["source"]


REGIONS = b"""<m:Regions xmlns:m="http://www.metadataworkinggroup.com/schemas/regions/"
 xmlns:a="http://ns.adobe.com/xmp/sType/Area#" xmlns:d="http://ns.adobe.com/xap/1.0/sType/Dimensions#"
 rdf:parseType="Resource"><m:Area a:x="0.25" a:y="0.375" a:w="0.125" a:h="0.25"/></m:Regions>
<p:Rectangle xmlns:p="http://ns.microsoft.com/photo/1.2/t/Region#">0.1875, 0.25, 0.125, 0.25</p:Rectangle>
<i:RegionBoundary xmlns:i="http://iptc.org/std/Iptc4xmpExt/2008-02-29/" rdf:parseType="Resource">
<i:rbX>12</i:rbX><i:rbY>12</i:rbY><i:rbW>8</i:rbW><i:rbH>12</i:rbH></i:RegionBoundary>"""  # noqa: E501


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("format", ["JPEG", "AVIF", "HEIF"])
def test_regions_turn_with_the_pixels(kit, format, orientation):
    picture = np.zeros((48, 64, 3), np.uint8)
    picture[12:24, 12:20] = 100
    tags = Image.Exif()
    tags[274], tags[0x8769] = orientation, {37396: (16, 18, 8, 12)}
    options = {"exif": tags.tobytes(), "xmp": kit.packet(elements=REGIONS), "quality": 95}
    if format == "HEIF":
        pillow_heif.encode("RGB", (64, 48), picture.tobytes(), file := io.BytesIO(), **options)
    image = kit.opened(
        kit.enhanced(
            file.getvalue() if format == "HEIF" else kit.saved(picture, format, **options), "PNG"
        )
    )
    assert ImageOps.exif_transpose(image).tobytes() == image.tobytes()
    left, top, right, bottom = image.convert("L").point(lambda level: level > 100).getbbox()
    corner = np.array([left, top, right - left, bottom - top])
    centre, sides = corner + [*corner[2:] / 2, 0, 0], image.size * 2  # noqa: RUF005
    found = values(image.info["xmp"])
    assert [float(found[name]) for name in "xywh"] == pytest.approx(centre / sides, abs=1e-5)
    assert [*map(float, found["Rectangle"].split(","))] == pytest.approx(corner / sides, abs=1e-5)
    assert [float(found["rb" + name]) for name in "XYWH"] == list(corner)
    assert image.getexif().get_ifd(0x8769)[37396] == tuple(centre)


@pytest.mark.parametrize("name", ["a.xmp", "a.dng.xmp", "a.XMP"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_sidecar_gives_its_rating_keywords_and_place(kit, tmp_path, name, encoding):
    place = b' xmlns:e="http://ns.adobe.com/exif/1.0/" e:GPSLatitude="10,30.5S" e:GPSLongitude="20,0,3E"'  # noqa: E501
    keywords = b"<dc:subject><rdf:Bag><rdf:li>owl</rdf:li></rdf:Bag></dc:subject>"
    sidecar = kit.packet(CRS + RATED % 4 + place, keywords)
    (tmp_path / name).write_bytes(sidecar.decode().encode(encoding))
    embedded = kit.packet(RATED % 1 + b' dc:rights="Mine"')
    photo = kit.decoded(kit.dng(np.full((64, 64), 900), (700, "B", len(embedded), embedded)))
    add_sidecar(photo, read_sidecar(tmp_path / "a.dng"))
    image = kit.opened(encode(photo, "JPEG"))
    found, gps = values(image.info["xmp"]), image.getexif().get_ifd(0x8825)
    assert (found["Rating"], found["li"], found["rights"]) == ("4", "owl", "Mine")
    assert image.info["xmp"].count(b"Rating") == 1 and "Exposure2012" not in found
    assert [gps[tag] for tag in (1, 2, 3, 4)] == ["S", (10, 30, 30), "E", (20, 0, 3)]
    assert photo.dropped == {"Camera Raw settings"}


def test_a_damaged_sidecar_is_counted(kit):
    photo = kit.decoded(kit.saved(kit.scene(), "JPEG", xmp=kit.packet()))
    add_sidecar(photo, b"\0" * 300)
    assert b"secret-xmp" in encode(photo, "JPEG") and photo.dropped == {"damaged sidecar"}
