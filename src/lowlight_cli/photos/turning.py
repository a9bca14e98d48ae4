"""Turning a photo upright, with the metadata that names places in it."""

from contextlib import suppress

from lowlight_cli.photos.metadata import exif, xmp
from lowlight_cli.photos.photo import Photo, upright

_IPTC = "{http://iptc.org/std/Iptc4xmpExt/2008-02-29/}"
_RECTANGLE = "{http://ns.microsoft.com/photo/1.2/t/Region#}Rectangle"
# The start of the names x, y, w and h in each scheme, and whether x and y are the centre.
_AREAS = {
    "{http://ns.adobe.com/xmp/sType/Area#}": True,  # the Metadata Working Group's
    "{http://ns.acdsee.com/sType/Area#}": True,
    _IPTC + "rb": False,
}
_SIZES = (
    ("{http://ns.adobe.com/xap/1.0/sType/Dimensions#}", "w", "h"),
    ("{http://ns.acdsee.com/sType/Dimensions#}", "w", "h"),
    (xmp.EXIF, "PixelXDimension", "PixelYDimension"),
    (xmp.TIFF, "ImageWidth", "ImageLength"),
)

Area = tuple[float, float, float, float]  # left, top, width, height


def turn_upright(photo: Photo) -> None:
    orientation, photo.orientation = photo.orientation, 1
    photo.pixels = upright(photo.pixels, orientation)
    if photo.alpha is not None:
        photo.alpha = upright(photo.alpha, orientation)
    _turn_metadata(photo, photo.turned_from or orientation)


def _turn_metadata(photo: Photo, orientation: int) -> None:
    """For pixels that have been turned from this orientation."""
    metadata, (height, width) = photo.metadata, photo.pixels.shape[:2]
    if metadata.dpi and orientation >= 5:
        metadata.dpi = metadata.dpi[::-1]
    if metadata.exif:
        subject = exif.subject_area(metadata.exif)
        if len(subject) >= 2:
            x, y, _, _ = _turned((subject[0], subject[1], 0, 0), orientation, (width, height))
            extent = subject[:1:-1] if orientation >= 5 else subject[2:]
            subject = max(0, round(x)), max(0, round(y)), *extent
        metadata.exif = exif.for_upright(metadata.exif, width, height, subject)
    if metadata.xmp:
        packet = xmp.Packet(metadata.xmp)
        before = packet.body()
        for structure in packet.rdf.iter("*"):
            with suppress(ValueError):  # a region that is not in numbers
                _turn_fields(
                    {it.name: it for it in xmp.fields(structure)}, orientation, (width, height)
                )
        if packet.body() != before:
            metadata.xmp = packet.wrapped()


def _turned(area: Area, orientation: int, frame: tuple[float, float] = (1, 1)) -> Area:
    """An area of the stored pixels in the upright `frame`."""
    left, top, width, height = area
    if orientation >= 5:
        left, top, width, height = top, left, height, width
    if orientation in (2, 3, 6, 7):
        left = frame[0] - left - width
    if orientation in (3, 4, 7, 8):
        top = frame[1] - top - height
    return left, top, width, height


def _turn_fields(fields: dict[str, xmp.Property], orientation: int, size: tuple[int, int]) -> None:
    if xmp.TIFF + "Orientation" in fields:
        fields[xmp.TIFF + "Orientation"].set("1")
    if orientation == 1:
        return
    if orientation >= 5:
        for start, *names in _SIZES:
            _swap(*(fields.get(start + name) for name in names))
    if _RECTANGLE in fields:
        left, top, width, height = map(float, fields[_RECTANGLE].text.split(","))
        turned = _turned((left, top, width, height), orientation)
        fields[_RECTANGLE].set(", ".join(f"{value:.6g}" for value in turned))
    for start, is_centred in _AREAS.items():
        x, y, w, h = (fields.get(start + it) or fields.get(start + it.upper()) for it in "xywh")
        if x and y:
            width, height = (float(it.text) if it and not is_centred else 0 for it in (w, h))
            area = float(x.text), float(y.text), width, height
            # IPTC's may be in pixels, and a polygon's corners do not repeat the unit.
            is_relative = is_centred or max(area) <= 1
            left, top, _, _ = _turned(area, orientation, (1, 1) if is_relative else size)
            x.set(f"{left:.6g}")
            y.set(f"{top:.6g}")
            if orientation >= 5:
                _swap(w, h)


def _swap(first: xmp.Property | None, second: xmp.Property | None) -> None:
    if first and second:
        text = first.text
        first.set(second.text)
        second.set(text)
