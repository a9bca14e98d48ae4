"""The container of weights, scenes and checkpoints: safetensors, a format version, a checksum."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from lowlight_cli.errors import WeightsError
from lowlight_cli.storage import atomic_write

FORMAT_VERSION = 1

Arrays = dict[str, np.ndarray]


def checksum(tensors: Arrays, description: str = "") -> str:
    """safetensors notices a truncated file, but not a flipped bit."""
    digest = hashlib.sha256(description.encode())
    for name, tensor in sorted(tensors.items()):
        digest.update(f"{name} torch.{tensor.dtype} {list(tensor.shape)}".encode())
        digest.update(tensor.tobytes())
    return digest.hexdigest()


def write_file(
    path: Path,
    kind: str,
    tensors: Arrays,
    details: Mapping[str, Any],
    *,
    private: bool = False,
    replace: bool = True,
) -> None:
    plain = {name: np.array(tensor, order="C") for name, tensor in tensors.items()}
    description = json.dumps({"kind": kind, "version": FORMAT_VERSION, **details})
    metadata = {"lowlight": description, "checksum": checksum(plain, description)}
    with atomic_write(path, private=private, replace=replace) as file:
        file.write(save(plain, metadata))


def read_file(path: Path, kind: str) -> tuple[Arrays, dict[str, Any]]:
    """The tensors and the details of a file of this kind, checked against its checksum."""
    if not path.is_file():
        raise WeightsError(f"{path}: no such {kind} file")
    try:
        with safe_open(path, framework="numpy") as file:
            metadata = file.metadata() or {}
            if "lowlight" not in metadata:
                raise WeightsError(f"{path} is not a lowlight {kind} file")
            details = json.loads(metadata["lowlight"])
            if details["version"] > FORMAT_VERSION:
                raise WeightsError(f"{path} was written by a newer lowlight; upgrade to read it")
            tensors = {name: file.get_tensor(name) for name in file.offset_keys()}
        if checksum(tensors, metadata["lowlight"]) != metadata["checksum"]:
            raise WeightsError(f"{path} is damaged: its checksum does not match; restore a copy")
    except (SafetensorError, ValueError, KeyError, TypeError) as error:
        raise WeightsError(f"{path} is damaged, or not a lowlight {kind} file ({error})") from error
    if details["kind"] != kind:
        raise WeightsError(f"{path} is a {details['kind']} file, where a {kind} file is needed")
    return tensors, details


def under(prefix: str, tensors: Arrays) -> Arrays:
    """The tensors whose names start with the prefix, without it."""
    return {k.removeprefix(prefix): v for k, v in tensors.items() if k.startswith(prefix)}
