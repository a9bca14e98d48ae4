"""Runs a batch on this machine: threads that each take one file, within a memory budget."""

import os
import shutil
import stat
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path

from lowlight_cli.batch.jobs import Job, Options, Outcome, failure
from lowlight_cli.batch.loading import LazyEnhancer
from lowlight_cli.batch.origins import Origins
from lowlight_cli.batch.outputs import Outputs
from lowlight_cli.batch.plan import Plan
from lowlight_cli.batch.record import Origin, OutputState, digest, digest_of_file
from lowlight_cli.batch.work import COMPARISON, enhance_file, memory_needed
from lowlight_cli.cores import usable_cores
from lowlight_cli.errors import LowlightError, OutputError, PhotoError
from lowlight_cli.photos.formats import opencv
from lowlight_cli.photos.names import MUXER_OF_EXTENSION, is_video_name
from lowlight_cli.photos.reading import codec, read_header
from lowlight_cli.photos.sidecar import read_sidecar
from lowlight_cli.video import extra as video

_MB = 1 << 20

Targets = dict[str | None, tuple[Path, Origin]]
OnFrames = Callable[[Path, int, int], None]
"""Told a clip, how many of its frames are done, and about how many it has."""


def limits(cores: int) -> tuple[int, int]:
    """How many files may be under way, and how many bytes they may hold together.

    A worker is always either in a codec or waiting on the model's own threads, so one a core
    keeps every core busy, and on a GPU gives all the cores to the codecs.
    """
    return min(max(cores, 2), 32), min(max(cores, 2) * 200 * _MB, 3072 * _MB)


class MemoryBudget:
    """Admits work in turn while it fits. Work larger than the whole budget runs alone."""

    def __init__(self, total: int) -> None:
        self._total = self._free = total
        self._turn = threading.Lock()
        self._freed = threading.Condition()

    @contextmanager
    def holding(self, amount: int) -> Iterator[None]:
        amount = min(amount, self._total)
        with self._turn, self._freed:
            self._freed.wait_for(lambda: self._free >= amount)
            self._free -= amount
        try:
            yield
        finally:
            with self._freed:
                self._free += amount
                self._freed.notify()


