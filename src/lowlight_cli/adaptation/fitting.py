"""Fitting a head, with its steps and its distance from the default chosen on held-out locations."""

import copy
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.func import functional_call
from torch.nn.utils import parameters_to_vector, vector_to_parameters
from torch.optim.adam import adam

from lowlight_cli.adaptation.directions import safe_directions
from lowlight_cli.adaptation.examples import Examples
from lowlight_cli.adaptation.locations import folds
from lowlight_cli.adaptation.objective import drift, scene_loss
from lowlight_cli.model.illumination import Decoder
from lowlight_cli.model.network import Illumination
from lowlight_cli.model.pictures import ramp
from lowlight_cli.model.tone import Tone
from lowlight_cli.training.losses import GOOD_ENOUGH, capped_psnr
from lowlight_cli.training.phase import joined

BATCH, ANCHOR_BATCH = 10, 2
CHECKPOINTS = 4
MOST_OBSERVED = 500  # views that the directions are found from
SHARES = (0.25, 0.5, 0.75, 1.0)  # of the most that the evidence allows
EXPOSURE_RATES, RATES = (0.01, 0.02, 0.12), (0.015, 0.02, 0.01)  # along the safe directions
MANY, FREE_RATE = 40, 1e-3  # from this many photos on, every weight of the decoder is fitted too
SEVERAL = 5  # from this many locations of real pairs on, validation can vouch for the context layer
CONTEXT_RATES = {"context.weight": 3e-3, "context.bias": 1e-2}
ANCHOR_WEIGHT = 0.5
TOLERANCES = (0.008, 0.06)  # RMS, for well-exposed photos and night scenes
CHANCE = 26 / 255  # RMS: how far a few locations may be from the default, and others not
LEAST_GAIN = 0.1  # dB
CAUTION = 0.5  # standard errors
CONVINCING = 0.3, 2.5  # the same, from a gain that is passed over to one that is taken in full


@dataclass(frozen=True)
class Task:
    views: Examples  # view v of photo p is at v * len(locations) + p; view 0 is the whole frame
    locations: Tensor  # of each photo
    anchors: Sequence[Examples]  # well-exposed photos, night scenes
    real: bool  # whether the references are real
    most_share: float  # of the way to a fitted head, that so much evidence can vouch for


@dataclass(frozen=True)
class Fit:
    head: Decoder
    steps: int
    share: float
    scores: Tensor  # each photo's PSNR while it was held out
    capped: bool = False  # whether too few locations kept the head from going further


def step_budget(photos: int) -> int:
    """Ten pairs are overfitted within a few dozen steps; hundreds go on gaining for thousands."""
    return max(32, round(photos**1.5 / 5))


@torch.no_grad()
def score(head: Decoder, examples: Examples) -> Tensor:
    return capped_psnr(examples.rendered(head), examples.pixels.wanted).cpu()


def is_gain(gains: Tensor, locations: Tensor) -> bool:
    return bool(cautious_gain(gains, locations) >= LEAST_GAIN)


def cautious_gain(gains: Tensor, locations: Tensor) -> Tensor:
    """The mean gain, less a margin that grows as the photos disagree and locations are few."""
    return gains.mean(-1) - CAUTION * _standard_error(gains, locations)


def _standard_error(gains: Tensor, locations: Tensor) -> Tensor:
    return gains.std(-1, correction=0) / len(locations.unique()) ** 0.5


def _loss(head: Decoder, parameters: dict[str, Tensor], task: Task, chosen: Tensor) -> Tensor:
    own = task.views.part(chosen)
    others = joined([each.part(torch.randint(each.size, (ANCHOR_BATCH,))) for each in task.anchors])
    tones = functional_call(head, parameters, (joined([own.features, others.features]),))
    tolerance = tones.gain.new_tensor(TOLERANCES).repeat_interleave(ANCHOR_BATCH)
    drifted = drift(Tone(*(it[own.size :] for it in tones)), others.pixels, tolerance)
    fitted = scene_loss(Tone(*(it[: own.size] for it in tones)), own.pixels, task.real)
    return fitted + ANCHOR_WEIGHT * drifted


