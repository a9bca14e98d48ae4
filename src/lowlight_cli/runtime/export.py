"""Writes `graphs/`: `model.forward` as ONNX graphs that take their weights as inputs.

Run `make graphs` after changing what the model computes. New weights need no new graphs.
"""

import json
from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.export import Dim

from lowlight_cli.model import forward
from lowlight_cli.model.gain import gain_at
from lowlight_cli.model.geometry import CELL, THUMBNAIL
from lowlight_cli.model.network import Illumination, Model, Restorer
from lowlight_cli.model.tone import Tone
from lowlight_cli.runtime.compiled import CHUNK
from lowlight_cli.runtime.graph import GRAPHS
from lowlight_cli.settings import Mode
from lowlight_cli.store.modules import shapes_of


def _expose(illumination: Illumination, thumbnail: Tensor, stops: Tensor) -> tuple[Tensor, ...]:
    need, tone = forward.expose(illumination, thumbnail, stops)
    return need, *tone


def _gain(coarse: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    return gain_at(coarse, rows, columns)[0, 0]


def _divide(planes: Tensor, white: Tensor, *fields: Tensor) -> tuple[Tensor, Tensor]:
    """The reflectance of a row of cells, and its ratio to the planes. Each pixel has a gain."""
    tone = Tone(*fields)
    reflectance, ratio = forward.divide(planes * (1 / white), tone, tone.gain)
    return reflectance.view(3, -1, CELL**2).transpose(0, 1), ratio


def _restore(
    restorer: Restorer | None, cells: Tensor, ratios: Tensor, amount: Tensor, white: Tensor
) -> Tensor:
    if restorer is not None:
        cells = forward.restore_cells(restorer, cells, ratios, amount)["restored"]
    return forward.to_levels(cells, white)


class _Stage(nn.Module):
    """A function of tensors, and of the module that it runs, as the exporter wants it."""

    def __init__(self, function: Callable, module: nn.Module | None = None) -> None:
        super().__init__()
        self.function = function if module is None else partial(function, module)
        self.module = module

    def forward(self, *tensors: Tensor) -> object:
        return self.function(*tensors)


def _export(
    name: str,
    stage: _Stage,
    inputs: Mapping[str, Tensor],
    outputs: list[str],
    free: Mapping[str, Collection[int]],
) -> None:
    """`free` names the dimensions of the inputs that may take any size."""
    example = tuple(inputs.values())
    stage.eval()(*example)  # fills the caches of constants with real tensors
    shapes = tuple(dict.fromkeys(free.get(key, ()), Dim.DYNAMIC) for key in inputs)
    program = torch.onnx.export(
        stage,
        example,
        input_names=list(inputs),
        output_names=outputs,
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
        tone = model.illumination(thumbnail)._asdict()
    scalars = {"amount": torch.tensor(0.5), "white": torch.tensor(255.0)}

    inputs = {"thumbnail": thumbnail, "stops": torch.tensor(0.0)}
    _export("expose", _Stage(_expose, model.illumination), inputs, ["need", *tone], {})
    inputs = {"coarse": tone["gain"], "rows": torch.rand(24), "columns": torch.rand(40)}
    _export("gain", _Stage(_gain), inputs, ["gain"], {"rows": [0], "columns": [0]})
    planes, gain = (1 + torch.rand(1, count, 1, CHUNK * CELL**2) for count in (3, 1))
    inputs = {"planes": planes, "white": scalars["white"], **tone, "gain": gain}
    _export("divide", _Stage(_divide), inputs, ["cells", "ratio"], {})
    inputs = {"cells": torch.rand(1, 24, 40, 3 * CELL**2), "ratios": torch.rand(1, 1, 24, 40)}
    free = {"cells": [1, 2], "ratios": [2, 3]}
    _export("plain", _Stage(partial(_restore, None)), inputs | scalars, ["levels"], free)
    for mode in Mode:
        _export(mode, _Stage(_restore, model.restorer(mode)), inputs | scalars, ["levels"], free)
    inputs = {"original": torch.rand(96), "enhanced": torch.rand(96)}
    free = {name: [0] for name in inputs}
    _export("blend", _Stage(forward.blend), inputs | scalars, ["mixed"], free)
    exported = {"architecture": model.architecture(), "shapes": shapes_of(model)}
    (GRAPHS / "architecture.json").write_text(json.dumps(exported) + "\n")


if __name__ == "__main__":
    main()
