"""An evaluation as one self-contained page: the table, a plot, and before-and-after sliders."""

import base64
import math
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from lowlight_cli.datasets import Pair, read_pair
from lowlight_cli.evaluation.measures import Measure
from lowlight_cli.evaluation.methods import Method
from lowlight_cli.evaluation.results import Evaluation
from lowlight_cli.photos import encode_rgb
from lowlight_cli.photos.writing import shrunk

REPORT_SIGNATURE = r'<!doctype html>\s*<html lang="en" data-generator="lowlight eval">'
MOST_SLIDERS = 50
_PREVIEW_SIDE = 800


def as_html(evaluation: Evaluation) -> str:
    """The page. Pictures are encoded afresh from pixels, so no metadata can travel with it."""
    subject, pairs = evaluation.subject, evaluation.dataset.pairs
    # NIQE says more about a picture than entropy does, where there is no reference.
    ranking = min(evaluation.measures, key=lambda m: (m.against != "reference", m.key != "niqe"))
    order = _worst_first([image[ranking.key] for image in subject.images], ranking)
    temcrops = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return temcrops.get_template("report.html").render(
        evaluation=evaluation,
        ranking=ranking,
        plot=_plot(evaluation, ranking, order),
        cards=[
            {"scores": subject.images[index], **_previews(pairs[index], subject.method)}
            for index in order[:MOST_SLIDERS]
        ],
    )


def _worst_first(values: list[float], measure: Measure) -> list[int]:
    merit = np.array(values) * (1 if measure.higher_is_better else -1)
    return np.argsort(merit, kind="stable").tolist()  # NaN sorts last


def _plot(evaluation: Evaluation, measure: Measure, order: list[int]) -> dict[str, Any] | None:
    """Ticks and points, placed as shares of the plot's width and height."""
    rows = [evaluation.subject, *evaluation.baselines]
    values = [[scores.images[index][measure.key] for index in order] for scores in rows]
    finite = [value for row in values for value in row if math.isfinite(value)]
    if not finite:
        return None
    ticks = _round_ticks(min(finite), max(finite))

    def height(value: float) -> float:
        return (value - ticks[0]) / (ticks[-1] - ticks[0])

    series = []
    for scores, row in zip(rows, values, strict=True):
        points = [
            {
                "rank": rank,
                "x": (rank + 0.5) / len(order),
                "y": height(value),
                "text": f"{evaluation.dataset.pairs[order[rank]].name}: {measure.format(value)}",
            }
            for rank, value in enumerate(row)
            if math.isfinite(value)
        ]
        series.append({"label": scores.method.label, "points": points})
    return {"ticks": [(f"{tick:g}", height(tick)) for tick in ticks], "series": series}


def _round_ticks(least: float, most: float) -> list[float]:
    rough = max(most - least, 0.01) / 6
    decade = 10.0 ** math.floor(math.log10(rough))
    step = next(decade * factor for factor in (1, 2, 5, 10) if decade * factor >= rough)
    return [step * count for count in range(math.floor(least / step), math.floor(most / step) + 2)]


def _previews(pair: Pair, method: Method) -> dict[str, str | None]:
    low, high = read_pair(pair)
    return {
        "name": pair.name,
        "before": _data_url(low),
        "after": _data_url(method.output(pair.low, low)),
        "reference": None if high is None else _data_url(high),
    }


def _data_url(pixels: np.ndarray) -> str:
    jpeg = encode_rgb(shrunk(pixels, _PREVIEW_SIDE), ".jpg", quality=88)
    return "data:image/jpeg;base64," + base64.b64encode(jpeg).decode()
