"""Tuning a restorer to a camera's noise, as far as held-out examples bear it out."""

import copy
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from lowlight_cli.adaptation.noise_examples import TuningSet
from lowlight_cli.model.forward import restore
from lowlight_cli.model.network import Restorer
from lowlight_cli.settings import Mode
from lowlight_cli.training import losses
from lowlight_cli.training.loop import clipped
from lowlight_cli.training.patches import Patches
from lowlight_cli.training.phase import count_of, map_tensors
from lowlight_cli.training.restorer import restorer_loss
from lowlight_cli.training.soap import Soap

BATCH = 8
STEPS = {Mode.FAST: 360, Mode.BEST: 64}  # which take about as long
RATES = {Mode.FAST: 1.5e-3, Mode.BEST: 6e-4}
MOST_USES = 16  # of each example, so that a few small photos are not learned by heart
SHARES = 0.5, 0.75, 1.0  # of the way from the default's weights to the tuned ones
# In dB. Noise that was cut from flat areas may hold some texture, so it has to show more.
LEAST_GAIN, LEAST_GAIN_ON_CUT_NOISE = 0.05, 0.6
MOST_DETAIL_LOST = 0.1


class Tuned(NamedTuple):
    restorer: Restorer
    gain: float  # in dB, on held-out examples


def step_count(wanted: int, examples: TuningSet) -> int:
    return min(wanted, round(MOST_USES * count_of(examples.training) / BATCH))


@torch.no_grad()
def _scores(restorer: Restorer, examples: Patches) -> Tensor:
    scores = []
    for chosen in torch.arange(count_of(examples)).split(2 * BATCH):
        some = _part(examples, chosen, restorer)
        restored = restore(restorer, some.reflectance, some.ratio, some.noise)["restored"]
        scores.append(losses.psnr(restored, some.wanted))
    return torch.cat(scores)


def _part(examples: Patches, chosen: Tensor, restorer: Restorer, turned: bool = False) -> Patches:
    """Noise may differ between rows and columns, so examples take a half turn at most."""
    device = next(restorer.parameters()).device

    def part(tensor: Tensor) -> Tensor:
        some = tensor[chosen].to(device)
        return some.flip(2, 3) if turned and some.ndim == 4 else some

    return map_tensors(part, examples)


def tune(
    default: Restorer,
    mode: Mode,
    examples: TuningSet,
    steps: int,
    device: str,
    advance: Callable[[], None],
) -> Tuned | None:
    """None if that gains nothing, or only by blurring."""
    restorer = copy.deepcopy(default).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    parameters = list(restorer.parameters())
    start = [it.detach().clone() for it in parameters]
    before, detail = (
        _scores(restorer, examples.validation),
        _scores(restorer, examples.detail).mean(),
    )

    optimiser, random = Soap(parameters, weight_decay=0), torch.Generator().manual_seed(0)
    for step in range(steps):
        chosen = torch.randint(count_of(examples.training), (BATCH,), generator=random)
        loss = restorer_loss(restorer, _part(examples.training, chosen, restorer, step % 2 == 1))
        gradients = torch.autograd.grad(loss, parameters)
        optimiser.rate.fill_(RATES[mode] * min((step + 1) / 15, 1, 1.5 * (1 - step / steps)))
        optimiser.step(clipped(gradients))
        optimiser.update_eigenbasis(step + 1)
        advance()

    end = [it.detach().clone() for it in parameters]

    def move(share: float) -> None:
        for parameter, first, last in zip(parameters, start, end, strict=True):
            parameter.data.copy_(first.lerp(last, share))

    gains = {}
    for share in SHARES:
        move(share)
        gained = _scores(restorer, examples.validation) - before
        standard_error = gained.std() / len(gained) ** 0.5
        least = LEAST_GAIN if examples.is_real else LEAST_GAIN_ON_CUT_NOISE
        kept = _scores(restorer, examples.detail).mean() - detail
        if gained.mean() - standard_error >= least and kept >= -MOST_DETAIL_LOST:
            gains[share] = gained.mean().item()
    if not gains:
        return None
    move(best := max(gains, key=gains.__getitem__))
    return Tuned(restorer.cpu(), gains[best])
