"""Running `lowlight enhance`, on files or on a stream."""

import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager, redirect_stderr
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from lowlight_cli.batch.inputs import find_inputs
from lowlight_cli.batch.jobs import Options
from lowlight_cli.batch.loading import LazyEnhancer
from lowlight_cli.batch.local import LocalBatch
from lowlight_cli.batch.plan import Plan
from lowlight_cli.batch.work import enhance_file
from lowlight_cli.cli.console import printable, progress_bar, tell
from lowlight_cli.cli.outcomes import OutcomeLog, passed_over_in_words
from lowlight_cli.errors import PhotoError, UsageError
from lowlight_cli.photos.names import is_video_name

if TYPE_CHECKING:
    from lowlight_cli.batch.cluster import ClusterBatch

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


def _on_cluster(
    plan: Plan, enhancer: LazyEnhancer, options: Options, address: str, log: OutcomeLog
) -> ClusterBatch:
    from lowlight_cli.batch.connection import prepare

    prepare(address)
    from lowlight_cli.batch.cluster import ClusterBatch

    return ClusterBatch(plan, enhancer, options, address, log.notice)


def enhance_files(
    paths: list[Path],
    recursive: bool,
    videos: bool,
    enhancer: LazyEnhancer,
    options: Options,
    cluster: str | None,
    log: OutcomeLog,
) -> None:
    inputs = find_inputs(paths, recursive, options.folder, videos)
    if not (inputs.groups or inputs.failures):
        others = f"; {passed_over_in_words(inputs.passed_over)}" if inputs.passed_over else ""
        raise PhotoError(f"no photos in {', '.join(map(str, paths[:3]))}{others}")
    plan = Plan(inputs.groups, options)
    for job in plan.renamed():
        log.notice(f"{job.source}: another input has its name, so it goes to {job.output}")
    if (options.compare or options.layers) and any(is_video_name(it.source) for it in plan):
        log.notice("--compare and --layers are for photos; videos get neither")
    bar = progress_bar(quiet=not log.has_bar)
    frames = bar.add_task("", visible=False)

    def on_frames(clip: Path, done: int, total: int) -> None:
        if done == 1:
            bar.reset(frames, description=f"{printable(clip.name)}, frames")
        bar.update(frames, completed=done, total=total, visible=done < total)

    batch = (
        _on_cluster(plan, enhancer, options, cluster, log)
        if cluster and len(plan) and not options.dry_run
        else LocalBatch(plan, enhancer, options, on_frames)
    )
    try:
        with _codecs_muted(), bar, closing(batch.run()) as outcomes:
            task = bar.add_task("Enhancing", total=len(plan) + len(inputs.failures))
            for outcome in chain(inputs.failures, outcomes):
                for notice in enhancer.notices():
                    log.notice(notice)
                log.add(outcome)
                bar.advance(task)
    except KeyboardInterrupt:
        is_idle = batch.stop(patience=1)
        tell("interrupted; the same command resumes")
        if not is_idle:
            os._exit(_INTERRUPTED)  # Python would wait for the model to finish a large photo
        raise typer.Exit(_INTERRUPTED) from None
    log.finish(inputs.passed_over)
    # Also on success: returning would free the enhancer, which `__main__` leaves to the system.
    raise typer.Exit(1 if log.counts["failed"] else 0)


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
