"""The file that comes of a photo, changed or not."""

from lowlight_cli.photos.photo import Photo
from lowlight_cli.photos.sidecar import add_sidecar
from lowlight_cli.photos.writing import encode


def result_file(
    photo: Photo,
    unchanged: bytes | None,
    format: str,
    quality: int | None,
    strip_metadata: bool,
    sidecar: bytes | None,
) -> tuple[bytes, frozenset[str]]:
    """Its bytes, and what it lacks. `unchanged` is the photo's own file, if it needed nothing."""
    if unchanged and format == photo.format and not strip_metadata:
        return unchanged, frozenset(["sidecar"] if sidecar else [])
    if sidecar:
        add_sidecar(photo, sidecar)
    return encode(photo, format, quality, strip_metadata=strip_metadata), frozenset(photo.dropped)
