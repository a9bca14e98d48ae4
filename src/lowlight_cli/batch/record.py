"""The hidden record, in each output folder, of what lowlight wrote there and from what."""

import hashlib
import json
import threading
from contextlib import suppress
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple

RECORD_NAME = ".lowlight-record.jsonl"


class Origin(NamedTuple):
    """Digests of everything that decides an output."""

    source: str
    settings: str


class Standing(Enum):
    """What is at an output's path, compared with what a run would put there."""

    ABSENT = auto()
    CURRENT = auto()
    OTHER_SOURCE = auto()
    OTHER_SETTINGS = auto()
    EDITED = auto()
    FOREIGN = auto()


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


class Record:
    """An append-only list of name, content digest and origin.

    A line is added before its file takes its name, and a file is recognised by its content, so
    the record is right wherever a run is killed. It holds no paths: it gets shared with the folder.
    """

    def __init__(self, folder: Path) -> None:
        self._path = folder / RECORD_NAME
        self._lock = threading.Lock()
        self._origins: dict[str, list[tuple[str, Origin]]] = {}
        with suppress(FileNotFoundError, NotADirectoryError), self._path.open("rb") as lines:
            for line in lines:
                with suppress(ValueError, TypeError):  # a line torn by a kill or a full disk
                    name, content, source, settings = json.loads(line)
                    self._origins.setdefault(name, []).append((content, Origin(source, settings)))

    def __contains__(self, name: str) -> bool:
        return name in self._origins

    def add(self, name: str, content: bytes, origin: Origin) -> None:
        line = json.dumps([name, digest(content), *origin])
        with self._lock, self._path.open("a", encoding="ascii") as file:
            file.write("\n" + line)

    def standing(self, path: Path, origin: Origin) -> Standing:
        """How a path stands against the record as it was when this run opened it."""
        if not is_taken(path):
            return Standing.ABSENT
        if path.name not in self or path.is_symlink() or not path.is_file():
            return Standing.FOREIGN
        content = digest(path.read_bytes())
        origins = [known for written, known in self._origins[path.name] if written == content]
        if not origins:
            return Standing.EDITED
        if origin in origins:
            return Standing.CURRENT
        same_source = any(known.source == origin.source for known in origins)
        return Standing.OTHER_SETTINGS if same_source else Standing.OTHER_SOURCE


def is_taken(path: Path) -> bool:
    """Whether anything has this name, a dangling link included."""
    return path.is_symlink() or path.exists()
