"""Choices that the command line offers, importable without torch."""

from enum import StrEnum


class Mode(StrEnum):
    """Which restorer follows the illumination stage."""

    FAST = "fast"
    BEST = "best"


class Method(StrEnum):
    """How the illumination network is trained."""

    RBL = "rbl"
    BL = "bl"
    NAIVE = "naive"


class Part(StrEnum):
    """The two parts of the model, which train independently."""

    ILLUMINATION = "illumination"
    RESTORER = "restorer"
