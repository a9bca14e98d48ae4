"""Well-exposed photos in other light, as thumbnails: under-exposed, at night, by flash."""

import torch
from torch import Tensor

from lowlight_cli.model.pictures import brightest, luma, mean_luma, pixel_centres, ramp
from lowlight_cli.simulation.camera import Camera
from lowlight_cli.simulation.random import BatchRandom

REFERENCE_MEAN = 0.5


def dim_to(light: Tensor, camera: Camera, mean: Tensor) -> Tensor:
    """The light scaled so that the camera's picture of it has about this mean luma."""
    sample = light[:, :, ::8, ::8]
    exposure = torch.ones_like(mean)
    for _ in range(6):
        reached = mean_luma(camera.respond(sample * exposure).clamp(max=1)) + 1e-5
        exposure = exposure * (mean / reached) ** 1.4
    return light * exposure


def lamp_colour(random: BatchRandom) -> Tensor:
    """From sodium orange to a cold white, in linear light."""
    warmth = random.uniform(-0.3, 1.3) * random.uniform(0, 1)
    return (torch.cat([0.6 * warmth, 0 * warmth, -1.4 * warmth], 1) + random.normal(0.1, 3)).exp()


def unclipped(picture: Tensor, camera: Camera, boost: Tensor) -> Tensor:
    """Linear light, in which what the photo clipped (windows, lamps) is brighter than white."""
    return camera.linearise(picture) * (1 + boost * ramp(luma(picture), 0.88, 1).square())


def well_exposed(clean: Tensor) -> Tensor:
    """Nearer to mid grey: how bright a photographer made a photo is unknowable once it is dark."""
    mean = mean_luma(clean).clamp(0.05, 0.95)
    gain = (((0.3 * mean + 0.7 * REFERENCE_MEAN).logit() - mean.logit()) * 1.25).exp()
    return clean * gain / (1 + (gain - 1) * (brightest(clean) + clean) / 2)


def underexposed(clean: Tensor, camera: Camera) -> Tensor:
    """Too little exposure everywhere."""
    random = BatchRandom.like(clean)
    light = unclipped(clean, camera, random.chance(0.5) * random.log_uniform(0.3, 12))
    light = light * (random.field(3, clean.shape[2:]) * random.uniform(0, 0.2)).exp()
    light = camera.tint(light) * random.normal(0.03, 3).exp()
    light = dim_to(light, camera, random.log_uniform(0.018, 0.24))
    return camera.respond(camera.veil(light)) + camera.black


# The rest work on encoded values, where a factor is one of light to the power of 1 / 2.2.


def _scaled_to(picture: Tensor, mean: Tensor) -> Tensor:
    return picture * mean / (mean_luma(picture) + 1e-4)


def _with_toe(picture: Tensor) -> Tensor:
    """Many cameras press their deepest shadows toward black."""
    toe = BatchRandom.like(picture).log_uniform(1e-3, 0.08)
    return (picture * (picture / (picture + toe)) * (1 + toe)).clamp(max=1)


def _subject(clean: Tensor, area: Tensor) -> Tensor:
    """The mask of a figure of about this share of the frame."""
    random, size = BatchRandom.like(clean), clean.shape[2:]
    distance = random.ellipse(area, size, margin=0.15) + 0.35 * random.field(6, size)
    return torch.sigmoid((1 - distance) * random.log_uniform(6, 40))


def dimmed(clean: Tensor) -> Tensor:
    """From well exposed to two stops under or so, where help sets in."""
    return clean * BatchRandom.like(clean).log_uniform(0.33, 0.9)


def night(clean: Tensor) -> Tensor:
    """Pools of coloured light, and lamps."""
    random, size = BatchRandom.like(clean), clean.shape[2:]
    pools = random.field(3, size) + random.field(7, size) / 2
    light, cores = (pools * random.uniform(0.15, 0.9)).exp(), torch.zeros_like(clean)
    for _ in range(3):
        distance, lit = random.ellipse(random.log_uniform(1e-4, 0.012), size), random.chance(0.5)
        light = light * (1 + lit * random.log_uniform(0.5, 6) / (1 + distance / 12))
        glow = 1 / (1 + distance.square()) + random.uniform(0, 0.3) / (1 + distance).sqrt()
        cores += lit * glow * random.log_uniform(0.6, 2) * lamp_colour(random).sqrt()
    picture = torch.lerp(clean, clean.square(), random.uniform(0, 1)) * light
    picture = _scaled_to(picture * lamp_colour(random) ** 0.7, random.log_uniform(0.012, 0.3))
    return _with_toe(picture + cores)


