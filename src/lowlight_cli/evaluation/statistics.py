"""A mean, and how far to trust it."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

INTERVAL_CONVENTION = "the 95% confidence interval of the mean over images (Student's t)"


@dataclass(frozen=True)
class Estimate:
    """A mean and the half-width of its 95% confidence interval; NaN where there is none."""

    mean: float
    margin: float


def estimate(scores: Iterable[float]) -> Estimate:
    """Summarise the scores, leaving out NaN, which marks a picture that a metric cannot judge."""
    values = np.array([score for score in scores if not math.isnan(score)])
    mean = float(values.mean()) if len(values) else math.nan
    if len(values) < 2 or math.isinf(mean):
        return Estimate(mean, math.nan)
    standard_error = float(values.std(ddof=1)) / math.sqrt(len(values))
    return Estimate(mean, _critical_t(len(values) - 1) * standard_error)


def _critical_t(freedom: int) -> float:
    # With t = sqrt(freedom) tan(angle), the density is cos(angle)^(freedom - 1) on a finite range.
    edges = np.linspace(0, math.pi / 2, 20_001)
    mass = np.cumsum(np.cos((edges[1:] + edges[:-1]) / 2) ** (freedom - 1))
    return math.sqrt(freedom) * math.tan(np.interp(0.95 * mass[-1], mass, edges[1:]))
