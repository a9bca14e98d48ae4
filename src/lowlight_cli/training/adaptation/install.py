"""Putting a scene into a model, refitted if it was made for other weights."""

import os
from contextlib import suppress
from pathlib import Path

from lowlight_cli import scenes
from lowlight_cli.errors import OutputError, SceneError, WeightsError
from lowlight_cli.model.files import write_file
from lowlight_cli.model.stored import ILLUMINATION, StoredWeights, fingerprint_of, read_weights


def install_scene(weights: StoredWeights, scene: str | os.PathLike[str]) -> list[str]:
    """Load a scene's head and black level in place. Returns messages for the user."""
    entry = scenes.find(scene)
    stored, notices = scenes.read(entry.path), list[str]()
    if stored.summary.base != weights.fingerprint(ILLUMINATION):
        stored, notices = _refitted(entry, stored, weights)
    weights.arrays.update({f"{ILLUMINATION}head.{k}": value for k, value in stored.head.items()})
    weights.arrays[f"{ILLUMINATION}camera_black"] = stored.camera_black
    return notices


def _refitted(
    entry: scenes.Entry, stored: scenes.Scene, base: StoredWeights
) -> tuple[scenes.Scene, list[str]]:
    if not stored.evidence:
        raise SceneError(
            f"{entry} belongs to other weights and holds no pictures to refit it from;"
            " leave out --weights, or make a scene for these weights with 'lowlight adapt'"
        )
    name = f"{fingerprint_of(stored.evidence)}-{base.fingerprint(ILLUMINATION)}"
    cached = entry.refits / f"{name}{scenes.SUFFIX}"
    with suppress(WeightsError):  # missing or damaged, it is made again
        return scenes.read(cached), []

    from lowlight_cli.model.weights import build_model
    from lowlight_cli.training.adaptation.adapt import learn_scene
    from lowlight_cli.training.adaptation.evidence import Evidence

    refit, _ = learn_scene(build_model(base).illumination, Evidence.from_stored(stored.evidence))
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
    write_file(path, "weights", stored.arrays, {"architecture": stored.architecture})
    return notices
