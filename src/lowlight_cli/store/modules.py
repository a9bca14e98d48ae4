"""Between weights files and a torch `Model`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from lowlight_cli.errors import WeightsError
from lowlight_cli.model.network import Model
from lowlight_cli.store.container import Arrays, fingerprint_of, require_shapes
from lowlight_cli.store.weights import StoredWeights, read_weights, write_weights


def as_arrays(tensors: Mapping[str, Tensor]) -> Arrays:
    return {name: tensor.numpy(force=True) for name, tensor in tensors.items()}


def as_tensors(arrays: Arrays) -> dict[str, Tensor]:
    return {name: torch.from_numpy(array) for name, array in arrays.items()}


def fingerprint(module: nn.Module) -> str:
    return fingerprint_of(as_arrays(module.state_dict()))


def shapes_of(module: nn.Module) -> dict[str, list[int]]:
    return {name: list(tensor.shape) for name, tensor in module.state_dict().items()}


def save_weights(model: Model, path: Path, notes: Mapping[str, Any]) -> None:
    write_weights(path, as_arrays(model.state_dict()), model.architecture(), **notes)


def build_model(weights: StoredWeights) -> Model:
    """On the CPU and ready for inference."""
    try:
        model = Model.from_architecture(weights.architecture)
    except (KeyError, TypeError, ValueError, RuntimeError) as error:
        raise WeightsError(f"{weights.path} states an unknown architecture ({error})") from error
    require_shapes(weights.path, weights.arrays, shapes_of(model))
    model.load_state_dict(as_tensors(weights.arrays))
    return model.eval()


def load_weights(path: Path | None = None) -> Model:
    """The model in a weights file, or the shipped one."""
    return build_model(read_weights(path))
