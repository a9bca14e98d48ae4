"""TIFF: tifffile reads the pixels; the file is written here, since no library keeps its EXIF."""

import io
import logging
from typing import BinaryIO

import numpy as np
import tifffile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from lowlight_cli.errors import PhotoError
from lowlight_cli.photos.formats import extents
from lowlight_cli.photos.formats.refusals import require_one_frame
from lowlight_cli.photos.metadata import directories, exif, photoshop
from lowlight_cli.photos.metadata.directories import (
    BYTE,
    LONG,
    SHORT,
    UNDEFINED,
    Block,
    Directory,
    Field,
    pack,
)
from lowlight_cli.photos.photo import Metadata, Photo, Size, bands, rescale, unpremultiplied
from lowlight_cli.photos.working import set_colour

CHILDREN, XMP, IPTC, _PHOTOSHOP, _ICC = 330, 700, 33723, 34377, 34675
_DESCRIPTION, _LAYERS, DNG_VERSION = 270, 37724, 50706
# Tags that say how the old pixels were stored, and blocks that Metadata keeps apart.
_NOT_EXIF = {
    *range(254, 267), 273, *range(277, 282), 284, *range(288, 294), 297, 301, *range(317, 348),
    *range(512, 533), XMP, IPTC, _PHOTOSHOP, _ICC, _LAYERS, 32997, 32998,
}  # fmt: skip
_COLOUR_CHANNELS = {
    PHOTOMETRIC.MINISWHITE: 1,
    PHOTOMETRIC.MINISBLACK: 1,
    PHOTOMETRIC.PALETTE: 1,
    PHOTOMETRIC.RGB: 3,
    PHOTOMETRIC.SEPARATED: 4,
}

logging.getLogger("tifffile").addHandler(logging.NullHandler())


def _pages(tiff: tifffile.TiffFile) -> list[tifffile.TiffPage]:
    """The pages that are pictures in their own right."""
    # Counting stops at a loop of directories, and iterating does not.
    pages = [tiff.pages[index].aspage() for index in range(len(tiff.pages))]
    if not pages:
        raise PhotoError("the TIFF directory is missing: the file is damaged or truncated")
    return [page for page in pages if not (page.is_reduced or page.is_mask)] or pages[:1]


def with_children(page: tifffile.TiffPage) -> list[tifffile.TiffPage]:
    return [each.aspage() for each in (page, *(page.pages or ()))]


def holds_sensor_data(file: BinaryIO) -> bool:
    """Whether this is a RAW file, whose first page is only a preview."""
    with tifffile.TiffFile(file, name="photo") as tiff:
        pages = with_children(_pages(tiff)[0])
        return DNG_VERSION in pages[0].tags or any(p.photometric == PHOTOMETRIC.CFA for p in pages)


def measure(file: BinaryIO) -> Size:
    with tifffile.TiffFile(file, name="photo") as tiff:
        pages = _pages(tiff)
        stacked = (tiff.imagej_metadata or {}).get("images", pages[0].imagedepth)
        require_one_frame(max(len(pages), stacked), "pages")
        # In a damaged file a tag's value may be of any type.
        width, height = int(pages[0].imagewidth), int(pages[0].imagelength)
        return Size(width, height, pages[0].bitspersample > 8)


def _full_scale(samples: np.ndarray, bits: int, dropped: set[str]) -> np.ndarray:
    if samples.dtype.kind in "ub" and bits <= 16:
        return rescale(samples, bits, 8 if bits <= 8 else 16)
    top = 1 if samples.dtype.kind == "f" else np.iinfo(samples.dtype).max
    if not (samples.min() >= -0.01 * top and samples.max() <= 1.01 * top):
        raise PhotoError("its samples lie outside black to white; export it as a 16-bit TIFF")
    dropped.add(f"{samples.dtype} samples (now 16-bit)")
    return np.rint(np.clip(samples.astype(np.float32) / top, 0, 1) * 65535).astype(np.uint16)


