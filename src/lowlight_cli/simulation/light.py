"""Dark photos made from well-exposed ones, each with the picture that it should become."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from lowlight_cli.model.gain import gain_over
from lowlight_cli.model.pictures import luma, pixel_centres
from lowlight_cli.simulation.camera import Camera
from lowlight_cli.simulation.compression import store
from lowlight_cli.simulation.noise import NEARLY_BLACK, add_noise, specks
from lowlight_cli.simulation.random import BatchRandom

WELL_EXPOSED = 0.5  # mean luma
NIGHT_GAIN = 24  # the most that a night scene is lifted


@dataclass(frozen=True)
class Taste:
    """How one scene's references differ from a neutral rendering."""

    exposure: Tensor
    contrast: Tensor
    saturation: Tensor
    balance: Tensor

    @classmethod
    def draw(cls, random: BatchRandom, times: int) -> "Taste":
        """Each taste serves `times` pictures in a row."""
        logs = random.normal(0.3), random.normal(0.13), random.normal(0.15), random.normal(0.05, 3)
        return cls(*(value.exp().repeat_interleave(times, 0) for value in logs))

    def render(self, picture: Tensor) -> Tensor:
        picture = torch.lerp(luma(picture), picture, self.saturation).clamp(1e-4, 1 - 1e-4)
        return torch.sigmoid(picture.logit() * self.contrast + (self.exposure * self.balance).log())


def mean_luma(picture: Tensor) -> Tensor:
    return luma(picture).mean((2, 3), keepdim=True)


def _lifted(picture: Tensor, gain: Tensor) -> Tensor:
    level = torch.lerp(picture.amax(1, keepdim=True), picture, 0.5)
    return picture * gain / (1 + (gain - 1) * level)


def gain_to_reach(picture: Tensor, mean: Tensor, most: float) -> Tensor:
    """The one gain, from 1 to `most`, at which the Retinex division gives about this mean luma."""
    sample = picture[:, :, ::4, ::4].clamp(0, 1)
    gain = torch.ones_like(mean)
    for _ in range(6):
        gain = (gain * (mean / (mean_luma(_lifted(sample, gain)) + 1e-5)) ** 1.3).clamp(1, most)
    return gain


def _dim(light: Tensor, camera: Camera, mean: Tensor) -> Tensor:
    """The light scaled so that the camera's picture of it has about this mean luma."""
    sample = light[:, :, ::4, ::4]
    exposure = torch.ones_like(mean)
    for _ in range(7):
        reached = mean_luma(camera.respond(sample * exposure).clamp(max=1)) + 1e-5
        exposure = exposure * (mean / reached) ** 1.4
    return light * exposure


def _patches_of_light(random: BatchRandom, size: torch.Size, cells: int) -> Tensor:
    coarse = torch.randn(random.count, 1, cells, cells, device=random.device)
    return F.interpolate(coarse, size, mode="bicubic")


def _lamps(random: BatchRandom, light: Tensor) -> tuple[Tensor, Tensor]:
    """A few lamps: their own light, and how much they add to the light on their surroundings."""
    rows, columns = (pixel_centres(size, light) for size in light.shape[2:])
    cores, pools = torch.zeros_like(light), torch.zeros_like(light[:, :1])
    for _ in range(5):
        radius = random.log_uniform(0.004, 0.04)
        across = ((columns - random.uniform(0, 1)) * random.log_uniform(0.4, 2.5)).square()
        distance = (across + (rows[:, None] - random.uniform(0, 1)).square()) / radius**2
        lit = random.chance(0.5)
        glow = (
            torch.exp(-distance.square()) + random.log_uniform(1e-3, 0.05) / (1 + distance) ** 1.5
        )
        cores += lit * glow * random.log_uniform(0.2, 4) * _lamp_colour(random)
        pools += lit * random.log_uniform(1, 40) / (1 + distance / 12)
    return cores, pools


def _lamp_colour(random: BatchRandom) -> Tensor:
    """From sodium orange to a cold white."""
    warmth = random.uniform(-0.3, 0.9) * random.uniform(0, 1)
    return (torch.cat([0.6 * warmth, 0 * warmth, -1.4 * warmth], 1) + random.normal(0.1, 3)).exp()


def _unclipped(picture: Tensor, camera: Camera, boost: Tensor) -> Tensor:
    """Linear light, in which what the photo clipped (windows, lamps) is brighter than white."""
    clipped = ((luma(picture) - 0.88) / 0.12).clamp(0, 1).square()
    return camera.linearise(picture) * (1 + boost * clipped)


def underexpose(clean: Tensor, camera: Camera) -> tuple[Tensor, Tensor]:
    """Too little exposure everywhere. Returns the light at the sensor and the reference."""
    random = BatchRandom(len(clean), clean.device)
    # How bright a photographer made a photo is mostly unknowable once it is dark.
    wanted = torch.lerp(mean_luma(clean), torch.full_like(camera.gamma, WELL_EXPOSED), 0.7)
    change = (wanted.logit() - mean_luma(clean).clamp(0.05, 0.95).logit()).mul(1.25).exp()
    reference = _lifted(clean, change)
    light = _unclipped(reference, camera, random.chance(0.5) * random.log_uniform(0.3, 12))
    light = light * (_patches_of_light(random, clean.shape[2:], 3) * random.uniform(0, 0.25)).exp()
    light = camera.tint(light) * random.normal(0.03, 3).exp()
    return _dim(light, camera, random.log_uniform(0.018, 0.26)), reference


