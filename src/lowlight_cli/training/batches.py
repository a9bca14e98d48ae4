"""Random training pairs, made on the training device from real pairs and simulated cameras."""

from dataclasses import replace

import torch
import torch.nn.functional as F
from torch import Tensor

from lowlight_cli.model.forward import divide
from lowlight_cli.model.gain import gain_only
from lowlight_cli.model.geometry import THUMBNAIL
from lowlight_cli.model.illumination import MAX_GAIN
from lowlight_cli.model.pictures import luma
from lowlight_cli.model.tone import CURVE_DEGREE, Tone
from lowlight_cli.simulation.camera import Camera
from lowlight_cli.simulation.light import (
    Taste,
    gain_to_reach,
    mean_luma,
    photograph,
    simulate_thumbnails,
)
from lowlight_cli.simulation.random import BatchRandom
from lowlight_cli.training.corpus import CROP, Corpus, Shots

PATCH = 160
THINNED = (..., slice(2, None, 4), slice(2, None, 4))  # a smooth gain needs no more pixels


def crop(pictures: Tensor, side: int, extent: Tensor | None = None) -> Tensor:
    """Random squares, mirrored and turned: photos are enhanced as stored, on any side.

    `extent` is the share of each picture to resample; without it, pixels are kept as they are.
    """
    random, size = BatchRandom(len(pictures), pictures.device), pictures.shape[-1]
    share = torch.full((random.count, 1, 1, 1), side / size, device=random.device)
    share = share if extent is None else extent
    shift = (random.uniform(0, 1, 2) * (1 - share) * size).round() * 2 / size - (1 - share)
    scale = torch.diag_embed((share * random.uniform(-1, 1, 2).sign()).flatten(1))
    scale = torch.where(random.chance(0.3)[:, 0], scale.flip(2), scale)
    warp = torch.cat([scale, shift[..., 0]], 2)
    grid = F.affine_grid(warp, [random.count, 1, side, side], align_corners=False)
    mode = "nearest" if extent is None else "bilinear"
    return F.grid_sample(pictures, grid, mode, padding_mode="border", align_corners=False)


def _pick(pictures: Tensor, count: int) -> Tensor:
    picked = pictures[torch.randint(len(pictures), (count,), device=pictures.device)]
    return picked / 255 if picked.dtype == torch.uint8 else picked.float()


def random_thumbnails(views: Tensor, most_cut: float = 0.45) -> Tensor:
    """Whole frames cropped by up to this share of a side, mirrored and turned."""
    extent = 1 - most_cut * BatchRandom(len(views), views.device).uniform(0, 1) ** 2
    return crop(views, THUMBNAIL, extent)


def whole_thumbnails(shots: Shots) -> Tensor:
    return F.interpolate(shots.views.float(), THUMBNAIL, mode="bilinear")


def _real_thumbnails(views: Tensor) -> Tensor:
    pairs = random_thumbnails(views)
    random, mean = BatchRandom(len(pairs), pairs.device), pairs[:, :3].mean((1, 2, 3), keepdim=True)
    # Dimmed, the milder pairs show that a very dark photo may come from any camera.
    mild = (mean > 0.09) & (mean < 0.4 * pairs[:, 3:].mean((1, 2, 3), keepdim=True))
    dimming = torch.where(random.chance(0.4) & mild, random.log_uniform(0.15, 0.7), 1)
    pairs[:, :3] *= dimming * random.normal(0.06).exp()
    # Both pictures change colour alike, so that a location is harder to know by heart.
    both = pairs.view(-1, 3, THUMBNAIL, THUMBNAIL)
    saturation, balance, gamma = (
        value.exp().repeat_interleave(2, 0)
        for value in (random.normal(0.25), random.normal(0.03, 3), random.normal(0.03))
    )
    both = torch.lerp(luma(both), both, saturation) * balance
    return (both.clamp(0, 1) ** gamma).view_as(pairs)


def _shares(corpus: Corpus, sizes: list[int], count: int) -> list[int]:
    """How many of `count` random draws fall to each real source and, last, to the simulator."""
    weights = torch.tensor(sizes, dtype=torch.float32).sqrt()
    real = corpus.real_share * weights / weights.sum()
    weights = torch.cat([real, torch.tensor([1 - corpus.real_share])])
    draws = torch.multinomial(weights, count, replacement=True)
    return list(draws.bincount(minlength=len(weights)).tolist())


def simulated_thumbnails(clean: Shots, count: int) -> Tensor:
    camera = Camera.draw(BatchRandom(count, clean.views.device))
    return torch.cat(simulate_thumbnails(random_thumbnails(_pick(clean.views, count)), camera), 1)


def mixed_thumbnails(corpus: Corpus, count: int) -> tuple[Tensor, Tensor]:
    """Pairs, shape count, 6, THUMBNAIL, THUMBNAIL: the dark one, the reference.

    Beside them, a row for each with a 1 in the column of its real source, if it has one.
    """
    sources = list(corpus.paired.values())
    *real, simulated = shares = _shares(corpus, [len(shots.views) for shots in sources], count)
    parts = [_real_thumbnails(_pick(s.views, n)) for s, n in zip(sources, real, strict=True) if n]
    pairs = torch.cat(
        parts + ([simulated_thumbnails(corpus.clean, simulated)] if simulated else [])
    )
    origins = torch.eye(len(shares), len(sources)).repeat_interleave(torch.tensor(shares), 0)
    return pairs, origins.to(pairs.device)


