"""A simulated camera: response curve, white balance, black level, noise, quantisation and JPEG.

After FIDE (Xu et al., section 3.3), and beyond it. Each picture of a batch has its own camera.
"""

from dataclasses import dataclass
from math import log, pi

import torch
import torch.nn.functional as F
from torch import Tensor

from lowlight_cli.model.tone import luma

# The example quantisation tables of ITU-T T.81, annex K, which nearly every encoder scales.
# fmt: off
LUMA_STEPS = (
    16, 11, 10, 16, 24, 40, 51, 61, 12, 12, 14, 19, 26, 58, 60, 55,
    14, 13, 16, 24, 40, 57, 69, 56, 14, 17, 22, 29, 51, 87, 80, 62,
    18, 22, 37, 56, 68, 109, 103, 77, 24, 35, 55, 64, 81, 104, 113, 92,
    49, 64, 78, 87, 103, 121, 120, 101, 72, 92, 95, 98, 112, 100, 103, 99,
)
CHROMA_STEPS = (
    17, 18, 24, 47, 99, 99, 99, 99, 18, 21, 26, 66, 99, 99, 99, 99,
    24, 26, 56, 99, 99, 99, 99, 99, 47, 66, 99, 99, 99, 99, 99, 99, *[99] * 32,
)
# fmt: on
NEARLY_BLACK = 4  # a ratio of signal to noise


@dataclass(frozen=True)
class Dice:
    """Random values, one for each picture of a batch, in the shape N, channels, 1, 1."""

    count: int
    device: torch.device

    def uniform(self, low: float, high: float, channels: int = 1) -> Tensor:
        return low + (high - low) * torch.rand(self.count, channels, 1, 1, device=self.device)

    def log_uniform(self, low: float, high: float) -> Tensor:
        return self.uniform(log(low), log(high)).exp()

    def normal(self, spread: float, channels: int = 1) -> Tensor:
        return spread * torch.randn(self.count, channels, 1, 1, device=self.device)

    def chance(self, share: float) -> Tensor:
        return self.uniform(0, 1) < share


@dataclass(frozen=True)
class Camera:
    gamma: Tensor
    toe: Tensor  # the light level below which the response turns linear
    shoulder: Tensor  # how much the response compresses highlights
    balance: Tensor  # three gains: the white balance error in dim light
    saturation: Tensor
    black: Tensor  # three offsets, added to the encoded picture
    clipped_noise: Tensor  # three spreads, as shares of the picture's typical light

    @classmethod
    def draw(cls, dice: Dice) -> "Camera":
        """Toe, shoulder and saturation span what fits the training pairs of LOL and SICE."""
        raised = dice.chance(0.2) * (dice.uniform(0, 1) ** 2 * 9 + dice.normal(0.5, 3)).clamp(min=0)
        crushed = dice.chance(0.15) * dice.uniform(0, 2)
        channel_gains = dice.uniform(1, 2.2, 3)
        channel_gains[:, 1] = 1  # white balance amplifies red and blue
        return cls(
            gamma=dice.uniform(1.8, 2.6),
            toe=dice.log_uniform(4e-4, 4e-2),
            shoulder=dice.uniform(0, 2.5),
            balance=(dice.normal(0.06, 3) * dice.uniform(0, 1.5)).exp(),
            saturation=(0.05 + dice.normal(0.12)).exp(),
            black=(raised - crushed) / 255,
            clipped_noise=dice.chance(0.35) * dice.log_uniform(0.03, 0.5) * channel_gains,
        )

    def repeated(self, times: int) -> "Camera":
        """Each camera takes `times` pictures in a row."""
        return Camera(*(value.repeat_interleave(times, 0) for value in vars(self).values()))

    def __getitem__(self, index: Tensor) -> "Camera":
        return Camera(*(value[index] for value in vars(self).values()))

    def _ends(self) -> tuple[Tensor, Tensor]:
        start = self.toe ** (1 / self.gamma)
        return start, (1 + self.toe) ** (1 / self.gamma) - start

    def linearise(self, picture: Tensor) -> Tensor:
        start, span = self._ends()
        light = ((picture * span + start) ** self.gamma - self.toe).clamp(min=0)
        return light / (1 + self.shoulder * (1 - light))

    def respond(self, light: Tensor) -> Tensor:
        """The encoded value of linear light. Noise may be negative, and stays so."""
        start, span = self._ends()
        size = light.abs() * (1 + self.shoulder) / (1 + self.shoulder * light.abs())
        return light.sign() * ((size + self.toe) ** (1 / self.gamma) - start) / span

    def veil(self, light: Tensor) -> Tensor:
        """The mean of noise that was clipped at zero: it lifts the shadows toward magenta."""
        spread = self.clipped_noise * luma(light).sqrt().mean((2, 3), keepdim=True).square() + 1e-9
        return light + 0.4 * spread * torch.exp(-1.5 * light / spread)

    def tint(self, light: Tensor) -> Tensor:
        return torch.lerp(luma(light), light, self.saturation).clamp(min=0) * self.balance


