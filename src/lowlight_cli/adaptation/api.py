"""The public call behind `lowlight adapt`."""

import os
from collections.abc import Callable
from pathlib import Path

from lowlight_cli.adaptation.folders import find_sources
from lowlight_cli.store import scenes

PathName = str | os.PathLike[str]


def adapt(
    folder: PathName,
    scene: str,
    *,
    reference: PathName | None = None,
    like: PathName | None = None,
    overwrite: bool = False,
    weights: PathName | None = None,
    device: str = "auto",
    tell: Callable[[str], None] = lambda _: None,
    advance: Callable[[float], None] = lambda _: None,
) -> scenes.Summary:
    """Learn a camera from a folder of photos, and store it under a name for `Enhancer(scene=)`.

    Args:
        reference: a folder of the same photos, well exposed or retouched.
        like: a folder of other, well-exposed photos to look like.
        overwrite: replace a scene of this name.
        tell: is given a message for each file that is passed over.
        advance: is given each further share of the work that is done.
    """
    references, liked, start = (
        None if it is None else Path(it) for it in (reference, like, weights)
    )
    entry = scenes.claim(scene, overwrite=overwrite)
    sources = find_sources(Path(folder), references, liked, tell)
    from lowlight_cli.adaptation.adapt import adapt_to  # after the refusals, which need no torch

    return adapt_to(
        entry,
        sources,
        weights=start,
        device=device,
        overwrite=overwrite,
        tell=tell,
        advance=advance,
    )