def _from_two_sides(shots: Shots, scenes: int, size: int) -> Tensor:
    """For each scene, `size` views from a random half of the locations, `size` from the rest."""
    device = shots.views.device
    side = (torch.rand(scenes, int(shots.locations.max()) + 1, device=device) < 0.5)[
        :, shots.locations
    ]
    odds = torch.stack([side, ~side], 1).flatten(0, 1) + 1e-9
    return shots.views[torch.multinomial(odds, size, replacement=True).flatten()].float()


def scene_thumbnails(corpus: Corpus, scenes: int, size: int) -> Tensor:
    """A training and a validation batch of each of some scenes: scenes, 2, size, 6, side, side."""
    sources = list(corpus.paired.values())
    *real, simulated = _shares(corpus, [len(shots.views) for shots in sources], scenes)
    parts = [
        _real_thumbnails(_from_two_sides(shots, count, size))
        for shots, count in zip(sources, real, strict=True)
        if count
    ]
    if simulated:
        random = BatchRandom(simulated, corpus.clean.views.device)
        clean = random_thumbnails(_from_two_sides(corpus.clean, simulated, size))
        camera, taste = Camera.draw(random).repeated(2 * size), Taste.draw(random, 2 * size)
        parts.append(torch.cat(simulate_thumbnails(clean, camera, taste), 1))
    return torch.cat(parts).unflatten(0, (-1, 2, size))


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


def _plausible_tone(dark: Tensor, mean: Tensor, black: Tensor) -> Tone:
    """A tone such as any head might choose, so that one restorer serves them all."""
    random = BatchRandom(len(dark), dark.device)
    gain = gain_to_reach(dark - black, mean * random.normal(0.15).exp(), MAX_GAIN)
    contrast = random.normal(0.3, CURVE_DEGREE).flatten(1).softmax(1)
    black, per_channel = black.expand(-1, 3, 1, 1), random.uniform(0, 1).sqrt()
    return gain_only(gain)._replace(black=black, contrast=contrast, per_channel=per_channel)


def real_patches(shots: Shots, count: int) -> tuple[Tensor, Tensor, Tensor]:
    dark, reference = crop(_pick(shots.crops, count), PATCH).split(3, 1)
    random = BatchRandom(count, dark.device)
    mean, wanted = mean_luma(dark), mean_luma(reference)
    # A noisy photo that is as bright as its reference teaches only once it has been dimmed.
    dimming = torch.where(mean > 0.8 * wanted, random.log_uniform(0.1, 0.8), 1)
    dark = (255 * dark * dimming).round() / 255
    tone = _plausible_tone(
        dark, wanted, random.uniform(0, 1) * (0.2 * mean * dimming).clamp(max=0.004)
    )
    reflectance, ratio = divide(dark, tone)
    return reflectance, ratio, match_exposure(reference, reflectance).clamp(0, 1)


def simulated_patches(shots: Shots, count: int) -> tuple[Tensor, Tensor, Tensor]:
    random = BatchRandom(count, shots.crops.device)
    crops = _pick(shots.crops, count)
    # Enlarged, a crop is as soft as a full-size photo is at 100%.
    enlarged = crop(crops, PATCH, PATCH / CROP * random.uniform(0.35, 0.9))
    clean = torch.where(random.chance(0.35), enlarged, crop(crops, PATCH))
    camera, dimming = Camera.draw(random), random.log_uniform(0.045, 0.7)
    shade = torch.where(random.chance(0.2), random.uniform(0.1, 0.6), 1)  # a night scene's shadows
    signal_to_noise = random.log_uniform(7, 110) * (dimming * shade) ** 0.5
    signal_to_noise = torch.where(random.chance(0.1), 1000, signal_to_noise)  # section 5.4

    # A night sky: a level or so of light, often on a raised black, under as much read noise.
    sky, levels = random.chance(0.15), random.log_uniform(0.2, 3)
    mean = torch.where(sky, levels / 255, mean_luma(clean) * shade * dimming)
    signal_to_noise = torch.where(sky, levels / random.log_uniform(0.5, 2), signal_to_noise)
    camera = replace(camera, black=camera.black + sky * random.uniform(-2, 6).clamp(min=0) / 255)

    dark, exact = photograph(clean, camera, mean, signal_to_noise)
    black = camera.black.clamp(min=0) * random.uniform(0.7, 1.1)
    tone = _plausible_tone(exact, mean / dimming, black)
    tone = tone._replace(gain=torch.where(sky, random.log_uniform(3, 24), tone.gain))
    return *divide(dark, tone), divide(exact, tone)[0].clamp(0, 1)


def mixed_patches(corpus: Corpus, count: int) -> tuple[Tensor, ...]:
    """For the restorer: the reflectance, its ratio, and the exposure-matched reference."""
    sources = list(corpus.paired.values())
    *real, simulated = _shares(corpus, [len(shots.crops) ** 2 for shots in sources], count)
    parts = [real_patches(shots, n) for shots, n in zip(sources, real, strict=True) if n]
    parts += [simulated_patches(corpus.clean, simulated)] if simulated else []
    return tuple(torch.cat(column) for column in zip(*parts, strict=True))
