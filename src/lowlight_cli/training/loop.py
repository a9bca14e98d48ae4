"""The optimisation loop that every phase of `learn` runs in: schedule, limits and checkpoints."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from lowlight_cli.errors import LowlightError
from lowlight_cli.training.phases import Phase
from lowlight_cli.training.replay import Replayed
from lowlight_cli.training.soap import Soap

STEPS_PER_DRAW = {"cpu": 4, "cuda": 32}  # a GPU simulates many pictures in the time of a few
USES_PER_EXAMPLE = 2  # how often each drawn example is used
LARGEST_GRADIENT = 0.5  # its norm
CHECKPOINT_SECONDS = 30
VALIDATIONS = 4  # in each phase


@dataclass(frozen=True)
class Limit:
    """Whichever is reached first ends the training; either may be infinite."""

    steps: float
    seconds: float

    def share(self, fraction: float) -> "Limit":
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


def _batches(phase: Phase, seed: int, position: Position) -> Iterator[Sequence[Tensor]]:
    """Each draw has its own seed, so that a resumed run sees what an unbroken one would."""
    steps = STEPS_PER_DRAW[phase.parameters[0].device.type]
    while True:
        draw, used = divmod(position.step, steps * USES_PER_EXAMPLE)
        torch.manual_seed(hash((seed, position.phase, draw)))
        examples = phase.draw(steps)
        orders = [
            torch.randperm(len(examples[0]), device=examples[0].device)
            for _ in range(USES_PER_EXAMPLE)
        ]
        for chosen in torch.cat(orders).view(steps * USES_PER_EXAMPLE, -1)[used:]:
            torch.manual_seed(hash((seed, position.phase, draw, position.step)))  # for dropout
            yield [tensor[chosen] for tensor in examples]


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

    def step(*examples: Tensor) -> None:
        gradients = [gradient.detach() for gradient in phase.gradients(*examples)]
        scale = (LARGEST_GRADIENT / nn.utils.get_total_norm(gradients)).clamp(max=1)
        optimiser.step(scale * gradient for gradient in gradients)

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
    batches, saved = _batches(phase, seed, position), time.monotonic()
    started = saved - position.seconds
    set_batch_norm(True)
    while (done := position.fraction(limit)) < 1:
        ramp = min(1, (position.step + 1) / min(200, limit.steps / 10))
        rate = phase.learning_rate * ramp * min(1, 0.01 + 1.5 * (1 - done))
        optimiser.rate.fill_(rate)
        advance(*next(batches))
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
