"""A weights file as plain arrays, which is all that the CPU's runtime needs: no torch."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from lowlight_cli.errors import WeightsError
from lowlight_cli.store.container import Arrays, fingerprint_of, read_file, under, write_file
from lowlight_cli.store.disk import shipped
from lowlight_cli.store.migrations import migrate_weights
from lowlight_cli.store.scenes import CameraProfile

ILLUMINATION, HEAD = "illumination.", "illumination.head."  # the starts of their arrays' names


@dataclass
class StoredWeights:
    path: Path
    arrays: Arrays  # by their names in `Model`
    architecture: dict[str, Any]
    camera: CameraProfile
    as_stored: Arrays  # before any migration or scene, neither of which changes a fingerprint

    @cached_property
    def fingerprint(self) -> str:
        return fingerprint_of(self.as_stored)

    @cached_property
    def base(self) -> str:
        """The illumination network's fingerprint, by which a scene knows its weights."""
        return fingerprint_of(under(ILLUMINATION, self.as_stored))

    def restorer_fingerprints(self) -> dict[str, str]:
        modes = self.architecture["restorers"]
        return {mode: fingerprint_of(under(f"restorers.{mode}.", self.arrays)) for mode in modes}


def read_weights(path: Path | None = None) -> StoredWeights:
    """The weights in a file, or the shipped ones, in the current format."""
    path = path or shipped("base")
    arrays, details = read_file(path, "weights")
    if not all(np.isfinite(array).all() for array in arrays.values()):
        raise WeightsError(f"{path} holds values that are not finite; its training diverged")
    try:
        current, architecture = migrate_weights(dict(arrays), details)
        camera = CameraProfile.from_json(details.get("camera", {}))
    except (KeyError, TypeError, ValueError) as error:
        raise WeightsError(f"{path} does not match its architecture ({error})") from error
    return StoredWeights(path, current, architecture, camera, arrays)


def write_weights(path: Path, arrays: Arrays, architecture: dict[str, Any], **notes: Any) -> None:
    write_file(path, "weights", arrays, {"architecture": architecture, **notes})
