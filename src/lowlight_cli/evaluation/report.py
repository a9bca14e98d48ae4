"""An evaluation as one self-contained page: the table, a plot, and before-and-after sliders."""

import math
from typing import Any

import numpy as np

from lowlight_cli import pages
from lowlight_cli.datasets import Pair, read_pair
from lowlight_cli.evaluation.measures import Measure
from lowlight_cli.evaluation.methods import Method
from lowlight_cli.evaluation.results import Evaluation

MOST_SLIDERS = 50


def as_html(evaluation: Evaluation) -> str:
    subject, pairs = evaluation.subject, evaluation.dataset.pairs
    # NIQE says more about a picture than entropy does, where there is no reference.
    ranking = min(evaluation.measures, key=lambda m: (m.against != "reference", m.key != "niqe"))
    order = _worst_first([image[ranking.key] for image in subject.images], ranking)
    return pages.render(
        "eval",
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
        "before": pages.data_url(low),
        "after": pages.data_url(method.output(pair.low, low)),
        "reference": None if high is None else pages.data_url(high),
    }
