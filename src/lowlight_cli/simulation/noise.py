"""A sensor's noise: grain, blotches, lines and hot pixels."""

from math import pi

import torch
import torch.nn.functional as F
from torch import Tensor

from lowlight_cli.model.pictures import luma
from lowlight_cli.simulation.random import BatchRandom

NEARLY_BLACK = 4  # a ratio of signal to noise


def _grain(random: BatchRandom, channels: int, size: torch.Size, blur: Tensor) -> Tensor:
    """Noise of unit variance, correlated over `blur` pixels."""
    white = torch.randn(random.count, channels, *size, device=random.device)
    rows = torch.fft.fftfreq(size[0], device=random.device)[:, None]
    frequency = rows.square() + torch.fft.rfftfreq(size[1], device=random.device).square()
    shape = torch.exp(-2 * pi**2 * blur**2 * frequency) + random.uniform(0, 0.3) ** 2
    noise = torch.fft.irfft2(torch.fft.rfft2(white) * shape, size)
    return noise / noise.square().mean((1, 2, 3), keepdim=True).sqrt()


def specks(random: BatchRandom, size: torch.Size, density: Tensor, blur: Tensor) -> Tensor:
    """Scattered points of `blur` pixels' radius, in each channel apart. Most are far below 1."""
    rank = torch.rand(random.count, 3, *size, device=random.device) / density
    points = (rank < 1) * (1 + 400 * rank) ** -0.4
    offsets = torch.arange(-3, 4, device=random.device)
    line = torch.exp(-0.5 * (offsets / blur) ** 2).repeat_interleave(3, 0)
    points = points.flatten(0, 1)
    for kernel in (line, line.mT):
        points = F.conv2d(points, kernel, padding="same", groups=len(kernel))
    return points.unflatten(0, (-1, 3))


def add_noise(light: Tensor, signal_to_noise: Tensor) -> Tensor:
    """Shot and read noise, from white grain to the blotches of demosaiced, smoothed JPEGs.

    Some sensors add lines and hot pixels.
    """
    random, size = BatchRandom(len(light), light.device), light.shape[2:]
    level = light.mean((1, 2, 3), keepdim=True) + 1e-6
    read = random.uniform(0.05, 0.9)
    spread = level / signal_to_noise * torch.sqrt(read + (1 - read) * light / level)
    blur = 1.2 * random.uniform(0, 1) ** 2
    colour_share = random.uniform(0.05, 0.8)
    grey = _grain(random, 1, size, blur) * (1 - colour_share).sqrt()
    colour = _grain(random, 3, size, blur + 3 * random.uniform(0, 1) ** 2) * colour_share.sqrt()
    colour = colour * random.uniform(0.7, 1.4, 3)
    rows = torch.randn(random.count, 1, size[0], 1, device=random.device)
    columns = torch.randn(random.count, 1, 1, size[1], device=random.device)
    lines = (
        torch.where(random.chance(0.6), rows, columns)
        * random.chance(0.12)
        * random.uniform(0, 0.5)
    )
    # Demosaicing spreads a hot pixel, and a camera's colour smoothing leaves it nearly white.
    hot = specks(random, size, random.log_uniform(1e-4, 3e-3), random.uniform(0.3, 0.9))
    hot = torch.lerp(hot, hot.amax(1, keepdim=True), random.uniform(0, 0.7))
    long_exposure = random.chance(0.15) | (signal_to_noise < NEARLY_BLACK) & random.chance(0.7)
    faults = lines + hot * long_exposure * random.log_uniform(10, 40)
    return light + spread * (grey + colour - random.uniform(0, 1) * luma(colour) + faults)
