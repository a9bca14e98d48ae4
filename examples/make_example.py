"""Make `simulated-dark.jpg`: NASA's public-domain portrait of Eileen Collins, from scikit-image's
sample data, darkened by lowlight's own simulator. It is not a real low-light photo."""

from pathlib import Path

import torch
from skimage import data

from lowlight_cli.photos import encode_rgb
from lowlight_cli.runtime.arrays import to_bytes, to_tensor
from lowlight_cli.simulation.camera import Camera
from lowlight_cli.simulation.photograph import photograph
from lowlight_cli.simulation.random import BatchRandom

torch.manual_seed(1)
clean = to_tensor(data.astronaut())
mean, noise = torch.tensor([0.075, 0.006]).view(2, 1, 1, 1, 1)
dark, _ = photograph(clean, Camera.draw(BatchRandom.like(clean)), mean, noise)
Path(__file__).with_name("simulated-dark.jpg").write_bytes(encode_rgb(to_bytes(dark), ".jpg", 97))
