"""From a folder to a scene in the store."""

import threading
from collections.abc import Mapping
from concurrent.futures import CancelledError, ThreadPoolExecutor
from pathlib import Path

import torch

from lowlight_cli.adaptation import tuning
from lowlight_cli.adaptation.camera import measure_noise
from lowlight_cli.adaptation.end_to_end import end_to_end_set, has_many_pairs
from lowlight_cli.adaptation.evidence import Evidence
from lowlight_cli.adaptation.examples import encode, whole
from lowlight_cli.adaptation.findings import findings
from lowlight_cli.adaptation.folders import Sources, Tell
from lowlight_cli.adaptation.gathering import Advance, gather
from lowlight_cli.adaptation.methods import Adaptation, fit_scene, repeatably
from lowlight_cli.adaptation.noise_examples import TuningSet, make_tuning_set
from lowlight_cli.adaptation.preview import preview
from lowlight_cli.model.network import Model
from lowlight_cli.runtime.device import choose_device
from lowlight_cli.settings import Mode
from lowlight_cli.store import scenes
from lowlight_cli.store.modules import as_arrays, build_model
from lowlight_cli.store.weights import StoredWeights, read_weights

EXAMPLES = 640
READING = 0.2  # of the time


@torch.no_grad()
def _examples(evidence: Evidence, adaptation: Adaptation) -> TuningSet | None:
    if has_many_pairs(evidence):
        return end_to_end_set(evidence, adaptation)
    adapted, frames = adaptation.illumination, whole(evidence.photos)
    tones = adapted.head(encode(adapted, adapted.camera_black, frames, frames).features)
    gains = tones.gain.mean((2, 3), True)
    return make_tuning_set(evidence, gains, adapted.camera_black, EXAMPLES)


def _tune_restorers(
    model: Model, examples: TuningSet, device: str, advance: Advance, wanted: Mapping[Mode, int]
) -> dict[Mode, tuning.Tuned]:
    """Each mode on a thread of its own, since steps this small gain little from more."""
    modes = [Mode(mode) for mode in model.restorers]

    has_ended = threading.Event()

    def tune(mode: Mode) -> tuning.Tuned | None:
        steps = tuning.step_count(wanted[mode], examples)

        def on_step() -> None:
            if has_ended.is_set():  # by Ctrl-C, which only the main thread hears
                raise CancelledError
            advance(1 / steps / len(modes))

        return tuning.tune(model.restorer(mode), mode, examples, steps, device, on_step)

    with ThreadPoolExecutor(len(Mode), "tune", torch.set_num_threads, (1,)) as pool:
        try:
            return {mode: it for mode, it in zip(modes, pool.map(tune, modes), strict=True) if it}
        finally:
            has_ended.set()


@repeatably()
def learn_scene(
    weights: StoredWeights,
    evidence: Evidence,
    device: str = "cpu",
    advance: Advance = lambda _: None,
    steps: Mapping[Mode, int] | None = None,
) -> scenes.Scene:
    """A scene without its pictures. `steps` replaces the restorers' usual ones."""
    model = build_model(weights)
    adaptation = fit_scene(model.illumination, evidence, device)
    adapted = adaptation.illumination
    examples = _examples(evidence, adaptation)
    tuned = (
        _tune_restorers(model, examples, device, advance, steps or tuning.STEPS) if examples else {}
    )
    noise_gains = {str(mode): round(it.gain, 2) for mode, it in tuned.items()}
    summary = scenes.Summary(
        base=weights.base,
        method=evidence.kind,
        photos=len(evidence.photos),
        locations=adaptation.locations,
        steps=adaptation.steps,
        share=adaptation.share,
        gain_db=None if adaptation.gain is None else round(adaptation.gain, 2),
        black_levels=[round(255 * level, 2) for level in adapted.camera_black.flatten().tolist()],
        noise_levels=round(255 * measure_noise(evidence.noise), 2),
        findings=findings(model.illumination, evidence, adaptation, noise_gains),
        camera=adaptation.camera,
        restorers=weights.restorer_fingerprints(),
        noise_gain_db=noise_gains,
    )
    restorers = {
        name: value
        for mode, it in tuned.items()
        for name, value in as_arrays(it.restorer.state_dict(prefix=f"{mode}.")).items()
    }
    head = as_arrays(adapted.head.state_dict())
    return scenes.Scene(summary, head, adapted.camera_black.numpy(), {}, restorers)


@repeatably()
def adapt_to(
    entry: scenes.Entry,
    sources: Sources,
    *,
    weights: Path | None = None,
    device: str = "auto",
    overwrite: bool = False,
    tell: Tell,
    advance: Advance = lambda _: None,
) -> scenes.Summary:
    """Fit a scene and store it with its evidence and a preview, at a claimed entry."""
    chosen, stored = choose_device(device), read_weights(weights)
    evidence, photos = gather(sources, tell, lambda share: advance(READING * share))
    scene = learn_scene(stored, evidence, chosen, lambda share: advance((1 - READING) * share))
    scene.evidence.update(evidence.stored())
    scenes.save(entry, scene, preview(photos, stored, scene), overwrite=overwrite)
    return scene.summary
