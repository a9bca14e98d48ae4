"""Average weights files that descend from one run. Usage: average_weights.py OUT FILE..."""

import sys
from pathlib import Path

import torch

from lowlight_cli.model.weights import load_weights, save_weights


def main(out: Path, *paths: Path) -> None:
    models = [load_weights(path) for path in paths]
    states = [model.state_dict() for model in models]
    mean = {name: torch.stack([s[name].float() for s in states]).mean(0) for name in states[0]}
    models[0].load_state_dict(mean)
    save_weights(models[0], out, {})


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
