"""Running `lowlight enhance` and showing how it goes."""

import os
import sys
import time
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr
from itertools import chain
from pathlib import Path

import typer

from lowlight_cli.batch.inputs import find_inputs
from lowlight_cli.batch.jobs import Options, Outcome
from lowlight_cli.batch.loading import LazyEnhancer
from lowlight_cli.batch.local import Batch
from lowlight_cli.batch.plan import plan_outputs
from lowlight_cli.batch.work import enhance_file
from lowlight_cli.cli.console import printable, progress_bar, show, show_json, tell
from lowlight_cli.errors import PhotoError, UsageError
from lowlight_cli.photos.names import is_video_name

_INTERRUPTED = 130


@contextmanager
def _codecs_muted() -> Iterator[None]:
    """Drop what codecs print, such as libjpeg's remarks, which name no file."""
    warnings.filterwarnings("ignore", module=r"PIL\.")
    original = sys.__stderr__
    if original is None or original is not sys.stderr:
        yield
        return
    # It stays open: a library imported meanwhile may keep it for its log.
    terminal = os.fdopen(os.dup(2), "w", 1, original.encoding, original.errors, closefd=False)
    with Path(os.devnull).open("wb") as nowhere, redirect_stderr(terminal):
        os.dup2(nowhere.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(terminal.fileno(), 2)


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _passed_over(counts: Counter[str]) -> str:
    listed = ", ".join(_counted(count, kind) for kind, count in (+counts).most_common())
    hints = {"subfolder": "-r enters subfolders", "video": "--videos takes videos"}
    advice = ", ".join(hint for kind, hint in hints.items() if counts[kind])
    return f"passed over {listed}" + (f" ({advice})" if advice else "")


class _Report:
    """Shows each outcome as it comes, and adds them up."""

    def __init__(self, dry_run: bool, as_json: bool, quiet: bool) -> None:
        self._dry_run, self._as_json, self._quiet = dry_run, as_json, quiet
        self._start = time.perf_counter()
        self._dropped = Counter[str]()
        self._folders: set[Path] = set()
        self._told: set[str] = set()
        self.counts = Counter[str]()

    def notice(self, message: str) -> None:
        if not self._quiet and message not in self._told:
            self._told.add(message)
            tell(message, style="yellow")

    def add(self, outcome: Outcome) -> None:
        self.counts["unchanged" if outcome.unchanged else outcome.status] += 1
        self.counts["earlier model"] += outcome.earlier_model
        self._dropped.update(outcome.dropped)
        if outcome.error:
            tell(f"error: {outcome.error}", style="red")
        elif outcome.output:
            self._folders.add(outcome.output.parent)
        if self._as_json:
            show_json(
                {
                    "input": outcome.source,
                    "output": outcome.output,
                    "status": outcome.status,
                    "error": outcome.error,
                    "seconds": round(outcome.seconds, 3),
                }
            )
        elif self._dry_run and not self._quiet and not outcome.error:
            done = " (already done)" if outcome.status == "skipped" else ""
            show(f"{outcome.source} -> {outcome.output}{done}")

    def summarise(self, passed_over: Counter[str]) -> None:
        wording = {
            "ok": "to enhance" if self._dry_run else "enhanced",
            "unchanged": "needed nothing",
            "skipped": "skipped (already done)",
            "failed": "failed",
        }
        done = [f"{self.counts[k]:,} {words}" for k, words in wording.items() if self.counts[k]]
        parts = [
            f"{', '.join(done) or 'nothing done'} in {time.perf_counter() - self._start:.1f} s"
        ]
        if self._folders:
            several = len(self._folders) > 1
            place = _counted(len(self._folders), "folder") if several else min(self._folders)
            parts[0] += f" -> {place}"
        if earlier := self.counts["earlier model"]:
            parts.append(f"{earlier:,} from an earlier model or sidecar (--overwrite redoes those)")
        if +passed_over:
            parts.append(_passed_over(passed_over))
        if self._dropped:
            losses = (f"{what} from {count:,}" for what, count in sorted(self._dropped.items()))
            parts.append(f"dropped {', '.join(losses)}")
        if not self._quiet:
            tell("; ".join(parts))


def enhance_files(
    paths: list[Path],
    recursive: bool,
    videos: bool,
    enhancer: LazyEnhancer,
    options: Options,
    as_json: bool,
    quiet: bool,
) -> None:
    report = _Report(options.dry_run, as_json, quiet)
    inputs = find_inputs(paths, recursive, options.folder, videos)
    if not (inputs.photos or inputs.failures):
        others = f"; {_passed_over(inputs.passed_over)}" if +inputs.passed_over else ""
        raise PhotoError(f"no photos in {', '.join(map(str, paths[:3]))}{others}")
    plan = plan_outputs(inputs.photos, options)
    for job in plan.jobs:
        if job.renamed:
            report.notice(f"{job.source}: another input has its name, so it goes to {job.output}")
    if (options.compare or options.layers) and any(is_video_name(it.source) for it in plan.jobs):
        report.notice("--compare and --layers are for photos; videos get neither")
    bar = progress_bar(quiet or ((options.dry_run or as_json) and sys.stdout.isatty()))
    frames = bar.add_task("", visible=False)

    def on_frames(clip: Path, done: int, total: int) -> None:
        if done == 1:
            bar.reset(frames, description=f"{printable(clip.name)}, frames")
        bar.update(frames, completed=done, total=total, visible=done < total)

    batch = Batch(plan, enhancer, options, on_frames)
    try:
        with _codecs_muted(), bar:
            task = bar.add_task("Enhancing", total=len(plan.jobs) + len(inputs.failures))
            for outcome in chain(inputs.failures, batch.run()):
                for notice in enhancer.notices():
                    report.notice(notice)
                report.add(outcome)
                bar.advance(task)
    except KeyboardInterrupt:
        is_idle = batch.stop(patience=1)
        tell("interrupted; the same command resumes")
        if not is_idle:
            os._exit(_INTERRUPTED)  # Python would wait for the model to finish a large photo
        raise typer.Exit(_INTERRUPTED) from None
    report.summarise(inputs.passed_over)
    if report.counts["failed"]:
        raise typer.Exit(1)


def enhance_stream(enhancer: LazyEnhancer, options: Options, quiet: bool) -> None:
    if sys.stdin.isatty() or sys.stdout.isatty():
        raise UsageError("'-' needs both ends redirected: lowlight enhance - < in.jpg > out.jpg")
    try:
        with _codecs_muted():
            result = enhance_file(sys.stdin.buffer.read(), Path("-"), enhancer.get, options)
    except PhotoError as error:
        raise PhotoError(f"standard input: {error}") from error
    unwritten = memoryview(result.picture)
    while unwritten:  # unbuffered, a write may take only a part
        unwritten = unwritten[sys.stdout.buffer.write(unwritten) :]
    sys.stdout.buffer.flush()
    if not quiet:
        for message in [
            *enhancer.notices(),
            *(f"dropped {what}" for what in sorted(result.dropped)),
        ]:
            tell(message, style="yellow")
