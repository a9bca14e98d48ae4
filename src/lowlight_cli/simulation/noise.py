"""A sensor's noise, and what a camera's processing makes of it."""

from math import pi

import torch
import torch.nn.functional as F
from torch import Tensor

from lowlight_cli.model.pictures import luma
from lowlight_cli.simulation.random import BatchRandom, apply_to_some


def specks(like: Tensor, density: Tensor) -> Tensor:
    """Scattered single points. Most are far below 1."""
    rank = torch.rand_like(like) / density
    return (rank < 1) * (1 + 400 * rank).rsqrt()


def _neighbours(plane: Tensor, centre: float) -> Tensor:
    """A separable three by three filter, whose outer taps are a half."""
    padded = F.pad(plane, (1, 1, 1, 1))
    rows = (padded[..., :-2, :] + padded[..., 2:, :]) / 2 + centre * padded[..., 1:-1, :]
    return (rows[..., :-2] + rows[..., 2:]) / 2 + centre * rows[..., 1:-1]


def _bayer_sites(like: Tensor) -> Tensor:
    """1, 3, H, W: where the red, green and blue photosites are."""
    rows, columns = (torch.arange(size, device=like.device) % 2 for size in like.shape[2:])
    colour = rows[:, None] + columns
    return torch.stack([colour == 0, colour == 1, colour == 2])[None].to(like.dtype)


def demosaic(mosaic: Tensor, quality: Tensor) -> Tensor:
    """Bilinear at a quality of 0. At 1, each colour borrows its detail from the others."""
    sites = _bayer_sites(mosaic)
    green_sites, other_sites = sites[:, 1:2], sites[:, ::2]

    def across(plane: Tensor, by: int) -> Tensor:
        return sum((plane.roll(step, axis) for step in (by, -by) for axis in (2, 3)), 0 * plane) / 4

    detail = quality / 2 * (mosaic - across(mosaic, 2))
    green = torch.lerp(across(mosaic, 1) + detail, mosaic, green_sites)
    guide = quality * green
    red, blue = (guide + _neighbours((mosaic - guide) * other_sites, 1)).split(1, 1)
    return torch.cat([red, green, blue], 1)


def _faults(mosaic: Tensor) -> Tensor:
    """Hot pixels, in deviations of the noise."""
    random = BatchRandom.like(mosaic)
    return mosaic + specks(mosaic, random.log_uniform(1e-4, 4e-3)) * random.log_uniform(15, 80)


def sensor_noise(light: Tensor, deviation: Tensor, long_exposure: Tensor) -> Tensor:
    """Shot, read and row noise and hot pixels, through the mosaic, white balance and colour matrix.

    `deviation` is about that of the result's luma at the picture's mean light. All these steps are
    linear, so the noise can take them alone, and the clean picture stays as sharp as it was.
    """
    random = BatchRandom.like(light)
    balance = random.uniform(1.3, 2.6, 3) ** (random.uniform(0, 3).clamp(max=1))
    balance[:, 1] = 1
    saturation = 1 + random.uniform(0, 1.1)
    raw = torch.lerp(luma(light), light, 1 / saturation) / balance
    raw = (raw * _bayer_sites(light)).sum(1, keepdim=True)
    read = random.uniform(0, 1) ** 2
    spread = (read + (1 - read) * raw / (raw.mean((2, 3), keepdim=True) + 1e-7)).sqrt()
    rows = torch.randn_like(raw[..., :1]) * random.chance(0.15) * random.uniform(0, 0.4)
    mosaic = apply_to_some(long_exposure, _faults, torch.randn_like(raw) * spread + rows)
    noise = demosaic(mosaic, random.uniform(-0.4, 1.8).clamp(0, 1))
    # A picture that was reduced afterwards has several photosites in each pixel, and white noise.
    noise = apply_to_some(
        random.chance(0.2), lambda it, by: 0.7 * torch.randn_like(it) * by, noise, spread
    )
    noise = noise * balance
    return deviation * torch.lerp(luma(noise), noise, saturation)


def process_noise(noise: Tensor) -> Tensor:
    """After a camera's smoothing, enlarging and sharpening, with as much in luma as before."""
    random, (height, width) = BatchRandom.like(noise), noise.shape[2:]
    rows = torch.fft.fftfreq(height, device=noise.device)[:, None]
    frequency = rows.square() + torch.fft.rfftfreq(width, device=noise.device).square()

    def blur(sigma: Tensor) -> Tensor:
        return (-2 * pi**2 * sigma**2 * frequency).clamp(min=-20).exp()

    # Enlarging cuts off the finest grain. Smoothing lets a little of it through.
    enlargement = random.uniform(0, 3).clamp(min=0.7) ** random.chance(0.45).float()
    passband = (1 + (frequency * (2 * enlargement) ** 2) ** 3).rsqrt()
    smoothing = torch.lerp(
        blur(1.4 * random.uniform(0, 1) ** 2), blur(0 * enlargement), random.uniform(0, 0.5)
    )
    sharpening = 1 + random.chance(0.4) * random.uniform(0, 2) * (
        1 - blur(random.uniform(0.6, 1.6))
    )
    for_grey = passband * smoothing * sharpening
    for_colour = for_grey * torch.lerp(
        blur(5 * random.uniform(0, 1) ** 2), blur(0 * enlargement), 0.2 * random.uniform(0, 1) ** 2
    )

    grey = luma(noise)
    filters = torch.cat(
        [for_grey, (for_colour * random.log_uniform(0.25, 1.6)).expand(-1, 3, -1, -1)], 1
    )
    planes = torch.fft.irfft2(
        torch.fft.rfft2(torch.cat([grey, noise - grey], 1)) * filters, (height, width)
    )
    before, after = (plane.std((1, 2, 3), keepdim=True) + 1e-6 for plane in (grey, planes[:, :1]))
    # A phone's smoothing also removes what is faint, and leaves the rest as speckles.
    faint = after * random.chance(0.2) * random.uniform(0, 1.2)
    grey = planes[:, :1] - planes[:, :1].clamp(-faint, faint)
    return (grey + planes[:, 1:]) * (before / after).clamp(max=2.5)
