"""Training examples for the restorers: patches at a photo's own scale, noisy and clean."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from lowlight_cli.model.forward import divide
from lowlight_cli.model.gain import gain_only, lift_of
from lowlight_cli.model.illumination import MAX_GAIN
from lowlight_cli.model.pictures import luma, mean_luma
from lowlight_cli.model.regions import bilateral_grid, look_up
from lowlight_cli.model.sampling import Positions
from lowlight_cli.model.tone import CURVE_DEGREE, Tone
from lowlight_cli.runtime.noise import BLOCK, noise_of
from lowlight_cli.simulation.camera import Camera
from lowlight_cli.simulation.photograph import photograph
from lowlight_cli.simulation.random import BatchRandom, apply_to_some
from lowlight_cli.simulation.rendering import gain_to_reach
from lowlight_cli.training.corpus import CROP, Corpus, Shots
from lowlight_cli.training.phase import joined
from lowlight_cli.training.sampling import crop, pick, shares

PATCH = 128
REAL_SHARE = 0.27


class Patches(NamedTuple):
    reflectance: Tensor
    ratio: Tensor  # to the input, in green
    noise: Tensor  # as measured on the input
    wanted: Tensor


def match_exposure(reference: Tensor, picture: Tensor) -> Tensor:
    """The reference in the picture's tones and colours, so that only noise and detail differ."""
    scale = (picture.mean((2, 3), keepdim=True) + 1e-3) / (
        reference.mean((2, 3), keepdim=True) + 1e-3
    )
    centred = reference - reference.mean((2, 3), keepdim=True)
    terms = torch.cat(
        [torch.ones_like(reference[:, :1]), centred, 2 * centred**2, 4 * centred**3], 1
    )
    known = F.avg_pool2d(terms, 4).flatten(2)
    wanted = F.avg_pool2d(picture - scale * reference, 4).flatten(2)
    ridge = 0.05 * torch.eye(terms.shape[1], device=terms.device)
    weights = torch.linalg.solve(known @ known.mT + ridge, known @ wanted.mT)
    return scale * reference + (weights.mT @ terms.flatten(2)).view_as(reference)


def _glow(picture: Tensor) -> Tensor:
    """How much brighter than their mean uneven pixels look, since the eye averages light."""
    light = torch.where(picture > 0.04045, ((picture + 0.055) / 1.055) ** 2.4, picture / 12.92)
    light = F.avg_pool2d(light, 8)
    seen = torch.where(light > 0.0031308, 1.055 * light ** (1 / 2.4) - 0.055, 12.92 * light)
    return F.interpolate(seen - F.avg_pool2d(picture, 8), scale_factor=8)


def gain_for(dark: Tensor, wanted: Tensor, black: Tensor) -> Tensor:
    return gain_to_reach(luma(dark[..., ::8, ::8] - black).clamp(min=0), wanted, MAX_GAIN)


def plausible_tone(gain: Tensor, black: Tensor) -> Tone[Tensor]:
    """A tone such as any head might choose, so that one restorer serves them all."""
    random = BatchRandom.like(gain)
    sparing = random.chance(0.3) * random.uniform(0.2, 1)
    lift = lift_of(gain)
    return gain_only(gain)._replace(
        black=(lift * black).expand(-1, 3, 1, 1),
        contrast=(lift * random.normal(0.25, CURVE_DEGREE)).flatten(1).softmax(1),
        per_channel=random.uniform(0, 1).sqrt(),
        sparing=sparing,
        edge_aware=random.uniform(-0.5, 1.2).clamp(0, 1),
    )


def _divided(tone: Tone[Tensor], *pictures: Tensor) -> list[tuple[Tensor, Tensor]]:
    """Each picture's reflectance and ratio, with the regions of the last."""
    grid = bilateral_grid(F.avg_pool2d(pictures[-1], 4))
    return [
        divide(it, tone, look_up(tone.gain, grid, it, Positions.of_frame(it))) for it in pictures
    ]


def blocks_of(pictures: Tensor, side: int = BLOCK) -> Tensor:
    """Each picture in squares: N, K, 3, side, side."""
    return pictures.unfold(2, side, side).unfold(3, side, side).flatten(2, 3).transpose(1, 2)


def measured_noise(blocks: Tensor) -> Tensor:
    """As `analyse` measures it. That sees other parts of a photo too, so it is a little off."""
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:  # a GPU brings thousands at once
        parts = [*pool.map(lambda it: noise_of(it.numpy(force=True)), blocks.split(64))]
    noise = torch.from_numpy(np.concatenate(parts)).to(blocks.device)
    random = BatchRandom.like(blocks)
    return noise * (random.normal(0.25) + random.normal(0.08, noise.shape[1])).exp().flatten(1)


