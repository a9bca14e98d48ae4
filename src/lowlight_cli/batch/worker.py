"""From a job to its temporary results: the same on this machine and on a cluster's."""

import os
import stat
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from lowlight_cli.batch import budget
from lowlight_cli.batch.jobs import Job, Options, Outcome, failure
from lowlight_cli.batch.origins import Origins
from lowlight_cli.batch.outputs import Outputs, PendingResult, Written
from lowlight_cli.batch.reasons import why_left_alone
from lowlight_cli.batch.record import Origin, OutputState, digest, digest_of_file
from lowlight_cli.batch.review import reviewed
from lowlight_cli.batch.work import COMPARISON, enhance_file, memory_needed
from lowlight_cli.cores import shared_cores
from lowlight_cli.errors import LowlightError, OutputError, PhotoError
from lowlight_cli.photos.formats import opencv
from lowlight_cli.photos.names import MUXER_OF_EXTENSION, is_video_name
from lowlight_cli.photos.reading import codec, read_header
from lowlight_cli.photos.sidecar import read_sidecar
from lowlight_cli.video import extra as video

if TYPE_CHECKING:
    from lowlight_cli.enhancer import Enhancer

OutputFiles = dict[str | None, tuple[Path, Origin]]
"""A job's files by companion's label, in the order of naming; None is the result itself."""
OnFrames = Callable[[Path, int, int], None]
"""Told a clip, how many of its frames are done, and about how many it has."""


