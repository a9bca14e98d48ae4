"""`lowlight eval`: score the model, or another tool's results, on a data set."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from lowlight_cli.cli.command import examples
from lowlight_cli.cli.console import progress_bar, show, show_json, tell
from lowlight_cli.cli.datasets import open_datasets
from lowlight_cli.cli.options import (
    DATA,
    FILES,
    DeviceOption,
    JsonOption,
    ModeOption,
    SceneOption,
    WeightsOption,
    option,
)
from lowlight_cli.errors import UsageError
from lowlight_cli.settings import Mode
from lowlight_cli.store.disk import atomic_write, require_replaceable

if TYPE_CHECKING:
    from lowlight_cli.evaluation import Evaluation

_LOL_SCENE = "lol"
EXAMPLES = examples(
    "eval --dataset LOL",
    "eval --dataset pairs/ --outputs ours/ --outputs theirs/ --report scores.html",
)


def evaluate(
    dataset_name: Annotated[
        str,
        option(
            DATA,
            "--dataset",
            metavar="NAME|DIR",
            help="LOL, LOL-v2-real, LOL-v2-synthetic, FiveK (or MIT), LSRW, VOC, SIDD, "
            "DARKFACE, ExDark, or any folder.",
        ),
    ],
    root: Annotated[
        Path | None,
        option(DATA, metavar="DIR", help="Where the named set is; remembered for next time."),
    ] = None,
    scene: SceneOption = None,
    mode: ModeOption = Mode.FAST,
    outputs: Annotated[
        list[Path] | None,
        option(
            DATA,
            metavar="DIR",
            help="Score these results, and run no model. Repeat to compare with the first.",
        ),
    ] = None,
    metrics: Annotated[
        str | None,
        option(
            FILES,
            metavar="LIST",
            help="From psnr, ssim, lpips, de, loe, niqe, psnr_gt_mean, all. By default all but "
            "lpips, which downloads VGG-16 (550 MB).",
        ),
    ] = None,
    report: Annotated[
        Path | None,
        option(FILES, metavar="FILE.html", help="Write a page with a plot and sliders."),
    ] = None,
    csv: Annotated[
        Path | None, option(FILES, metavar="FILE", help="Write each image's scores.")
    ] = None,
    json: JsonOption = False,
    weights: WeightsOption = None,
    device: DeviceOption = "auto",
) -> None:
    """Score the model, or another tool's results, on a data set."""
    from lowlight_cli import evaluation, pages
    from lowlight_cli.evaluation.export import CSV_SIGNATURE, as_csv, as_json
    from lowlight_cli.evaluation.methods import side_by_side
    from lowlight_cli.evaluation.report import as_html

    if outputs and (scene or weights or mode is not Mode.FAST):
        raise UsageError("--outputs runs no model, so it takes no --scene, --mode or --weights")
    if csv and report and csv.resolve() == report.resolve():
        raise UsageError(f"--csv and --report are both {csv}; give each its own file")
    for path, signature in ((csv, CSV_SIGNATURE), (report, pages.signature("eval"))):
        if path:
            require_replaceable(path, signature, "result of eval")
    evaluation.choose_measures(metrics, has_references=True)  # catch a typo before any download

    (dataset,) = open_datasets([dataset_name], "test", root)
    measures = evaluation.choose_measures(metrics, dataset.has_references)
    models = {}
    if outputs:
        methods, fingerprint = side_by_side(outputs, dataset), None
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
    result = evaluation.Evaluation(
        dataset, measures, subject, baselines, fingerprint, len(methods) - 1 if outputs else 0
    )

    if json:
        show_json(as_json(result))
    else:
        _show_table(result)
    for path, render in ((csv, as_csv), (report, as_html)):
        if path:
            with atomic_write(path) as file:
                file.write(render(result).encode(errors="backslashreplace"))
            tell(f"Wrote {path}")


def _label(mode: Mode, scene: str | None, noise_only: bool) -> str:
    # Only a scene file's name, since the label goes into a page that may be shared.
    with_scene = f", scene {Path(scene).name}" if scene else ""
    return f"lowlight {mode}{with_scene}{', denoising alone' if noise_only else ''}"


def _show_table(result: Evaluation) -> None:
    dataset = result.dataset
    show(f"Data set  {dataset.name}")
    show(f"Root      {dataset.root}")
    show(f"Split     {dataset.split}, {len(dataset.pairs)} images")
    show(f"Weights   {result.weights or 'none: the results were read from files'}")
    show("")
    for table in (result.table(), result.difference_table()):
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        for row in table:
            show("  ".join(map(str.ljust, row, widths, strict=True)).rstrip())
        show("")
    for line in (*result.conventions(), *result.notes):
        show(line)
