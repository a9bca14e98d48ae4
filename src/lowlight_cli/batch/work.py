"""One file's work: its bytes in, finished pictures out. It knows no threads and no record."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from lowlight_cli.batch.jobs import Options
from lowlight_cli.photos import comparison
from lowlight_cli.photos.photo import Photo, upright
from lowlight_cli.photos.reading import Header, decode
from lowlight_cli.photos.sidecar import add_sidecar
from lowlight_cli.photos.working import change_photo
from lowlight_cli.photos.writing import encode

if TYPE_CHECKING:
    from lowlight_cli.enhancer import Enhancer

COMPARISON = "compare"


class Rendered(NamedTuple):
    picture: bytes
    companions: dict[str, bytes]  # by label
    unchanged: bool
    dropped: frozenset[str]


def memory_needed(header: Header, options: Options) -> int:
    """A rough peak in bytes. OpenCV holds a decoded frame twice; other codecs hold more."""
    frame = header.size.width * header.size.height * (6 if header.size.deep else 3)
    return frame * ((2 if header.format == "JPEG" else 4) + (4 if options.layers else 0))


def _layers(
    enhancer: "Enhancer", view: np.ndarray, orientation: int
) -> Iterator[tuple[str, bytes]]:
    for name, layer in enhancer.layers(view).items():
        yield name, encode(Photo(upright(layer, orientation), "array"), "PNG")


def enhance_file(
    data: bytes,
    name: Path,
    get_enhancer: Callable[[], "Enhancer"],
    options: Options,
    sidecar: bytes | None = None,
) -> Rendered:
    """Decode, enhance and encode. The enhancer is asked for late, so that it can load meanwhile."""
    photo = decode(data, name)
    format, enhancer = options.output_format(name, photo.format), get_enhancer()
    companions: dict[str, bytes] = {}

    def enhance(view: np.ndarray) -> bool:
        if options.layers and not companions:
            companions.update(_layers(enhancer, view, photo.orientation))
        return enhancer.enhance_in_place(view)

    before = comparison.half(photo) if options.compare else None
    unchanged = not change_photo(photo, enhance)
    if before is not None:
        companions[COMPARISON] = comparison.side_by_side(before, photo)
    if unchanged and format == photo.format and not options.strip_metadata:
        return Rendered(data, companions, unchanged, frozenset(["sidecar"] if sidecar else []))
    if sidecar:
        add_sidecar(photo, sidecar)
    picture = encode(photo, format, options.quality, strip_metadata=options.strip_metadata)
    return Rendered(picture, companions, unchanged, frozenset(photo.dropped))
