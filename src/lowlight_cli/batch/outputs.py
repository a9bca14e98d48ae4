"""Deciding whether an output may be written, and writing it."""

import os
import stat
import threading
from pathlib import Path

from lowlight_cli.batch.plan import Plan
from lowlight_cli.batch.record import Origin, Record, Standing, is_taken
from lowlight_cli.errors import OutputError
from lowlight_cli.storage import atomic_write, remove_abandoned

_REPLACE = "pass --overwrite to replace it, or choose another folder with -o"
_KEPT = "even --overwrite leaves it, so move it away or choose another folder with -o"
_CONFLICTS = {
    Standing.OTHER_SOURCE: f"was made from another source; {_REPLACE}",
    Standing.OTHER_SETTINGS: f"was made with other settings; {_REPLACE}",
    Standing.EDITED: f"has been changed since lowlight wrote it; {_KEPT}",
    Standing.FOREIGN: f"exists and lowlight did not write it; {_KEPT}",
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

    def is_due(self, path: Path, origin: Origin) -> bool:
        """Whether a file has yet to be written. Raises if something else is in its place."""
        if not is_taken(path):
            return True
        if self._plan.is_input(path):
            raise OutputError(f"{path} is an input and is never replaced; choose another -o")
        standing = self._record(path.parent).standing(path, origin)
        is_replaceable = standing in (Standing.OTHER_SOURCE, Standing.OTHER_SETTINGS)
        if standing in _CONFLICTS and not (is_replaceable and self._overwrite):
            raise OutputError(f"{path} {_CONFLICTS[standing]}")
        return standing != Standing.CURRENT

    def write(self, path: Path, content: bytes, origin: Origin, source: os.stat_result) -> None:
        """Write a file with its source's modification time, and as private as its source."""
        private = not source.st_mode & (stat.S_IRGRP | stat.S_IROTH)
        times = (source.st_atime_ns, source.st_mtime_ns)
        try:
            if path.parent not in self._swept:
                self._swept.add(path.parent)
                remove_abandoned(path.parent)
            with atomic_write(path, private=private, times_ns=times) as file:
                file.write(content)
                self.is_due(path, origin)  # another program may have taken the name meanwhile
                self._record(path.parent).add(path.name, content, origin)
        except OSError as error:
            raise OutputError(f"cannot write {path}: {error.strerror}; try another -o") from error
