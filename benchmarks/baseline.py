"""The stated baseline for speed: a network of the size of SCI, the fastest peer, run as peers run.

Its weights are random, since they do not matter for time.
Usage: python benchmarks/baseline.py OUT_FOLDER PHOTO...
"""

import sys
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import nn


class Baseline(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.first = nn.Sequential(nn.Conv2d(3, 3, 3, padding=1), nn.ReLU())
        self.middle = nn.Sequential(nn.Conv2d(3, 3, 3, padding=1), nn.BatchNorm2d(3), nn.ReLU())
        self.last = nn.Sequential(nn.Conv2d(3, 3, 3, padding=1), nn.Sigmoid())

    def forward(self, photo: torch.Tensor) -> torch.Tensor:
        features = self.first(photo)
        illumination = (self.last(features + self.middle(features)) + photo).clamp(1e-4, 1)
        return (photo / illumination).clamp(0, 1)


@torch.inference_mode()
def enhance(network: nn.Module, pixels: np.ndarray) -> np.ndarray:
    photo = torch.from_numpy(pixels).permute(2, 0, 1).contiguous()[None].float().div_(255)
    return network(photo)[0].mul_(255).byte().permute(1, 2, 0).contiguous().numpy()


def main(out: Path, *photos: Path) -> None:
    network = Baseline().eval()
    out.mkdir(parents=True, exist_ok=True)
    for path in photos:
        pixels = np.array(Image.open(path).convert("RGB"))
        Image.fromarray(enhance(network, pixels)).save(out / path.name, quality=95)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
