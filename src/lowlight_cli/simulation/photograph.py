"""A piece of a photo at full size, through a camera's whole pipeline (FIDE, section 3.3)."""

import torch
from torch import Tensor

from lowlight_cli.model.pictures import gaussian, luma
from lowlight_cli.simulation.camera import Camera
from lowlight_cli.simulation.compression import store
from lowlight_cli.simulation.light import dim_to, lamp_colour, unclipped
from lowlight_cli.simulation.noise import process_noise, sensor_noise, specks
from lowlight_cli.simulation.random import BatchRandom, apply_to_some

NEARLY_BLACK = 8 / 255  # a mean, at which exposures are long and skies have stars


def _with_stars(light: Tensor, deviation: Tensor) -> Tensor:
    """Stars and far lamps are wider than hot pixels, have no mosaic's colour, and must stay."""
    random = BatchRandom.like(light)
    points = specks(light[:, :1], random.log_uniform(1e-4, 1e-3))
    positions = torch.arange(light.shape[-1], device=light.device)
    blur = gaussian((positions[:, None] - positions) / random.uniform(0.8, 1.6))
    stars = blur @ points @ blur * lamp_colour(random).sqrt()
    return light + stars * deviation * random.log_uniform(80, 1200)


def photograph(clean: Tensor, camera: Camera, mean: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
    """Square pictures with this mean luma and about this much noise: as stored, and noiseless.

    Some are developed as LibRaw does it, with no smoothing or compression, and some are grey.
    """
    random = BatchRandom.like(clean)
    uneven = random.field(3, clean.shape[2:]) * random.uniform(0, 1) ** 2
    light = unclipped(clean, camera, random.chance(0.2) * random.log_uniform(1, 60)) * uneven.exp()
    light = dim_to(camera.tint(light), camera, mean)
    deviation = (camera.linearise(mean + noise) - camera.linearise((mean - noise).clamp(min=0))) / 2
    is_night = mean < NEARLY_BLACK
    light = apply_to_some(is_night & random.chance(0.25), _with_stars, light, deviation)

    long_exposure = random.chance(0.12) | is_night & random.chance(0.5)
    noisy = light + sensor_noise(light.clamp(max=1), deviation, long_exposure)
    noisy, exact = ((camera.respond(it) + camera.black).clamp(-0.5, 1) for it in (noisy, light))
    is_grey = random.chance(0.14)
    noisy, exact = (torch.where(is_grey, luma(it), it) for it in (noisy, exact))
    is_processed = random.chance(0.6) | is_grey
    noisy = exact + apply_to_some(is_processed, process_noise, noisy - exact)
    return store(noisy, random.uniform(0, 1) < torch.where(is_processed, 0.8, 0.1)), exact.clamp(
        0, 1
    )
