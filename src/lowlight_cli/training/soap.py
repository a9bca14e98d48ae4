"""The optimiser of `learn`: Vyas et al., "SOAP: Improving and Stabilizing Shampoo using Adam".

It is Adam along the principal axes of each weight's gradients. In networks this small, finding
the axes costs little, and each step gains more.
"""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

MOMENTUM, SQUARES, COVARIANCE = 0.95, 0.98, 0.99  # the decay of each running mean
WEIGHT_DECAY = 0.1
LARGEST_STEP = 2  # along one axis, in learning rates
STEPS_PER_EIGENBASIS = 16


def _rotated(tensor: Tensor, bases: Iterable[Tensor]) -> Tensor:
    """Each dimension multiplied by its matrix."""
    for basis in bases:
        tensor = torch.tensordot(tensor, basis, ([0], [0]))  # moves that dimension to the end
    return tensor


class Soap:
    """`step` only works on tensors in place, so that a CUDA graph can record it.

    `state` holds all that a resumed run needs, the parameters among it.
    """

    def __init__(self, parameters: list[nn.Parameter], weight_decay: float = WEIGHT_DECAY) -> None:
        self._weight_decay = weight_decay
        self.rate, self.count = (parameters[0].new_zeros(()) for _ in range(2))
        self.weights = [_Weight(parameter.detach().squeeze()) for parameter in parameters]

    def state(self) -> dict[str, Tensor]:
        return {"count": self.count} | {
            f"{index}.{part}": tensor
            for index, weight in enumerate(self.weights)
            for part, tensor in enumerate(weight.tensors())
        }

    def step(self, gradients: Iterable[Tensor]) -> None:
        self.count += 1
        unbiased = (1 - SQUARES**self.count).sqrt() / (1 - MOMENTUM**self.count)
        for weight, gradient in zip(self.weights, gradients, strict=True):
            direction = weight.direction(gradient.squeeze(), unbiased)
            weight.values -= self.rate * direction.add(weight.values, alpha=self._weight_decay)

    def update_eigenbasis(self, steps: int) -> None:
        """Follow the principal axes, if that is due after this many steps."""
        if steps % STEPS_PER_EIGENBASIS == 0 or steps.bit_count() == 1:
            for weight in self.weights:
                weight.update_eigenbasis()


class _Weight:
    def __init__(self, values: Tensor) -> None:
        self.values = values
        self.mean, self.squares = (values.new_zeros(values.shape) for _ in range(2))
        self.covariances = [values.new_zeros(size, size) for size in values.shape]
        self.bases = [torch.eye(size, device=values.device) for size in values.shape]

    def tensors(self) -> list[Tensor]:
        return [self.values, self.mean, self.squares, *self.covariances, *self.bases]

    def direction(self, gradient: Tensor, unbiased: Tensor) -> Tensor:
        for dimension, covariance in enumerate(self.covariances):
            rows = gradient.movedim(dimension, 0)[..., None].flatten(1)
            covariance.addmm_(rows, rows.T, beta=COVARIANCE, alpha=1 - COVARIANCE)
        self.mean.lerp_(gradient, 1 - MOMENTUM)
        self.squares.lerp_(_rotated(gradient, self.bases).square(), 1 - SQUARES)
        along = unbiased * _rotated(self.mean, self.bases) / (self.squares.sqrt() + 1e-9)
        return _rotated(along.clamp(-LARGEST_STEP, LARGEST_STEP), (b.T for b in self.bases))

    def update_eigenbasis(self) -> None:
        overlaps = []
        for covariance, basis in zip(self.covariances, self.bases, strict=True):
            axes = torch.linalg.eigh(covariance.nan_to_num(0, 0, 0).double()).eigenvectors.float()
            overlaps.append((basis.T @ axes).square())
            basis.copy_(axes)
        self.squares.copy_(_rotated(self.squares, overlaps))
