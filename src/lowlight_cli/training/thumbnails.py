"""Training examples for the illumination network, from real pairs, simulated light and a rule."""

from collections.abc import Callable, Sequence
from enum import IntEnum, auto
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from lowlight_cli.model.forward import divide
from lowlight_cli.model.geometry import GRID, THUMBNAIL
from lowlight_cli.model.measurements import Measurements, measure
from lowlight_cli.model.network import Illumination
from lowlight_cli.model.pictures import is_grey, luma, mean_luma, ramp
from lowlight_cli.model.regions import regions_of
from lowlight_cli.model.tone import Tone
from lowlight_cli.simulation import light
from lowlight_cli.simulation.camera import Camera
from lowlight_cli.simulation.distractors import with_distractors
from lowlight_cli.simulation.random import BatchRandom
from lowlight_cli.simulation.rendering import Lighting, even_mean, ideal_tone
from lowlight_cli.simulation.taste import Taste
from lowlight_cli.training.corpus import Corpus, Shots
from lowlight_cli.training.phase import joined
from lowlight_cli.training.sampling import pick, random_thumbnails, shares, split_randomly

LIT_IN_PAIRS = 0.55, 0.68  # from a pair whose reference is the target to one that follows the rule
DARK_IN_REAL_PAIRS, EVENLY_DARK = (0.33, 0.23), (0.24, 0.15)  # the other way, by the mean
LIGHTS: dict[Callable[[Tensor], Tensor], float] = {  # and their odds
    torch.clone: 0.13,
    light.dimmed: 0.2,
    light.night: 0.13,
    light.flash: 0.07,
    light.backlit: 0.06,
    light.infrared: 0.06,
    light.sky: 0.06,
    light.wall: 0.03,
}
UNDEREXPOSED_ODDS, UNPAIRED_ODDS = 0.2, 0.15
EXPOSURE_CHANGE = 0.09  # between a thumbnail and its twin


class PairKind(IntEnum):
    REAL = auto()
    STYLED = auto()  # real, and the head is told the data set
    UNDEREXPOSED = auto()
    UNPAIRED = auto()  # with no reference
    SKY = auto()  # the same, and dark by nature


class Start(NamedTuple):
    """The weights that a run started from, and how far evenly dark photos keep their rendering."""

    illumination: Illumination
    kept: float


