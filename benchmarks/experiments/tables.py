"""Whole-picture scores: the BL paper's Tables 2 to 4, and FIDE's Table 3."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from runs import ABLATIONS

from lowlight_cli import Enhancer
from lowlight_cli.datasets import open_dataset
from lowlight_cli.evaluation import choose_measures, enhancing, score_methods
from lowlight_cli.store.container import read_file
from lowlight_cli.store.modules import load_weights, save_weights

SIX = "psnr,ssim,lpips,de,loe,niqe"
ROWS = (
    ("lol", {}),
    ("lol", {"denoise": 0}),
    ("fivek/test", {}),
    ("lsrw-huawei", {}),
)


def _cells(folder: Path, enhancer: Enhancer, metrics: str) -> str:
    measures, pairs = choose_measures(metrics, True), open_dataset(str(folder), split="test").pairs
    (scores,) = score_methods(pairs, [enhancing("lowlight", enhancer)], measures)
    return " | ".join(measure.format(scores.estimate(measure.key).mean) for measure in measures)


def six_metrics(shared: Path) -> Iterator[str]:
    yield "| Set | Settings | PSNR | SSIM | LPIPS | DE | LOE | NIQE |"
    yield "|---|---|--:|--:|--:|--:|--:|--:|"
    for folder, settings in ROWS:
        options = " ".join(f"`--{name} {value}`" for name, value in settings.items()) or "default"
        yield f"| {folder} | {options} | {_cells(shared / folder, Enhancer(**settings), SIX)} |"


def fide_ablations(shared: Path, work: Path) -> Iterator[str]:
    """Each short-trained restorer behind the shipped illumination network."""
    yield "| Variant | Held-out LOL patches | Simulated patches | LOL test PSNR | SSIM |"
    yield "|---|--:|--:|--:|--:|"
    for name in ABLATIONS:
        path, model = work / f"fide-{name}.safetensors", load_weights()
        model.restorers = load_weights(path).restorers
        with tempfile.TemporaryDirectory() as folder:
            save_weights(model, combined := Path(folder) / "weights", {})
            whole = _cells(shared / "lol", Enhancer(mode="best", weights=combined), "psnr,ssim")
        patches = {k.lower(): v for k, v in read_file(path, "weights")[1]["validation"].items()}
        yield f"| {name} | {patches['lol']:.2f} | {patches['simulated']:.2f} | {whole} |"
