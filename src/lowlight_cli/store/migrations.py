"""How what earlier releases stored becomes what this one reads. No file is ever rewritten."""

from pathlib import Path
from typing import Any

from lowlight_cli.settings import Settings
from lowlight_cli.store import scenes
from lowlight_cli.store.container import Arrays, fingerprint_of, read_file, under
from lowlight_cli.store.disk import shipped

# The fingerprints of what 0.1.0 shipped: its weights, and their illumination with each scene.
_WEIGHTS_1 = "0bb36f2b0ff55502"
_BUILT_IN_SCENES_1 = {"fivek": "6f9f5ce43fbe6734", "lol": "f452043bbf905838"}


def migrate_weights(arrays: Arrays, details: dict[str, Any]) -> tuple[Arrays, dict[str, Any]]:
    """A weights file's arrays and architecture in the current version."""
    architecture = details["architecture"]
    if details["version"] == 1:
        # Its header gave the encoder's widths. The other sizes were constants of the code.
        illumination = {
            "encoder_widths": architecture["widths"],
            "decoder_widths": [32, 24, 16, 8, 1],
            "summary": 96,
            "context": 48,
            "curve_degree": 5,
        }
        architecture = {"illumination": illumination, "restorers": architecture["restorers"]}
    return arrays, {part: architecture[part] for part in ("illumination", "restorers")}


def settings_in_record_1(settings: Settings) -> dict[str, Any]:
    """These settings as 0.1.0 put them into the digests of an output folder's record.

    It named weights and scene by fingerprints of their tensors. For a user's scene that takes in
    the illumination network of 0.1.0, which is shipped for this alone.
    """
    weights, scene = _WEIGHTS_1, None
    if settings.weights is not None:
        weights = fingerprint_of(read_file(Path(settings.weights), "weights")[0])
    if settings.scene is not None:
        scene = _scene_fingerprint_1(scenes.find(settings.scene), settings)
    return {
        "version": "0.1.0",
        "weights": weights,
        "scene": scene,
        "mode": str(settings.mode),
        "strength": float(settings.strength),
        "denoise": float(settings.denoise),
    }


def _scene_fingerprint_1(entry: scenes.Entry, settings: Settings) -> str:
    if entry.built_in:
        return _BUILT_IN_SCENES_1[str(entry.name)]
    path = shipped("illumination-0.1.0") if settings.weights is None else Path(settings.weights)
    base = under("illumination.", read_file(path, "weights")[0])
    scene = scenes.read(entry.path)
    refit = entry.refit(scene, fingerprint_of(base))
    tensors, _ = read_file(refit if refit.is_file() else entry.path, "scene")
    return fingerprint_of(base | {name: tensors[name] for name in base if name in tensors})
