"""The whole model: one encoder, two heads, and a restorer for each mode that has been trained."""

from dataclasses import asdict
from typing import Any, cast

import torch
from torch import Tensor, nn

from lowlight_cli.model.denoiser import Denoiser, DenoiserConfig
from lowlight_cli.model.fide import Fide, FideConfig
from lowlight_cli.model.illumination import Decoder, Encoder, Features, IlluminationConfig
from lowlight_cli.model.measurements import Measurements, Pooled, measure, measure_pooled, pool
from lowlight_cli.model.pictures import in_order
from lowlight_cli.model.tone import Tone
from lowlight_cli.settings import Mode

Restorer = Denoiser | Fide


def _turns(planes: Tensor) -> list[Tensor]:
    """`rot90` by 0 to 3 turns. OpenVINO reverses rows far sooner by a matrix product."""
    reverse = torch.eye(planes.shape[-1], device=planes.device).flip(0)
    mirrored = planes @ reverse
    return [planes, mirrored.mT, reverse @ mirrored, planes.mT @ reverse]


class Illumination(nn.Module):
    camera_black: Tensor
    ignores_lamps: Tensor  # 1 if the encoder was trained on thumbnails without their lamps

    def __init__(self, config: IlluminationConfig) -> None:
        super().__init__()
        self.config = config
        self.encoder = Encoder(config)
        self.initialisation = Decoder(config)  # where adaptation starts
        self.head = Decoder(config)  # the default head, until a scene replaces it
        self.register_buffer("camera_black", torch.zeros(1, 3, 1, 1))
        self.register_buffer("ignores_lamps", torch.ones(1))

    def encode(self, thumbnails: Tensor, camera_black: Tensor | None = None) -> Features:
        return cast(Features, self.encoder(measure(thumbnails, camera_black, self.ignores_lamps)))

    def forward(self, thumbnail: Tensor, scale: Tensor) -> Tone[Tensor]:
        """One photo's tone, from a thumbnail without its border."""
        pooled = self.pool(thumbnail, scale)
        return self.tone_of(pooled, in_order(pooled.brightness), in_order(pooled.peaks), scale)

    def pool(self, thumbnail: Tensor, scale: Tensor) -> Pooled:
        return pool(thumbnail * scale, self.camera_black * scale, self.ignores_lamps)

    def tone_of(
        self, pooled: Pooled, sorted_brightness: Tensor, sorted_peaks: Tensor, scale: Tensor
    ) -> Tone[Tensor]:
        """Averaged over the photo's four turns.

        That steadies the exposure, and makes it the same on whichever side a photo is stored.
        """
        planes, *statistics, levels = measure_pooled(pooled, sorted_brightness, sorted_peaks)
        turns = torch.cat(_turns(planes))
        whole, inner = (each.expand(4, -1) for each in statistics)
        tones: Tone[Tensor] = self.head(self.encoder(Measurements(turns, whole, inner, levels)))
        gains = [gain.rot90(-turn, (1, 2)) for turn, gain in enumerate(tones.gain)]
        tones = tones._replace(gain=torch.stack(gains), scale=tones.scale * scale)
        return Tone(*(value.mean(0, keepdim=True) for value in tones))


class Model(nn.Module):
    def __init__(self, **illumination: Any) -> None:
        super().__init__()
        self.illumination = Illumination(IlluminationConfig(**illumination))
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
        return {"illumination": asdict(self.illumination.config), "restorers": restorers}

    @classmethod
    def from_architecture(cls, architecture: dict[str, Any]) -> Model:
        model = cls(**architecture["illumination"])
        for mode, settings in architecture["restorers"].items():
            model.add_restorer(Mode(mode), **settings)
        return model
