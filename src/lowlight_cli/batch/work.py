"""One file's work: its bytes in, finished pictures out. It knows no threads and no record."""

import io
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from lowlight_cli.batch.jobs import Options
from lowlight_cli.batch.reasons import why_left_alone
from lowlight_cli.photos import comparison
from lowlight_cli.photos.photo import Photo, upright
from lowlight_cli.photos.reading import Header, decode, read_header
from lowlight_cli.photos.results import result_file
from lowlight_cli.photos.working import change_photo, model_view
from lowlight_cli.photos.writing import encode

if TYPE_CHECKING:
    from lowlight_cli.enhancer import Enhancer

COMPARISON = "compare"
WORTH_HALVING = 1_500_000  # pixels


class Rendered(NamedTuple):
    picture: bytes
    companions: dict[str, bytes]  # by label
    left_alone: str | None  # why it needed nothing
    dropped: frozenset[str]


def memory_needed(header: Header, options: Options) -> int:
    """A rough peak in bytes. OpenCV holds a decoded frame twice; other codecs hold more."""
    frame = header.size.width * header.size.height * (6 if header.size.deep else 3)
    return frame * ((2 if header.format == "JPEG" else 4) + 4 * options.layers + 2 * options.review)


def _layers(enhancer: Enhancer, view: np.ndarray, orientation: int) -> Iterator[tuple[str, bytes]]:
    for name, layer in enhancer.layers(view).items():
        yield name, encode(Photo(upright(layer, orientation), "array"), "PNG")


def _copy_if_clearly_fine(
    data: bytes, name: Path, enhancer: Enhancer, options: Options, sidecar: bytes | None
) -> Rendered | None:
    """The result, if a JPEG that is decoded at half its size clearly needs nothing."""
    header = read_header(io.BytesIO(data), name)
    width, height, _ = header.size
    is_copied = options.output_format(name, header.format) == header.format == "JPEG"
    needs_pixels = options.strip_metadata or options.compare or options.layers
    if not is_copied or needs_pixels or width * height < WORTH_HALVING:
        return None
    photo = decode(data, name, at_least=min(width, height) // 2)
    view = model_view(photo)
    if photo.other_views or view.shape[1] == width or not enhancer.clearly_needs_nothing(view):
        return None
    copy, dropped = result_file(photo, data, photo.format, None, False, sidecar)
    return Rendered(copy, {}, why_left_alone(enhancer.settings, view), dropped)


def enhance_file(
    data: bytes,
    name: Path,
    get_enhancer: Callable[[], Enhancer],
    options: Options,
    sidecar: bytes | None = None,
    check_at_half_size: bool = False,
) -> Rendered:
    """Decode, enhance and encode. The enhancer is asked for late, so that it can load meanwhile.

    `check_at_half_size` is quicker for a photo that needs nothing, and slower for any other.
    """
    if check_at_half_size and (
        copy := _copy_if_clearly_fine(data, name, get_enhancer(), options, sidecar)
    ):
        return copy
    photo = decode(data, name)
    format, enhancer = options.output_format(name, photo.format), get_enhancer()
    companions: dict[str, bytes] = {}

    def enhance(view: np.ndarray) -> bool:
        if options.layers and not companions:
            companions.update(_layers(enhancer, view, photo.orientation))
        return enhancer.enhance_in_place(view)

    before = comparison.half(photo) if options.compare else None
    changed = change_photo(photo, enhance)
    left_alone = None if changed else why_left_alone(enhancer.settings, model_view(photo))
    if before is not None:
        companions[COMPARISON] = comparison.side_by_side(before, photo)
    encoding = format, options.quality, options.strip_metadata
    picture, dropped = result_file(photo, None if changed else data, *encoding, sidecar)
    return Rendered(picture, companions, left_alone, dropped)
