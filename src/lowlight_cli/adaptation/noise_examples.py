"""A camera's own examples for the restorers: from references, from bursts, or from flat areas."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from lowlight_cli.adaptation import content
from lowlight_cli.adaptation.evidence import NOISE_PATCH, Evidence, detrended
from lowlight_cli.model.pictures import is_grey, luma, mean_luma
from lowlight_cli.simulation.random import BatchRandom
from lowlight_cli.training.patches import (
    Patches,
    against_exact,
    against_reference,
    blocks_of,
    plausible_tone,
)
from lowlight_cli.training.phase import joined
from lowlight_cli.training.sampling import pick

HELD_OUT = 0.25  # of the crops: the last ones, of other photos or another part of the view
FEWEST_CROPS, FEWEST_PATCHES = 12, 12
VALIDATION = 48
CHUNK = 16  # examples that are made at once, which stay in the cache
# For each real example, so that detail which those lack is not forgotten. A burst has one view.
SYNTHETIC_BESIDE_PAIRS, SYNTHETIC_BESIDE_BURSTS = 0.6, 1.3
OWN_NOISE = 0.78  # of a frame's difference from the mean of a few others
ONE_STRENGTH = 2  # the ratio that most flat patches lie within
UNEVEN = 1.25  # the strongest quarter of a patch over its weakest; beyond it, that is texture


@dataclass(frozen=True)
class TuningSet:
    training: Patches
    validation: Patches
    detail: Patches  # fine detail that training never saw, under the camera's noise
    is_real: bool  # whether the validation's targets are real pictures


def _split(items: Tensor) -> tuple[Tensor, Tensor]:
    count = round(len(items) * HELD_OUT)
    return items[:-count], items[-count:]


def _pure_noise(patches: Tensor) -> Tensor:
    """Those of the flat patches that are alike all over, and no coarser than most."""
    noise = detrended(patches)
    quarters = F.adaptive_avg_pool2d(F.avg_pool2d(noise, 2).square().mean(1, True), 2).flatten(1)
    unevenness = (quarters.amax(1) / (quarters.amin(1) + 1e-12)).sqrt()
    coarseness = F.avg_pool2d(noise, 4).std((1, 2, 3)) / (noise.std((1, 2, 3)) + 1e-9)
    is_even = unevenness <= unevenness.quantile(0.3).clamp(min=UNEVEN)
    return patches[is_even & (coarseness <= 1.2 * coarseness.median()) & (quarters.amin(1) > 0)]


def _flat_patches(evidence: Evidence) -> Tensor:
    """A burst shows its noise all over, with none of the texture that a flat area may hide."""
    if evidence.burst_crops is None or len(evidence.burst_crops) < FEWEST_CROPS:
        return evidence.noise
    own, others = evidence.burst_crops.split(3, 1)
    flat = OWN_NOISE * (own - others) + others.mean((2, 3), keepdim=True)
    return blocks_of(flat, NOISE_PATCH).flatten(0, 1)


def _is_of_one_strength(patches: Tensor) -> bool:
    """A camera's noise is. The faint texture of clean photos is not, and must not be removed."""
    strengths = detrended(patches).std((1, 2, 3))
    return bool(strengths.quantile(0.7) <= ONE_STRENGTH * strengths.quantile(0.1))


