"""The experiments of both papers. Trains what is missing, prints Markdown tables, draws plots."""

import argparse
from pathlib import Path

import runs
import tables
import transfer

from lowlight_cli.datasets import open_dataset
from lowlight_cli.runtime.device import choose_device
from lowlight_cli.training.corpus import load_corpus, open_sources

EXPERIMENTS = ("swap", "curves", "ablations", "metrics")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dataset", nargs="+", required=True, help="training pairs, with LOL")
    parser.add_argument("--clean", nargs="+", type=Path, default=[], help="well-exposed photos")
    parser.add_argument("--shared", type=Path, required=True, help="as for quality.py")
    parser.add_argument("--work", type=Path, default=Path("build/experiments"), help="the runs")
    parser.add_argument("--plots", type=Path, default=Path("build/experiments"))
    parser.add_argument("--only", nargs="+", choices=EXPERIMENTS, default=EXPERIMENTS)
    parser.add_argument("--device", default="auto", help="for training")
    options = parser.parse_args()
    work, shared, plots = options.work, options.shared, options.plots
    plots.mkdir(parents=True, exist_ok=True)
    sources = open_sources(
        [open_dataset(it, split="train") for it in options.dataset], options.clean, []
    )
    corpora = load_corpus(sources, with_crops="ablations" in options.only, tell=print)
    training = [corpus.to(choose_device(options.device)) for corpus in corpora]

    for experiment in options.only:
        if experiment == "swap":
            runs.train_single_sets(*training, work)
            lines = transfer.swap_encoders(*corpora, work, plots)
        elif experiment == "curves":
            runs.train_methods(*training, work, runs.SEEDS)
            lines = transfer.adaptation_curves(shared, corpora[1], work, plots)
        elif experiment == "ablations":
            runs.train_ablations(*training, work, runs.ABLATIONS)
            lines = tables.fide_ablations(shared, work)
        else:
            lines = tables.six_metrics(shared)
        print(f"\n## {experiment}\n")
        for line in lines:
            print(line, flush=True)


main()