def real_patches(shots: Shots, count: int) -> Patches:
    dark, reference = crop(pick(shots.crops, count), PATCH).split(3, 1)
    random = BatchRandom.like(dark)
    mean, wanted = mean_luma(dark), mean_luma(reference)
    # A noisy photo that is as bright as its reference also serves as a dark one.
    dims = (mean > 0.8 * wanted) & random.chance(0.4)
    dimming = torch.where(dims, random.log_uniform(0.1, 0.8), 1)
    dark = (255 * dark * dimming).round() / 255
    black = random.uniform(0, 1) * (0.2 * mean * dimming).clamp(max=0.004)
    return against_reference(dark, reference, black)


def against_reference(dark: Tensor, reference: Tensor, black: Tensor) -> Patches:
    """From dark patches and well-exposed ones of the same view."""
    wanted = mean_luma(reference) * BatchRandom.like(dark).normal(0.15).exp()
    tone = plausible_tone(gain_for(dark, wanted, black), black)
    ((reflectance, ratio),) = _divided(tone, dark)
    matched = match_exposure(reference, reflectance).clamp(0, 1)
    return Patches(reflectance, ratio[:, 1:2], measured_noise(blocks_of(dark)), matched)


def _plain(clean: Tensor) -> Tensor:
    """A wall or a sky: a gradient, with little or none of the picture left on it."""
    random, mean = BatchRandom.like(clean), clean.mean((2, 3), keepdim=True)
    gradient = (random.field(2, clean.shape[2:]) * random.log_uniform(0.01, 0.2)).exp()
    return (torch.lerp(mean, clean, 0.3 * random.uniform(0, 1) ** 2) * gradient).clamp(0, 1)


def _clean_patches(pictures: Tensor, count: int) -> Tensor:
    crops = pick(pictures, count)
    random = BatchRandom.like(crops)
    # Enlarged, a crop is as soft as a full-size photo is at 100%.
    sharp, soft = crops.tensor_split([int(random.chance(0.45).sum())])
    extent = PATCH / CROP * BatchRandom.like(soft).log_uniform(0.2, 0.85)
    parts = [
        crop(it, PATCH, by, "bicubic") for it, by in ((sharp, None), (soft, extent)) if len(it)
    ]
    return apply_to_some(random.chance(0.14), _plain, torch.cat(parts).clamp(0, 1))


def simulated_patches(crops: Tensor, count: int) -> Patches:
    """From clean crops of a corpus's size."""
    clean = _clean_patches(crops, count)
    random = BatchRandom.like(clean)
    camera = Camera.draw(random)
    wanted = mean_luma(clean) * torch.where(random.chance(0.4), random.uniform(0.12, 0.8), 1)
    gain = torch.where(random.chance(0.4), 1, random.log_uniform(1.3, 24))
    # The noise as it will be seen, from none to some that drowns the picture.
    noise = (random.log_uniform(1.5, 40) / 255).minimum(1.2 * wanted)
    noise = torch.where(random.chance(0.07), 0.1 / 255, noise)

    # A night sky: a level or so of light, often on a raised black, under as much read noise.
    is_sky = random.chance(0.07)
    gain = torch.where(is_sky, random.log_uniform(3, 24), gain)
    wanted = torch.where(is_sky, gain * random.log_uniform(0.2, 3) / 255, wanted)
    noise = torch.where(is_sky, gain * random.log_uniform(0.4, 2) / 255, noise)
    black = camera.black * (gain > 1) + is_sky * random.uniform(-2, 6).clamp(min=0) / 255

    dark, exact = photograph(
        clean, replace(camera, black=black), wanted / gain + 1e-4, noise / gain
    )
    black = black.clamp(min=0) * random.uniform(0.7, 1.1)
    tone = plausible_tone(gain_for(exact, torch.where(gain > 1, wanted, 0), black), black)
    return against_exact(dark, exact, tone)


def against_exact(dark: Tensor, exact: Tensor, tone: Tone[Tensor]) -> Patches:
    """From patches, and the same without their noise."""
    (reflectance, ratio), (target, _) = _divided(tone, dark, exact)
    # Noise shifts a picture's mean, by an amount that differs from camera to camera. A restorer
    # that guesses freely changes brightness and colour, so its target stays between the mean of
    # the noisy levels and the mean of the light that they give.
    glow = ratio * (_glow(dark) - _glow(exact)).clamp(min=0)
    least, most = (match_exposure(target, (reflectance + it).clamp(0, 1)) for it in (0, glow))
    target = target.minimum(most).maximum(least)
    # A whole photo has flatter blocks than a patch has, which show the noise alone.
    flat = torch.where(BatchRandom.like(dark).chance(0.6), dark - exact + mean_luma(exact), dark)
    return Patches(reflectance, ratio[:, 1:2], measured_noise(blocks_of(flat)), target.clamp(0, 1))


def mixed_patches(corpus: Corpus, count: int) -> Patches:
    sources = list(corpus.paired.values())
    *real, simulated = shares(REAL_SHARE, [len(shots.crops) for shots in sources], count)
    parts = [real_patches(shots, n) for shots, n in zip(sources, real, strict=True) if n]
    return joined(parts + ([simulated_patches(corpus.clean.crops, simulated)] if simulated else []))
