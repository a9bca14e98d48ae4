"""Running methods over a data set and measuring what comes out."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from lowlight_cli.cores import usable_cores
from lowlight_cli.datasets import Pair, read_pair
from lowlight_cli.evaluation.measures import Measure
from lowlight_cli.evaluation.methods import Method
from lowlight_cli.evaluation.statistics import Estimate, estimate
from lowlight_cli.photos.photo import rescale

# Each worker holds whole pictures, so memory and not the core count sets the limit.
_MOST_WORKERS = 4


@dataclass(frozen=True)
class Scores:
    """One method's scores: for each pair in order, the value under each metric's key."""

    method: Method
    images: list[dict[str, float]]

    def estimate(self, key: str) -> Estimate:
        return estimate(image[key] for image in self.images)

    def difference(self, first: Scores, key: str) -> Estimate:
        """Paired: how hard each picture is cancels, so its interval is far narrower."""
        pairs = zip(self.images, first.images, strict=True)
        return estimate(
            0 if own[key] == other[key] else own[key] - other[key] for own, other in pairs
        )


def score_methods(
    pairs: Sequence[Pair],
    methods: Sequence[Method],
    measures: Sequence[Measure],
    on_pair: Callable[[], object] = lambda: None,
) -> list[Scores]:
    """Score every method on every pair. A bad file stops it: a mean over fewer would mislead."""

    def score_pair(pair: Pair) -> list[dict[str, float]]:
        low, high = read_pair(pair)
        others = {"input": to_8_bits(low)}
        if high is not None:
            others["reference"] = to_8_bits(high)
        outputs = (to_8_bits(method.output(pair.low, low)) for method in methods)
        return [{m.key: m.score(output, others[m.against]) for m in measures} for output in outputs]

    results = [Scores(method, []) for method in methods]
    with ThreadPoolExecutor(min(usable_cores(), _MOST_WORKERS)) as workers:
        for by_method in workers.map(score_pair, pairs):
            for scores, image in zip(results, by_method, strict=True):
                scores.images.append(image)
            on_pair()
    return results


def to_8_bits(pixels: np.ndarray) -> np.ndarray:
    """The nearest 8-bit picture, on which every metric is defined."""
    return rescale(pixels, 16, 8) if pixels.dtype == np.uint16 else pixels
