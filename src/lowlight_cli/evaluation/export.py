"""An evaluation as JSON and as CSV, and the rule for which files may be replaced."""

import csv
import io
import math
import re
from dataclasses import asdict
from pathlib import Path
from typing import Any

from lowlight_cli.errors import OutputError
from lowlight_cli.evaluation.measures import MEASURES, Measure
from lowlight_cli.evaluation.results import Evaluation
from lowlight_cli.evaluation.scoring import Scores

_CSV_CONTEXT = ("method", "dataset", "split", "weights")
CSV_SIGNATURE = (
    f'"name"(,"({"|".join(measure.key for measure in MEASURES)})")+'
    + "".join(f',"{column}"' for column in _CSV_CONTEXT)
    + "\r\n"
)


def as_json(evaluation: Evaluation) -> dict[str, Any]:
    """Everything in the table and each image's scores. NaN and infinity become null."""
    dataset, measures = evaluation.dataset, evaluation.measures
    return {
        "dataset": dataset.name,
        "root": str(dataset.root),
        "split": dataset.split,
        "weights": evaluation.weights,
        **_summary(evaluation.subject, measures),
        "images": [
            {"name": pair.name, **{key: _finite(value) for key, value in image.items()}}
            for pair, image in zip(dataset.pairs, evaluation.subject.images, strict=True)
        ],
        "baselines": [_summary(scores, measures) for scores in evaluation.baselines],
        "published": [asdict(row) for row in evaluation.published],
        "conventions": {measure.key: measure.convention for measure in measures},
        "notes": evaluation.notes,
    }


def as_csv(evaluation: Evaluation) -> str:
    """One row an image."""
    dataset, subject = evaluation.dataset, evaluation.subject
    context = (subject.method.label, dataset.name, dataset.split, evaluation.weights or "")
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(["name", *(measure.key for measure in evaluation.measures), *_CSV_CONTEXT])
    for pair, image in zip(dataset.pairs, subject.images, strict=True):
        values = ["" if math.isnan(value) else value for value in image.values()]
        writer.writerow([_inert(pair.name), *values, *map(_inert, context)])
    return text.getvalue()


def require_replaceable(path: Path, signature: str) -> None:
    """Allow a new or empty file, or one that starts as `eval`'s own do, and nothing else."""
    if not path.exists():
        return
    if path.is_file():
        with path.open("rb") as file:
            start = file.read(1024)
        if not start or re.match(signature.encode(), start):
            return
    raise OutputError(f"{path} exists and is not an earlier result of eval; choose another name")


def _summary(scores: Scores, measures: list[Measure]) -> dict[str, Any]:
    estimates = {measure.key: scores.estimate(measure.key) for measure in measures}
    return {
        "method": scores.method.label,
        "mean": {key: _finite(each.mean) for key, each in estimates.items()},
        "ci95": {
            key: None
            if math.isnan(each.margin)
            else [each.mean - each.margin, each.mean + each.margin]
            for key, each in estimates.items()
        },
    }


def _finite(value: float) -> float | None:
    return value if math.isfinite(value) else None


def _inert(text: str) -> str:
    """Put an apostrophe wherever a spreadsheet could see the start of a formula."""
    # Where the list separator is a semicolon, a cell can also start after one.
    return re.sub(r"(^|[;\t\r\n])(?=[\s\"]*[=+@-])", r"\1'", text)
