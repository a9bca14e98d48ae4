"""Deciding whether an output may be written, and putting it in place.

A worker writes results as unnamed files. The process that runs the batch enters them in the record
and names them, so a worker can die at any moment, and no two machines append to one record.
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
from lowlight_cli.store.disk import remove_abandoned, unnamed_file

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
    unnamed: Path | None = None  # None if there is only a line to enter
    content: str = ""  # its digest


class Work(NamedTuple):
    job: Job
    outcome: Outcome  # once the files have their names
    files: Sequence[Written] = ()

    def discard(self) -> None:
        for file in self.files:
            if file.unnamed:
                file.unnamed.unlink(missing_ok=True)


@contextmanager
def _writing_to(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OutputError(f"cannot write {path}: {error.strerror}; try another -o") from error


class Outputs:
    def __init__(
        self, overwrite: bool, is_input: Callable[[Path], bool] = lambda _: False, mark: str = ""
    ) -> None:
        """`mark` goes into the names of unnamed files."""
        self._overwrite, self._is_input, self._mark = overwrite, is_input, mark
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
        """An unnamed file that has its source's modification time, and is as private."""
        with _writing_to(path), unnamed_file(path.parent, like=source, mark=self._mark) as file:
            yield file

    def finish(self, works: Sequence[Work]) -> list[Outcome]:
        """Enter the works' files in the record, with one write for each folder, and name them."""
        outcomes = [work.outcome for work in works]
        by_folder: dict[Path, list[int]] = defaultdict(list)

        @contextmanager
        def failing(*indices: int) -> Iterator[None]:
            try:
                with _writing_to(works[indices[0]].job.output):
                    yield
            except OutputError as error:
                for index in indices:
                    job, outcome, _ = works[index]
                    outcomes[index] = failure(job.source, job.output, error, outcome.seconds)
                    works[index].discard()

        for index, work in enumerate(works):
            with failing(index):
                for file in work.files:  # a stranger's file must not get a line
                    self.check(file.path, file.origin)
                if work.files:
                    by_folder[work.job.output.parent].append(index)
        for folder, indices in by_folder.items():
            with failing(*indices):
                self._enter(folder, [works[index] for index in indices])
                for index in indices:
                    with failing(index):
                        self._name(works[index])
        return outcomes

    def _enter(self, folder: Path, works: list[Work]) -> None:
        if folder not in self._swept:
            self._swept.add(folder)
            remove_abandoned(folder)
        self.record(folder).add(
            Line.of(file.path.name, file.content, file.origin, work.outcome.left_alone)
            for work in works
            for file in work.files
        )

    def _name(self, work: Work) -> None:
        for file in work.files:
            if file.unnamed:
                self.check(file.path, file.origin)  # another run may have taken the name meanwhile
                file.unnamed.replace(file.path)
