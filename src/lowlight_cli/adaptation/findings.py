"""What an adaptation learned, in plain words."""

from collections.abc import Iterator
from math import exp

import torch
from torch import Tensor

from lowlight_cli.adaptation.camera import VISIBLE_CAST, measure_noise
from lowlight_cli.adaptation.end_to_end import has_many_pairs
from lowlight_cli.adaptation.evidence import Evidence
from lowlight_cli.adaptation.examples import encode, whole
from lowlight_cli.adaptation.look import describe
from lowlight_cli.adaptation.methods import Adaptation
from lowlight_cli.model.network import Illumination
from lowlight_cli.store.modules import fingerprint
from lowlight_cli.store.scenes import CameraProfile, Kind

_NO_GAIN = "Nothing did better than the default, so this scene gives the default's results."
_HUES = {
    (True, False, False): "red",
    (False, True, False): "green",
    (False, False, True): "blue",
    (True, True, False): "yellow",
    (True, False, True): "magenta",
    (False, True, True): "cyan",
}


def counted(count: int, thing: str) -> str:
    return f"{count} {thing}{'' if count == 1 else 's'}"


def findings(
    base: Illumination, evidence: Evidence, adaptation: Adaptation, noise_gains: dict[str, float]
) -> list[str]:
    source = counted(len(evidence.photos), "pair" if evidence.kind == Kind.PAIRS else "dark photo")
    source += f" of {counted(adaptation.locations, 'location')}"
    if evidence.like is not None:
        source += f", and {counted(len(evidence.like), 'photo')} to look like"
    gained = [*_faults(adaptation.camera), *_removed(noise_gains, has_many_pairs(evidence))]
    same_light = fingerprint(adaptation.illumination) == fingerprint(base)
    gained += [] if same_light else _outcome(base, evidence, adaptation)
    noise = 255 * measure_noise(evidence.noise)
    amount = "low" if noise < 1 else "moderate" if noise < 3 else "heavy"
    return [
        f"Learned from {source}.",
        _black_level(adaptation.illumination.camera_black.flatten()),
        f"Noise in the shadows is {amount}: {noise:.1f} levels of 255.",
        *([_NO_GAIN] if same_light and not gained else gained),
    ]


def _faults(camera: CameraProfile) -> Iterator[str]:
    if camera.falloff:
        loss = 100 * (1 - exp(-camera.falloff))
        yield f"The corners are about {loss:.0f}% darker than the centre; that is evened out."
    if camera.row_noise:
        yield f"Rows flicker by {camera.row_noise:.1f} levels; those stripes are taken off."
    if green := camera.cast[1]:
        yield f"All locations have a {'green' if green > 0 else 'magenta'} cast; that is taken off."


def _removed(gains: dict[str, float], with_colour: bool) -> Iterator[str]:
    shares = (
        f"{100 * (1 - 10 ** (-gain / 10)):.0f}% in {mode} mode" for mode, gain in gains.items()
    )
    if gains:
        error = "noise and the error in colour" if with_colour else "noise"
        yield f"Of the {error} that the default leaves, it removes about {' and '.join(shares)}."


def _black_level(black: Tensor) -> str:
    if not black.any():
        return "The black level needs no correction."
    levels = "red {:.1f}, green {:.1f}, blue {:.1f}".format(*(255 * black).tolist())
    if black.max() - black.min() < VISIBLE_CAST:
        return f"Black is raised ({levels} levels); that is taken off."
    hue = _HUES[tuple((black > (black.max() + black.min()) / 2).tolist())]
    return f"Black is raised ({levels} levels) and tints shadows {hue}; that is taken off."


def _outcome(base: Illumination, evidence: Evidence, adaptation: Adaptation) -> Iterator[str]:
    adapted = adaptation.illumination
    if changes := list(_changes(*(_look(each, evidence.photos) for each in (base, adapted)))):
        yield f"Against the default, results are {', '.join(changes)}."
    if adaptation.gain is not None:
        yield f"Held-out pairs came {adaptation.gain:.1f} dB closer to their references."
    if adaptation.capped:
        yield "So few locations say little about others, so the change is cautious; add more."


@torch.no_grad()
def _look(illumination: Illumination, photos: Tensor) -> Tensor:
    frames = whole(photos)
    examples = encode(illumination, illumination.camera_black, frames, frames)
    return describe(examples.rendered(illumination.head)).mean(0)


def _changes(before: Tensor, after: Tensor) -> Iterator[str]:
    exposure, contrast, saturation, red, green, blue = (after - before).tolist()
    for change, visible, more, less in (
        (exposure, 0.05, "brighter", "darker"),
        (contrast, 0.04, "higher in contrast", "softer in contrast"),
        (saturation, 0.06, "more colourful", "more muted"),
        (red - blue, 0.04, "warmer", "cooler"),
        (green - (red + blue) / 2, 0.04, "less magenta", "less green"),
    ):
        if abs(change) >= visible:
            yield more if change > 0 else less
