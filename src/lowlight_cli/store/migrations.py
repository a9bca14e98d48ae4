"""How what earlier releases stored becomes what this one reads. No file is ever rewritten."""

from pathlib import Path
from typing import Any

import numpy as np

from lowlight_cli.settings import Settings
from lowlight_cli.store import scenes
from lowlight_cli.store.container import Arrays, fingerprint_of, read_file, under
from lowlight_cli.store.disk import shipped

# The fingerprints of what 0.1.0 shipped: its weights, and their illumination with each scene.
_WEIGHTS_1 = "0bb36f2b0ff55502"
_BUILT_IN_SCENES_1 = {"fivek": "6f9f5ce43fbe6734", "lol": "f452043bbf905838"}

_DENOISER_1 = {"widths": [32, 32, 48], "depths": [0, 1, 1, 1, 1]}
# Inputs and outputs that version 1 lacked, by the ends of the tensors' names. At 0 they do nothing.
_ADDED_IN_2 = {
    "encoder.summarise.0.weight": [(0, 0), (0, 20)],  # the inner statistics
    "whole.weight": [(0, 4), (0, 0)],  # a head's four shares
    "whole.bias": [(0, 4)],
}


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
        arrays = _padded(arrays, _ADDED_IN_2) | {
            "illumination.ignores_lamps": np.zeros(1, np.float32)
        }
        if architecture["restorers"].get("fast") == _DENOISER_1:
            arrays |= _idle_gate(arrays, "2.0", "2.1") | _idle_gate(arrays, "1.0", "1.1")
            architecture["restorers"]["fast"] = _DENOISER_1 | {"depths": [0, 2, 2, 1, 1]}
        arrays |= _zero_hint_weights(arrays)
        for mode in architecture["restorers"]:
            arrays[f"restorers.{mode}.grain"] = np.zeros(1, np.float32)
    if set(architecture) != {"illumination", "restorers"}:
        raise ValueError(f"its parts are {', '.join(architecture)}")
    return arrays, architecture


def _idle_gate(arrays: Arrays, beside: str, new: str) -> Arrays:
    """A further gate of the denoiser. It adds nothing, but is like its neighbour, so can learn."""
    gates = "restorers.fast.noise.gates."
    gate = under(f"{gates}{beside}.", arrays)
    gate["mix.weight"] = np.zeros_like(gate["mix.weight"])
    return {f"{gates}{new}.{name}": array.copy() for name, array in gate.items()}


def _zero_hint_weights(arrays: Arrays) -> Arrays:
    """Gates of version 1 were told neither the noise nor the gain."""
    added: Arrays = {}
    for name, array in arrays.items():
        if name.endswith(".ask.weight"):
            gate = name.removesuffix("ask.weight")
            added[f"{gate}by_noise"] = np.zeros((5, len(array)), np.float32)
            added[f"{gate}by_gain"] = np.zeros(1, np.float32)
    return added


def migrate_scene(arrays: Arrays, details: dict[str, Any]) -> Arrays:
    return _padded(arrays, _ADDED_IN_2) if details["version"] == 1 else arrays


def _padded(arrays: Arrays, added: dict[str, list[tuple[int, int]]]) -> Arrays:
    padded = dict(arrays)
    for ending, padding in added.items():
        for name in (name for name in arrays if name.endswith(ending)):
            padded[name] = np.pad(arrays[name], padding)
    return padded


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
    # No result with one of these was recorded, so its digest must match none.
    newer = {name: True for name in ("force", "keep_exposure") if getattr(settings, name)}
    return {
        "version": "0.1.0",
        "weights": weights,
        "scene": scene,
        "mode": str(settings.mode),
        "strength": float(settings.strength),
        "denoise": float(settings.denoise),
    } | newer


def _scene_fingerprint_1(entry: scenes.Entry, settings: Settings) -> str:
    if entry.built_in:
        return _BUILT_IN_SCENES_1[str(entry.name)]
    path = shipped("illumination-0.1.0") if settings.weights is None else Path(settings.weights)
    base = under("illumination.", read_file(path, "weights")[0])
    scene = scenes.read(entry.path)
    refit = entry.refit(scene, fingerprint_of(base))
    tensors, _ = read_file(refit if refit.is_file() else entry.path, "scene")
    return fingerprint_of(base | {name: tensors[name] for name in base if name in tensors})
