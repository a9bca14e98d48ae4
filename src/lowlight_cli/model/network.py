"""The whole model: one encoder, two heads, and a restorer for each mode that has been trained."""

from dataclasses import asdict, replace
from typing import Any

import torch
from torch import Tensor, nn

from lowlight_cli.model.denoiser import Denoiser, DenoiserConfig
from lowlight_cli.model.fide import Fide, FideConfig
from lowlight_cli.model.illumination import Decoder, Encoder
from lowlight_cli.model.tone import Tone
from lowlight_cli.settings import Mode

ENCODER_WIDTHS = (24, 32, 48, 64, 96)

Restorer = Denoiser | Fide


class Illumination(nn.Module):
    camera_black: Tensor

    def __init__(self, widths: tuple[int, ...] = ENCODER_WIDTHS) -> None:
        super().__init__()
        self.widths = tuple(widths)
        self.encoder = Encoder(widths)
        self.initialisation = Decoder(widths)  # where adaptation starts
        self.head = Decoder(widths)  # the default head, until a scene replaces it
        self.register_buffer("camera_black", torch.zeros(1, 3, 1, 1))

    def forward(self, thumbnail: Tensor) -> Tone:
        """One photo's tone, averaged over its four turns.

        That steadies the exposure, and makes it the same on whichever side a photo is stored.
        """
        turns = torch.cat([thumbnail.rot90(turn, (2, 3)) for turn in range(4)])
        tones: Tone = self.head(self.encoder(turns, self.camera_black))
        gains = [gain.rot90(-turn, (1, 2)) for turn, gain in enumerate(tones.gain)]
        tones = replace(tones, gain=torch.stack(gains))
        return Tone(*(value.mean(0, keepdim=True) for value in vars(tones).values()))


class Model(nn.Module):
    def __init__(self, widths: tuple[int, ...] = ENCODER_WIDTHS) -> None:
        super().__init__()
        self.illumination = Illumination(widths)
        self.restorers = nn.ModuleDict()

    def add_restorer(self, mode: Mode, **settings: Any) -> None:
        self.restorers[mode] = (
            Denoiser(DenoiserConfig(**settings))
            if mode == Mode.FAST
            else Fide(FideConfig(**settings))
        )

    def restorer(self, mode: Mode) -> Restorer:
        restorer = self.restorers[mode]
        assert isinstance(restorer, Restorer)
        return restorer

    def architecture(self) -> dict[str, Any]:
        restorers = {mode: asdict(self.restorer(Mode(mode)).config) for mode in self.restorers}
        return {"widths": self.illumination.widths, "restorers": restorers}

    @classmethod
    def from_architecture(cls, architecture: dict[str, Any]) -> "Model":
        model = cls(architecture["widths"])
        for mode, settings in architecture["restorers"].items():
            model.add_restorer(Mode(mode), **settings)
        return model
