"""Between weights files and a torch `Model`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from lowlight_cli.errors import WeightsError
from lowlight_cli.model.files import Arrays, write_file
from lowlight_cli.model.network import Model
from lowlight_cli.model.stored import StoredWeights, fingerprint_of, read_weights


def as_arrays(tensors: Mapping[str, Tensor]) -> Arrays:
    return {name: tensor.numpy(force=True) for name, tensor in tensors.items()}


def as_tensors(arrays: Arrays) -> dict[str, Tensor]:
    return {name: torch.from_numpy(array) for name, array in arrays.items()}


def fingerprint(module: nn.Module) -> str:
    return fingerprint_of(as_arrays(module.state_dict()))


def save_weights(model: Model, path: Path, notes: Mapping[str, Any]) -> None:
    details = {"architecture": model.architecture(), **notes}
    write_file(path, "weights", as_arrays(model.state_dict()), details)


def build_model(weights: StoredWeights) -> Model:
    """On the CPU and ready for inference."""
    try:
        model = Model.from_architecture(weights.architecture)
        model.load_state_dict(as_tensors(weights.arrays))
    except (KeyError, TypeError, ValueError, RuntimeError) as error:
        raise WeightsError(
            f"{weights.path} does not match the architecture that it states"
        ) from error
    return model.eval()


def load_weights(path: Path | None = None) -> Model:
    """The model in a weights file, or the shipped one."""
    return build_model(read_weights(path))
