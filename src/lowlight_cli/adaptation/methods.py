"""From evidence to a head and a black level, for each of the three kinds of folder."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import Tensor

from lowlight_cli.adaptation import look
from lowlight_cli.adaptation.camera import (
    CameraFaults,
    measure_black,
    measure_noise,
    rephotograph,
)
from lowlight_cli.adaptation.evidence import Evidence
from lowlight_cli.adaptation.examples import (
    Examples,
    anchors,
    default_rendering,
    encode,
    varied,
    whole,
)
from lowlight_cli.adaptation.fitting import Fit, Task, fit_head, is_gain, score
from lowlight_cli.adaptation.locations import locations_of
from lowlight_cli.model.network import Illumination
from lowlight_cli.simulation.random import BatchRandom
from lowlight_cli.training.phase import joined

VIEWS = 6  # of each photo
ANCHORS = 20  # of each kind, at least


@dataclass(frozen=True)
class Adaptation:
    illumination: Illumination  # the base, with the scene's head and black level
    measured: CameraFaults
    locations: int
    steps: int
    share: float  # of the way from the default head to the fitted one
    capped: bool  # whether too few locations kept it from going further
    gain: float | None  # in dB on held-out photos, only where the references are real


@contextmanager
def repeatably() -> Iterator[None]:
    """Seeded, and on one thread: on tensors this small, threads wait for each other's core."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with torch.random.fork_rng([]), torch.inference_mode(False), torch.enable_grad():
            torch.default_generator.manual_seed(0)
            yield
    finally:
        torch.set_num_threads(threads)


def fit_scene(base: Illumination, evidence: Evidence, device: str = "cpu") -> Adaptation:
    """The same evidence and base give the same scene. `base` is left as it is."""
    with repeatably():
        locations = locations_of(
            evidence.photos if evidence.references is None else evidence.references
        )
        black = measure_black(evidence.photos, locations)
        measured = CameraFaults(black, measure_noise(evidence.noise))
        if evidence.references is None:
            fit, gain = _fit_unpaired(base, evidence, locations, measured, device), None
        else:
            pairs = torch.cat([evidence.photos, evidence.references], 1)
            fit, black, gain = _fit_pairs(base, pairs, locations, measured.black, device)
        adapted = copy.deepcopy(base)
        adapted.head.load_state_dict(fit.head.state_dict())
        adapted.camera_black.copy_(black)
    count = len(locations.unique())
    return Adaptation(adapted, measured, count, fit.steps, fit.share, fit.capped, gain)


def _fit(
    base: Illumination,
    views: list[Examples],
    locations: Tensor,
    black: Tensor,
    bright: Tensor,
    real: bool,
    device: str,
) -> Fit:
    held = anchors(base, black, bright, max(ANCHORS, len(locations)))
    return fit_head(
        base, Task(joined(views).to(device), locations, [each.to(device) for each in held], real)
    )


def _fit_pairs(
    base: Illumination, pairs: Tensor, locations: Tensor, measured: Tensor, device: str
) -> tuple[Fit, Tensor, float | None]:
    """The references also decide whether the measured black level is worth taking off."""
    frames = whole(pairs).split(3, 1)
    before = score(base.head, encode(base, base.camera_black, *frames))
    best = Fit(base.head, 0, 0.0, before), base.camera_black
    for black in torch.cat([base.camera_black, measured]).unique(dim=0).split(1):
        views = [encode(base, black, *frames)]
        for _ in range(VIEWS - 1):
            dark, reference = varied(pairs).split(3, 1)
            exposure = BatchRandom.like(dark).normal(0.08).exp()
            views.append(
                encode(base, black, torch.lerp(black, dark, exposure).clamp(0, 1), reference)
            )
        fit = _fit(base, views, locations, black, pairs[:, 3:], True, device)
        if is_gain(fit.scores - before, locations) and fit.scores.mean() > best[0].scores.mean():
            best = fit, black
    # A single pair cannot be held out.
    return *best, (best[0].scores - before).mean().item() if len(pairs) > 1 else None


def _fit_unpaired(
    base: Illumination,
    evidence: Evidence,
    locations: Tensor,
    measured: CameraFaults,
    device: str,
) -> Fit:
    """Simulated pairs: the measured camera's picture, and the rendering of a faultless camera's.

    With photos to look like, that rendering is carried toward their look.
    """
    exact = (evidence.photos - measured.black).clamp(min=0)
    bright = default_rendering(base, whole(exact))
    wanted = bright
    if evidence.like is not None:
        own, like = look.describe(bright), look.describe(whole(evidence.like))
        looks = look.wanted_looks(own, locations, like, locations_of(evidence.like))
        wanted = look.render_with(bright, looks)
    views = [encode(base, measured.black, whole(evidence.photos), wanted)]
    for _ in range(VIEWS - 1):
        if evidence.like is None:
            dark, faultless = rephotograph(varied(exact), measured)
            reference = default_rendering(base, faultless)
        else:
            view, reference = varied(torch.cat([whole(exact), wanted], 1)).split(3, 1)
            dark, _ = rephotograph(view, measured)
        views.append(encode(base, measured.black, dark, reference))
    return _fit(base, views, locations, measured.black, wanted, False, device)
