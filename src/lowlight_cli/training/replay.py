"""A training step recorded as a CUDA graph: networks this small otherwise wait for Python."""

from collections.abc import Callable

import torch
from torch import Tensor

WARM_UP_CALLS = 3


class Replayed:
    """Calls a function of same-shaped CUDA tensors a few times, then replays its recording."""

    def __init__(self, step: Callable[..., None]) -> None:
        self.step, self.calls = step, 0
        self.graph, self.stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
        self.inputs: list[Tensor] = []

    def __call__(self, *batch: Tensor) -> None:
        self.calls += 1
        if self.calls <= WARM_UP_CALLS:
            self.stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self.stream):
                self.step(*batch)
            torch.cuda.current_stream().wait_stream(self.stream)
            return
        if not self.inputs:
            self.inputs = [tensor.clone() for tensor in batch]
            with torch.cuda.graph(self.graph, stream=self.stream):
                self.step(*self.inputs)
        for recorded, tensor in zip(self.inputs, batch, strict=True):
            recorded.copy_(tensor)
        self.graph.replay()
