import io
import struct
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageCms

from lowlight_cli.photos import read_rgb
from lowlight_cli.photos.raw.photosites import mend_stuck
from lowlight_cli.photos.raw.tags import metadata_of
from lowlight_cli.photos.reading import decode
from lowlight_cli.photos.writing import encode

TAKEN = "2021:04:11 20:43:09"
HEIGHT, WIDTH = 96, 128
BAYER = np.array([[0, 1], [1, 2]])
X_TRANS = np.array(
    [list(map(int, row)) for row in ["110112", "112110", "201021", "112110", "110112", "021201"]]
)


def grey(light):
    """The mosaic of a grey surface."""
    return 65535 * light * np.tile([[1, 1], [1, 0.5]], (HEIGHT // 2, WIDTH // 2))


def opcodes(*listed):
    data = len(listed).to_bytes(4)
    data += b"".join(struct.pack(">4I", n, 0x01030000, 1, len(it)) + it for n, it in listed)
    return "B", len(data), data


def gain_map(grid, top=0, left=0, step=1, planes=1):
    rows, columns = grid.shape[:2]
    area = struct.pack(">8I", top, left, HEIGHT, WIDTH, 0, planes, step, step)
    placing = struct.pack(">2I4dI", rows, columns, 1 / (rows - 1), 1 / (columns - 1), 0, 0, planes)
    return 9, area + placing + grid.astype(">f4").tobytes()


def light_of(photo):
    return ((photo.pixels / 65535 + 0.055) / 1.055) ** 2.4


def test_whites_reach_white_and_a_dark_frame_stays_dark(kit):
    ramp = np.linspace(0, 1, WIDTH)
    assert kit.decoded(kit.dng(grey(0.35 * ramp))).pixels.max() > 0.98 * 65535
    dark = light_of(kit.decoded(kit.dng(grey(0.02))))
    assert dark[48, 64] == pytest.approx([0.06] * 3, rel=0.02)
    lit = light_of(kit.decoded(kit.dng(grey(ramp))))[48, 4:-4, 1]
    assert (np.diff(lit) > 0).all()  # no highlight is lost


@pytest.mark.parametrize("stops", [-1, 1.5])
@pytest.mark.parametrize("lamp", [0, 1])
def test_baseline_exposure_is_applied(kit, stops, lamp):
    light = np.full((HEIGHT, WIDTH), 0.01)
    light[:20, :20] += 0.99 * lamp
    plain = light_of(kit.decoded(kit.dng(grey(light))))
    shifted = light_of(kit.decoded(kit.dng(grey(light), (50730, "2i", 1, (int(2 * stops), 2)))))
    assert shifted[60, 60] / plain[60, 60] == pytest.approx([2**stops] * 3, rel=0.2 * lamp + 0.02)
    assert lamp == 0 or shifted[8, 8].min() > 0.98


def test_the_default_crop_lies_within_the_active_area_and_turns_with_the_picture(kit):
    light = np.full((HEIGHT, WIDTH), 0.3)
    light[14:74, 18:118] = 0.02
    light[20:30, 24:34] = 0.005
    tags = [(50829, "I", 4, (4, 8, 96, 128)), (50719, "I", 2, (14, 14)), (50720, "I", 2, (92, 52))]
    image = kit.opened(encode(kit.decoded(kit.dng(grey(light), *tags, (274, "H", 1, 6))), "PNG"))
    pixels = np.asarray(image.convert("L"))
    assert pixels.shape == (92, 52) and pixels.max() < 90
    assert pixels[7, -7] < 0.6 * pixels[40, 20]


@pytest.mark.parametrize("kind", ["each photosite", "each colour", "radial"])
def test_lens_shading_is_applied(kit, kind):
    y, x = np.meshgrid(*((np.arange(n) + 0.5) / n for n in (HEIGHT, WIDTH)), indexing="ij")
    colours = np.tile(BAYER, (HEIGHT // 2, WIDTH // 2))
    shading = 1 + (colours + 1) * 0.5 * x + y
    grids = [1 + (colour + 1) * np.array([0, 0.5]) + np.array([[0], [1]]) for colour in range(3)]
    if kind == "each photosite":
        maps = (gain_map(grids[BAYER[at]], *at, step=2) for at in np.ndindex(2, 2))
        tag = 51009, *opcodes(*maps)
    elif kind == "each colour":
        tag = 51022, *opcodes(gain_map(np.stack(grids, 2), planes=3))
    else:
        shading = 1 + 2 * (((y - 0.5) * HEIGHT) ** 2 + ((x - 0.5) * WIDTH) ** 2) / 80**2
        tag = 51022, *opcodes((3, struct.pack(">7d", 2, 0, 0, 0, 0, 0.5, 0.5)), (1, b""))
    black = 50714, "H", 1, 1024
    photo = kit.decoded(kit.dng(1024 + grey(0.05) / shading, tag, black))
    control = kit.decoded(kit.dng(1024 + grey(0.05), black))
    assert np.abs(photo.pixels / 257 - control.pixels / 257).max() < 0.5
    assert photo.dropped == ({"lens distortion correction"} if kind == "radial" else set())


@pytest.mark.parametrize("layout", ["linear", "curved", "interleaved"])
def test_jpeg_xl_gives_the_picture_of_plain_samples(kit, layout):
    samples = kit.scene(HEIGHT, WIDTH, 9000).astype(float)
    stored, tags = samples, []
    if layout == "curved":
        stored = 65535 * (samples / 65535) ** 0.5
        squared = struct.pack(">9I3d", 0, 0, HEIGHT, WIDTH, 0, 3, 1, 1, 2, 0, 0, 1)
        tags = [(51009, *opcodes((8, squared)))]
    elif layout == "interleaved":
        samples = grey(samples[..., 1] / 65535)
        stored = np.block([[samples[r::2, c::2] for c in (0, 1)] for r in (0, 1)])
        tags = [(50975, "H", 1, 2), (52547, "H", 1, 2)]
    options = {"compression": 52546, "compressionargs": {"lossless": True}, "tile": (48, 48)}
    found = kit.decoded(kit.dng(stored, *tags, **options)).pixels
    assert kit.error(found, kit.decoded(kit.dng(samples)).pixels) < 5


@pytest.mark.parametrize("pattern", [BAYER, X_TRANS], ids=["Bayer", "X-Trans"])
def test_stuck_photosites_are_mended_and_stars_stay(pattern):
    random = np.random.default_rng(0)
    y, x = np.indices((240, 240))
    light = 600 + 6000 * (x > 180)
    light = light + sum(
        9000 * np.exp(-((y - at) ** 2 + (x - at) ** 2) / 1.2) for at in (31, 62, 93)
    )
    sensitivity = np.array([0.5, 1, 0.6])[np.tile(pattern, np.array(light.shape) // pattern.shape)]
    clean = random.normal(512 + light * sensitivity, 40).astype(np.uint16)
    mosaic = clean.copy()
    mosaic[130::17, :170:23], mosaic[5::37, 200] = 5000, 0
    mend_stuck(mosaic, pattern, 512)
    assert np.abs(mosaic.astype(int) - clean).max() < 200


def test_a_whole_file_may_end_in_a_black_photosite_and_padding(kit):
    mosaic = grey(0.02)
    mosaic[-1, -1] = 0
    assert kit.decoded(kit.dng(mosaic) + bytes(500)).pixels.size


def test_a_hot_photosite_leaves_no_blob(kit):
    hot = grey(0.02)
    hot[40, 40] = hot[51, 71] = 65535
    assert kit.error(kit.decoded(kit.dng(hot)).pixels, kit.decoded(kit.dng(grey(0.02))).pixels) < 1


def block(tags, endian="<"):
    (made := Image.Exif()).update(tags)
    made.endian = endian
    return made.tobytes()[6:]


def test_raw_becomes_a_tagged_tiff_with_what_the_main_directory_said(kit):
    source = kit.dng(
        grey(0.1), (36867, "s", 0, TAKEN), (34855, "H", 1, 6400), (50735, "s", 0, "77")
    )
    page = tifffile.TiffFile(io.BytesIO(encode(decode(source, Path("-")), "TIFF"))).pages[0]
    assert page.dtype == np.uint16 and page.shape == (HEIGHT, WIDTH, 3)
    assert ImageCms.getProfileDescription(io.BytesIO(page.iccprofile)).strip() == "sRGB"
    assert page.tags["Model"].value == "Test camera" and "DNGVersion" not in page.tags
    wanted = {"DateTimeOriginal": TAKEN, "ISOSpeedRatings": 6400, "BodySerialNumber": "77"}
    assert wanted.items() <= page.tags["ExifTag"].value.items()


def test_a_maker_note_comes_out_of_a_dngs_private_data_in_its_own_order_and_place(kit):
    note = b"the original camera's note"
    private = b"Adobe\0MakN" + struct.pack(">I2sI", len(note) + 6, b"MM", 900) + note
    tags = [(50740, "B", len(private), private), (34855, "H", 1, 800)]
    found = kit.decoded(kit.dng(grey(0.1), *tags)).metadata.exif
    assert found.startswith(b"MM") and found.index(note) == 900
    (read := Image.Exif()).load(found)
    assert {37500: note, 34855: 800}.items() <= read.get_ifd(0x8769).items()
    unknown = kit.decoded(kit.dng(grey(0.1), (50740, "B", 9, b"Unknown\0\1")))
    assert unknown.dropped == {"maker's private data"}


@pytest.mark.parametrize("maker", ["Canon", "Fujifilm", "Panasonic"])
def test_containers_that_are_not_tiff_give_up_their_tags(maker):
    note = block({6: "a note with an offset"})
    details = {36867: TAKEN, 34855: 3200}
    whole = block({272: "Camera", 0x8769: details | {37500: note[8:]}, 0x8825: {1: "N"}}, ">")
    parts = block({272: "Camera"}), block(details), note, block({1: "N"})
    boxes = (
        struct.pack(">I3sc", 8 + len(it), b"CMT", b"%d" % n) + it for n, it in enumerate(parts, 1)
    )
    data = {
        "Canon": b"\0\0\0\x18ftypcrx " + b"".join(boxes),
        "Fujifilm": b"FUJIFILMCCD-RAW \xff\xd8\xff\xe1\1\0Exif\0\0" + whole,
        "Panasonic": b"IIU\0" + block({0x8769: {34850: 2}})[4:] + b"Exif\0\0" + whole,
    }[maker]
    shot = SimpleNamespace(
        timestamp=None, iso_speed=100, shutter_speed=0, aperture=2, focal_length=0
    )
    raw = SimpleNamespace(other=shot, lens=SimpleNamespace(model="25mm"))
    (tags := Image.Exif()).load(found := metadata_of(data, raw, set()).exif)
    assert (tags[272], tags.get_ifd(0x8825)[1]) == ("Camera", "N")
    wanted = details | {37500: note[8:], 42036: "25mm", 33437: 2}
    assert (wanted | ({34850: 2} if maker == "Panasonic" else {})).items() <= tags.get_ifd(
        0x8769
    ).items()
    assert maker != "Canon" or found.index(note[8:]) == 8


def test_the_public_samples_are_finished_pictures(shared_data):
    for path in (shared_data / "formats/raw").iterdir():
        assert np.percentile(read_rgb(path).max(2), 99.9) > 245 * 257
