"""From evidence to a head and the camera's faults, for each of the three kinds of folder."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from lowlight_cli.adaptation import look
from lowlight_cli.adaptation.camera import measure_black, measure_profile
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
from lowlight_cli.runtime.flat_field import flattened
from lowlight_cli.simulation.random import BatchRandom
from lowlight_cli.store.scenes import CameraProfile
from lowlight_cli.training.phase import joined

VIEWS = 6  # of each photo
ANCHORS = 20  # of each kind, at least


class Faults(NamedTuple):
    black: Tensor  # 1, 3, 1, 1; where the channels differ, the shadows have a cast
    profile: CameraProfile


@dataclass(frozen=True)
class Adaptation:
    illumination: Illumination  # the base, with the scene's head and black level
    camera: CameraProfile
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


def _flattened(photos: Tensor, profile: CameraProfile) -> Tensor:
    return torch.from_numpy(flattened(photos.numpy(), profile))


def fit_scene(base: Illumination, evidence: Evidence, device: str = "cpu") -> Adaptation:
    """The same evidence and base give the same scene. `base` is left as it is."""
    photos, gain = evidence.photos, None
    with repeatably():
        locations = locations_of(photos if evidence.references is None else evidence.references)
        black = measure_black(photos, locations)
        faults = Faults(
            black, measure_profile((photos - black).clamp(min=0), locations, evidence.row_noise)
        )
        if evidence.references is not None:
            fit, faults, gain = _fit_pairs(base, evidence, locations, faults, device)
        elif evidence.like is not None:
            flat = _flattened(photos, faults.profile)
            fit = _fit_look(base, flat, evidence.like, locations, black, device)
        else:  # a thumbnail cannot say how bright a photo should be
            fit = Fit(base.head, 0, 0.0, torch.empty(0))
        adapted = copy.deepcopy(base)
        adapted.head.load_state_dict(fit.head.state_dict())
        adapted.camera_black.copy_(faults.black)
    count = len(locations.unique())
    return Adaptation(adapted, faults.profile, count, fit.steps, fit.share, fit.capped, gain)


def _fit(
    base: Illumination,
    views: list[Examples],
    locations: Tensor,
    black: Tensor,
    bright: Tensor,
    real: bool,
    most_share: float,
    device: str,
) -> Fit:
    held = anchors(base, black, bright, max(ANCHORS, len(locations)))
    return fit_head(
        base,
        Task(
            joined(views).to(device),
            locations,
            [each.to(device) for each in held],
            real,
            most_share,
        ),
    )


def _views(base: Illumination, black: Tensor, pairs: Tensor, spread: float) -> list[Examples]:
    """The whole frames, then crops of them with the dark photo at other exposures."""
    views = [encode(base, black, *whole(pairs).split(3, 1))]
    for _ in range(VIEWS - 1):
        dark, reference = varied(pairs).split(3, 1)
        exposure = BatchRandom.like(dark).normal(spread).exp()
        views.append(encode(base, black, torch.lerp(black, dark, exposure).clamp(0, 1), reference))
    return views


def _fit_pairs(
    base: Illumination, evidence: Evidence, locations: Tensor, measured: Faults, device: str
) -> tuple[Fit, Faults, float | None]:
    """The references also decide whether the measured faults are worth taking off."""
    assert evidence.references is not None
    none = Faults(base.camera_black, CameraProfile(row_noise=measured.profile.row_noise))
    frames = whole(evidence.photos), whole(evidence.references)
    before = score(base.head, encode(base, base.camera_black, *frames))
    best = Fit(base.head, 0, 0.0, before), none
    # A few locations agree on more than the next one will want.
    most_share = max(0.5, (count := len(locations.unique())) / (count + 5))
    is_same = measured.profile == none.profile and measured.black.equal(none.black)
    for faults in [none] if is_same else [none, measured]:
        pairs = torch.cat([_flattened(evidence.photos, faults.profile), evidence.references], 1)
        views = _views(base, faults.black, pairs, 0.08)
        fit = _fit(
            base, views, locations, faults.black, evidence.references, True, most_share, device
        )
        if is_gain(fit.scores - before, locations) and fit.scores.mean() > best[0].scores.mean():
            best = fit, faults
    # A single pair cannot be held out.
    return *best, (best[0].scores - before).mean().item() if len(before) > 1 else None


def _fit_look(
    base: Illumination, photos: Tensor, like: Tensor, locations: Tensor, black: Tensor, device: str
) -> Fit:
    """Simulated pairs: the photos, and the default's rendering carried toward the liked look."""
    bright = default_rendering(base, whole((photos - black).clamp(min=0)))
    own, liked = look.describe(bright), look.describe(whole(like))
    wanted = look.render_with(bright, look.wanted_looks(own, locations, liked, locations_of(like)))
    views = _views(base, black, torch.cat([whole(photos), wanted], 1), 0.25)
    # No reference can check a look, and a few photos' look is largely that of their subjects.
    most_share = 0.8 * len(like) / (len(like) + 10)
    return _fit(base, views, locations, black, wanted, False, most_share, device)
