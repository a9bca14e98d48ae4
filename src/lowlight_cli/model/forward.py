"""A picture's path through the model: expose, divide, restore, blend.

`expose` sees a thumbnail and decides all that is global. The other steps are local, and run on
tiles. Torch runs these functions in training and on a GPU; the CPU runs graphs exported from them.
"""

from collections.abc import Callable

import torch
from torch import Tensor

from lowlight_cli.model.cells import first_green, to_cells, to_picture
from lowlight_cli.model.curve import curve_ratio
from lowlight_cli.model.gain import gain_over, lift_of
from lowlight_cli.model.network import Illumination, Restorer
from lowlight_cli.model.pictures import brightest
from lowlight_cli.model.smoothing import low_frequencies
from lowlight_cli.model.tone import Tone


def expose(
    illumination: Illumination, thumbnail: Tensor, stops: Tensor
) -> tuple[Tensor, Tone[Tensor]]:
    """The mean log gain that a photo needs, and its tone.

    The tone is brighter by up to `stops`, in proportion to how much the photo needed.
    """
    tone: Tone[Tensor] = illumination(thumbnail)
    pushed = tone.gain * 2 ** (stops * lift_of(tone.gain))
    return tone.gain.log().mean(), tone._replace(gain=pushed)


def divide(
    picture: Tensor, tone: Tone[Tensor], gain: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """BL Eq. 8: the reflectance z = y / x, and the ratio 1 / x.

    The illumination is x = (1 + (g - 1) w) / g, refined by the contrast curve; w lies between
    the channel's own value and the pixel's brightest. So white stays white, lamps keep their
    detail, and g = 1 changes nothing.
    `gain` is the gain at the picture's pixels, where the picture is not the whole frame.
    """
    gain = gain_over(tone.gain, picture) if gain is None else gain
    balanced = _balance(picture, tone)
    level = brightest(balanced) * (1 - tone.per_channel) + balanced * tone.per_channel
    level = level.clamp(0, 1)
    brightening = gain / (1 + (gain - 1) * level)
    ratio = curve_ratio(tone.contrast, level * brightening) * brightening
    return balanced * ratio, ratio


def _balance(picture: Tensor, tone: Tone[Tensor]) -> Tensor:
    """Black level and colour matrix. They fade out toward white, so highlights take no tint."""
    balanced = -(tone.colour @ tone.black.flatten(2))[..., None]
    # Column by column: a matrix product would not fuse with the arithmetic around it.
    columns, channels = tone.colour[..., None, None].unbind(2), picture.split(1, dim=1)
    for column, channel in zip(columns, channels, strict=True):
        balanced = balanced + column * channel
    return balanced + (picture - balanced) * brightest(picture).square()


def restore_cells(
    restorer: Callable[..., dict[str, Tensor]],
    cells: Tensor,
    ratios: Tensor,
    amount: Tensor | float,
    stages: bool = False,
) -> dict[str, Tensor]:
    """`restore` up to an amount of 1, on cells and one ratio for each: see `model.cells`."""
    found = restorer(cells, ratios.log(), stages=stages)
    return found | {"restored": cells + amount * (found["restored"] - cells)}


def restore(
    restorer: Restorer, reflectance: Tensor, ratio: Tensor, amount: float = 1, stages: bool = False
) -> dict[str, Tensor]:
    """The reflectance with less noise under the key "restored", and the restorer's `stages`.

    An amount of 1 gives the restorer's result, and a larger one smooths that further.
    """
    cells, ratios = to_cells(reflectance), first_green(ratio)
    found = restore_cells(restorer, cells, ratios, min(amount, 1), stages)
    pictures = {name: to_picture(each) for name, each in found.items()}
    if amount > 1:
        restored = pictures["restored"]
        pictures["restored"] = torch.lerp(restored, low_frequencies(restored), amount - 1)
    return pictures


def to_levels(picture: Tensor, white: Tensor) -> Tensor:
    """From 0 to `white`. Above a white of 1, truncating them to integers rounds them."""
    return picture.clamp(0, 1) * white + torch.where(white > 1, 0.5, 0.0)


def blend(original: Tensor, enhanced: Tensor, amount: Tensor | float, white: Tensor) -> Tensor:
    """Part of the way from the input's levels to the result's, rounded as they are."""
    mixed = original * (1 - amount) + enhanced * amount
    return torch.where(white > 1, mixed.round(), mixed)
