"""`lowlight enhance`."""

import math
import os
from pathlib import Path
from typing import Annotated

import typer

from lowlight_cli.cli.options import DeviceOption, ModeOption, SceneOption, WeightsOption
from lowlight_cli.errors import UsageError
from lowlight_cli.settings import Mode, Settings


def _a_number(value: float) -> float:
    if math.isnan(value):  # it would pass the range check
        raise typer.BadParameter("it must be a number from 0 to 2.")
    return value


def _amount(name: str, meaning: str) -> typer.models.OptionInfo:
    return typer.Option(name, min=0, max=2, metavar="0..2", callback=_a_number, help=meaning)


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
        typer.Option(
            "--output", "-o", metavar="DIR", help="Write here, not to enhanced/ beside each input."
        ),
    ] = None,
    recursive: Annotated[bool, typer.Option("--recursive", "-r", help="Enter subfolders.")] = False,
    videos: Annotated[
        bool, typer.Option("--videos", help="Also take the videos in folders.")
    ] = False,
    scene: SceneOption = None,
    mode: ModeOption = Mode.FAST,
    strength: Annotated[
        float, _amount("--strength", "How much to brighten; 0 is no change.")
    ] = 1.0,
    denoise: Annotated[float, _amount("--denoise", "How much noise to remove.")] = 1.0,
    force: Annotated[
        bool, typer.Option("--force", help="Also treat photos that would be left alone.")
    ] = False,
    keep_exposure: Annotated[
        bool, typer.Option("--keep-exposure", help="Only remove noise; with --force, always.")
    ] = False,
    extension: Annotated[
        str | None,
        typer.Option(
            "--format",
            metavar="EXT",
            help="Write jpg, png, tif, webp, avif, bmp or heic; mp4, mov or mkv.",
        ),
    ] = None,
    quality: Annotated[
        int | None,
        typer.Option(
            min=1, max=100, metavar="N", help="For JPEG (default 95), WebP, AVIF, HEIC and video."
        ),
    ] = None,
    overwrite: Annotated[
        bool,
        typer.Option(
            "--overwrite", help="Replace lowlight's results of other settings, sources or models."
        ),
    ] = False,
    strip_metadata: Annotated[
        bool, typer.Option("--strip-metadata", help="Remove all metadata but the colour profile.")
    ] = False,
    compare: Annotated[
        bool, typer.Option("--compare", help="Also write before and after, side by side.")
    ] = False,
    layers: Annotated[
        bool, typer.Option("--layers", help="Also write the illumination, noise and other layers.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show what would be written, and write nothing.")
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print one line of JSON a file.")] = False,
    quiet: Annotated[bool, typer.Option("--quiet", "-q", help="Print only errors.")] = False,
    weights: WeightsOption = None,
    device: DeviceOption = "auto",
) -> None:
    """Brighten and denoise photos and videos. Inputs are never changed, and a rerun resumes."""
    # NumPy and OpenCV each start a BLAS thread a core, which would only spin beside the model.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from lowlight_cli.batch.jobs import Options
    from lowlight_cli.batch.loading import LazyEnhancer
    from lowlight_cli.cli.enhance_run import enhance_files, enhance_stream

    enhancer = LazyEnhancer(
        Settings(scene, mode, strength, denoise, weights, force, keep_exposure), device
    )
    options = Options(
        output, extension, quality, overwrite, strip_metadata, compare, layers, dry_run
    )
    if Path("-") in paths:
        if len(paths) > 1 or output or compare or layers or dry_run or as_json:
            raise UsageError(
                "'-' writes one picture to stdout, so it does not go with other paths, -o,"
                " --compare, --layers, --dry-run or --json"
            )
        enhance_stream(enhancer, options, quiet)
    else:
        enhance_files(paths, recursive, videos, enhancer, options, as_json, quiet)
