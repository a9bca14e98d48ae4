"""A picture's path through the model: expose, divide, restore.

`expose` and `regions` see a thumbnail and decide all that is global. The other steps are local, and
run on tiles. Torch runs them in training and on a GPU; the CPU runs graphs exported from them.
"""

from collections.abc import Callable
from typing import cast

import torch
from torch import Tensor

from lowlight_cli.model.cells import first_green, to_cells, to_picture
from lowlight_cli.model.curve import curve_ratio
from lowlight_cli.model.hourglass import Hints
from lowlight_cli.model.network import Illumination, Restorer
from lowlight_cli.model.pictures import brightest, from_ycc, ramp, to_ycc
from lowlight_cli.model.regions import bilateral_grid, look_up, look_up_frame
from lowlight_cli.model.sampling import Positions
from lowlight_cli.model.smoothing import low_frequencies
from lowlight_cli.model.tone import Tone

ROUNDING = 0.7 / 255, 1.1 / 255, 1.1 / 255  # how far a band's luma and chroma are off at most
KNEE = 0.55  # at full sparing, the level from which nothing is lifted


def expose(illumination: Illumination, thumbnail: Tensor, scale: Tensor) -> Tone[Tensor]:
    """A photo's tone, from a thumbnail without its border."""
    return cast(Tone[Tensor], illumination(thumbnail, scale))


def regions(frame: Tensor, scale: Tensor) -> Tensor:
    """The bilateral grid of a photo's regions, from a thumbnail of all of it."""
    return bilateral_grid(frame * scale)


def deband(picture: Tensor, smooth: Tensor, at: Positions) -> Tensor:
    """Pixels within rounding of a smooth area's colour take that colour.

    `smooth` is from `runtime.banding.at_columns`.
    """
    *wanted, luma_trust, chroma_trust = at.sample_rows(smooth).split(1, 1)
    trusts, changes = (luma_trust, chroma_trust, chroma_trust), []
    for plane, goal, trust, reach in zip(to_ycc(picture), wanted, trusts, ROUNDING, strict=True):
        changes.append(trust * (goal - plane) * ramp((goal - plane).abs(), 2.5 * reach, reach))
    return picture + from_ycc(*changes)


def divide_tile(
    picture: Tensor, tone: Tone[Tensor], grid: Tensor, at: Positions, smooth: Tensor | None
) -> tuple[Tensor, Tensor]:
    """`divide` for a part of a frame, after `deband` if the frame has smooth areas."""
    picture = picture if smooth is None else deband(picture, smooth, at)
    return divide(picture, tone, look_up(tone.gain, grid, picture * tone.scale, at))


def divide(
    picture: Tensor, tone: Tone[Tensor], local: tuple[Tensor, Tensor] | None = None
) -> tuple[Tensor, Tensor]:
    """BL Eq. 8: the reflectance z = y / x, and the ratio 1 / x.

    The illumination x follows the light on each pixel's region, so detail keeps its contrast.
    `local` is what `regions.look_up` gives for the pixels, if they are not a whole frame.
    """
    picture = picture * tone.scale
    gain, region = look_up_frame(tone.gain, picture) if local is None else local
    balanced = _balance(picture, tone)
    top = brightest(balanced).clamp(0, 1)
    # Toward white the illumination follows the pixel again, or detail there would clip.
    headroom = 1 - (top * brightening(top, gain, tone.sparing)).square().square()
    to_region = 1 + tone.edge_aware * headroom * (region - 1)
    own = (top * (1 - tone.per_channel) + balanced * tone.per_channel).clamp(0, 1)
    ratio = brightening((own * to_region).clamp(max=1), gain, tone.sparing)
    ratio = ratio * curve_ratio(tone.contrast, (own * ratio).clamp(max=1))
    return balanced * ratio, ratio


def brightening(light: Tensor, gain: Tensor, sparing: Tensor) -> Tensor:
    """1 / x for this much light: the gain in the dark, falling smoothly to 1 where it is lit.

    So white stays white, a gain of 1 changes nothing, and more light never comes out darker.
    """
    unlit = (1 - light) * (1 + light * (sparing * (-1 / KNEE))).clamp(min=0).square()
    return 1 / (1 + (1 / gain - 1) * unlit)


def _balance(picture: Tensor, tone: Tone[Tensor]) -> Tensor:
    """Black level and colour matrix. They fade out toward white, so highlights take no tint."""
    balanced = -(tone.colour @ tone.black.flatten(2))[..., None]
    # Column by column: a matrix product would not fuse with the arithmetic around it.
    columns, channels = tone.colour[..., None, None].unbind(2), picture.split(1, dim=1)
    for column, channel in zip(columns, channels, strict=True):
        balanced = balanced + column * channel
    return balanced + (picture - balanced) * brightest(picture).clamp(max=1).square()


def restore_cells(
    restorer: Callable[..., dict[str, Tensor]],
    cells: Tensor,
    ratios: Tensor,
    noise: Tensor,
    amount: Tensor | float,
    stages: bool = False,
    grain: bool = True,
) -> dict[str, Tensor]:
    """`restore` up to an amount of 1, on cells and one ratio for each: see `model.cells`."""
    found = restorer(cells, Hints.of(ratios, noise, grain), stages=stages)
    return found | {"restored": cells + amount * (found["restored"] - cells)}


def restore(
    restorer: Restorer,
    reflectance: Tensor,
    ratio: Tensor,
    noise: Tensor,
    amount: float = 1,
    stages: bool = False,
) -> dict[str, Tensor]:
    """The reflectance with less noise under the key "restored", and the restorer's `stages`.

    `noise` is measured on the input. An amount of 1 gives the restorer's result, and a
    larger one smooths that further.
    """
    cells, ratios = to_cells(reflectance), first_green(ratio)
    found = restore_cells(restorer, cells, ratios, noise, min(amount, 1), stages)
    pictures = {name: to_picture(each) for name, each in found.items()}
    if amount > 1:
        restored = pictures["restored"]
        pictures["restored"] = torch.lerp(restored, low_frequencies(restored), amount - 1)
    return pictures


def to_levels(picture: Tensor, white: Tensor) -> Tensor:
    """From 0 to `white`. Above a white of 1, truncating them to integers rounds them."""
    return picture.clamp(0, 1) * white + torch.where(white > 1, 0.5, 0.0)
