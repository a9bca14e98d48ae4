"""Deciding whether an output may be written, and writing it."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from lowlight_cli.batch.plan import Plan
from lowlight_cli.batch.record import Origin, OutputState, Record, digest_of_file, is_taken
from lowlight_cli.errors import OutputError
from lowlight_cli.store.disk import atomic_write, remove_abandoned

_REPLACE = "pass --overwrite to replace it, or choose another folder with -o"
_KEPT = "even --overwrite leaves it, so move it away or choose another folder with -o"
_CONFLICTS = {
    OutputState.OTHER_SOURCE: f"was made from another source; {_REPLACE}",
    OutputState.OTHER_SETTINGS: f"was made with other settings; {_REPLACE}",
    OutputState.EDITED: f"has been changed since lowlight wrote it; {_KEPT}",
    OutputState.FOREIGN: f"exists and lowlight did not write it; {_KEPT}",
}


class Outputs:
    def __init__(self, plan: Plan, overwrite: bool) -> None:
        self._plan = plan
        self._overwrite = overwrite
        self._records: dict[Path, Record] = {}
        self._swept: set[Path] = set()
        self._lock = threading.Lock()

    def _record(self, folder: Path) -> Record:
        with self._lock:
            if folder not in self._records:
                self._records[folder] = Record(folder)
            return self._records[folder]

    def check(self, path: Path, origin: Origin) -> OutputState:
        """What is at a path. Raises if it is something that may be neither kept nor replaced."""
        if not is_taken(path):
            return OutputState.ABSENT
        if self._plan.is_input(path):
            raise OutputError(f"{path} is an input and is never replaced; choose another -o")
        state = self._record(path.parent).state(path, origin)
        is_replaceable = state in (OutputState.OTHER_SOURCE, OutputState.OTHER_SETTINGS)
        if state in _CONFLICTS and not (is_replaceable and self._overwrite):
            raise OutputError(f"{path} {_CONFLICTS[state]}")
        return state

    def is_due(self, state: OutputState) -> bool:
        """Whether a checked path has yet to be written."""
        if state == OutputState.EARLIER_MODEL:
            return self._overwrite
        return state != OutputState.CURRENT

    @contextmanager
    def writing(self, path: Path, origin: Origin, source: os.stat_result) -> Iterator[BinaryIO]:
        """A file that gets its source's modification time, and is as private as its source."""

        def enter(written: Path) -> None:
            self.check(path, origin)  # a stranger's file must not get a line
            self._record(path.parent).add(path.name, digest_of_file(written), origin)
            self.check(path, origin)  # another run may have taken the name meanwhile

        try:
            if path.parent not in self._swept:
                self._swept.add(path.parent)
                remove_abandoned(path.parent)
            with atomic_write(path, like=source, before_naming=enter) as file:
                yield file
        except OSError as error:
            raise OutputError(f"cannot write {path}: {error.strerror}; try another -o") from error
