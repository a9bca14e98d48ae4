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
from lowlight_cli.model.cells import first_green
from lowlight_cli.model.geometry import CELL, NOISE_SUBBANDS, SMOOTH_SIDE, THUMBNAIL
from lowlight_cli.model.measurements import Pooled
from lowlight_cli.model.network import Illumination, Model, Restorer
from lowlight_cli.model.pictures import in_order
from lowlight_cli.model.sampling import Positions
from lowlight_cli.model.tone import Tone
from lowlight_cli.runtime.compiled import SORTED
from lowlight_cli.runtime.graph import GRAPHS
from lowlight_cli.settings import Mode
from lowlight_cli.store.modules import shapes_of


def _expose(illumination: Illumination, *tensors: Tensor) -> Tone[Tensor]:
    """`forward.expose`, from where it has pooled and sorted."""
    count = len(Pooled._fields)
    return illumination.tone_of(Pooled(*tensors[:count]), *tensors[count:])


def _divide(
    planes: Tensor, white: Tensor, grid: Tensor, rows: Tensor, columns: Tensor, *fields: Tensor
) -> tuple[Tensor, Tensor]:
    """The reflectance of some rows, and each cell's ratio to the planes.

    `fields` are a tone's, then perhaps the map of smooth areas.
    """
    count = len(Tone._fields)
    tone, smooth = Tone(*fields[:count]), fields[count] if len(fields) > count else None
    at = Positions(rows, columns)
    reflectance, ratio = forward.divide_tile(planes * (1 / white), tone, grid, at, smooth)
    return reflectance, first_green(ratio)


def _restore(
    restorer: Restorer | None,
    cells: Tensor,
    ratios: Tensor,
    noise: Tensor,
    amount: Tensor,
    white: Tensor,
) -> Tensor:
    if restorer is not None:
        # As in training, the corrections alone. A processor without bfloat16 uses float32.
        with torch.autocast("cpu", torch.bfloat16, cache_enabled=False):
            cells = forward.restore_cells(restorer, cells, ratios, noise, amount)["restored"]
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
    """`free` names the dimensions of the inputs that are set when the graph is compiled."""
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
        found = forward.expose(model.illumination, thumbnail, torch.tensor(1.0))
        pooled = model.illumination.pool(thumbnail, torch.tensor(1.0))
        grid = forward.regions(thumbnail, torch.tensor(1.0))
    tone, scalars = found._asdict(), {"amount": torch.tensor(0.5), "white": torch.tensor(255.0)}

    inputs = {"thumbnail": thumbnail, "data_scale": torch.tensor(1.0)}
    _export("regions", _Stage(forward.regions), inputs, ["grid"], {})
    _export("pool", _Stage(Illumination.pool, model.illumination), inputs, list(Pooled._fields), {})
    ordered = {f"sorted_{name}": in_order(getattr(pooled, name)) for name in SORTED}
    inputs = pooled._asdict() | ordered | {"data_scale": torch.tensor(1.0)}
    _export("expose", _Stage(_expose, model.illumination), inputs, list(tone), {})
    inputs = {"planes": torch.rand(1, 3, 64, 192), "white": scalars["white"]}
    inputs |= {"grid": grid, "rows": torch.rand(64), "columns": torch.rand(192), **tone}
    free = {"planes": [2, 3], "rows": [0], "columns": [0]}
    _export("divide", _Stage(_divide), inputs, ["reflectance", "ratio"], free)
    inputs["smooth"] = torch.rand(1, 5, SMOOTH_SIDE, 192)
    _export("deband", _Stage(_divide), inputs, ["reflectance", "ratio"], free | {"smooth": [3]})
    inputs = {"cells": torch.rand(1, 24, 40, 3 * CELL**2), "ratios": torch.rand(1, 1, 24, 40)}
    inputs["noise"] = torch.rand(1, NOISE_SUBBANDS)
    free = {"cells": [1, 2], "ratios": [2, 3]}
    _export("plain", _Stage(partial(_restore, None)), inputs | scalars, ["levels"], free)
    for mode in Mode:
        _export(mode, _Stage(_restore, model.restorer(mode)), inputs | scalars, ["levels"], free)
    exported = {"architecture": model.architecture(), "shapes": shapes_of(model)}
    (GRAPHS / "architecture.json").write_text(json.dumps(exported) + "\n")


if __name__ == "__main__":
    main()
