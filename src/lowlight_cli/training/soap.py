"""The optimiser of `learn`: Vyas et al., "SOAP: Improving and Stabilizing Shampoo using Adam".

It is Adam along the principal axes of each weight's gradients. In networks this small, finding
the axes costs little, and each step gains more.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import torch
from torch import Tensor, nn

MOMENTUM, SQUARES, COVARIANCE = 0.95, 0.98, 0.99  # the decay of each running mean
WEIGHT_DECAY = 0.1
LARGEST_STEP = 2  # along one axis, in learning rates
STEPS_PER_EIGENBASIS = 16, 96  # at first, and once the axes have settled
SETTLED = 1024  # steps


def _rotated(stack: Tensor, bases: Iterable[Tensor]) -> Tensor:
    """Each dimension but the first multiplied by its stack of matrices."""
    rotated = stack
    for basis in bases:  # each product moves its dimension to the end
        rotated = rotated.reshape(*basis.shape[:2], -1).mT @ basis
    return rotated.reshape(stack.shape)


class Soap:
    """`step` only works on tensors in place, so that a CUDA graph can record it.

    `state` holds all that a resumed run needs, the parameters among it.
    """

    def __init__(self, parameters: list[nn.Parameter], weight_decay: float = WEIGHT_DECAY) -> None:
        self._weight_decay = weight_decay
        self.rate, self.count = (parameters[0].new_zeros(()) for _ in range(2))
        by_shape: dict[torch.Size, dict[int, Tensor]] = defaultdict(dict)
        for index, parameter in enumerate(parameters):
            if (values := parameter.detach().squeeze()).numel():
                by_shape[values.shape][index] = values
        self._groups = [_Group(weights) for weights in by_shape.values()]

    def state(self) -> dict[str, Tensor]:
        return {"count": self.count} | {
            f"{index}.{part}": tensor
            for index, group in enumerate(self._groups)
            for part, tensor in enumerate(group.tensors())
        }

    def step(self, gradients: Sequence[Tensor]) -> None:
        self.count += 1
        unbiased = (1 - SQUARES**self.count).sqrt() / (1 - MOMENTUM**self.count)
        for group in self._groups:
            own = torch.stack([gradients[index].squeeze() for index in group.weights])
            weights = list(group.weights.values())
            direction = group.direction(own, unbiased)
            changes = self.rate * direction.add(torch.stack(weights), alpha=self._weight_decay)
            for weight, change in zip(weights, changes, strict=True):
                weight -= change

    def update_eigenbasis(self, steps: int) -> None:
        """Follow the principal axes, if that is due after this many steps."""
        if steps % STEPS_PER_EIGENBASIS[steps > SETTLED] == 0 or steps.bit_count() == 1:
            for group in self._groups:
                group.update_eigenbasis()


class _Group:
    """Weights of one shape, by their places among the parameters. They share each operation."""

    def __init__(self, weights: dict[int, Tensor]) -> None:
        self.weights = weights
        self.mean, self.squares = (torch.stack([*weights.values()]).zero_() for _ in range(2))
        count, *sizes = self.mean.shape
        self.covariances = [self.mean.new_zeros(count, size, size) for size in sizes]
        self.bases = [it + torch.eye(it.shape[1], device=it.device) for it in self.covariances]

    def tensors(self) -> list[Tensor]:
        return [*self.weights.values(), self.mean, self.squares, *self.covariances, *self.bases]

    def direction(self, gradients: Tensor, unbiased: Tensor) -> Tensor:
        for dimension, covariance in enumerate(self.covariances, 1):
            rows = gradients.movedim(dimension, 1)[..., None].flatten(2)
            covariance.baddbmm_(rows, rows.mT, beta=COVARIANCE, alpha=1 - COVARIANCE)
        self.mean.lerp_(gradients, 1 - MOMENTUM)
        self.squares.lerp_(_rotated(gradients, self.bases).square(), 1 - SQUARES)
        along = unbiased * _rotated(self.mean, self.bases) / (self.squares.sqrt() + 1e-9)
        return _rotated(along.clamp(-LARGEST_STEP, LARGEST_STEP), (b.mT for b in self.bases))

    def update_eigenbasis(self) -> None:
        overlaps = []
        for covariance, basis in zip(self.covariances, self.bases, strict=True):
            # On the CPU, which is the quicker with matrices this small.
            axes = torch.linalg.eigh(covariance.nan_to_num(0, 0, 0).double().cpu()).eigenvectors
            axes = axes.to(basis)
            overlaps.append((basis.mT @ axes).square())
            basis.copy_(axes)
        self.squares.copy_(_rotated(self.squares, overlaps))
