"""`lowlight eval`: score the model, or another tool's results, on a data set."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lowlight_cli.cli.console import progress_bar, show, show_json, tell
from lowlight_cli.cli.options import (
    DeviceOption,
    JsonOption,
    ModeOption,
    SceneOption,
    WeightsOption,
)
from lowlight_cli.errors import UsageError
from lowlight_cli.settings import Mode
from lowlight_cli.store.disk import atomic_write

if TYPE_CHECKING:
    from lowlight_cli.datasets import Dataset
    from lowlight_cli.evaluation import Evaluation

_LOL_SCENE = "lol"


def evaluate(
    dataset_name: Annotated[
        str,
        typer.Option(
            "--dataset",
            metavar="NAME|DIR",
            help="LOL, LOL-v2-real, LOL-v2-synthetic, FiveK (or MIT), LSRW, VOC, SIDD, "
            "DARKFACE, ExDark, or any folder.",
        ),
    ],
    root: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Where the named set is; remembered for next time."),
    ] = None,
    scene: SceneOption = None,
    mode: ModeOption = Mode.FAST,
    outputs: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Score these results in place of running the model."),
    ] = None,
    metrics: Annotated[
        str | None,
        typer.Option(
            metavar="LIST",
            help="From psnr, ssim, lpips, de, loe, niqe, psnr_gt_mean, all. By default all but "
            "lpips, which downloads VGG-16 (550 MB).",
        ),
    ] = None,
    report: Annotated[
        Path | None,
        typer.Option(metavar="FILE.html", help="Write a page with a plot and sliders."),
    ] = None,
    csv: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write each image's scores.")
    ] = None,
    json: JsonOption = False,
    weights: WeightsOption = None,
    device: DeviceOption = "auto",
) -> None:
    """Score the model, or another tool's results, on a data set."""
    from lowlight_cli import evaluation
    from lowlight_cli.evaluation.export import CSV_SIGNATURE, as_csv, as_json, require_replaceable
    from lowlight_cli.evaluation.report import REPORT_SIGNATURE, as_html

    if outputs and (scene or weights or mode is not Mode.FAST):
        raise UsageError("--outputs runs no model, so it takes no --scene, --mode or --weights")
    if csv and report and csv.resolve() == report.resolve():
        raise UsageError(f"--csv and --report are both {csv}; give each its own file")
    for path, signature in ((csv, CSV_SIGNATURE), (report, REPORT_SIGNATURE)):
        if path:
            require_replaceable(path, signature)
    evaluation.choose_measures(metrics, has_references=True)  # catch a typo before any download

    dataset = _open(dataset_name, root)
    measures = evaluation.choose_measures(metrics, dataset.has_references)
    models = {}
    if outputs:
        methods, fingerprint = [evaluation.saved_outputs(outputs, dataset)], None
    else:
        from lowlight_cli.enhancer import Enhancer

        for name in [scene, _LOL_SCENE] if evaluation.is_lol(dataset) and not weights else [scene]:
            if name not in models:
                models[name] = Enhancer(
                    scene=name,
                    mode=mode,
                    weights=weights,
                    device=device,
                    force=dataset.noise_only,
                    keep_exposure=dataset.noise_only,
                )
        methods = [
            evaluation.enhancing(_label(mode, name, dataset.noise_only), model)
            for name, model in models.items()
        ]
        fingerprint = models[scene].weights_fingerprint
    with progress_bar() as bar:
        task = bar.add_task("Scoring", total=len(dataset.pairs))
        subject, *baselines = evaluation.score_methods(
            dataset.pairs, [*methods, evaluation.UNTOUCHED], measures, lambda: bar.advance(task)
        )
    for notice in dict.fromkeys(text for model in models.values() for text in model.notices):
        tell(notice)
    result = evaluation.Evaluation(dataset, measures, subject, baselines, fingerprint)

    if json:
        show_json(as_json(result))
    else:
        _show_table(result)
    for path, render in ((csv, as_csv), (report, as_html)):
        if path:
            with atomic_write(path) as file:
                file.write(render(result).encode(errors="backslashreplace"))
            tell(f"Wrote {path}")


def _open(name: str, root: Path | None) -> "Dataset":
    from lowlight_cli.datasets import open_dataset
    from lowlight_cli.datasets.known import known_set

    if root and not known_set(name) and Path(name).is_dir():
        raise UsageError(f"--root says where a named set is, but --dataset {name} is a folder")
    with progress_bar() as bar:
        task = bar.add_task(f"Downloading {name}, MB", visible=False)

        def follow(received: int, total: int | None) -> None:
            if not bar.tasks[task].visible:
                tell(f"Downloading {name} into the cache; this happens once.")
            bar.update(task, completed=received / 1e6, total=total and total / 1e6, visible=True)

        return open_dataset(name, split="test", root=root, progress=follow)


def _label(mode: Mode, scene: str | None, noise_only: bool) -> str:
    # Only a scene file's name, since the label goes into a page that may be shared.
    with_scene = f", scene {Path(scene).name}" if scene else ""
    return f"lowlight {mode}{with_scene}{', denoising alone' if noise_only else ''}"


def _show_table(result: "Evaluation") -> None:
    dataset, table = result.dataset, result.table()
    show(f"Data set  {dataset.name}")
    show(f"Root      {dataset.root}")
    show(f"Split     {dataset.split}, {len(dataset.pairs)} images")
    show(f"Weights   {result.weights or 'none: the results were read from files'}")
    show("")
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for row in table:
        show("  ".join(map(str.ljust, row, widths)).rstrip())
    show("")
    for line in (*result.conventions(), *result.notes):
        show(line)
