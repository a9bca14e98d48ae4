"""The hidden record, in each output folder, of what lowlight wrote there and from what."""

import hashlib
import json
import threading
from collections.abc import Callable
from contextlib import suppress
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple

RECORD_NAME = ".lowlight-record.jsonl"


class Origin(NamedTuple):
    """Digests of everything that decides an output."""

    source: str
    options: str
    model: str
    in_version_1: Callable[[], str]  # the one digest that version 1 kept for options and model


class Line(NamedTuple):
    name: str
    content: str
    source: str
    options: str
    model: str | None = None  # None in a line of version 1

    def has_options_of(self, origin: Origin) -> bool:
        return self.options == (origin.options if self.model else origin.in_version_1())


class OutputState(Enum):
    """What is at an output's path, compared with what a run would put there."""

    ABSENT = auto()
    CURRENT = auto()
    EARLIER_MODEL = auto()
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
        self._lines: dict[str, list[Line]] = {}
        with suppress(FileNotFoundError, NotADirectoryError), self._path.open("rb") as file:
            for text in file:
                with suppress(ValueError, TypeError):  # a line torn by a kill or a full disk
                    line = Line(*json.loads(text))
                    self._lines.setdefault(line.name, []).append(line)

    def __contains__(self, name: str) -> bool:
        return name in self._lines

    def add(self, name: str, content: bytes, origin: Origin) -> None:
        line = Line(name, digest(content), origin.source, origin.options, origin.model)
        with self._lock, self._path.open("a", encoding="ascii") as file:
            file.write("\n" + json.dumps(line))

    def state(self, path: Path, origin: Origin) -> OutputState:
        """What is at a path, by the record as it was when this run opened it."""
        if not is_taken(path):
            return OutputState.ABSENT
        if path.name not in self or path.is_symlink() or not path.is_file():
            return OutputState.FOREIGN
        content = digest(path.read_bytes())
        if not (lines := [line for line in self._lines[path.name] if line.content == content]):
            return OutputState.EDITED
        if not (lines := [line for line in lines if line.source == origin.source]):
            return OutputState.OTHER_SOURCE
        if not (models := {line.model for line in lines if line.has_options_of(origin)}):
            return OutputState.OTHER_SETTINGS
        return OutputState.CURRENT if origin.model in models else OutputState.EARLIER_MODEL


def is_taken(path: Path) -> bool:
    """Whether anything has this name, a dangling link included."""
    return path.is_symlink() or path.exists()
