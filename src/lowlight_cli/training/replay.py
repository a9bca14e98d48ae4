"""A training step recorded as a CUDA graph: networks this small otherwise wait for Python."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from lowlight_cli.training.phase import map_tensors

WARM_UP_CALLS = 3


class Replayed:
    """Calls a function of same-shaped CUDA tensors a few times, then replays its recording."""

    def __init__(self, step: Callable[[Any], None]) -> None:
        self.step, self.calls = step, 0
        self.graph, self.stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
        self.inputs: Any = None

    def __call__(self, batch: Any) -> None:
        self.calls += 1
        if self.calls <= WARM_UP_CALLS:
            self.stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self.stream):
                self.step(batch)
            torch.cuda.current_stream().wait_stream(self.stream)
            return
        if self.inputs is None:
            self.inputs = map_tensors(Tensor.clone, batch)
            with torch.cuda.graph(self.graph, stream=self.stream):
                self.step(self.inputs)
        map_tensors(Tensor.copy_, self.inputs, batch)
        self.graph.replay()
