"""What decides an output, as the digests that the record keeps."""

import json
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from lowlight_cli import __version__
from lowlight_cli.batch.record import Origin, digest
from lowlight_cli.settings import Settings
from lowlight_cli.store import scenes
from lowlight_cli.store.container import read_header
from lowlight_cli.store.disk import shipped
from lowlight_cli.store.migrations import settings_in_record_1


def _digest_of(*values: object) -> str:
    return digest(json.dumps(values, sort_keys=True).encode())


def _checksum(path: Path, kind: str) -> str:
    return str(read_header(path, kind)["checksum"])


@dataclass(frozen=True)
class Origins:
    """Keeps what the user chose apart from what came with lowlight, which an upgrade changes."""

    settings: Settings
    _options: dict[tuple, list[str]] = field(default_factory=dict)  # the digests, by encoding

    def of(self, source: str, *encoding: object, sidecar: bytes | None = None) -> Origin:
        """The origin of a picture, from its source's digest and the way that it is written.

        A sidecar counts with the model: a new rating makes a result dated, and not a conflict.
        """
        if encoding not in self._options:
            self._options[encoding] = [
                _digest_of(it, *encoding) for it in (self._chosen, self._in_version_1)
            ]
        options, in_version_1 = self._options[encoding]
        model = self._model if sidecar is None else _digest_of(self._model, digest(sidecar))
        return Origin(source, options, model, in_version_1)

    def settled(self) -> Origins:
        """With the weights and the scene read, for a machine that does not have those files."""
        _ = self._chosen, self._model, self._in_version_1  # each is cached
        return self

    @cached_property
    def _chosen(self) -> dict[str, Any]:
        """Defaults are left out, so that a later release can add settings."""
        defaults = vars(Settings())
        chosen = {key: it for key, it in vars(self.settings).items() if it != defaults[key]}
        if "weights" in chosen:
            chosen["weights"] = _checksum(Path(chosen["weights"]), "weights")
        if "scene" in chosen:
            entry = scenes.find(chosen["scene"])
            chosen["scene"] = entry.name if entry.built_in else _checksum(entry.path, "scene")
        return chosen

    @cached_property
    def _model(self) -> str:
        files = [(shipped("base"), "weights")] if self.settings.weights is None else []
        if self._chosen.get("scene") in scenes.BUILT_IN:
            files.append((shipped(self._chosen["scene"]), "scene"))
        return _digest_of(__version__, *(_checksum(*file) for file in files))

    @cached_property
    def _in_version_1(self) -> dict[str, Any]:
        return settings_in_record_1(self.settings)
