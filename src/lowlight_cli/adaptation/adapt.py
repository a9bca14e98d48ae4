"""From a folder to a scene in the store."""

from pathlib import Path

from lowlight_cli.adaptation.evidence import Evidence
from lowlight_cli.adaptation.findings import findings
from lowlight_cli.adaptation.folders import Sources, Tell
from lowlight_cli.adaptation.gathering import gather
from lowlight_cli.adaptation.methods import fit_scene, repeatably
from lowlight_cli.adaptation.preview import preview
from lowlight_cli.model.network import Illumination
from lowlight_cli.runtime.device import choose_device
from lowlight_cli.store import scenes
from lowlight_cli.store.modules import as_arrays, build_model
from lowlight_cli.store.weights import StoredWeights, read_weights


def learn_scene(
    weights: StoredWeights, evidence: Evidence, device: str = "cpu"
) -> tuple[scenes.Scene, Illumination]:
    """A scene without its pictures, and the illumination network with it installed."""
    base = build_model(weights).illumination
    adaptation = fit_scene(base, evidence, device)
    adapted = adaptation.illumination
    summary = scenes.Summary(
        base=weights.base,
        method=evidence.kind,
        photos=len(evidence.photos),
        locations=adaptation.locations,
        steps=adaptation.steps,
        share=adaptation.share,
        gain_db=None if adaptation.gain is None else round(adaptation.gain, 2),
        black_levels=[round(255 * level, 2) for level in adapted.camera_black.flatten().tolist()],
        noise_levels=round(255 * adaptation.measured.noise, 2),
        findings=findings(base, evidence, adaptation),
    )
    head = as_arrays(adapted.head.state_dict())
    return scenes.Scene(summary, head, adapted.camera_black.numpy(), {}), adapted


@repeatably()
def adapt(
    entry: scenes.Entry,
    sources: Sources,
    *,
    weights: Path | None = None,
    device: str = "auto",
    overwrite: bool = False,
    tell: Tell,
) -> scenes.Summary:
    """Fit a scene and store it with its evidence and a preview, at a claimed entry."""
    chosen, stored = choose_device(device), read_weights(weights)
    base = build_model(stored).illumination
    evidence, photos = gather(sources, tell)
    scene, adapted = learn_scene(stored, evidence, chosen)
    scene.evidence.update(evidence.stored())
    scenes.save(entry, scene, preview(photos, base, adapted), overwrite=overwrite)
    return scene.summary
