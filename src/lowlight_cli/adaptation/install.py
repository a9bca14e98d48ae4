"""Putting a scene into a model, refitted if it was made for other weights."""

import os
from collections.abc import Set
from contextlib import suppress
from dataclasses import asdict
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
    """Load all that a scene learned in place. Returns messages for the user."""
    entry = scenes.find(scene)
    stored, notices = scenes.read(entry.path), list[str]()
    own = weights.restorer_fingerprints()
    other_modes = {mode for mode, it in stored.summary.restorers.items() if own.get(mode) != it}
    if stored.summary.base != weights.base or (other_modes & set(own) and stored.evidence):
        stored, notices = _refitted(entry, stored, weights)
        other_modes = set()
    put_in(weights, stored, entry.path, but=other_modes)
    return notices


def put_in(
    weights: StoredWeights, scene: scenes.Scene, path: Path, but: Set[str] = frozenset()
) -> None:
    """`path` is the scene's file, and `but` names the modes whose restorer stays as it is."""
    modes = {name.partition(".")[0] for name in scene.restorers} - but
    parts = (HEAD, _BLACK, *(f"restorers.{mode}." for mode in modes))
    arrays = {f"{HEAD}{name}": value for name, value in scene.head.items()}
    arrays |= {f"restorers.{name}": value for name, value in scene.restorers.items()}
    arrays = {name: it for name, it in arrays.items() if name.startswith(parts)}
    arrays[_BLACK] = scene.camera_black
    shapes = {name: it.shape for name, it in weights.arrays.items() if name.startswith(parts)}
    require_shapes(path, arrays, shapes)
    weights.arrays.update(arrays)
    weights.camera = scene.summary.camera


def _refitted(
    entry: scenes.Entry, stored: scenes.Scene, weights: StoredWeights
) -> tuple[scenes.Scene, list[str]]:
    if not stored.evidence:
        raise SceneError(
            f"{entry} belongs to other weights and holds no pictures to refit it from;"
            " leave out --weights, or make a scene for these weights with 'lowlight adapt'"
        )
    cached = entry.refit(stored, weights.fingerprint)
    with suppress(WeightsError):  # missing or damaged, it is made again
        return scenes.read(cached), []

    from lowlight_cli.adaptation.adapt import learn_scene
    from lowlight_cli.adaptation.evidence import Evidence

    refit = learn_scene(weights, Evidence.from_stored(stored.evidence))
    notices = [f"{entry} was made for other weights, and has been refitted from its pictures"]
    try:
        scenes.write(cached, refit)
    except OSError as error:
        notices.append(f"{cached.parent}: {error.strerror}, so the next run will refit it again")
    return refit, notices


def export_scene(
    scene: str, path: Path, *, weights: Path | None = None, overwrite: bool = False
) -> list[str]:
    """Write a weights file whose defaults are the scene's. Returns messages for the user."""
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
    write_weights(path, stored.arrays, stored.architecture, camera=asdict(stored.camera))
    return notices
