"""A photo's way through the model as functions of tensors: run by torch, or exported as graphs."""

import torch
from torch import Tensor

from lowlight_cli.model.network import Illumination
from lowlight_cli.model.tone import Tone


def expose(illumination: Illumination, thumbnail: Tensor, stops: Tensor) -> tuple[Tensor, ...]:
    """The mean log gain that a photo needs, then the fields of its tone, pushed by `stops`."""
    tone: Tone = illumination(thumbnail)
    return tone.gain.log().mean(), *vars(tone.pushed(stops)).values()


def levels(picture: Tensor, white: Tensor) -> Tensor:
    """From 0 to `white`. Above a white of 1, truncating them to integers rounds them."""
    return picture.clamp(0, 1) * white + torch.where(white > 1, 0.5, 0.0)
