"""A batch as one page: what was done to each file, with sliders for before and after."""

import os
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote

import cv2
import numpy as np

from lowlight_cli import pages
from lowlight_cli.batch.jobs import Outcome
from lowlight_cli.batch.reasons import REASONS
from lowlight_cli.cores import usable_cores
from lowlight_cli.errors import PhotoError
from lowlight_cli.photos.names import FORMAT_OF_EXTENSION, is_video_name
from lowlight_cli.photos.photo import upright
from lowlight_cli.photos.plain import naming_errors
from lowlight_cli.photos.reading import decode
from lowlight_cli.photos.working import model_view
from lowlight_cli.runtime.pixels import averaged, white_level

MOST_EMBEDDED = 100  # of the files that changed most, and as many again that browsers cannot show
CROP = 320  # pixels a side
BROWSERS_SHOW = {"JPEG", "PNG", "WebP", "AVIF", "BMP"}
KINDS = {"changed": "changed", "alone": "left alone", "failed": "failed"}


def as_html(outcomes: Sequence[Outcome], folder: Path) -> str:
    """The page, for a file in `folder`."""
    ordered = sorted(outcomes, key=lambda it: (it.status != "failed", -_change(it)))
    photos = [outcome for outcome in ordered if outcome.review]
    unlinked = [it for it in photos[MOST_EMBEDDED:] if not _links(it, folder)]
    embedded = photos[:MOST_EMBEDDED] + unlinked[:MOST_EMBEDDED]
    with ThreadPoolExecutor(min(usable_cores(), 4)) as pool:
        previews = dict(
            zip((it.source for it in embedded), pool.map(_previews, embedded), strict=True)
        )
    root = _common_folder([it.source for it in ordered if it.output or not it.error])
    files: list[dict[str, Any]] = [
        {
            "name": _name_below(root, it.source),
            "kind": _kind(it),
            "done": _in_words(it),
            "change": round(_change(it), 2),
            "pictures": it.review and (previews.get(it.source) or _links(it, folder)),
        }
        for it in ordered
    ]
    counts = Counter(file["kind"] for file in files)
    return pages.render(
        "enhance",
        summary=", ".join(f"{counts[it]:,} {KINDS[it]}" for it in KINDS if counts[it]) + ".",
        files=files,
        kinds=[(kind, label, counts[kind]) for kind, label in KINDS.items()],
        embedded=len(embedded),
        changed=len(photos),
        crop=CROP,
    )


def _common_folder(paths: list[Path]) -> str:
    """A page may be shared, so names start below it."""
    with suppress(ValueError):  # on different drives
        folders = {os.path.abspath(path.parent) for path in paths}  # noqa: PTH100
        return os.path.commonpath(folders).rstrip(os.sep) + os.sep
    return ""


def _name_below(root: str, path: Path) -> str:
    whole = os.path.abspath(path)  # noqa: PTH100 (links stay)
    return whole.removeprefix(root) if root and whole.startswith(root) else path.name


def _kind(outcome: Outcome) -> str:
    return "failed" if outcome.error else "alone" if outcome.left_alone else "changed"


def _change(outcome: Outcome) -> float:
    """A clip's is not measured, and counts as one level."""
    return outcome.review.change if outcome.review else float(_kind(outcome) == "changed")


def _in_words(outcome: Outcome) -> str:
    if outcome.error:
        cause = outcome.error.removeprefix(f"{outcome.source}: ")
        for path in filter(None, (outcome.output, outcome.source)):
            cause = cause.replace(f"{path.parent}{os.sep}", "") if path.parent.name else cause
        return f"Failed: {cause}."
    if outcome.left_alone:
        return f"Left alone: {REASONS.get(outcome.left_alone, 'it needed nothing')}."
    if not outcome.review:
        return "Video enhanced." if is_video_name(outcome.source) else "Enhanced."
    _, stops, removed = outcome.review
    parts = [f"{stops:.1f} stops of light added" if stops >= 0.1 else "Brightness kept"]
    if removed >= 0.2:  # less is within the measure's error
        parts.append(f"about {min(90, round(10 * removed) * 10)}% of the noise removed")
    if outcome.dropped:
        parts.append(f"dropped {', '.join(sorted(outcome.dropped))}")
    return "; ".join(parts) + "."


def _links(outcome: Outcome, folder: Path) -> list[str] | None:
    """The addresses of the input and the result, if a browser can show them."""
    paths = outcome.source, outcome.output or outcome.source
    if all(FORMAT_OF_EXTENSION.get(path.suffix.lower()) in BROWSERS_SHOW for path in paths):
        with suppress(ValueError):  # on different drives
            relative = (Path(os.path.relpath(path, folder)).as_posix() for path in paths)
            return [quote(os.fsencode(path)) for path in relative]
    return None


def _previews(outcome: Outcome) -> list[str] | None:
    """Before and after, whole and then at 100%."""
    try:
        pair = [_as_shown(path) for path in (outcome.source, outcome.output or outcome.source)]
    except PhotoError:  # it has been moved since
        return None
    window = _telling_window(*pair)
    return [*map(pages.data_url, pair), *(pages.data_url(it[window], 95) for it in pair)]


def _as_shown(path: Path) -> np.ndarray:
    """Upright and over black: what has been erased from a cut-out must not come back."""
    with naming_errors(path):
        photo = decode(path.read_bytes(), path)
    pixels = model_view(photo)
    if photo.alpha is not None:
        opacity = photo.alpha / np.float32(white_level(photo.alpha.dtype))
        pixels = (pixels * opacity).astype(pixels.dtype)
    return upright(pixels, photo.orientation)


def _telling_window(before: np.ndarray, after: np.ndarray) -> tuple[slice, ...]:
    """Where much has changed and there is something to see."""
    side = 48
    dark, bright = (averaged(pixels, side)[0].mean(0) for pixels in (before, after))
    detail = np.abs(cv2.Laplacian(bright, -1))
    interest = cv2.GaussianBlur(detail * (np.abs(bright - dark) + 0.01), (0, 0), 2)
    cell = np.unravel_index(interest[4:-4, 4:-4].argmax(), (side - 8, side - 8))
    starts = (
        max(0, min(size - CROP, round((at + 4.5) * size / side) - CROP // 2))
        for at, size in zip(cell, after.shape, strict=False)
    )
    return tuple(slice(start, start + CROP) for start in starts)