def subsampled(thumbnails: Tensor) -> Tensor:
    """One pixel for each cell of the gain map: a smooth tone needs no more to be judged by."""
    step = THUMBNAIL // GRID
    return thumbnails[..., step // 2 :: step, step // 2 :: step].contiguous()


class Pixels(NamedTuple):
    """Subsampled pairs, on which a tone is scored."""

    dark: Tensor
    wanted: Tensor
    regions: Tensor

    @classmethod
    def of(cls, dark: Tensor, wanted: Tensor) -> Pixels:
        """From thumbnails."""
        return cls(subsampled(dark), subsampled(wanted), regions_of(subsampled(dark)))

    def divided(self, tone: Tone[Tensor]) -> tuple[Tensor, Tensor]:
        return divide(self.dark, tone, (tone.gain, self.regions))

    def rendered(self, tone: Tone[Tensor]) -> Tensor:
        return self.divided(tone)[0]


class Pairs(NamedTuple):
    measured: Measurements
    pixels: Pixels

    @classmethod
    def of(cls, dark: Tensor, wanted: Tensor) -> Pairs:
        return cls(measure(dark), Pixels.of(dark, wanted))


class Targets(NamedTuple):
    """For the default head: pairs, and what the rule says of each beside its picture."""

    pairs: Pairs
    weights: Tensor
    guided: Tensor  # how far the rule's next two values count
    sparing: Tensor
    edge_aware: Tensor


class Mixed(NamedTuple):
    targets: Targets
    styles: Tensor  # a row for each, with a 1 in the column of the data set that the head is told
    twins: Measurements  # of each with a distractor, and at a slightly different exposure
    twins_exposure: Tensor


def whole_thumbnails(shots: Shots) -> Tensor:
    return F.interpolate(shots.views.float(), THUMBNAIL, mode="bilinear")


def _varied_pairs(views: Tensor) -> Tensor:
    pairs = random_thumbnails(views)
    random, mean = BatchRandom.like(pairs), pairs[:, :3].mean((1, 2, 3), keepdim=True)
    # Dimmed, the milder pairs show that a very dark photo may come from any camera.
    mild = (mean > 0.09) & (mean < 0.4 * pairs[:, 3:].mean((1, 2, 3), keepdim=True))
    dimming = torch.where(random.chance(0.4) & mild, random.log_uniform(0.15, 0.7), 1)
    pairs[:, :3] *= dimming * random.normal(0.06).exp()
    # Both pictures change colour alike, so that a location is harder to know by heart.
    both = pairs.view(-1, 3, THUMBNAIL, THUMBNAIL)
    saturation, balance, gamma = (
        value.exp().repeat_interleave(2, 0)
        for value in (random.normal(0.25), random.normal(0.03, 3), random.normal(0.03))
    )
    both = torch.lerp(luma(both), both, saturation) * balance
    return (both.clamp(1e-6, 1).log() * gamma).exp().view_as(pairs)


def _as_taken(pictures: Tensor) -> Tensor:
    """With what is left of the noise in a thumbnail, and now and then in grey."""
    random = BatchRandom.like(pictures)
    grain = random.log_uniform(0.05, 0.8) / 255 * torch.randn_like(pictures[:, :1])
    return torch.where(random.chance(0.05), luma(pictures), pictures).add(grain).clamp(0, 1)


def _underexposed_pairs(clean: Tensor, camera: Camera) -> Tensor:
    reference = light.well_exposed(clean)
    dark = _as_taken(light.underexposed(reference, camera))
    return torch.cat([dark, torch.where(is_grey(dark), luma(reference), reference)], 1)


@torch.no_grad()
def _as_at_the_start(start: Start, pairs: Pairs, lighting: Lighting) -> Tensor:
    """The starting weights' rendering, held back where it would set in too abruptly."""
    network, dark = start.illumination, pairs.pixels.dark
    change = pairs.pixels.rendered(network.head(network.encoder(pairs.measured))).clamp(0, 1) - dark
    allowed = even_mean(lighting.mean) - lighting.mean
    return dark + change * (allowed / mean_luma(change).clamp(min=1e-4)).clamp(max=1)


def default_targets(pairs: Tensor, kind: Tensor, start: Start | None = None) -> Targets:
    """What the default head should make of pairs, each of which has a `PairKind`."""
    dark, reference = pairs.split(3, 1)
    (measured, pixels), lighting = Pairs.of(dark, reference), Lighting.of(dark)
    ideal = ideal_tone(pixels.dark, measured.levels, lighting, (kind == PairKind.SKY).float())

    # References raise whatever is lit, and do not set in gradually as a photo gets darker.
    lit = ramp(lighting.top, *LIT_IN_PAIRS).maximum(lighting.pools)
    trust = (kind == PairKind.STYLED) + (1 - lit) * (
        (kind == PairKind.REAL) * ramp(lighting.mean, *DARK_IN_REAL_PAIRS)
        + (kind == PairKind.UNDEREXPOSED) * ramp(lighting.mean, *EVENLY_DARK)
    )
    wanted = torch.lerp(pixels.rendered(ideal).clamp(0, 1), pixels.wanted, trust)
    # But they say better than the rule does how an evenly dark photo should look.
    even = ramp(ideal.sparing, 0.3, 0) * ramp(lighting.mean, *EVENLY_DARK)
    weights = 1 - 0.85 * (1 - trust) * even
    if start is not None:
        kept = start.kept * ramp(ideal.sparing, 0.3, 0) * (kind != PairKind.STYLED)
        wanted = wanted.lerp(_as_at_the_start(start, Pairs(measured, pixels), lighting), kept)
        weights = weights + kept * (1 - weights)
    guided = (1 - trust) * ramp(ideal.sparing, 0, 0.3)
    pixels = pixels._replace(wanted=wanted)
    return Targets(Pairs(measured, pixels), weights, guided, ideal.sparing, ideal.edge_aware)


def _repeated(values: Sequence[int], counts: Sequence[int], like: Tensor) -> Tensor:
    repeated = torch.tensor(values).repeat_interleave(torch.tensor(counts))
    return repeated.to(like.device).view(-1, 1, 1, 1)


def _simulated(corpus: Corpus, count: int) -> tuple[Tensor, Tensor]:
    """Pairs, and the kind of each."""
    unpaired_odds = 0 if corpus.unpaired is None else UNPAIRED_ODDS
    *counts, under, found = split_randomly(
        count, [*LIGHTS.values(), UNDEREXPOSED_ODDS, unpaired_odds]
    )
    views = [pick(corpus.clean.views, count - found)]
    views += [] if corpus.unpaired is None else [pick(corpus.unpaired.views, found)]
    *clean, to_underexpose, unpaired = random_thumbnails(torch.cat(views)).split(
        [*counts, under, found]
    )
    lit = [relight(some) for relight, some in zip(LIGHTS, clean, strict=True) if len(some)]
    unpaired = unpaired * BatchRandom.like(unpaired).log_uniform(0.7, 1.1)
    pairs = _as_taken(torch.cat([*lit, unpaired])).repeat(1, 2, 1, 1)
    if under:
        camera = Camera.draw(BatchRandom.like(to_underexpose))
        pairs = torch.cat([pairs, _underexposed_pairs(to_underexpose, camera)])

    kinds = [PairKind.SKY if relight is light.sky else PairKind.UNPAIRED for relight in LIGHTS]
    kinds += [PairKind.UNPAIRED, PairKind.UNDEREXPOSED]
    return pairs, _repeated(kinds, [*counts, found, under], pairs)


def simulated_pairs(corpus: Corpus, count: int) -> Pairs:
    return default_targets(*_simulated(corpus, count)).pairs


def real_pairs(thumbnails: Tensor) -> Pairs:
    return default_targets(
        thumbnails, _repeated([PairKind.REAL], [len(thumbnails)], thumbnails)
    ).pairs


def mixed_pairs(corpus: Corpus, count: int, styled: float = 0, start: Start | None = None) -> Mixed:
    """From all sources. This share of the real pairs come with their style, and as they are."""
    sources = list(corpus.paired.values())
    *real, simulated = counts = shares(corpus.real_share, [len(s.views) for s in sources], count)
    parts = []
    if sum(real):
        views = torch.cat([pick(shots.views, n) for shots, n in zip(sources, real, strict=True)])
        parts.append((_varied_pairs(views), _repeated([PairKind.REAL], [len(views)], views)))
    if simulated:
        parts.append(_simulated(corpus, simulated))
    pairs, kind = joined(parts)
    random = BatchRandom.like(pairs)
    kind = torch.where((kind == PairKind.REAL) & random.chance(styled), PairKind.STYLED, kind)
    source = _repeated(range(len(counts)), counts, pairs).flatten()
    styles = F.one_hot(source, len(counts))[:, :-1] * (kind == PairKind.STYLED).view(-1, 1)
    exposure = (random.normal(EXPOSURE_CHANGE) * random.chance(0.75)).exp()
    twins = measure(with_distractors((pairs[:, :3] * exposure).clamp(max=1)))
    return Mixed(default_targets(pairs, kind, start), styles.float(), twins, exposure)


def _from_two_sides(shots: Shots, size: int) -> Tensor:
    """`size` views from a random half of the locations, then `size` from the rest."""
    halves = torch.rand(int(shots.locations.max()) + 1, device=shots.views.device) < 0.5
    side = halves[shots.locations]
    odds = torch.stack([side, ~side]) + 1e-9
    return shots.views[torch.multinomial(odds, size, replacement=True).flatten()].float()


def scene_pairs(corpus: Corpus, size: int) -> Pairs:
    """One scene's training batch, then its validation batch: a data set's, or a random camera's."""
    sources = list(corpus.paired.values())
    chosen = shares(corpus.real_share, [len(shots.views) for shots in sources], 1).index(1)
    if chosen < len(sources):
        pairs = _varied_pairs(_from_two_sides(sources[chosen], size))
    else:
        pairs = camera_pairs(random_thumbnails(_from_two_sides(corpus.clean, size)))
    return Pairs.of(*pairs.split(3, 1))


def camera_pairs(clean: Tensor) -> Tensor:
    """Thumbnails as one random camera takes them in the dark, with references of one taste."""
    random = BatchRandom(1, clean.device)
    camera, taste = Camera.draw(random).repeated(len(clean)), Taste.draw(random)
    dark, reference = _underexposed_pairs(clean, camera).split(3, 1)
    return torch.cat([dark, taste.render(reference)], 1)