def _samples(data: bytes, page: tifffile.TiffPage) -> np.ndarray:
    """The stored samples, H x W x N."""
    samples = None
    if page.compression == COMPRESSION.LZW:
        import imagecodecs

        # The LZW decoder that tifffile calls crashes the process on damaged data; libtiff's raises.
        samples = imagecodecs.tiff_decode(data, index=page.index)
    is_converted = page.photometric == PHOTOMETRIC.SEPARATED or page.bitspersample not in (8, 16)
    if samples is None or is_converted:
        samples = page.asarray(maxworkers=1)
    planes = samples.reshape(page.shaped)[:, 0]
    return planes[0] if len(planes) == 1 else np.moveaxis(planes[..., 0], 0, 2)


def _channels(
    data: bytes, page: tifffile.TiffPage, profile: bytes | None, dropped: set[str]
) -> np.ndarray:
    """Grey or RGB samples, then straight alpha if there is any."""
    model = page.photometric
    if model == PHOTOMETRIC.YCBCR and page.compression in (COMPRESSION.JPEG, COMPRESSION.OJPEG):
        model = PHOTOMETRIC.RGB  # the JPEG decoder converts
    if model not in _COLOUR_CHANNELS:
        name = getattr(model, "name", model)
        raise PhotoError(f"TIFF in the {name} colour model is not supported; export it as RGB")
    stored = _samples(data, page)
    count = _COLOUR_CHANNELS[PHOTOMETRIC(model)]
    if model == PHOTOMETRIC.PALETTE and page.colormap is not None:
        palette = page.colormap.T >> (8 if page.colormap.max() > 255 else 0)
        colours = palette.astype(np.uint8).take(stored[..., 0].astype(np.uint16), axis=0)
        extra = rescale(stored[..., 1:], page.bitspersample, 8)
    else:
        colours, extra = np.split(_full_scale(stored, page.bitspersample, dropped), [count], axis=2)
    if model == PHOTOMETRIC.MINISWHITE:
        colours = np.invert(colours)
    elif model == PHOTOMETRIC.SEPARATED:
        from lowlight_cli.photos.colour_engine import cmyk_to_srgb

        colours = cmyk_to_srgb(colours, profile)
        dropped.add("CMYK (now sRGB)")
    has_alpha = extra.shape[2] > 0 and page.extrasamples[:1] != (EXTRASAMPLE.UNSPECIFIED,)
    if extra.shape[2] > has_alpha:
        dropped.add("extra channels")
    if not has_alpha:
        return colours
    alpha = extra[..., :1]
    if page.extrasamples[:1] == (EXTRASAMPLE.ASSOCALPHA,):
        colours = unpremultiplied(colours, alpha)
    return np.dstack([colours, alpha])


def metadata_of(block: Block, fields: dict[int, Field]) -> Metadata:
    """The metadata in a directory of a TIFF-like file."""
    described = block.tree({tag: field for tag, field in fields.items() if tag not in _NOT_EXIF})
    metadata = Metadata(exif=exif.build(block.order, described) if described else None)
    metadata.dpi = exif.dpi(metadata.exif)
    if XMP in fields:
        metadata.xmp = fields[XMP].data.rstrip(b"\0")
    if _PHOTOSHOP in fields:
        metadata.photoshop = photoshop.parse(fields[_PHOTOSHOP].data)
    if IPTC in fields:
        metadata.photoshop = photoshop.from_iptc(fields[IPTC].data) | metadata.photoshop
    return metadata


