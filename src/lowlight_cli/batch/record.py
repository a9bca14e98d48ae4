"""The hidden record, in each output folder, of what lowlight wrote there and from what."""

import hashlib
import json
import os
import threading
from collections.abc import Iterable, Iterator
from contextlib import suppress
from enum import Enum, auto
from io import BufferedReader
from itertools import count, takewhile
from pathlib import Path
from typing import NamedTuple

from lowlight_cli.batch.reasons import GOOD
from lowlight_cli.store.disk import flush_to_disk

RECORD_NAME = ".lowlight-record.jsonl"
_AFTER_NAME = b'", "'  # within a name, JSON escapes the quotes


class Origin(NamedTuple):
    """Digests of everything that decides an output."""

    source: str
    options: str
    model: str
    in_version_1: str  # the one digest that version 1 kept for options and model


class Line(NamedTuple):
    name: str
    content: str  # empty if nothing was written, since nothing was needed
    source: str
    options: str
    model: str | None = None  # None in a line of version 1
    left_alone: str | None = None  # why the source needed nothing

    @classmethod
    def of(cls, name: str, content: str, origin: Origin, left_alone: str | None) -> Line:
        return cls(name, content, origin.source, origin.options, origin.model, left_alone)

    def has_options_of(self, origin: Origin) -> bool:
        return self.options == (origin.options if self.model else origin.in_version_1)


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
        # Unparsed, and each under the start that holds its name: there may be a million.
        self._texts: dict[bytes, bytes] = {}
        self._read_to: dict[Path, int] | None = None

    def _files(self) -> Iterator[Path]:
        yield self._folder / RECORD_NAME
        yield from (self._folder / f".lowlight-record-{n}.jsonl" for n in count(2))

    def _catch_up(self) -> None:
        """Read what was added since the last time, by this run or another."""
        with self._lock:
            self._read_to = self._read_to or {}
            for path in takewhile(os.path.exists, self._files()):
                with suppress(PermissionError), path.open("rb") as file:
                    position = file.seek(self._read_to.get(path, 0))
                    for text in file:
                        position += len(text)
                        if (text := text.strip(b"\0\r\n ")).endswith(
                            b"]"
                        ):  # or torn, or unfinished
                            start, _, rest = text.partition(_AFTER_NAME)
                            self._texts[start] = self._texts.get(start, b"") + rest + b"\n"
                            self._read_to[path] = position

    def _lines(self, name: str) -> list[Line]:
        start, lines = json.dumps([name]).encode()[:-2], []
        for rest in self._texts.get(start, b"").splitlines():
            with suppress(ValueError, TypeError):
                lines.append(Line(*json.loads(start + _AFTER_NAME + rest)))
        return lines

    def add(self, lines: Iterable[Line]) -> None:
        text = "".join(f"\n{json.dumps(line)}" for line in lines).encode()
        self._folder.mkdir(parents=True, exist_ok=True)
        for path in self._files():
            try:
                with path.open("ab") as file:
                    file.write(text)
                    return flush_to_disk(file)
            except PermissionError:
                if not path.exists():
                    raise

    def lists(self, path: Path) -> bool:
        """Whether a file is a result, or the blank that a power cut has left of one."""
        with suppress(OSError):
            if self._read_to is None:
                self._catch_up()
            contents = self._texts and {line.content for line in self._lines(path.name)} - {""}
            if contents and path.is_file():
                return _is_blank(path) or digest_of_file(path) in contents
        return False

    def left_alone(self, name: str, origin: Origin) -> str | None:
        """Why this model, with these options, has found that the source needs nothing."""
        self._catch_up()
        same = origin.source, origin.options, origin.model
        lines = (it for it in self._lines(name) if (it.source, it.options, it.model) == same)
        return next((line.left_alone for line in lines), None)

    def state(self, path: Path, origin: Origin) -> tuple[OutputState, str | None]:
        """With the reason why the result that is there needed nothing, if so."""
        if not is_taken(path):
            return OutputState.ABSENT, None
        if path.is_symlink() or not path.is_file():
            return OutputState.FOREIGN, None
        if _is_blank(path):
            return OutputState.ABSENT, None
        with path.open("rb") as file:  # held, since another run may replace it meanwhile
            self._catch_up()
            if not (lines := [line for line in self._lines(path.name) if line.content]):
                return OutputState.FOREIGN, None
            content = _file_digest(file)
        if not (lines := [line for line in lines if line.content == content]):
            return OutputState.EDITED, None
        if not (lines := [line for line in lines if line.source == origin.source]):
            return OutputState.OTHER_SOURCE, None
        if not (lines := [line for line in lines if line.has_options_of(origin)]):
            return OutputState.OTHER_SETTINGS, None
        is_current = any(line.model == origin.model for line in lines)
        # Version 1 gave no reason, but its copies show.
        why = lines[-1].left_alone or (GOOD if content == origin.source else None)
        return OutputState.CURRENT if is_current else OutputState.EARLIER_MODEL, why


def _is_blank(path: Path) -> bool:
    """Empty or all zeros, so that nothing is lost by replacing it."""
    with path.open("rb") as file:
        return not any(part.strip(b"\0") for part in iter(lambda: file.read(1 << 16), b""))


def is_taken(path: Path) -> bool:
    """Whether anything has this name, a dangling link included."""
    return path.is_symlink() or path.exists()
