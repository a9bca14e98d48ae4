"""The optimisation loop that every phase of `learn` runs in: schedule, limits and checkpoints."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from lowlight_cli.errors import LowlightError
from lowlight_cli.training.phase import Phase, count_of, joined, map_tensors
from lowlight_cli.training.replay import Replayed
from lowlight_cli.training.soap import Soap

# The steps whose examples are made at once, and the draws in a pool. A GPU simulates many pictures
# in the time of a few.
POOL = {"cpu": (2, 6), "cuda": (32, 1)}
LARGEST_GRADIENT = 0.5  # its norm
CHECKPOINT_SECONDS = 30
VALIDATIONS = 4  # in each phase


@dataclass(frozen=True)
class Limit:
    """Whichever is reached first ends the training; either may be infinite."""

    steps: float
    seconds: float

    def share(self, fraction: float) -> Limit:
        steps = self.steps * fraction
        return Limit(
            max(1, round(steps)) if math.isfinite(steps) else steps, self.seconds * fraction
        )


@dataclass
class Position:
    """How far a run has come."""

    phase: int = 0
    step: int = 0  # within the phase
    seconds: float = 0.0  # within the phase

    def fraction(self, limit: Limit) -> float:
        return min(1.0, max(self.step / limit.steps, self.seconds / limit.seconds))


def clipped(gradients: Sequence[Tensor]) -> list[Tensor]:
    detached = [gradient.detach() for gradient in gradients]
    scale = (LARGEST_GRADIENT / nn.utils.get_total_norm(detached)).clamp(max=1)
    return [scale * gradient for gradient in detached]


def _turned(tensor: Tensor, way: int) -> Tensor:
    """Pictures in one of their eight orientations."""
    if tensor.ndim < 4:
        return tensor
    flipped = tensor.flip([axis for bit, axis in ((1, -1), (2, -2)) if way & bit])
    return flipped.mT.contiguous() if way & 4 else flipped


def _batches(phase: Phase, seed: int, position: Position, limit: Limit) -> Iterator[Any]:
    """Examples cost more to make than to learn from, so each is used in several orientations.

    Each pool has its own seed, so that a resumed run sees what an unbroken one would.
    """
    device = phase.parameters[0].device
    together, draws = POOL[device.type]
    draws = math.ceil(min(draws, limit.steps / (together * phase.uses)))
    steps = together * draws
    while True:
        number, used = divmod(position.step, steps * phase.uses)
        torch.manual_seed(hash((seed, position.phase, number)))
        pool = joined([phase.draw(together) for _ in range(draws)])
        arrange = torch.randperm if phase.shuffled else torch.arange
        orders = [arrange(count_of(pool), device=device) for _ in range(phase.uses)]
        for chosen in torch.cat(orders).view(steps * phase.uses, -1)[used:]:
            torch.manual_seed(hash((seed, position.phase, number, position.step)))  # for dropout
            way = int(torch.randint(8, ()))
            yield map_tensors(lambda tensor, c=chosen, w=way: _turned(tensor[c], w), pool)
        del pool


def run_phase(
    phase: Phase,
    optimiser: Soap,
    limit: Limit,
    position: Position,
    seed: int,
    on_step: Callable[[float, dict[str, float] | None], None],
    save: Callable[[], None],
) -> dict[str, float]:
    """Train until the limit, moving `position` along. Returns the last validation scores."""

    def step(examples: Any) -> None:
        optimiser.step(clipped(phase.gradients(examples)))

    def set_batch_norm(gathering: bool) -> None:
        if phase.batch_norm is not None:
            phase.batch_norm.train(gathering)

    def validate() -> dict[str, float]:
        set_batch_norm(False)
        with torch.no_grad():
            scores = phase.validate()
        if not all(map(math.isfinite, scores.values())):
            raise LowlightError(f"training diverged in the {phase.name} phase; try another --seed")
        return scores

    advance = Replayed(step) if phase.parameters[0].is_cuda else step
    batches, saved = _batches(phase, seed, position, limit), time.monotonic()
    started = saved - position.seconds
    set_batch_norm(True)
    while (done := position.fraction(limit)) < 1:
        ramp = min(1, (position.step + 1) / min(200, limit.steps / 10))
        rate = phase.learning_rate * ramp * min(1, 0.01 + 1.5 * (1 - done))
        optimiser.rate.fill_(rate)
        advance(next(batches))
        position.step, position.seconds = position.step + 1, time.monotonic() - started
        optimiser.update_eigenbasis(position.step)
        now, scores = position.fraction(limit), None
        if int(VALIDATIONS * done) < int(VALIDATIONS * now) < VALIDATIONS:
            scores = validate()
            set_batch_norm(True)
        if time.monotonic() - saved > CHECKPOINT_SECONDS:
            save()
            saved = time.monotonic()
        on_step(now, scores)
    scores = validate()
    on_step(1, scores)
    return scores
