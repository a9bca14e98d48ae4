"""Deciding whether an output may be written, and putting it in place.

A worker writes temporary files. The process that runs the batch enters them in the record and
names them, so a worker can die at any moment, and no two machines append to one record.
"""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import BinaryIO, NamedTuple

from lowlight_cli.batch.jobs import Job, Outcome, failure
from lowlight_cli.batch.record import Line, Origin, OutputState, Record, is_taken
from lowlight_cli.errors import OutputError
from lowlight_cli.store.disk import remove_abandoned, temporary_file

_REPLACE = "pass --overwrite to replace it, or choose another folder with -o"
_KEPT = "even --overwrite leaves it, so move it away or choose another folder with -o"
_CONFLICTS = {
    OutputState.OTHER_SOURCE: f"was made from another source; {_REPLACE}",
    OutputState.OTHER_SETTINGS: f"was made with other settings; {_REPLACE}",
    OutputState.EDITED: f"has been changed since lowlight wrote it; {_KEPT}",
    OutputState.FOREIGN: f"exists and lowlight did not write it; {_KEPT}",
}


class Written(NamedTuple):
    """A result that awaits its name."""

    path: Path
    origin: Origin
    temporary: Path | None = None  # None if there is only a line to enter
    content: str = ""  # its digest


class PendingResult(NamedTuple):
    job: Job
    outcome: Outcome  # once the files have their names
    files: Sequence[Written] = ()

    def discard(self) -> None:
        for file in self.files:
            if file.temporary:
                file.temporary.unlink(missing_ok=True)


@contextmanager
def naming_write_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OutputError(f"cannot write {path}: {error.strerror}; try another -o") from error


class Outputs:
    def __init__(
        self, overwrite: bool, is_input: Callable[[Path], bool] = lambda _: False, run_id: str = ""
    ) -> None:
        """`run_id` goes into the names of temporary files."""
        self._overwrite, self._is_input, self._run_id = overwrite, is_input, run_id
        self.record = lru_cache(maxsize=16)(Record)
        self._swept: set[Path] = set()

    def refuse_input(self, path: Path) -> None:
        if self._is_input(path):
            raise OutputError(f"{path} is an input and is never replaced; choose another -o")

    def check(self, path: Path, origin: Origin) -> tuple[OutputState, str | None]:
        """`Record.state`. Raises if what is there may be neither kept nor replaced."""
        if not is_taken(path):
            return OutputState.ABSENT, None
        self.refuse_input(path)
        state, left_alone = self.record(path.parent).state(path, origin)
        is_replaceable = state in (OutputState.OTHER_SOURCE, OutputState.OTHER_SETTINGS)
        if state in _CONFLICTS and not (is_replaceable and self._overwrite):
            raise OutputError(f"{path} {_CONFLICTS[state]}")
        return state, left_alone

    def is_due(self, state: OutputState) -> bool:
        """Whether a checked path has yet to be written."""
        if state == OutputState.EARLIER_MODEL:
            return self._overwrite
        return state != OutputState.CURRENT

    @contextmanager
    def writing(self, path: Path, source: os.stat_result) -> Iterator[BinaryIO]:
        """A temporary file that has its source's modification time, and is as private."""
        if path.parent not in self._swept:  # first, since they may be what fills the disk
            self._swept.add(path.parent)
            remove_abandoned(path.parent)
        with (
            naming_write_errors(path),
            temporary_file(path.parent, like=source, run_id=self._run_id) as file,
        ):
            yield file

    def finish(self, results: Sequence[PendingResult]) -> list[Outcome]:
        """Enter the results' files in the record, with one write for each folder, and name them."""
        outcomes = [result.outcome for result in results]
        by_folder: dict[Path, list[int]] = defaultdict(list)

        @contextmanager
        def failing(*indices: int) -> Iterator[None]:
            try:
                with naming_write_errors(results[indices[0]].job.output):
                    yield
            except OutputError as error:
                for index in indices:
                    job, outcome, _ = results[index]
                    outcomes[index] = failure(job.source, job.output, error, outcome.seconds)
                    results[index].discard()

        for index, result in enumerate(results):
            with failing(index):
                for file in result.files:  # a stranger's file must not get a line
                    self.check(file.path, file.origin)
                if result.files:
                    by_folder[result.job.output.parent].append(index)
        for folder, indices in by_folder.items():
            with failing(*indices):
                self._enter(folder, [results[index] for index in indices])
                for index in indices:
                    with failing(index):
                        self._rename(results[index])
        return outcomes

    def _enter(self, folder: Path, results: list[PendingResult]) -> None:
        self.record(folder).add(
            Line.of(file.path.name, file.content, file.origin, result.outcome.left_alone)
            for result in results
            for file in result.files
        )

    def _rename(self, result: PendingResult) -> None:
        for file in result.files:
            if file.temporary:
                self.check(file.path, file.origin)  # another run may have taken the name meanwhile
                file.temporary.replace(file.path)
