"""The hypergradients of Ma et al., "Bilevel Fast Scene Adaptation for Low-Light Image Enhancement".

The encoder is the upper level and the decoder, a head, the lower. Eq. 7 as printed lacks the step
size of Eq. 4; it is restored here, and the inner step starts at the meta-initialisation.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

HeadLoss = Callable[[Sequence[Tensor]], Tensor]
"""A loss as a function of the head's parameters; it also depends on the encoder's."""

INNER_STEP = 0.02


@dataclass(frozen=True)
class Gradients:
    lower: Sequence[Tensor]  # of the training loss, for the head of BL
    encoder: Sequence[Tensor]  # Eq. 4
    initialisation: Sequence[Tensor]  # Eq. 7, for the meta-initialisation of RBL
    validation_loss: Tensor


def _moved(
    start: Sequence[Tensor], direction: Sequence[Tensor], by: Tensor | float
) -> list[Tensor]:
    return [value + by * change for value, change in zip(start, direction, strict=True)]


def _finite_difference(
    loss: HeadLoss, head: Sequence[Tensor], direction: Sequence[Tensor], radius: float
) -> Tensor:
    """Eq. 5 before its gradient is taken: how the loss changes along a direction of the head."""
    epsilon = radius / (torch.nn.utils.get_total_norm(direction) + 1e-12)
    ahead, behind = (loss(_moved(head, direction, by)) for by in (epsilon, -epsilon))
    return (ahead - behind) / (2 * epsilon)


def hypergradients(
    training_loss: HeadLoss,
    validation_loss: HeadLoss,
    encoder: Sequence[Tensor],
    head: Sequence[Tensor],
    step_size: float = INNER_STEP,
    radius: float = 0.01,
) -> Gradients:
    """Eq. 3 to 5 and 7: gradients of the validation loss after one step on the training loss."""
    lower = torch.autograd.grad(training_loss(head), head)
    stepped = _moved(head, lower, -step_size)  # Eq. 3
    loss = validation_loss(stepped)
    direct = torch.autograd.grad(loss, [*encoder, *stepped])
    change = _finite_difference(training_loss, head, direct[len(encoder) :], radius)
    total = _moved(direct, torch.autograd.grad(change, [*encoder, *head]), -step_size)
    return Gradients(lower, total[: len(encoder)], total[len(encoder) :], loss.detach())