def night(clean: Tensor, camera: Camera) -> tuple[Tensor, Tensor]:
    """Pools of coloured light, lamps, and sometimes nothing at all around them.

    The reference keeps the light's colour. Returns the light at the sensor and the reference.
    """
    random, size = BatchRandom(len(clean), clean.device), clean.shape[2:]
    cores, pools = _lamps(random, clean)
    light = _unclipped(clean, camera, random.log_uniform(1, 60)) ** random.uniform(1, 1.6)
    patches = _patches_of_light(random, size, 3) + _patches_of_light(random, size, 7) / 2
    light = light * (patches * random.uniform(0.3, 1.8)).exp() * (1 + pools) * _lamp_colour(random)
    light = _dim(light, camera, random.log_uniform(0.006, 0.3)) + cores * random.chance(0.85)
    edge = _patches_of_light(random, size, 4) + 2 * (luma(clean) - 0.5) - random.uniform(-0.8, 2.4)
    lit = torch.where(random.chance(0.25), torch.sigmoid(40 * edge), 1)
    dark = camera.respond(light).clamp(0, 1) * lit
    return camera.linearise(dark), _night_rendering(dark)


def _night_rendering(dark: Tensor) -> Tensor:
    """How a night scene should look, as a rule of the dark picture alone.

    Where lamps show that it is night, the darker the scene, the darker it stays. Without any, it
    cannot be told from under-exposure and is treated alike. Dim areas gain more than lit ones.
    """
    level = mean_luma(dark) + 1e-4
    lamps = ((F.avg_pool2d(dark, 2).amax((1, 2, 3), keepdim=True) - 0.5) / 0.4).clamp(0, 1)
    mean = WELL_EXPOSED * (level / WELL_EXPOSED) ** (0.2 * lamps)
    around = F.adaptive_avg_pool2d(luma(dark), 16)
    local_gain = gain_over(((around + level) / (2 * level)) ** -0.3, dark)
    # A lit subject against a black sky must not be washed out to make up the mean.
    sample = luma(dark)[:, :, ::2, ::2]
    lit = sample.masked_fill(sample < 1 / 255, torch.nan)
    subject = lit.flatten(1).nanquantile(0.8, dim=1).nan_to_num(1 / 255).view_as(level)
    stands_out = (lamps > 0) | (lit.isnan().float().mean((2, 3), keepdim=True) > 0.7)
    bearable = torch.where(stands_out, (1.6 * (1 - subject) / subject).clamp(min=3), NIGHT_GAIN)
    gain = gain_to_reach(dark, mean, NIGHT_GAIN).minimum(bearable) * local_gain
    return _lifted(dark, gain.clamp(1, NIGHT_GAIN))


def simulate_thumbnails(
    clean: Tensor, camera: Camera, taste: Taste | None = None
) -> tuple[Tensor, Tensor]:
    """Pairs for the illumination network: under-exposed, at night, or fine as they are."""
    random = BatchRandom(len(clean), clean.device)
    at_night, unchanged, grey = random.chance(0.3), random.chance(0.22), random.chance(0.07)
    light, reference = clean.clone(), clean.clone()
    for darken, chosen in ((night, at_night), (underexpose, ~at_night)):
        if (chosen := (chosen & ~unchanged).flatten()).any():
            light[chosen], reference[chosen] = darken(clean[chosen], camera[chosen])
    grain = random.log_uniform(0.05, 0.8) / 255 * torch.randn_like(clean)  # what averaging leaves
    dark = (camera.respond(camera.veil(light)) + camera.black + grain).clamp(0, 1)
    reference = reference if taste is None else taste.render(reference)
    pair = (torch.where(unchanged, clean, picture) for picture in (dark, reference))
    dark, reference = (torch.where(grey, luma(picture), picture) for picture in pair)
    return dark, reference


def photograph(
    clean: Tensor, camera: Camera, mean: Tensor, signal_to_noise: Tensor
) -> tuple[Tensor, Tensor]:
    """A dark photo at full size with this mean luma: as the file holds it, and free of noise."""
    random = BatchRandom(len(clean), clean.device)
    uneven = _patches_of_light(random, clean.shape[2:], 3) * random.uniform(0, 1) ** 2
    light = _unclipped(clean, camera, random.chance(0.3) * random.log_uniform(1, 60)) * uneven.exp()
    light = _dim(camera.tint(light), camera, mean)
    # Stars and far lamps stand further above the noise than hot pixels do, and must stay.
    stars = specks(
        random, clean.shape[2:], random.log_uniform(3e-5, 4e-4), random.uniform(0.7, 1.3)
    )
    noise = light.mean((1, 2, 3), keepdim=True) / signal_to_noise
    stars = (
        stars.amax(1, keepdim=True) * _lamp_colour(random).sqrt() * random.log_uniform(150, 1500)
    )
    light = light + stars * noise * (signal_to_noise < NEARLY_BLACK) * random.chance(0.2)
    grey = random.chance(0.06)
    noisy, exact = (
        camera.respond(x) + camera.black for x in (add_noise(light, signal_to_noise), light)
    )
    noisy, exact = (torch.where(grey, luma(picture), picture) for picture in (noisy, exact))
    return store(noisy), exact.clamp(0, 1)
