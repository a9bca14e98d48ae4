"""The BL paper's claims about scenes: encoders transfer (Fig. 3), and heads adapt (Fig. 12, 14)."""

import copy
from collections.abc import Iterator
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import torch
from runs import SEEDS, STEPS
from torch import Tensor

from lowlight_cli.adaptation import fitting
from lowlight_cli.adaptation.examples import Examples, encode
from lowlight_cli.adaptation.objective import scene_loss
from lowlight_cli.datasets import open_dataset, read_pair
from lowlight_cli.model.illumination import Decoder
from lowlight_cli.model.network import Illumination
from lowlight_cli.runtime.arrays import thumbnail
from lowlight_cli.store.modules import load_weights
from lowlight_cli.training import thumbnails
from lowlight_cli.training.bilevel import INNER_STEP
from lowlight_cli.training.corpus import Corpus

CURVE_STEPS, SHOWN_STEPS, REFIT_STEPS = 10, (0, 1, 3, 10), 150
SIMULATED_CAMERAS = 8


def encoded(network: Illumination, pairs: Tensor) -> Examples:
    return encode(network, network.camera_black, *pairs.split(3, 1))


def score(head: Decoder, examples: Examples) -> float:
    return fitting.score(head, examples).mean().item()


def step(head: Decoder, optimiser: torch.optim.Optimizer, examples: Examples) -> None:
    optimiser.zero_grad()
    scene_loss(head(examples.features), examples.pixels, real=True).backward()
    optimiser.step()


def swap_encoders(corpus: Corpus, held_out: Corpus, work: Path, plots: Path) -> Iterator[str]:
    names = list(corpus.paired)
    networks = {
        name: load_weights(work / f"only-{name}.safetensors").illumination for name in names
    }
    scores = np.empty((len(names), len(names), 2))
    for row, name in enumerate(names):
        for column, donor in enumerate(networks.values()):
            training, held = (
                encoded(donor, thumbnails.whole_thumbnails(part.paired[name]))
                for part in (corpus, held_out)
            )
            torch.manual_seed(0)
            head = copy.deepcopy(networks[name].head)
            optimiser, swapped = torch.optim.Adam(head.parameters(), 1e-3), score(head, held)
            for chosen in torch.randint(training.size, (REFIT_STEPS, 16)):
                step(head, optimiser, training.part(chosen))
            scores[row, column] = swapped, score(head, held)

    figure, panels = plt.subplots(1, 2, figsize=(8, 2.8), sharey=True, layout="constrained")
    for index, (panel, title) in enumerate(
        zip(panels, ("swapped", "decoder refitted"), strict=True)
    ):
        for column, donor in enumerate(names):
            places = np.arange(len(names)) + 0.25 * (column - 1)
            panel.bar(places, scores[:, column, index], 0.23, label=f"{donor} encoder")
        panel.set(
            title=title, xticks=range(len(names)), xticklabels=names, xlabel="decoder and data"
        )
    panels[0].set_ylabel("PSNR, dB")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right center")
    figure.savefig(plots / "encoder-swap.png", dpi=90)
    yield "| Decoder and data | " + " | ".join(f"{name} encoder" for name in names) + " |"
    yield "|---" + "|--:" * len(names) + "|"
    for name, line in zip(names, scores, strict=True):
        yield f"| {name} | " + " | ".join(f"{a:.1f} ({b:.1f})" for a, b in line) + " |"


def _tasks(shared: Path, held_out: Corpus) -> dict[str, list[tuple[Tensor, Tensor]]]:
    """For each camera, splits into about ten pairs to adapt on and other places to score."""

    def pairs_of(folder: str) -> tuple[list[str], Tensor]:
        pairs = open_dataset(str(shared / folder), split="test").pairs
        pictures = [torch.cat([thumbnail(x) for x in read_pair(pair)], 1) for pair in pairs]
        return [pair.name for pair in pairs], torch.cat(pictures)

    _, phone = pairs_of("lsrw-huawei")
    names, rooms = pairs_of("lom")
    places = np.array([name.split("_")[0] for name in names])
    torch.manual_seed(0)
    clean, simulated = thumbnails.whole_thumbnails(held_out.clean), []
    for _ in range(SIMULATED_CAMERAS):
        pairs = thumbnails.camera_pairs(clean[torch.randperm(len(clean))[:30]])
        simulated.append((pairs[:10], pairs[10:]))
    return {
        "LSRW Huawei": [(phone[:10], phone[10:]), (phone[10:], phone[:10])],
        "LOM": [
            (rooms[places != place][::2], rooms[places == place]) for place in sorted({*places})
        ],
        "simulated": simulated,
    }


def _curve(
    network: Illumination, start: Decoder, task: tuple[Tensor, Tensor], rate: float
) -> list[float]:
    head = copy.deepcopy(start)
    training, held = (encoded(network, pairs) for pairs in task)
    optimiser, scores = torch.optim.SGD(head.parameters(), rate), [score(head, held)]
    for _ in range(CURVE_STEPS):
        step(head, optimiser, training)
        scores.append(score(head, held))
    return scores


def adaptation_curves(shared: Path, held_out: Corpus, work: Path, plots: Path) -> Iterator[str]:
    starts = {str(method): (method, False, INNER_STEP) for method in STEPS}
    starts["rbl, quarter steps"] = ("rbl", False, INNER_STEP / 4)
    starts["bl, new decoder"] = ("bl", True, INNER_STEP)
    tasks = _tasks(shared, held_out)
    figure, panels = plt.subplots(1, len(tasks), figsize=(9, 2.8), layout="constrained")
    yield "| Camera | Training | " + " | ".join(f"Step {n}" for n in SHOWN_STEPS) + " |"
    yield "|---|---" + "|--:" * len(SHOWN_STEPS) + "|"
    for panel, (camera, splits) in zip(panels, tasks.items(), strict=True):
        for label, (method, fresh, rate) in starts.items():
            curves = []
            for seed in SEEDS:
                torch.manual_seed(seed)
                network = load_weights(work / f"{method}-{seed}.safetensors").illumination
                start = Decoder(network.config) if fresh else network.initialisation
                curves.append(np.mean([_curve(network, start, s, rate) for s in splits], 0))
            mean, spread = np.mean(curves, 0), np.std(curves, 0, ddof=1)
            panel.plot(mean, label=label)
            panel.fill_between(range(len(mean)), mean - spread, mean + spread, alpha=0.15)
            cells = " | ".join(f"{mean[n]:.2f} ± {spread[n]:.2f}" for n in SHOWN_STEPS)
            yield f"| {camera} | {label} | {cells} |"
        trained = [line.get_ydata() for line in panel.lines[:-1]]  # a new decoder lies far below
        panel.set(
            title=camera,
            xlabel="adaptation steps",
            ylim=(np.min(trained) - 0.7, np.max(trained) + 0.7),
        )
    panels[0].set_ylabel("PSNR, dB")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right center")
    figure.savefig(plots / "adaptation-curves.png", dpi=90)