def _descend(start: Decoder, task: Task, directions: Tensor, photos: Tensor) -> Iterator[Tensor]:
    """Adam on these photos' views. Yields the running mean of the parameters after each step."""
    origin = {name: value.detach() for name, value in start.named_parameters()}
    along = directions.new_zeros(len(start.whole.bias), len(directions), requires_grad=True)
    rates = along.new_tensor(RATES).repeat(len(along), 1)
    rates[0] = along.new_tensor(EXPOSURE_RATES)
    free_rates = dict.fromkeys(origin, FREE_RATE) if len(task.locations) >= MANY else {}
    if task.real and len(task.locations.unique()) >= SEVERAL:
        free_rates |= CONTEXT_RATES
    free = {name: torch.zeros_like(origin[name], requires_grad=True) for name in free_rates}

    def parameters() -> dict[str, Tensor]:
        moved = origin | {name: origin[name] + free_rates[name] * free[name] for name in free}
        change = (rates * along) @ directions
        moved["whole.weight"] = moved["whole.weight"] + change[:, :-1]
        moved["whole.bias"] = moved["whole.bias"] + change[:, -1]
        return moved

    # A burst of one location weighs less than as many locations.
    odds = photos / task.locations.bincount()[task.locations].sqrt()
    odds = odds.repeat(task.views.size // len(photos))
    learned, mean = [along, *free.values()], parameters_to_vector(origin.values())
    first, second = ([torch.zeros_like(value) for value in learned] for _ in range(2))
    counts = [torch.zeros(()) for _ in learned]
    for step in itertools.count(1):
        loss = _loss(start, parameters(), task, torch.multinomial(odds, BATCH, replacement=True))
        gradients = list(torch.autograd.grad(loss, learned))
        with torch.no_grad():
            # The functional form: building an optimiser imports torch's compiler, for seconds.
            adam(
                learned, gradients, first, second, [], counts, foreach=False, amsgrad=False,
                beta1=0.8, beta2=0.99, lr=1.0, weight_decay=0, eps=1e-6, maximize=False,
            )  # fmt: skip
            mean = mean.lerp(parameters_to_vector(parameters().values()), min(1, 6 / step))
        yield mean


def fit_head(base: Illumination, task: Task) -> Fit:
    """Cross-validate from the meta-initialisation, and average the folds' heads at the best point.

    With no clear gain the result is the default head itself, at a share of 0.
    """
    device, count = task.views.pixels.dark.device, len(task.locations)
    head, frames = copy.deepcopy(base.head).to(device), task.views.part(slice(count))
    default = parameters_to_vector(head.parameters()).detach()
    unchanged = Fit(base.head, 0, 0.0, score(head, frames))
    if GOOD_ENOUGH - unchanged.scores.mean() < LEAST_GAIN:
        return unchanged

    budget, parts = step_budget(count), folds(task.locations)
    marks = [budget >> halvings for halvings in reversed(range(CHECKPOINTS))]
    # The further the references are from the default, the less of that can be chance.
    is_checked = task.real and len(task.locations.unique()) > 1
    distance = 10 ** (-unchanged.scores.median().item() / 20)
    most_share = max(task.most_share, is_checked * (1 - (CHANCE / distance) ** 4))
    shares = [most_share * part for part in SHARES]
    scores = torch.empty(len(marks), len(shares), count)
    means = default.new_zeros(len(marks), len(default))
    start = copy.deepcopy(base.initialisation).to(device)
    directions = safe_directions(start, task.views.part(slice(MOST_OBSERVED)), task.anchors)
    for held in parts:
        training, checked = ~held if count > 1 else held, frames.part(held)
        for step, weights in enumerate(
            itertools.islice(_descend(start, task, directions, training), budget), 1
        ):
            if step in marks:
                means[marks.index(step)] += weights / len(parts)
                for column, share in enumerate(shares):
                    vector_to_parameters(default.lerp(weights, share), head.parameters())
                    scores[marks.index(step), column, held] = score(head, checked)

    row, column = divmod(
        int(cautious_gain(scores - unchanged.scores, task.locations).argmax()), len(shares)
    )
    gains = scores[row, column] - unchanged.scores
    if not is_gain(gains, task.locations):
        return unchanged
    # Where locations disagree, the next ones may be like those that lost.
    agreement = ramp(gains.mean() / (_standard_error(gains, task.locations) + 1e-6), *CONVINCING)
    share = shares[column] * agreement.item()
    vector_to_parameters(default.lerp(means[row], share), head.parameters())
    held_out = unchanged.scores + agreement * gains
    return Fit(head.cpu(), marks[row], round(share, 2), held_out, most_share <= 0.5)
