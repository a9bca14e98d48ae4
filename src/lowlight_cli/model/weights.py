"""Weights files: a whole `Model` with its architecture."""

from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any

from torch import nn

from lowlight_cli.errors import WeightsError
from lowlight_cli.model.files import checksum, read_file, write_file
from lowlight_cli.model.network import Model


def shipped(name: str) -> Path:
    """A file of the repository's `weights/` folder, which installs as part of the package."""
    return Path(str(files("lowlight_cli.weights") / f"{name}.safetensors"))


def fingerprint(module: nn.Module) -> str:
    return checksum(module.state_dict())[:16]


def save_weights(model: Model, path: Path, notes: Mapping[str, Any]) -> None:
    write_file(path, "weights", model.state_dict(), {"architecture": model.architecture(), **notes})


def load_weights(path: Path | None = None) -> Model:
    """The model in a weights file, or the shipped one; on the CPU and ready for inference."""
    path = path or shipped("base")
    tensors, details = read_file(path, "weights")
    if not all(tensor.isfinite().all() for tensor in tensors.values()):
        raise WeightsError(f"{path} holds values that are not finite; its training diverged")
    try:
        model = Model.from_architecture(details["architecture"])
        model.load_state_dict(tensors)
    except (KeyError, TypeError, ValueError, RuntimeError) as error:
        raise WeightsError(f"{path} does not match the architecture that it states") from error
    return model.eval()