def flash(clean: Tensor) -> Tensor:
    """A lit subject in a dark room, or a window in one."""
    random = BatchRandom.like(clean)
    room = random.log_uniform(0.03, 0.3) * (0.4 * random.field(4, clean.shape[2:])).exp()
    subject = _subject(clean, random.log_uniform(0.03, 0.4))
    light = torch.lerp(room * lamp_colour(random).sqrt(), random.uniform(0.8, 1.7), subject)
    return _with_toe(clean * light)


def backlit(clean: Tensor) -> Tensor:
    """A subject against a window or the sky."""
    random = BatchRandom.like(clean)
    behind = torch.lerp(clean, torch.ones_like(clean), random.uniform(0, 0.9) ** 2)
    subject = _subject(clean, random.uniform(0.12, 0.8))
    return _with_toe(torch.lerp(behind, clean * random.log_uniform(0.06, 0.4), subject))


def infrared(clean: Tensor) -> Tensor:
    """A camera's own lamp: a hot spot that falls off, under a grey veil."""
    random, size = BatchRandom.like(clean), clean.shape[2:]
    spot = 1 / (1 + random.ellipse(random.log_uniform(0.05, 0.8), size))
    light = spot ** random.uniform(0.6, 1.5) * (0.3 * random.field(5, size)).exp()
    picture = ((luma(clean) + random.uniform(0, 0.6)) * light).expand_as(clean)
    picture = _scaled_to(picture, random.log_uniform(0.05, 0.33))
    veil = random.uniform(0, 1) ** 2 * 55 / 255
    return picture + veil


def sky(clean: Tensor) -> Tensor:
    """Stars, the moon or the last of a sunset, above dark ground."""
    random, size = BatchRandom.like(clean), clean.shape[2:]
    height = random.uniform(0.55, 1.1) - pixel_centres(size[0], clean)[:, None]
    height = height + random.uniform(0, 0.06) * random.field(7, size)
    level, dusk = random.log_uniform(0.005, 0.16), random.chance(0.3)
    blue = torch.cat([-(cold := random.uniform(-0.2, 0.5)), 0 * cold, cold], 1).exp()
    horizon = torch.exp(-height.clamp(min=0) / random.uniform(0.08, 0.6))
    glow = torch.where(dusk, random.uniform(0.2, 0.8), level * random.uniform(0, 1))
    heaven = level * blue + horizon * glow * lamp_colour(random).sqrt()
    heaven = heaven * (1 + random.uniform(0, 0.3) ** 2 * random.field(9, size))
    rank = torch.rand_like(height) / random.log_uniform(2e-3, 0.06)
    stars = (rank < 1) * (1 + 30 * rank) ** -0.8 * random.log_uniform(0.02, 0.4)
    has_moon = random.chance(0.2)
    moon = has_moon * (random.ellipse(random.log_uniform(1e-3, 0.03), size) < 1)
    heaven = torch.where(moon, luma(clean), heaven + stars * ~(dusk | has_moon))
    return torch.where(height > 0, heaven, clean * level * random.uniform(0.2, 1.5))


def wall(clean: Tensor) -> Tensor:
    """A plain wall with a few things on it: as smooth as a sky, but only under-exposed."""
    random, size = BatchRandom.like(clean), clean.shape[2:]
    rows, columns = (pixel_centres(side, clean) for side in size)
    picture = lamp_colour(random).sqrt().expand_as(clean)
    for _ in range(3):
        down, across = (
            (positions - random.uniform(0, 1)).abs() < random.uniform(0.04, 0.25)
            for positions in (rows[:, None], columns)
        )
        plain = (random.normal(0.5) + random.normal(0.25, 3)).exp()
        picture = torch.where(
            down & across, torch.where(random.chance(0.4), 2 * clean, plain), picture
        )
    light = (random.field(3, size) * random.uniform(0.05, 0.4)).exp()
    return _scaled_to(picture * light, random.log_uniform(0.02, 0.2))
