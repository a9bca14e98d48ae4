"""Make `simulated-dark.jpg`: NASA's public-domain portrait of Eileen Collins, from scikit-image's
sample data, darkened by lowlight's own simulator. It is not a real low-light photo."""

from pathlib import Path

import torch
from lowlight_cli.inference.arrays import to_bytes, to_tensor
from lowlight_cli.training.sensor import Camera, Dice
from lowlight_cli.training.simulator import photograph
from skimage import data

from lowlight_cli.photos import encode_rgb

torch.manual_seed(1)
clean = to_tensor(data.astronaut())
mean, signal_to_noise = torch.tensor([0.075, 9.0]).view(2, 1, 1, 1, 1)
dark, _ = photograph(clean, Camera.draw(Dice(1, clean.device)), mean, signal_to_noise)
Path(__file__).with_name("simulated-dark.jpg").write_bytes(encode_rgb(to_bytes(dark), ".jpg", 97))
