"""A phase of `learn`: what it trains, on which examples, and how it is scored.

A `Batch` is tensors, or nested tuples of them, along dimension 0.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, cast

import torch
from torch import Tensor, nn

VALIDATION_BATCHES, VALIDATION_BATCH = 8, 16


@dataclass(frozen=True)
class Phase:
    name: str
    share: float  # of its part's steps and time
    learning_rate: float
    parameters: list[nn.Parameter]
    draw: Callable[[int], Any]  # the `Batch` for this many steps
    gradients: Callable[[Any], Sequence[Tensor]]  # of `parameters`, on one step's examples
    validate: Callable[[], dict[str, float]]  # PSNR on each held-out source
    begin: Callable[[], object] = lambda: None  # runs once, and not again on resuming
    batch_norm: nn.Module | None = None  # the module whose running statistics this phase gathers
    uses: int = 4  # of each example
    shuffled: bool = True  # whether examples may change steps, or belong to the one drawn for


def map_tensors[Batch](change: Callable[..., Tensor], *examples: Batch) -> Batch:
    """`change` of the tensors that stand at the same place in each of the examples."""
    first: Any = examples[0]
    if isinstance(first, Tensor):
        return cast(Batch, change(*examples))
    changed = [map_tensors(change, *parts) for parts in zip(*cast(Any, examples), strict=True)]
    return cast(Batch, getattr(first, "_make", tuple)(changed))


def count_of(examples: Any) -> int:
    return len(examples) if isinstance(examples, Tensor) else count_of(examples[0])


def joined[Batch](parts: Sequence[Batch]) -> Batch:
    return map_tensors(lambda *tensors: torch.cat(tensors), *parts)


def validator[Batch](
    make: Callable[[], dict[str, list[Batch]]], device: torch.device
) -> Callable[[Callable[[Batch], Tensor]], dict[str, float]]:
    """Gives the mean of a score on each source's batches, which no seed changes."""

    @cache
    def batches() -> dict[str, list[Batch]]:
        with torch.random.fork_rng([device] if device.type == "cuda" else []):
            torch.manual_seed(0)
            return make()

    def validate(score: Callable[[Batch], Tensor]) -> dict[str, float]:
        return {name: torch.cat([*map(score, it)]).mean().item() for name, it in batches().items()}

    return validate
