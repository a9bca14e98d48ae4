"""Putting a scene into a model, refitted if it was made for other weights."""

import os
from contextlib import suppress
from pathlib import Path

from lowlight_cli.errors import OutputError, SceneError, WeightsError
from lowlight_cli.store import scenes
from lowlight_cli.store.container import require_shapes
from lowlight_cli.store.weights import (
    HEAD,
    ILLUMINATION,
    StoredWeights,
    read_weights,
    write_weights,
)

_BLACK = f"{ILLUMINATION}camera_black"


def install_scene(weights: StoredWeights, scene: str | os.PathLike[str]) -> list[str]:
    """Load a scene's head and black level in place. Returns messages for the user."""
    entry = scenes.find(scene)
    stored, notices = scenes.read(entry.path), list[str]()
    if stored.summary.base != weights.base:
        stored, notices = _refitted(entry, stored, weights)
    arrays = {f"{HEAD}{name}": value for name, value in stored.head.items()}
    arrays[_BLACK] = stored.camera_black
    replaced = (name for name in weights.arrays if name.startswith((HEAD, _BLACK)))
    require_shapes(entry.path, arrays, {name: weights.arrays[name].shape for name in replaced})
    weights.arrays.update(arrays)
    return notices


def _refitted(
    entry: scenes.Entry, stored: scenes.Scene, weights: StoredWeights
) -> tuple[scenes.Scene, list[str]]:
    if not stored.evidence:
        raise SceneError(
            f"{entry} belongs to other weights and holds no pictures to refit it from;"
            " leave out --weights, or make a scene for these weights with 'lowlight adapt'"
        )
    cached = entry.refit(stored, weights.base)
    with suppress(WeightsError):  # missing or damaged, it is made again
        return scenes.read(cached), []

    from lowlight_cli.adaptation.adapt import learn_scene
    from lowlight_cli.adaptation.evidence import Evidence

    refit, _ = learn_scene(weights, Evidence.from_stored(stored.evidence))
    notices = [f"{entry} was made for other weights, and has been refitted from its thumbnails"]
    try:
        scenes.write(cached, refit)
    except OSError as error:
        notices.append(f"{cached.parent}: {error.strerror}, so the next run will refit it again")
    return refit, notices


def export_scene(
    scene: str, path: Path, *, weights: Path | None = None, overwrite: bool = False
) -> list[str]:
    """Write a weights file whose default head is the scene's. Returns messages for the user."""
    entry = scenes.find(scene)
    if path.is_dir():
        raise OutputError(f"{path} is a folder; name the file to write")
    if path.resolve().parent in (each.path.resolve().parent for each in scenes.entries()) or (
        path.resolve() == entry.path.resolve()
    ):
        raise OutputError(f"{path} is where scenes are kept; export to another place")
    if os.path.lexists(path) and not overwrite:
        raise OutputError(f"{path} already exists; pass --overwrite to replace it")
    stored = read_weights(weights)
    notices = install_scene(stored, scene)
    write_weights(path, stored.arrays, stored.architecture)
    return notices