class Batch:
    def __init__(
        self,
        plan: Plan,
        enhancer: LazyEnhancer,
        options: Options,
        on_frames: OnFrames = lambda *_: None,
    ) -> None:
        self._on_frames = on_frames
        self._jobs, self._enhancer, self._options = plan.jobs, enhancer, options
        self._origins = Origins(enhancer.settings)
        self._outputs = Outputs(plan, options.overwrite)
        self._workers, memory = limits(usable_cores())
        self._budget, self._cores = MemoryBudget(memory), threading.Semaphore(self._workers)
        self._stopped = threading.Event()
        self._under_way: set[Future[Outcome]] = set()

    def run(self) -> Iterator[Outcome]:
        """Each job's outcome, in the plan's order. One file's failure does not stop the rest."""
        jobs, unreported = iter(self._jobs), deque[Future[Outcome]]()
        opencv.use_calling_thread()
        # Twice as many threads as may compute, so that no core waits for the disk.
        pool = ThreadPoolExecutor(2 * self._workers, "lowlight-file")
        try:
            while True:
                for job in islice(jobs, 3 * self._workers - len(self._under_way)):
                    unreported.append(pool.submit(self._attempt, job))
                    self._under_way.add(unreported[-1])
                if not unreported:
                    return self._enhancer.wait()
                self._under_way = wait(self._under_way, return_when=FIRST_COMPLETED).not_done
                self._enhancer.notices()  # a model that failed to load ends the run, not one file
                while unreported and unreported[0].done():
                    yield unreported.popleft().result()
        finally:
            self._stopped.set()
            pool.shutdown(wait=False, cancel_futures=True)

    def stop(self, patience: float) -> bool:
        """Begin no more writes. False if some worker is still busy after that many seconds."""
        self._stopped.set()
        return not wait([job for job in self._under_way if not job.cancel()], patience).not_done

    def _check_stopped(self) -> None:
        if self._stopped.is_set():
            raise CancelledError

    def _attempt(self, job: Job) -> Outcome:
        start = time.perf_counter()
        try:
            return replace(self._process(job), seconds=time.perf_counter() - start)
        except Exception as error:
            if isinstance(error, LowlightError) and not isinstance(error, PhotoError | OutputError):
                raise  # a scene, weights or a device that no file could use
            return failure(job.source, job.output, error, time.perf_counter() - start)

    def _targets(self, job: Job, data: bytes, sidecar: bytes | None, format: str) -> Targets:
        """A job's files by companion's label, in the order of writing; None is the photo itself."""
        options, origin = self._options, partial(self._origins.of, digest(data))
        targets: Targets = {}
        if options.compare:
            targets[COMPARISON] = job.companion(COMPARISON, ".jpg"), origin(COMPARISON)
        for name in self._enhancer.settings.layer_names if options.layers else ():
            targets[name] = job.companion(name, ".png"), origin(name)
        encoding = format, options.quality, options.strip_metadata
        targets[None] = job.output, origin(*encoding, sidecar=sidecar)
        return targets

    def _outcome_without_work(
        self, job: Job, targets: Targets
    ) -> tuple[Outcome | None, list[str | None]]:
        """The outcome if nothing is to be written now, and else the labels of what is."""
        # The photo is checked first, so that a conflict names it and not a companion.
        states = {label: self._outputs.check(*targets[label]) for label in reversed(targets)}
        due = [label for label in targets if self._outputs.is_due(states[label])]
        # A new model's companions would not show what an earlier model's result is.
        if not due or (states[None] == OutputState.EARLIER_MODEL and None not in due):
            earlier = OutputState.EARLIER_MODEL in states.values()
            return Outcome(job.source, job.output, "skipped", earlier_model=earlier), []
        return Outcome(job.source, job.output, "ok") if self._options.dry_run else None, due

    def _process(self, job: Job) -> Outcome:
        status = job.source.stat()
        if not stat.S_ISREG(status.st_mode):
            raise PhotoError("not a regular file; to read a pipe, use 'lowlight enhance -'")
        return (self._clip if is_video_name(job.source) else self._photo)(job, status)

    def _photo(self, job: Job, status: os.stat_result) -> Outcome:
        options = self._options
        with job.source.open("rb") as file:
            header = read_header(file, job.source)
        format = options.output_format(job.source, header.format)
        codec(format)  # a missing extra is known before any work is done
        self._enhancer.start_loading()
        with self._budget.holding(memory_needed(header, options) + status.st_size):
            self._check_stopped()
            data = job.source.read_bytes()
            sidecar = None if options.strip_metadata else read_sidecar(job.source)
            targets = self._targets(job, data, sidecar, format)
            outcome, due = self._outcome_without_work(job, targets)
            if outcome:
                return outcome
            with self._cores:
                self._check_stopped()
                result = enhance_file(data, job.source, self._enhancer.get, options, sidecar)
            for label in due:
                self._check_stopped()
                with self._outputs.writing(*targets[label], status) as written:
                    written.write(result.companions[label] if label else result.picture)
        return Outcome(
            job.source, job.output, "ok", unchanged=result.unchanged, dropped=result.dropped
        )

    def _clip(self, job: Job, status: os.stat_result) -> Outcome:
        options, clips = self._options, video.load("clips")
        own = clips.muxer_of(job.source)
        muxer = MUXER_OF_EXTENSION.get(options.extension_for(job.source) or "", own)
        self._enhancer.start_loading()
        encoding = muxer, options.quality, options.strip_metadata
        origin = self._origins.of(digest_of_file(job.source), *encoding)
        if outcome := self._outcome_without_work(job, {None: (job.output, origin)})[0]:
            return outcome

        def progress(done: int, total: int) -> None:
            self._check_stopped()
            self._on_frames(job.source, done, total)

        with self._budget.holding(sys.maxsize):  # a clip keeps every core busy by itself
            model, dropped = self._enhancer.get().video_model(), set()
            unchanged = not clips.is_to_change(job.source, model, progress)
            with self._outputs.writing(job.output, origin, status) as written:
                if unchanged and muxer == own and not options.strip_metadata:
                    with job.source.open("rb") as file:
                        shutil.copyfileobj(file, written)
                else:
                    dropped = clips.write_clip(
                        job.source, Path(written.name), muxer, model, progress, *encoding[1:]
                    )
        return Outcome(
            job.source, job.output, "ok", unchanged=unchanged, dropped=frozenset(dropped)
        )
