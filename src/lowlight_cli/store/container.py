"""The container of weights, scenes and checkpoints: safetensors, a format version, a checksum."""

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from lowlight_cli.errors import WeightsError
from lowlight_cli.store.disk import atomic_write

FORMAT_VERSION = 2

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


@contextmanager
def _opened(path: Path, kind: str) -> Iterator[tuple[Any, dict[str, Any]]]:
    """A file and its details. Whatever is amiss with it becomes a `WeightsError`."""
    if not path.is_file():
        raise WeightsError(f"{path}: no such {kind} file")
    try:
        with safe_open(path, framework="numpy") as file:
            if "lowlight" not in (metadata := file.metadata() or {}):
                raise WeightsError(f"{path} is not a lowlight {kind} file")
            details = json.loads(metadata["lowlight"])
            if details["version"] > FORMAT_VERSION:
                raise WeightsError(f"{path} was written by a newer lowlight; upgrade to read it")
            yield file, details
        if details["kind"] != kind:
            raise WeightsError(f"{path} is a {details['kind']} file, where a {kind} file is needed")
    except (SafetensorError, ValueError, KeyError, TypeError) as error:
        raise WeightsError(f"{path} is damaged, or not a lowlight {kind} file ({error})") from error


def read_file(path: Path, kind: str) -> tuple[Arrays, dict[str, Any]]:
    """The tensors and the details of a file of this kind as stored, checked by its checksum."""
    with _opened(path, kind) as (file, details):
        tensors = {name: file.get_tensor(name) for name in file.offset_keys()}
        if checksum(tensors, file.metadata()["lowlight"]) != file.metadata()["checksum"]:
            raise WeightsError(f"{path} is damaged: its checksum does not match; restore a copy")
    return tensors, details


def read_header(path: Path, kind: str) -> dict[str, Any]:
    """A file's details and its "checksum". That is quick, and blind to damage in the tensors."""
    with _opened(path, kind) as (file, details):
        return details | {"checksum": file.metadata()["checksum"]}


def fingerprint_of(tensors: Arrays) -> str:
    return checksum(tensors)[:16]


def require_shapes(path: Path, tensors: Arrays, shapes: Mapping[str, Sequence[int]]) -> None:
    """Refuse a file that lacks one of these tensors, has it in another shape, or has any more."""
    found = {
        name: list(tensor.shape) if tensor.dtype in (np.float32, np.int64) else None
        for name, tensor in tensors.items()
    }
    wanted = {name: list(shape) for name, shape in shapes.items()}
    if wrong := sorted(
        name for name in found | wanted if found.get(name, ()) != wanted.get(name, ())
    ):
        raise WeightsError(
            f"{path} does not match its architecture: {', '.join(wrong[:3])}"
            f"{' and more' if len(wrong) > 3 else ''} missing, unknown or wrongly shaped or typed"
        )


def under(prefix: str, tensors: Arrays) -> Arrays:
    """The tensors whose names start with the prefix, without it."""
    return {k.removeprefix(prefix): v for k, v in tensors.items() if k.startswith(prefix)}
