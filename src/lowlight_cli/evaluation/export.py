"""An evaluation as JSON and as CSV."""

import csv
import io
import math
import re
from dataclasses import asdict
from typing import Any

from lowlight_cli.evaluation.measures import MEASURES, Measure
from lowlight_cli.evaluation.results import Evaluation
from lowlight_cli.evaluation.scoring import Scores
from lowlight_cli.evaluation.statistics import Estimate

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
        "images": _images(evaluation, evaluation.subject),
        "baselines": [_baseline(evaluation, scores) for scores in evaluation.baselines],
        "published": [asdict(row) for row in evaluation.published],
        "conventions": {measure.key: measure.convention for measure in measures},
        "notes": evaluation.notes,
    }


def as_csv(evaluation: Evaluation) -> str:
    """One row for each image of each method that was asked about."""
    dataset, text = evaluation.dataset, io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(["name", *(measure.key for measure in evaluation.measures), *_CSV_CONTEXT])
    for scores in (evaluation.subject, *evaluation.baselines[: evaluation.extra_outputs]):
        context = (scores.method.label, dataset.name, dataset.split, evaluation.weights or "")
        for pair, image in zip(dataset.pairs, scores.images, strict=True):
            values = ["" if math.isnan(value) else value for value in image.values()]
            writer.writerow([escape_formula(pair.name), *values, *map(escape_formula, context)])
    return text.getvalue()


def _images(evaluation: Evaluation, scores: Scores) -> list[dict[str, Any]]:
    return [
        {"name": pair.name, **{key: _finite(value) for key, value in image.items()}}
        for pair, image in zip(evaluation.dataset.pairs, scores.images, strict=True)
    ]


def _baseline(evaluation: Evaluation, scores: Scores) -> dict[str, Any]:
    measures = evaluation.measures
    differences = {it.key: scores.difference(evaluation.subject, it.key) for it in measures}
    more = {"difference": _means(differences), "images": _images(evaluation, scores)}
    return _summary(scores, measures) | more


def _summary(scores: Scores, measures: list[Measure]) -> dict[str, Any]:
    estimates = {measure.key: scores.estimate(measure.key) for measure in measures}
    return {"method": scores.method.label, **_means(estimates)}


def _means(estimates: dict[str, Estimate]) -> dict[str, Any]:
    return {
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


def escape_formula(text: str) -> str:
    """Put an apostrophe wherever a spreadsheet could see the start of a formula."""
    # Where the list separator is a semicolon, a cell can also start after one.
    return re.sub(r"(^|[;\t\r\n])(?=[\s\"]*[=+@-])", r"\1'", text)
