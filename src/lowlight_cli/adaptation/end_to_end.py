"""Examples on which the restorers finish a scene's look, where there are many pairs.

Each crop has the very tone that the scene gives its photo, and its reference keeps its own colours
and local contrast. So a restorer also learns what one tone for a whole photo cannot do.
"""

from collections.abc import Iterator

import torch
import torch.nn.functional as F
from torch import Tensor

from lowlight_cli.adaptation.evidence import CROP, Evidence
from lowlight_cli.adaptation.examples import whole
from lowlight_cli.adaptation.fitting import MANY
from lowlight_cli.adaptation.methods import Adaptation
from lowlight_cli.adaptation.noise_examples import CHUNK, HELD_OUT, TuningSet
from lowlight_cli.model import forward
from lowlight_cli.model.pictures import mean_luma, pixel_centres
from lowlight_cli.model.sampling import Positions
from lowlight_cli.model.tone import Tone
from lowlight_cli.runtime.flat_field import flattened, with_flat_field
from lowlight_cli.training import corpus
from lowlight_cli.training.patches import (
    Patches,
    blocks_of,
    match_exposure,
    measured_noise,
    simulated_patches,
)
from lowlight_cli.training.phase import count_of, joined, map_tensors

MOST_HELD_OUT = 32  # photos
EXPOSURE_SPREAD = 0.12  # of the logarithm of the gain, from one copy of a photo to the next
COPIES = 2
SIMULATED = 0.3  # for each real crop, so that other noise than these pairs' is not forgotten
UNLIFTED = 6  # one crop in so many also stands for a noisy photo that needs no light


def _photo_numbers(evidence: Evidence) -> Tensor:
    if evidence.paired_places is None:
        return torch.empty(0)
    return (evidence.paired_places[:, 0] * len(evidence.photos)).long()


def has_many_pairs(evidence: Evidence) -> bool:
    return len(_photo_numbers(evidence).unique()) >= MANY


def _tone(adaptation: Adaptation, frame: Tensor) -> Tone[Tensor]:
    flat = torch.from_numpy(flattened(frame.numpy(), adaptation.camera))
    tone = forward.expose(adaptation.illumination, flat, torch.ones(()))
    arrays = with_flat_field(Tone(*(it.numpy() for it in tone)), adaptation.camera)
    return Tone(*(torch.from_numpy(it).float() for it in arrays))


def _lifted(evidence: Evidence, adaptation: Adaptation, photo: int) -> Iterator[Patches]:
    """A photo's crops under its tone, then again and again at about that exposure."""
    assert evidence.references is not None
    assert evidence.paired_crops is not None and evidence.paired_places is not None
    own, frame = _photo_numbers(evidence) == photo, whole(evidence.photos[photo, None])
    dark, reference = evidence.paired_crops[own].split(3, 1)
    tone, grid = _tone(adaptation, frame), forward.regions(frame, torch.ones(()))
    along, gain = pixel_centres(CROP, dark), tone.gain
    positions = [
        Positions(top.lerp(bottom, along), left.lerp(right, along))
        for top, left, bottom, right in evidence.paired_places[own, 1:]
    ]
    blocks = blocks_of(dark).flatten(0, 1).expand(len(dark), -1, -1, -1, -1)
    while True:
        reflectance, ratio = joined(
            [
                forward.divide_tile(crop[None], tone, grid, at, None)
                for crop, at in zip(dark, positions, strict=True)
            ]
        )
        # A restorer sees too little of a photo to correct its exposure, so it is not asked to.
        result = forward.divide(frame, tone)[0].clamp(0, 1)
        scale = mean_luma(result) / mean_luma(evidence.references[photo, None]).clamp(min=1e-3)
        wanted = (scale * reference).clamp(0, 1)
        yield Patches(reflectance, ratio[:, 1:2], measured_noise(blocks), wanted)
        tone = tone._replace(gain=(gain * (EXPOSURE_SPREAD * torch.randn(())).exp()).clamp(min=1))


def _unlifted(lifted: Patches) -> Patches:
    """As noisy photos that need no light, whose brightness and colour must stay."""
    noisy = lifted.reflectance.clamp(0, 1)
    wanted = match_exposure(lifted.wanted, noisy).clamp(0, 1)
    return Patches(noisy, torch.ones_like(lifted.ratio), measured_noise(blocks_of(noisy)), wanted)


def _simulated(references: Tensor, count: int) -> Patches:
    """As `learn` makes them, of the references' thumbnails."""
    clean = F.adaptive_avg_pool2d(references, corpus.CROP)
    parts = [simulated_patches(clean, len(it)) for it in torch.arange(count).split(CHUNK)]
    return map_tensors(lambda it: it[..., :CROP, :CROP] if it.ndim == 4 else it, joined(parts))


@torch.no_grad()
def end_to_end_set(evidence: Evidence, adaptation: Adaptation) -> TuningSet:
    """The last photos are held out."""
    photos = [
        _lifted(evidence, adaptation, it) for it in _photo_numbers(evidence).unique().tolist()
    ]
    held = min(MOST_HELD_OUT, round(HELD_OUT * len(photos)))
    training = joined([next(photo) for photo in photos[:-held] for _ in range(COPIES)])
    validation = joined([next(photo) for photo in photos[-held:]])
    some = torch.randperm(count_of(training))[::UNLIFTED]
    unlifted = _unlifted(map_tensors(lambda it: it[some], training))
    assert evidence.references is not None
    simulated = _simulated(evidence.references, round(SIMULATED * count_of(training)))
    training = joined([training, unlifted, simulated])
    return TuningSet(training, validation, _unlifted(validation), True)