def _noise_crops(patches: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Noise, and the colour that it was found on. Each is four patches of about one strength."""
    patches = patches[detrended(patches).std((1, 2, 3)).argsort(stable=True)]
    first = torch.randint(len(patches), (count, 1))
    chosen = patches[
        (first + torch.randint(-3, 4, (count, 4))).clamp(0, len(patches) - 1).flatten()
    ]
    noise = detrended(chosen)
    noise = torch.where(BatchRandom.like(noise).chance(0.5), noise.flip(2, 3), noise)
    rows = [torch.cat(row.unbind(1), 3) for row in noise.unflatten(0, (count, 2, 2)).unbind(1)]
    return torch.cat(rows, 2), patches[first[:, 0]].mean((2, 3), keepdim=True)


class PatchMaker:
    """`gains` are what the scene's head gives its photos, and `black` is its black level."""

    def __init__(self, gains: Tensor, black: Tensor) -> None:
        self._gains, self._black = gains, black

    def _exact(self, dark: Tensor, exact: Tensor) -> Patches:
        gain = pick(self._gains, len(dark)) * BatchRandom.like(dark).normal(0.25).exp()
        return against_exact(dark, exact, plausible_tone(gain.clamp(min=1), self._blacks(dark)))

    def _blacks(self, dark: Tensor) -> Tensor:
        return luma(self._black).minimum(0.8 * mean_luma(dark))

    def real(self, crops: Tensor, count: int, is_paired: bool) -> Patches:
        def patches(chosen: Tensor) -> Patches:
            dark, other = crops[chosen].split(3, 1)
            if is_paired:
                return against_reference(dark, other, self._blacks(dark))
            return self._exact(dark, other)

        return joined([*map(patches, (torch.arange(count) % len(crops)).split(CHUNK))])

    def synthetic(self, clean: Tensor, noise: Tensor, level: Tensor) -> Patches:
        """Noise on clean crops of about the level that it was found on."""
        random, black = BatchRandom.like(clean), self._blacks(level)
        light = (
            clean * random.log_uniform(0.6, 2.2) * ((level / luma(level).clamp(min=1e-4)) ** 0.5)
        )
        light = torch.where(is_grey(level), luma(light), light)
        exact = (black + (luma(level) - black) * light).clamp(0, 1)
        # Cameras smooth flat areas the most, so there is more noise elsewhere.
        strength = random.log_uniform(0.9, 1.5) * (luma(light) + 0.3) ** random.uniform(0, 0.35)
        return self._exact((255 * (exact + strength * noise)).round().clamp(0, 255) / 255, exact)


def make_tuning_set(
    evidence: Evidence, gains: Tensor, black: Tensor, count: int
) -> TuningSet | None:
    """About `count` examples. None if the photos are too few or too small to show their noise."""
    examples, flat = PatchMaker(gains, black), _pure_noise(_flat_patches(evidence))
    drawn = content.drawings(24, seed=0)
    photos = content.from_thumbnails((evidence.photos - black).clamp(min=0))

    def synthetic(patches: Tensor, count: int, *sources: Tensor) -> Patches:
        return joined(
            [
                examples.synthetic(
                    content.clean_crops(pictures, len(some), fading=pictures is not photos),
                    *_noise_crops(patches, len(some)),
                )
                for pictures in sources
                for some in torch.arange(count // len(sources)).split(CHUNK)
            ]
        )

    unseen = content.drawings(6, seed=1)
    for crops, is_paired in ((evidence.paired_crops, True), (evidence.burst_crops, False)):
        if crops is not None and len(crops) >= FEWEST_CROPS and len(flat):
            training, held_out = _split(crops)
            size = max(len(training), min(count, 3 * len(training)))
            real = examples.real(training, size, is_paired)
            share = SYNTHETIC_BESIDE_PAIRS if is_paired else SYNTHETIC_BESIDE_BURSTS
            more = synthetic(flat, max(2, round(share * size)), drawn, photos)
            validation = examples.real(held_out, max(VALIDATION, len(held_out)), is_paired)
            return TuningSet(
                joined([real, more]), validation, synthetic(flat, VALIDATION // 2, unseen), True
            )
    if len(flat) < FEWEST_PATCHES or not _is_of_one_strength(flat):
        return None
    training, held_out = _split(flat)
    validation = synthetic(held_out, VALIDATION, photos)
    return TuningSet(
        synthetic(training, count, drawn, photos),
        validation,
        synthetic(held_out, VALIDATION // 2, unseen),
        False,
    )