class Worker:
    """Thread-safe. It calls `start_loading` once a file is known to need the enhancer."""

    def __init__(
        self,
        get_enhancer: Callable[[], Enhancer],
        origins: Origins,
        options: Options,
        outputs: Outputs,
        on_frames: OnFrames = lambda *_: None,
        start_loading: Callable[[], object] = lambda: None,
    ) -> None:
        self._get_enhancer, self._start_loading = get_enhancer, start_loading
        self._origins, self._options = origins, options
        self._outputs, self._on_frames = outputs, on_frames
        self._cores = shared_cores()
        self._budget = budget.MemoryBudget(budget.memory_for(self._cores.count))
        self._last_needed_nothing = False  # a camera's day frames come in long runs
        self.stopped = threading.Event()
        opencv.use_calling_thread()

    def attempt(self, job: Job) -> PendingResult:
        start, files = time.perf_counter(), list[Written]()
        try:
            status = job.source.stat()
            if not stat.S_ISREG(status.st_mode):
                raise PhotoError("not a regular file; to read a pipe, use 'lowlight enhance -'")
            outcome = (self._clip if is_video_name(job.source) else self._photo)(job, status, files)
            self._check_stopped()
            return PendingResult(job, replace(outcome, seconds=time.perf_counter() - start), files)
        except Exception as error:
            outcome = failure(job.source, job.output, error, time.perf_counter() - start)
            PendingResult(job, outcome, files).discard()
            if isinstance(error, LowlightError) and not isinstance(error, PhotoError | OutputError):
                raise  # a scene, weights or a device that no file could use
            return PendingResult(job, outcome)

    def _check_stopped(self) -> None:
        if self.stopped.is_set():
            raise CancelledError

    def _targets(self, job: Job, data: bytes, sidecar: bytes | None, format: str) -> OutputFiles:
        options, origin = self._options, partial(self._origins.of, digest(data))
        targets: OutputFiles = {}
        if options.compare:
            targets[COMPARISON] = job.companion(COMPARISON, ".jpg"), origin(COMPARISON)
        for name in self._origins.settings.layer_names if options.layers else ():
            targets[name] = job.companion(name, ".png"), origin(name)
        encoding = format, options.quality, options.strip_metadata
        targets[None] = job.output, origin(*encoding, sidecar=sidecar)
        return targets

    def _due(self, job: Job, targets: OutputFiles) -> tuple[Outcome | None, list[str | None]]:
        """The outcome if nothing is to be written now, and else the labels of what is."""
        # The photo is checked first, so that a conflict names it and not a companion.
        checked = {label: self._outputs.check(*targets[label]) for label in reversed(targets)}
        due = [label for label in targets if self._outputs.is_due(checked[label][0])]
        state, why = checked[None]
        # A new model's companions would not show what an earlier model's result is.
        if not due or (state == OutputState.EARLIER_MODEL and None not in due):
            earlier = any(it == OutputState.EARLIER_MODEL for it, _ in checked.values())
            done = Outcome(job.source, job.output, "skipped", left_alone=why, earlier_model=earlier)
            return done, []
        if self._options.skip_unchanged and state == OutputState.ABSENT:
            record = self._outputs.record(job.output.parent)
            if why := record.left_alone(job.output.name, targets[None][1]):
                return Outcome(job.source, None, "skipped", left_alone=why), []
        return Outcome(job.source, job.output, "ok") if self._options.dry_run else None, due

    def _writes_nothing(self, job: Job, left_alone: str | None) -> bool:
        """A result that is there is replaced all the same, or it would pass for this run's."""
        return bool(left_alone and self._options.skip_unchanged and not job.output.exists())

    def _photo(self, job: Job, status: os.stat_result, files: list[Written]) -> Outcome:
        options = self._options
        with job.source.open("rb") as file:
            header = read_header(file, job.source)
        format = options.output_format(job.source, header.format)
        codec(format)  # a missing extra is known before any work is done
        self._start_loading()
        with self._budget.holding(memory_needed(header, options) + status.st_size):
            self._check_stopped()
            data = job.source.read_bytes()
            sidecar = None if options.strip_metadata else read_sidecar(job.source)
            targets = self._targets(job, data, sidecar, format)
            outcome, due = self._due(job, targets)
            if outcome:
                return self._with_review(outcome, data, job.output.read_bytes)
            with self._cores.idle:
                self._check_stopped()
                check_at_half_size = self._last_needed_nothing
                result = enhance_file(
                    data, job.source, self._get_enhancer, options, sidecar, check_at_half_size
                )
            self._last_needed_nothing = bool(result.left_alone)
            outcome = Outcome(job.source, job.output, "ok", left_alone=result.left_alone)
            if self._writes_nothing(job, result.left_alone):
                files.append(Written(*targets[None]))
                return replace(outcome, output=None)
            for label in due:
                self._check_stopped()
                content = result.companions[label] if label else result.picture
                with self._outputs.writing(targets[label][0], status) as written:
                    written.write(content)
                its_digest = targets[label][1].source if content is data else digest(content)
                files.append(Written(*targets[label], Path(written.name), its_digest))
            outcome = replace(outcome, dropped=result.dropped)
            return self._with_review(outcome, data, lambda: result.picture)

    def _with_review(self, outcome: Outcome, source: bytes, result: Callable[[], bytes]) -> Outcome:
        if not (self._options.review and outcome.output) or outcome.left_alone:
            return outcome
        # A result that cannot be measured is still good.
        with self._cores.idle, suppress(PhotoError, MemoryError, OSError):
            review = reviewed((source, outcome.source), (result(), outcome.output))
            return replace(outcome, review=review)
        return outcome

    def _clip(self, job: Job, status: os.stat_result, files: list[Written]) -> Outcome:
        options, clips = self._options, video.load("clips")
        own = clips.muxer_of(job.source)
        muxer = MUXER_OF_EXTENSION.get(options.extension_for(job.source) or "", own)
        self._start_loading()
        encoding = muxer, options.quality, options.strip_metadata
        origin = self._origins.of(digest_of_file(job.source), *encoding)
        if outcome := self._due(job, {None: (job.output, origin)})[0]:
            return outcome

        def progress(done: int, total: int) -> None:
            self._check_stopped()
            self._on_frames(job.source, done, total)

        with self._budget.holding(sys.maxsize):  # a clip keeps every core busy by itself
            model = self._get_enhancer().frame_enhancer()
            changed = clips.is_to_change(job.source, model, progress)
            why = None if changed else why_left_alone(self._origins.settings)
            if self._writes_nothing(job, why):
                files.append(Written(job.output, origin))
                return Outcome(job.source, None, "ok", left_alone=why)
            with self._outputs.writing(job.output, status) as written:
                dropped = clips.write_result(
                    job.source, written, changed, model, progress, *encoding
                )
        temporary = Path(written.name)
        files.append(Written(job.output, origin, temporary, digest_of_file(temporary)))
        return Outcome(job.source, job.output, "ok", left_alone=why, dropped=frozenset(dropped))