def _require_whole(data: bytes, page: tifffile.TiffPage) -> None:
    parts = list(zip(page.dataoffsets, page.databytecounts, strict=False))
    extents.require_present(data, parts)
    if page.compression == COMPRESSION.NONE:
        samples = page.samplesperpixel if page.planarconfig == tifffile.PLANARCONFIG.CONTIG else 1
        row_bits = (page.tilewidth or page.imagewidth) * samples * page.bitspersample
        extents.require_rows(data, parts, (row_bits + 7) // 8)
    else:
        extents.require_coded(data, parts, padding=15)


def decode(data: bytes) -> Photo:
    block, dropped = Block(data), set[str]()
    with tifffile.TiffFile(io.BytesIO(data)) as tiff:
        page = _pages(tiff)[0]
        _require_whole(data, page)
        fields = block.fields(page.offset)
        if page.is_shaped:  # this description would make tifffile reshape the new pixels
            fields.pop(_DESCRIPTION, None)
        profile = fields[_ICC].data if _ICC in fields else None
        photo = Photo.from_channels(_channels(data, page, profile, dropped), "TIFF")
        if len(tiff.pages) > 1 or page.subifds:
            dropped.add("embedded preview")
    if _LAYERS in fields:
        dropped.add("Photoshop layers")
    photo.dropped, photo.compressed = dropped, page.compression != COMPRESSION.NONE
    photo.metadata = metadata_of(block, fields)
    photo.orientation = exif.orientation(photo.metadata.exif)
    set_colour(photo, profile)
    return photo


def _strip(rows: np.ndarray, order: str, compressed: bool) -> bytes | memoryview:
    stored_type = rows.dtype.newbyteorder(">" if order == ">" else "<")
    if not compressed:
        return rows.astype(stored_type, copy=False).reshape(-1).view(np.uint8).data
    import imagecodecs

    differences = rows.copy()
    differences[:, 1:] -= rows[:, :-1]
    return bytes(imagecodecs.deflate_encode(differences.astype(stored_type).tobytes(), level=1))


def _metadata_fields(photo: Photo, order: str) -> Directory:
    metadata = photo.metadata
    fields = exif.resolution_fields(order, metadata.dpi) if metadata.dpi else {}
    records = photoshop.iptc(metadata.photoshop) or b""
    for tag, kind, data in (
        (XMP, BYTE, metadata.xmp),
        (IPTC, UNDEFINED, records),
        (_PHOTOSHOP, BYTE, photoshop.serialise(metadata.photoshop)),
        (_ICC, UNDEFINED, photo.icc),
    ):
        if data:
            fields[tag] = Field(kind, data)
    return fields


def encode(photo: Photo, quality: int | None) -> bytes:
    """An EXIF block is itself a TIFF file: it goes first, so every offset in it stays true."""
    block = Block(exif.with_thumbnail(photo.metadata.exif or directories.header("<"), None))
    order, channels = block.order, photo.channels()
    height, width, count = channels.shape
    strips = [_strip(channels[band], order, photo.compressed) for band in bands(channels)]
    lengths = [len(strip) for strip in strips]
    fields: Directory = {t: f for t, f in block.fields(block.first).items() if t not in _NOT_EXIF}
    fields |= _metadata_fields(photo, order)
    fields |= {
        256: pack(order, LONG, width),
        257: pack(order, LONG, height),
        258: pack(order, SHORT, *[8 * channels.itemsize] * count),
        259: pack(
            order, SHORT, COMPRESSION.ADOBE_DEFLATE if photo.compressed else COMPRESSION.NONE
        ),
        262: pack(order, SHORT, PHOTOMETRIC.MINISBLACK if photo.grey else PHOTOMETRIC.RGB),
        273: pack(order, LONG, *lengths),  # a stand-in for the strips' offsets
        277: pack(order, SHORT, count),
        278: pack(order, LONG, min(height, next(bands(channels)).stop)),
        279: pack(order, LONG, *lengths),
        284: pack(order, SHORT, tifffile.PLANARCONFIG.CONTIG),
    }
    if photo.compressed:
        fields[317] = pack(order, SHORT, tifffile.PREDICTOR.HORIZONTAL)
    if photo.alpha is not None:
        fields[338] = pack(order, SHORT, EXTRASAMPLE.UNASSALPHA)
    # The strips follow the directory, so one trial run tells where they start.
    directories.append(trial := bytearray(block.data), order, fields)
    fields[273] = pack(order, LONG, *np.cumsum([len(trial), *lengths[:-1]]))
    first = directories.append(head := bytearray(block.data), order, fields)
    return b"".join([directories.header(order, first), head[8:], *strips])
