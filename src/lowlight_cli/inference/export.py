"""Writes `graphs/`: the torch modules as ONNX graphs that take their weights as inputs.

Run `make graphs` after changing what the model computes. New weights need no new graphs.
"""

import json
from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.export import Dim

from lowlight_cli.inference import stages
from lowlight_cli.inference.compiled import CHUNK
from lowlight_cli.inference.graph import GRAPHS
from lowlight_cli.model.geometry import CELL, THUMBNAIL
from lowlight_cli.model.network import Model
from lowlight_cli.model.tone import Tone, divide
from lowlight_cli.settings import Mode


def _gain(gain: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    return Tone.neutral(gain).gain_at(rows, columns)[0, 0]


def _divide(planes: Tensor, gain: Tensor, white: Tensor, *tone: Tensor) -> tuple[Tensor, Tensor]:
    """The reflectance of a row of cells, and the ratio of it to the planes."""
    reflectance, ratio = divide(planes * (1 / white), Tone(gain, *tone), gain)
    return reflectance.view(3, -1, CELL**2).transpose(0, 1), ratio


def _restore(
    restorer: Callable | None, cells: Tensor, ratio: Tensor, denoise: Tensor, white: Tensor
) -> Tensor:
    if restorer is not None:
        cells = cells + denoise * (restorer(cells, ratio.log())["restored"] - cells)
    return stages.levels(cells, white)


class _Stage(nn.Module):
    """A function of tensors, and of the module that it runs, as the exporter wants it."""

    def __init__(self, function: Callable, module: nn.Module | None = None) -> None:
        super().__init__()
        self.function = function if module is None else partial(function, module)
        self.module = module

    def forward(self, *tensors: Tensor) -> object:
        return self.function(*tensors)


def _export(
    name: str, stage: _Stage, inputs: Mapping[str, Tensor], free: Mapping[str, Collection[int]]
) -> None:
    """`free` names the dimensions of the inputs that may take any size."""
    example = tuple(inputs.values())
    stage.eval()(*example)  # fills the caches of constants with real tensors
    shapes = tuple(dict.fromkeys(free.get(key, ()), Dim.DYNAMIC) for key in inputs)
    program = torch.onnx.export(
        stage,
        example,
        input_names=list(inputs),
        dynamic_shapes=[shapes] if free else None,
        optimize=False,  # not before the weights are out, or it would fold them in
        verbose=False,
    )
    assert program is not None
    for key in stage.state_dict():
        if (weight := program.model.graph.initializers.pop(key, None)) is not None:
            weight.name, weight.const_value = key.removeprefix("module."), None
            program.model.graph.inputs.append(weight)
    program.optimize()
    proto = program.model_proto
    graph = proto.graph
    del graph.value_info[:]
    parts: list[Any] = [proto, graph, *graph.node, *graph.input, *graph.output]
    for part in parts:
        del part.metadata_props[:]  # stack traces
    (GRAPHS / f"{name}.onnx").write_bytes(proto.SerializeToString())


def main() -> None:
    model = Model()
    for mode in Mode:
        model.add_restorer(mode)
    model.eval()
    thumbnail = torch.rand(1, 3, THUMBNAIL, THUMBNAIL)
    with torch.no_grad():
        tone = dict(vars(model.illumination(thumbnail)))
    white, gain = torch.tensor(255.0), tone.pop("gain")

    inputs = {"thumbnail": thumbnail, "stops": torch.tensor(0.0)}
    _export("expose", _Stage(stages.expose, model.illumination), inputs, {})
    inputs = {"gain": gain, "rows": torch.rand(24), "columns": torch.rand(40)}
    _export("gain", _Stage(_gain), inputs, {"rows": [0], "columns": [0]})
    planes, gain = (1 + torch.rand(1, count, 1, CHUNK * CELL**2) for count in (3, 1))
    inputs = {"planes": planes, "gain": gain, "white": white, **tone}
    _export("divide", _Stage(_divide), inputs, {})
    inputs = {"cells": torch.rand(1, 24, 40, 3 * CELL**2), "ratios": torch.rand(1, 1, 24, 40)}
    inputs |= {"denoise": torch.tensor(1.0), "white": white}
    free = {"cells": [1, 2], "ratios": [2, 3]}
    _export("plain", _Stage(partial(_restore, None)), inputs, free)
    for mode in Mode:
        _export(mode, _Stage(_restore, model.restorer(mode)), inputs, free)
    (GRAPHS / "architecture.json").write_text(json.dumps(model.architecture()) + "\n")


if __name__ == "__main__":
    main()
