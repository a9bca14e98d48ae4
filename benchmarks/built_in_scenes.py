"""Rebuild the built-in scenes for the shipped weights, by the code of `lowlight adapt`.

    python benchmarks/built_in_scenes.py --lol DIR --fivek DIR

Each folder is a whole data set. Only its training split is read, and all of that is used.
"""

import argparse
import sys
from functools import partial
from pathlib import Path

from command import run

from lowlight_cli.adaptation.adapt import learn_scene
from lowlight_cli.adaptation.folders import Sources
from lowlight_cli.adaptation.gathering import gather
from lowlight_cli.datasets import open_dataset
from lowlight_cli.runtime.device import choose_device
from lowlight_cli.settings import Mode
from lowlight_cli.store import scenes
from lowlight_cli.store.disk import shipped
from lowlight_cli.store.weights import read_weights

EFFORT = 16  # times the usual sample
STEPS = {
    "lol": {Mode.FAST: 4000, Mode.BEST: 3400},
    "fivek": {Mode.FAST: 4000, Mode.BEST: 1700},
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name in scenes.BUILT_IN:
        parser.add_argument(f"--{name}", type=Path, metavar="DIR")
    parser.add_argument("--device", default="auto")
    arguments = parser.parse_args()
    folders = {name: folder for name in scenes.BUILT_IN if (folder := getattr(arguments, name))}
    if not folders:
        parser.error("name the folder of at least one data set")

    weights, device = read_weights(), choose_device(arguments.device)
    for name, folder in folders.items():
        pairs = open_dataset(str(folder.absolute()), split="train").pairs
        evidence, _ = gather(Sources(pairs), partial(print, file=sys.stderr), effort=EFFORT)
        scene = learn_scene(weights, evidence, device, steps=STEPS[name])
        scenes.write(shipped(name), scene, private=False)
        summary = scene.summary
        print(f"{shipped(name)}: {summary.steps} steps, share {summary.share}")
        print(*summary.findings, sep="\n", flush=True)


if __name__ == "__main__":
    run(main)
