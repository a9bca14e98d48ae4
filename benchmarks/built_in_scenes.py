"""Rebuild the built-in scenes for the shipped weights, by the code of `lowlight adapt`.

    python benchmarks/built_in_scenes.py --lol DIR --fivek DIR

Each folder is a whole data set. Only its training split is read, and all of that is used.
"""

import argparse
import sys
from functools import partial
from pathlib import Path

from lowlight_cli import scenes
from lowlight_cli.datasets import open_dataset
from lowlight_cli.errors import LowlightError
from lowlight_cli.inference.device import choose_device
from lowlight_cli.model.weights import load_weights
from lowlight_cli.storage import shipped
from lowlight_cli.training.adaptation.adapt import learn_scene
from lowlight_cli.training.adaptation.folders import Sources
from lowlight_cli.training.adaptation.gathering import gather


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name in scenes.BUILT_IN:
        parser.add_argument(f"--{name}", type=Path, metavar="DIR")
    parser.add_argument("--device", default="auto")
    arguments = parser.parse_args()
    folders = {name: folder for name in scenes.BUILT_IN if (folder := getattr(arguments, name))}
    if not folders:
        parser.error("name the folder of at least one data set")

    base, device = load_weights().illumination, choose_device(arguments.device)
    for name, folder in folders.items():
        pairs = open_dataset(str(folder.absolute()), split="train").pairs
        evidence, _ = gather(Sources(pairs), partial(print, file=sys.stderr), most=len(pairs))
        scene, _ = learn_scene(base, evidence, device)
        scenes.write(shipped(name), scene, private=False)
        summary = scene.summary
        print(f"{shipped(name)}: {summary.steps} steps, share {summary.share}")
        print(*summary.findings, sep="\n", flush=True)


if __name__ == "__main__":
    try:
        main()
    except (LowlightError, OSError) as error:
        sys.exit(f"error: {error}")