def _grain(dice: Dice, channels: int, size: torch.Size, blur: Tensor) -> Tensor:
    """Noise of unit variance, correlated over `blur` pixels."""
    white = torch.randn(dice.count, channels, *size, device=dice.device)
    rows = torch.fft.fftfreq(size[0], device=dice.device)[:, None]
    frequency = rows.square() + torch.fft.rfftfreq(size[1], device=dice.device).square()
    shape = torch.exp(-2 * pi**2 * blur**2 * frequency) + dice.uniform(0, 0.3) ** 2
    noise = torch.fft.irfft2(torch.fft.rfft2(white) * shape, size)
    return noise / noise.square().mean((1, 2, 3), keepdim=True).sqrt()


def specks(dice: Dice, size: torch.Size, density: Tensor, blur: Tensor) -> Tensor:
    """Scattered points of `blur` pixels' radius, in each channel apart. Most are far below 1."""
    rank = torch.rand(dice.count, 3, *size, device=dice.device) / density
    points = (rank < 1) * (1 + 400 * rank) ** -0.4
    offsets = torch.arange(-3, 4, device=dice.device)
    line = torch.exp(-0.5 * (offsets / blur) ** 2).repeat_interleave(3, 0)
    points = points.flatten(0, 1)
    for kernel in (line, line.mT):
        points = F.conv2d(points, kernel, padding="same", groups=len(kernel))
    return points.unflatten(0, (-1, 3))


def add_noise(light: Tensor, signal_to_noise: Tensor) -> Tensor:
    """Shot and read noise, from white grain to the blotches of demosaiced, smoothed JPEGs.

    Some sensors add lines and hot pixels.
    """
    dice, size = Dice(len(light), light.device), light.shape[2:]
    level = light.mean((1, 2, 3), keepdim=True) + 1e-6
    read = dice.uniform(0.05, 0.9)
    spread = level / signal_to_noise * torch.sqrt(read + (1 - read) * light / level)
    blur = 1.2 * dice.uniform(0, 1) ** 2
    colour_share = dice.uniform(0.05, 0.8)
    grey = _grain(dice, 1, size, blur) * (1 - colour_share).sqrt()
    colour = _grain(dice, 3, size, blur + 3 * dice.uniform(0, 1) ** 2) * colour_share.sqrt()
    colour = colour * dice.uniform(0.7, 1.4, 3)
    rows = torch.randn(dice.count, 1, size[0], 1, device=dice.device)
    columns = torch.randn(dice.count, 1, 1, size[1], device=dice.device)
    lines = torch.where(dice.chance(0.6), rows, columns) * dice.chance(0.12) * dice.uniform(0, 0.5)
    # Demosaicing spreads a hot pixel, and a camera's colour smoothing leaves it nearly white.
    hot = specks(dice, size, dice.log_uniform(1e-4, 3e-3), dice.uniform(0.3, 0.9))
    hot = torch.lerp(hot, hot.amax(1, keepdim=True), dice.uniform(0, 0.7))
    long_exposure = dice.chance(0.15) | (signal_to_noise < NEARLY_BLACK) & dice.chance(0.7)
    faults = lines + hot * long_exposure * dice.log_uniform(10, 40)
    return light + spread * (grey + colour - dice.uniform(0, 1) * luma(colour) + faults)


def _quantise_blocks(planes: Tensor, steps: tuple[int, ...], scale: Tensor) -> Tensor:
    count, channels, height, width = planes.shape
    index = torch.arange(8, device=planes.device)
    cosines = torch.cos((2 * index + 1) * index[:, None] * pi / 16) / 2
    cosines[0] /= 2**0.5
    transform = torch.kron(cosines, cosines)
    step = (planes.new_tensor(steps) * scale).round().clamp(min=1)  # N, 1, 1, 64
    blocks = F.pixel_unshuffle(planes, 8).view(count, channels, 64, -1).mT
    blocks = ((blocks @ transform.T / step).round() * step) @ transform
    return F.pixel_shuffle(blocks.mT.reshape(count, -1, height // 8, width // 8), 8)


def compress(picture: Tensor, quality: Tensor, subsample: Tensor) -> Tensor:
    """What baseline JPEG at a quality of 50 or more does to sides that are multiples of 16."""
    scale = (200 - 2 * quality) / 100
    levels = 255 * picture
    bright = luma(levels)
    chroma = torch.cat([(levels[:, 2:] - bright) / 1.772, (levels[:, :1] - bright) / 1.402], 1)
    chroma = chroma.round()
    half = _quantise_blocks(F.avg_pool2d(chroma, 2).round(), CHROMA_STEPS, scale).round()
    half = F.interpolate(half, scale_factor=2, mode="bilinear")
    chroma = torch.where(subsample, half, _quantise_blocks(chroma, CHROMA_STEPS, scale)).round()
    bright = _quantise_blocks(bright.round() - 128, LUMA_STEPS, scale).round() + 128
    blue, red = 1.772 * chroma[:, :1], 1.402 * chroma[:, 1:]
    green = -(0.299 * red + 0.114 * blue) / 0.587
    return (bright + torch.cat([red, green, blue], 1)).round().clamp(0, 255) / 255


def store(picture: Tensor) -> Tensor:
    """The picture as a file holds it: mostly JPEG, else 8 bits, and now and then deeper."""
    dice = Dice(len(picture), picture.device)
    picture = picture.clamp(0, 1)
    rounded = (255 * picture).round() / 255
    jpeg = compress(rounded, 98 - 28 * dice.uniform(0, 1) ** 1.5, dice.chance(0.75))
    return torch.where(dice.chance(0.7), jpeg, torch.where(dice.chance(0.75), rounded, picture))
