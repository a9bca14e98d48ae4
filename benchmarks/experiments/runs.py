"""The short training runs behind the papers' experiments. A finished run is not repeated."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import torch

from lowlight_cli.model.network import Model
from lowlight_cli.settings import Mode, Part, TrainingMethod
from lowlight_cli.store.modules import save_weights
from lowlight_cli.training.corpus import Corpus
from lowlight_cli.training.learn import Recipe, learn
from lowlight_cli.training.loop import Limit, Position, run_phase
from lowlight_cli.training.restorer import restorer_phases
from lowlight_cli.training.soap import Soap

SEEDS = (0, 1, 2)
# A bilevel step, 5% of a run's, takes about 1.2 times as long as an ordinary one.
STEPS = {TrainingMethod.NAIVE: 1515, TrainingMethod.BL: 1500, TrainingMethod.RBL: 1500}
SINGLE_SET_STEPS = 800
FIDE_STEPS = 1200
ABLATIONS = {
    "full": {},
    "no-ace": {"ace": False},
    "no-cdt": {"cdt": False},
    "single-shot": {"two_stages": False, "content_depths": (3, 4, 2, 2, 3)},
    "no-low-frequency-target": {},
}


def train_methods(corpus: Corpus, held_out: Corpus, work: Path, seeds: Iterable[int]) -> None:
    for seed in seeds:
        for method, steps in STEPS.items():
            if not (out := work / f"{method}-{seed}.safetensors").exists():
                recipe = Recipe(method, only=Part.ILLUMINATION, steps=steps, seed=seed, batch=32)
                learn(recipe, corpus, held_out, out)


def train_single_sets(corpus: Corpus, held_out: Corpus, work: Path) -> None:
    """One network for each data set, from the same initial weights, with no simulated pairs."""
    recipe = Recipe(TrainingMethod.NAIVE, only=Part.ILLUMINATION, steps=SINGLE_SET_STEPS, batch=32)
    for name, shots in corpus.paired.items():
        if not (out := work / f"only-{name}.safetensors").exists():
            learn(recipe, replace(corpus, paired={name: shots}, real_share=1), held_out, out)


def train_ablations(corpus: Corpus, held_out: Corpus, work: Path, names: Iterable[str]) -> None:
    for name in names:
        if (out := work / f"fide-{name}.safetensors").exists():
            continue
        torch.manual_seed(0)
        model = Model()
        model.add_restorer(Mode.BEST, **ABLATIONS[name])
        model.to(corpus.clean.crops.device, memory_format=torch.channels_last)
        smooth = name not in ("no-low-frequency-target", "single-shot")
        (phase,) = restorer_phases(model.restorer(Mode.BEST), corpus, held_out, 16, None, smooth)
        optimiser, limit = Soap(phase.parameters), Limit(FIDE_STEPS, float("inf"))
        scores = run_phase(phase, optimiser, limit, Position(), 0, lambda *_: None, lambda: None)
        save_weights(model, out, {"validation": scores})
