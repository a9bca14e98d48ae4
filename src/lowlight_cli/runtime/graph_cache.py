"""Compiled graphs on the disk, which load in half the time that compiling takes."""

import hashlib
import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from lowlight_cli.store.disk import atomic_write, cache_dir, remove_abandoned

MOST_KEPT = 128

Key = tuple[str | bytes, ...]
"""All that decides what is compiled."""


def _path(key: Key) -> Path:
    parts = (it.encode() if isinstance(it, str) else it for it in key)
    return cache_dir("graphs") / f"{hashlib.sha256(b'/'.join(parts)).hexdigest()[:32]}.blob"


def read(key: Key) -> tuple[Any, bytes] | None:
    """What was written, unless it is missing or damaged: OpenVINO would trust it blindly."""
    with suppress(OSError):
        content = _path(key).read_bytes()
        if content[:32] == hashlib.sha256(content[32:]).digest():
            notes, _, blob = content[32:].partition(b"\n")
            return json.loads(notes), blob
    return None


def write(key: Key, notes: object, blob: bytes) -> None:
    path, content = _path(key), json.dumps(notes).encode() + b"\n" + blob
    with suppress(OSError):  # without a cache, each run compiles
        with atomic_write(path, private=True) as file:
            file.write(hashlib.sha256(content).digest() + content)
        remove_abandoned(path.parent)
        by_age = sorted(path.parent.glob("*.blob"), key=lambda it: it.stat().st_mtime)
        for old in by_age[:-MOST_KEPT]:
            old.unlink()
