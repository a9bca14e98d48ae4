"""`lowlight enhance`."""

import math
import os
from pathlib import Path
from typing import Annotated

import typer

from lowlight_cli.cli.command import examples
from lowlight_cli.cli.options import (
    DATA,
    FILES,
    LOOK,
    MACHINE,
    REVIEW,
    DeviceOption,
    ModeOption,
    SceneOption,
    WeightsOption,
    option,
)
from lowlight_cli.cores import limit_cores
from lowlight_cli.errors import UsageError
from lowlight_cli.settings import Mode, Settings

EXAMPLES = examples(
    "enhance photos/                        # writes photos/enhanced/",
    "enhance card/ -r -o bright/ --skip-unchanged --report review.html",
    "enhance night.jpg --mode best --strength 0.7",
)


def _a_number(value: float) -> float:
    if math.isnan(value):  # it would pass the range check
        raise typer.BadParameter("it must be a number from 0 to 2.")
    return value


def _amount(name: str, meaning: str) -> object:
    return option(LOOK, name, min=0, max=2, metavar="0..2", callback=_a_number, help=meaning)


def enhance(
    paths: Annotated[
        list[Path],
        typer.Argument(
            metavar="PATH...",
            readable=False,
            help="Photos, videos, folders or patterns; '-' reads stdin and writes stdout.",
        ),
    ],
    output: Annotated[
        Path | None,
        option(
            FILES,
            "--output",
            "-o",
            metavar="DIR",
            help="Write here, not to enhanced/ beside each input.",
        ),
    ] = None,
    recursive: Annotated[bool, option(DATA, "--recursive", "-r", help="Enter subfolders.")] = False,
    videos: Annotated[
        bool, option(DATA, "--videos", help="Also take the videos in folders.")
    ] = False,
    scene: SceneOption = None,
    mode: ModeOption = Mode.FAST,
    strength: Annotated[
        float, _amount("--strength", "How much to brighten; 0 is no change.")
    ] = 1.0,
    denoise: Annotated[float, _amount("--denoise", "How much noise to remove.")] = 1.0,
    force: Annotated[
        bool, option(LOOK, "--force", help="Also treat photos that would be left alone.")
    ] = False,
    keep_exposure: Annotated[
        bool, option(LOOK, "--keep-exposure", help="Only remove noise; with --force, always.")
    ] = False,
    extension: Annotated[
        str | None,
        option(
            FILES,
            "--format",
            metavar="EXT",
            help="Write jpg, png, tif, webp, avif, bmp or heic; mp4, mov or mkv.",
        ),
    ] = None,
    quality: Annotated[
        int | None,
        option(
            FILES,
            min=1,
            max=100,
            metavar="N",
            help="For JPEG (default 95), WebP, AVIF, HEIC and video.",
        ),
    ] = None,
    overwrite: Annotated[
        bool,
        option(
            FILES,
            "--overwrite",
            help="Replace lowlight's results of other settings, sources or models.",
        ),
    ] = False,
    strip_metadata: Annotated[
        bool, option(FILES, "--strip-metadata", help="Remove all metadata but the colour profile.")
    ] = False,
    skip_unchanged: Annotated[
        bool, option(FILES, "--skip-unchanged", help="Write no copy of a file that needs nothing.")
    ] = False,
    report: Annotated[
        Path | None,
        option(REVIEW, metavar="FILE.html", help="Write a page of what was done, with sliders."),
    ] = None,
    compare: Annotated[
        bool, option(REVIEW, "--compare", help="Also write before and after, side by side.")
    ] = False,
    layers: Annotated[
        bool,
        option(REVIEW, "--layers", help="Also write the illumination, noise and other layers."),
    ] = False,
    dry_run: Annotated[
        bool, option(REVIEW, "--dry-run", help="Show what would be written, and write nothing.")
    ] = False,
    as_json: Annotated[
        bool, option(REVIEW, "--json", help="Print one line of JSON a file.")
    ] = False,
    quiet: Annotated[bool, option(REVIEW, "--quiet", "-q", help="Print only errors.")] = False,
    weights: WeightsOption = None,
    device: DeviceOption = "auto",
    jobs: Annotated[
        int | None, option(MACHINE, min=1, metavar="N", help="Use at most N cores of this machine.")
    ] = None,
    cluster: Annotated[
        str | None,
        option(
            MACHINE,
            metavar="ADDRESS",
            help="Run on a Ray cluster that shares the files: HOST:PORT, 'auto' or 'local'.",
        ),
    ] = None,
) -> None:
    """Brighten and denoise photos and videos. Inputs are never changed, and a rerun resumes."""
    # NumPy and OpenCV each start a BLAS thread a core, which would only spin beside the model.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if jobs and cluster not in (None, "local"):
        raise UsageError("--jobs limits this machine; a cluster's cores are set by 'ray start'")
    if report and dry_run:
        raise UsageError("--dry-run does nothing that --report could show")
    if jobs:
        limit_cores(jobs)
    from lowlight_cli.batch.jobs import Options
    from lowlight_cli.batch.loading import LazyEnhancer
    from lowlight_cli.cli.enhance_run import enhance_files, enhance_stream
    from lowlight_cli.cli.outcomes import OutcomeLog

    enhancer = LazyEnhancer(
        Settings(scene, mode, strength, denoise, weights, force, keep_exposure), device
    )
    options = Options(
        folder=output,
        extension=extension,
        quality=quality,
        overwrite=overwrite,
        strip_metadata=strip_metadata,
        compare=compare,
        layers=layers,
        dry_run=dry_run,
        skip_unchanged=skip_unchanged,
        review=report is not None,
    )
    if Path("-") in paths:
        for_files = output, compare, layers, dry_run, as_json, report, skip_unchanged, cluster
        if len(paths) > 1 or any(for_files):
            raise UsageError(
                "'-' writes one picture to stdout, so it does not go with other paths, -o,"
                " --compare, --layers, --dry-run, --json, --report, --skip-unchanged or --cluster"
            )
        enhance_stream(enhancer, options, quiet)
    else:
        log = OutcomeLog(options, as_json, quiet, report)
        enhance_files(paths, recursive, videos, enhancer, options, cluster, log)
