"""Choices that the command line offers, importable without torch."""

import os
from dataclasses import dataclass
from enum import StrEnum


class Mode(StrEnum):
    """Which restorer follows the illumination stage."""

    FAST = "fast"
    BEST = "best"


class TrainingMethod(StrEnum):
    """How the illumination network is trained."""

    RBL = "rbl"
    BL = "bl"
    NAIVE = "naive"


class Part(StrEnum):
    """The two parts of the model, which train independently."""

    ILLUMINATION = "illumination"
    RESTORER = "restorer"


@dataclass(frozen=True)
class Settings:
    """The choices that decide a result's pixels. `Enhancer` describes them."""

    scene: str | os.PathLike[str] | None = None
    mode: str = Mode.FAST
    strength: float = 1.0
    denoise: float = 1.0
    weights: str | os.PathLike[str] | None = None
    force: bool = False
    keep_exposure: bool = False

    @property
    def layer_names(self) -> list[str]:
        """The model's intermediate pictures."""
        stages = ["content", "amplified"] if self.denoise and self.mode == Mode.BEST else []
        return ["illumination", "reflectance", "noise", *stages]
