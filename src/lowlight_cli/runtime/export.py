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
from lowlight_cli.model.geometry import CELL, NOISE_BANDS, SMOOTH_SIDE, THUMBNAIL
from lowlight_cli.model.network import Illumination, Model, Restorer
from lowlight_cli.model.sampling import Positions
from lowlight_cli.model.tone import Tone
from lowlight_cli.runtime.compiled import CHUNK
from lowlight_cli.runtime.graph import GRAPHS
from lowlight_cli.settings import Mode
from lowlight_cli.store.modules import shapes_of


def _expose(
    illumination: Illumination, thumbnail: Tensor, frame: Tensor, scale: Tensor
) -> tuple[Tensor, ...]:
    tone, grid = forward.expose(illumination, thumbnail, frame, scale)
    return *tone, grid


def _interleave(first: Tensor, second: Tensor) -> Tensor:
    """`torch.stack([first, second], -1)` as a matrix product, which OpenVINO does far sooner."""
    sources = torch.arange(2 * CELL**2).view(2, -1).T.flatten()
    shuffle = (torch.arange(2 * CELL**2)[:, None] == sources).float().split(CELL**2)
    both = first.view(-1, CELL**2) @ shuffle[0] + second.view(-1, CELL**2) @ shuffle[1]
    return both.view(*first.shape, 2)


def _divide(
    planes: Tensor, white: Tensor, grid: Tensor, rows: Tensor, columns: Tensor, *fields: Tensor
) -> tuple[Tensor, Tensor]:
    """The reflectance of a row of cells, and its ratio to the planes.

    `rows` and `columns` give each cell's four positions. `fields` are a tone's, then perhaps
    the map of smooth areas.
    """
    pixels, lines = torch.arange(CELL**2), torch.arange(CELL)[:, None]
    # As matrix products, since OpenVINO is slow to broadcast.
    rows = (rows @ (pixels // CELL == lines).float()).view(1, 1, 1, -1)
    columns = (columns @ (pixels % CELL == lines).float()).view(1, 1, 1, -1)
    tone, smooth = Tone(*fields[: len(Tone._fields)]), (*fields, None)[len(Tone._fields)]
    at = Positions(rows, columns, _interleave)
    reflectance, ratio = forward.divide_tile(planes * (1 / white), tone, grid, at, smooth)
    return reflectance.view(3, -1, CELL**2).transpose(0, 1), ratio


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
        found, grid = forward.expose(model.illumination, thumbnail, thumbnail, torch.tensor(1.0))
    tone, scalars = found._asdict(), {"amount": torch.tensor(0.5), "white": torch.tensor(255.0)}

    inputs = {"thumbnail": thumbnail, "frame": thumbnail.clone(), "data_scale": torch.tensor(1.0)}
    _export("expose", _Stage(_expose, model.illumination), inputs, [*tone, "grid"], {})
    inputs = {"frame": thumbnail, "data_scale": torch.tensor(1.0)}
    _export("regions", _Stage(forward.regions), inputs, ["grid"], {})
    inputs = {"planes": torch.rand(1, 3, 1, CHUNK * CELL**2), "white": scalars["white"]}
    inputs |= {"grid": grid, "rows": torch.rand(CHUNK, CELL)}
    inputs |= {"columns": torch.rand(CHUNK, CELL), **tone}
    _export("divide", _Stage(_divide), inputs, ["cells", "ratio"], {})
    inputs["smooth"] = torch.rand(1, 5, SMOOTH_SIDE, SMOOTH_SIDE)
    _export("deband", _Stage(_divide), inputs, ["cells", "ratio"], {})
    inputs = {"cells": torch.rand(1, 24, 40, 3 * CELL**2), "ratios": torch.rand(1, 1, 24, 40)}
    inputs["noise"] = torch.rand(1, NOISE_BANDS)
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
