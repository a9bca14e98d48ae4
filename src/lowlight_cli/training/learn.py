"""`lowlight learn`: train base weights on several scenes, in a run that survives a kill."""

import json
import math
import os
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import torch

from lowlight_cli import __version__
from lowlight_cli.errors import OutputError, UsageError
from lowlight_cli.metrics.vgg import load_vgg
from lowlight_cli.model.network import Model
from lowlight_cli.settings import Mode, Part, TrainingMethod
from lowlight_cli.store.container import Arrays, read_file, under, write_file
from lowlight_cli.store.modules import as_arrays, as_tensors, fingerprint, save_weights
from lowlight_cli.training.corpus import Corpus
from lowlight_cli.training.illumination import illumination_phases
from lowlight_cli.training.loop import Limit, Position, run_phase
from lowlight_cli.training.phase import Phase
from lowlight_cli.training.restorer import restorer_phases
from lowlight_cli.training.soap import Soap


@dataclass(frozen=True)
class Recipe:
    """All that decides a run's result, beside its data and the weights that it starts from."""

    method: TrainingMethod = TrainingMethod.RBL
    mode: Mode = Mode.FAST
    only: Part | None = None
    steps: int | None = None
    minutes: float | None = None
    seed: int = 0
    batch: int = 16
    perceptual: bool = True
    keep: float = 0

    def limit(self) -> Limit:
        """For each part that is trained."""
        whole = Limit(self.steps or math.inf, 60 * (self.minutes or math.inf))
        return whole.share(1 if self.only else 0.5)


@dataclass(frozen=True)
class Report:
    phase: str
    fraction: float  # of the phase
    step: int
    scores: dict[str, float] | None  # PSNR on the held-out locations, now and then


def checkpoint_path(out: Path) -> Path:
    return out.with_name(f"{out.name}.checkpoint")


def claim_output(out: Path, *, resume: bool, overwrite: bool) -> bool:
    """Fail now, not after the training, if `out` cannot be written. True if a run can resume."""
    unfinished = checkpoint_path(out).exists()
    if out.is_dir():
        raise OutputError(f"{out} is a folder; --out takes the name of a file")
    if out.exists() and not overwrite:
        raise OutputError(f"{out} exists; choose another --out, or replace it with --overwrite")
    if unfinished and not (resume or overwrite):
        raise OutputError(f"a run for {out} is unfinished; pass --resume or --overwrite")
    out.parent.mkdir(parents=True, exist_ok=True)
    if not os.access(out.parent, os.W_OK):
        raise OutputError(f"cannot write into {out.parent}; choose another --out")
    return resume and unfinished


def plan(
    model: Model, recipe: Recipe, corpus: Corpus, held_out: Corpus, is_trained: bool = False
) -> list[Phase]:
    """The run's phases. The model gains any restorer it lacks, and joins the corpus's device."""
    phases, device = [], corpus.clean.views.device
    trains_restorer = recipe.only != Part.ILLUMINATION
    if trains_restorer and recipe.mode not in model.restorers:
        torch.manual_seed(recipe.seed)
        model.add_restorer(recipe.mode)
    model.eval().to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    if recipe.only != Part.RESTORER:
        phases += illumination_phases(
            model.illumination,
            recipe.method,
            corpus,
            held_out,
            recipe.batch,
            recipe.keep if is_trained else None,
        )
    if trains_restorer:
        vgg = load_vgg(3).to(device) if recipe.mode == Mode.BEST and recipe.perceptual else None
        phases += restorer_phases(model.restorer(recipe.mode), corpus, held_out, recipe.batch, vgg)
    return phases


@torch.no_grad()
def validation_scores(
    model: Model, recipe: Recipe, corpus: Corpus, held_out: Corpus
) -> dict[Part, dict[str, float]]:
    """A model's PSNR on the held-out sources, for each part that the recipe trains."""
    recipes = {it: replace(recipe, only=it, perceptual=False) for it in Part}
    return {
        part: plan(model, recipes[part], corpus, held_out)[-1].validate()
        for part in ([recipe.only] if recipe.only else Part)
    }


def learn(
    recipe: Recipe,
    corpus: Corpus,
    held_out: Corpus,
    out: Path,
    *,
    start: Model | None = None,
    resume: bool = False,
    report: Callable[[Report], None] = lambda _: None,
) -> dict[str, dict[str, float]]:
    """Train on the corpus's device and write `out`. Returns each phase's validation scores."""
    torch.manual_seed(recipe.seed)
    model, began_with = start or Model(), start and fingerprint(start)
    phases = plan(model, recipe, corpus, held_out, is_trained=start is not None)
    sources = *corpus.paired.values(), corpus.clean, corpus.unpaired
    sizes = [len(shots.views) for shots in sources if shots]
    identity = json.loads(
        json.dumps(
            asdict(recipe) | {"photos": sizes, "version": __version__, "weights": began_with}
        )
    )
    position, saved, scores = Position(), Arrays(), {}
    if resume:
        saved, details = read_file(checkpoint_path(out), "checkpoint")
        if changed := [key for key, value in identity.items() if details["run"].get(key) != value]:
            raise UsageError(
                f"{checkpoint_path(out)} is from a run with other {', '.join(changed)};"
                " repeat that command with --resume, or start again with --overwrite"
            )
        model.load_state_dict(as_tensors(under("model.", saved)))
        position, scores = Position(**details["position"]), details["scores"]

    def train(phase: Phase) -> dict[str, float]:
        optimiser = Soap(phase.parameters)
        if position.step == 0:
            phase.begin()
        else:
            stored = as_tensors(under("optimiser.", saved))
            for name, tensor in optimiser.state().items():
                tensor.copy_(stored[name])

        def save() -> None:
            tensors = model.state_dict(prefix="model.") | {
                f"optimiser.{name}": tensor for name, tensor in optimiser.state().items()
            }
            details = {"run": identity, "position": asdict(position), "scores": scores}
            write_file(checkpoint_path(out), "checkpoint", as_arrays(tensors), details)

        def on_step(fraction: float, latest: dict[str, float] | None) -> None:
            report(Report(phase.name, fraction, position.step, latest))

        limit = recipe.limit().share(phase.share)
        return run_phase(phase, optimiser, limit, position, recipe.seed, on_step, save)

    for phase in phases[position.phase :]:
        scores[phase.name] = train(phase)
        position = Position(position.phase + 1)
    save_weights(model, out, {"recipe": asdict(recipe), "validation": scores})
    checkpoint_path(out).unlink(missing_ok=True)
    return scores
