"""The hidden record, in each output folder, of what lowlight wrote there and from what."""

import hashlib
import json
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from enum import Enum, auto
from io import BufferedReader
from itertools import count, takewhile
from pathlib import Path
from typing import NamedTuple

from lowlight_cli.store.disk import flush_to_disk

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


def _file_digest(file: BufferedReader) -> str:
    return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def digest_of_file(path: Path) -> str:
    with path.open("rb") as file:
        return _file_digest(file)


class Record:
    """An append-only list of name, content digest and origin.

    A line is on the disk before its file takes its name, and a file is recognised by its content,
    so the record is right wherever a run is killed. It holds no paths: it gets shared with the
    folder. A user who may not write to it continues it in a further file.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._lock = threading.Lock()
        self._lines: dict[str, set[Line]] = {}
        self._read_to: dict[Path, int] = {}
        self._catch_up()

    def _files(self) -> Iterator[Path]:
        yield self._folder / RECORD_NAME
        yield from (self._folder / RECORD_NAME.replace(".j", f"-{n}.j") for n in count(2))

    def _catch_up(self) -> None:
        """Read what was added since the last time, by this run or another."""
        with self._lock:
            for path in takewhile(os.path.exists, self._files()):
                with suppress(PermissionError), path.open("rb") as file:
                    position = file.seek(self._read_to.get(path, 0))
                    for text in file:
                        position += len(text)
                        with suppress(
                            ValueError, TypeError
                        ):  # a line torn by a kill, or unfinished
                            line = Line(*json.loads(text.strip(b"\0\n")))
                            self._lines.setdefault(line.name, set()).add(line)
                            self._read_to[path] = position

    def add(self, name: str, content: str, origin: Origin) -> None:
        line = Line(name, content, origin.source, origin.options, origin.model)
        for path in self._files():
            try:
                with path.open("ab") as file:
                    file.write(b"\n" + json.dumps(line).encode())
                    return flush_to_disk(file)
            except PermissionError:
                if not path.exists():
                    raise

    def lists(self, path: Path) -> bool:
        """Whether a file is a result, or the blank that a power cut has left of one."""
        with suppress(OSError):
            if path.name in self._lines and path.is_file():
                with path.open("rb") as file:
                    return _is_blank(path) or bool(self._lines_for(path.name, file))
        return False

    def _lines_for(self, name: str, file: BufferedReader) -> list[Line]:
        content = _file_digest(file)
        with self._lock:
            return [line for line in self._lines[name] if line.content == content]

    def state(self, path: Path, origin: Origin) -> OutputState:
        if not is_taken(path):
            return OutputState.ABSENT
        if path.is_symlink() or not path.is_file():
            return OutputState.FOREIGN
        if _is_blank(path):
            return OutputState.ABSENT
        with path.open("rb") as file:  # held, since another run may replace it meanwhile
            self._catch_up()
            if path.name not in self._lines:
                return OutputState.FOREIGN
            lines = self._lines_for(path.name, file)
        if not lines:
            return OutputState.EDITED
        if not (lines := [line for line in lines if line.source == origin.source]):
            return OutputState.OTHER_SOURCE
        if not (models := {line.model for line in lines if line.has_options_of(origin)}):
            return OutputState.OTHER_SETTINGS
        return OutputState.CURRENT if origin.model in models else OutputState.EARLIER_MODEL


def _is_blank(path: Path) -> bool:
    """Empty or all zeros, so that nothing is lost by replacing it."""
    with path.open("rb") as file:
        return not any(part.strip(b"\0") for part in iter(lambda: file.read(1 << 16), b""))


def is_taken(path: Path) -> bool:
    """Whether anything has this name, a dangling link included."""
    return path.is_symlink() or path.exists()
