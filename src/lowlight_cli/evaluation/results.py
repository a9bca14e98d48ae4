"""The outcome of one evaluation, with the context that a reader needs to trust it."""

import math
from dataclasses import dataclass
from functools import cached_property

from lowlight_cli.datasets import Dataset, is_original
from lowlight_cli.datasets.known import known_set
from lowlight_cli.evaluation.measures import Measure
from lowlight_cli.evaluation.scoring import Scores
from lowlight_cli.evaluation.statistics import INTERVAL_CONVENTION, Estimate


@dataclass(frozen=True)
class Published:
    """Figures quoted from a paper, not measured here."""

    method: str
    source: str
    mean: dict[str, float]


_PAIRED = "Differences are paired by image. One that is larger than its ± is unlikely to be chance."
_BL_PAPER = "Ma et al., Bilevel Fast Scene Adaptation, Table 2, on its own 100-image split"
_PUBLISHED_ON_LOL = (
    Published("Retinexformer", "as published for eval15", {"psnr": 25.16, "ssim": 0.845}),
    Published("HVI-CIDNet", "as published for eval15", {"psnr": 23.81, "ssim": 0.857}),
    Published("RBL", _BL_PAPER, {"psnr": 20.69, "ssim": 0.773}),
    Published("FIDE", _BL_PAPER, {"psnr": 18.98, "ssim": 0.752}),
)


def is_lol(dataset: Dataset) -> bool:
    """Whether the set goes by LOL's name, and so is shown beside the figures known for LOL."""
    return dataset.has_references and known_set(dataset.name) is known_set("LOL")


@dataclass(frozen=True)
class Evaluation:
    """`subject` is what was asked about; `baselines` are measured beside it for comparison."""

    dataset: Dataset
    measures: list[Measure]
    subject: Scores
    baselines: list[Scores]
    weights: str | None
    extra_outputs: int = 0  # how many of the first baselines are further --outputs

    @property
    def published(self) -> list[Published]:
        keys = {measure.key for measure in self.measures}
        return [row for row in _PUBLISHED_ON_LOL if is_lol(self.dataset) and keys & set(row.mean)]

    def table(self) -> list[list[str]]:
        """The headings, then a row of cells for each method."""
        rows = [["Method", *(measure.title for measure in self.measures)]]
        for scores in (self.subject, *self.baselines):
            rows.append(
                [scores.method.label, *(_cell(scores.estimate(m.key), m) for m in self.measures)]
            )
        for row in self.published:
            cells = (m.format(row.mean[m.key]) if m.key in row.mean else "" for m in self.measures)
            rows.append([f"{row.method} (published)", *cells])
        return rows

    def difference_table(self) -> list[list[str]]:
        """As `table`, of each baseline's paired difference from the subject."""
        rows = [
            [f"Difference from {self.subject.method.label}", *(it.title for it in self.measures)]
        ]
        for scores in self.baselines:
            cells = (_cell(scores.difference(self.subject, m.key), m, "+") for m in self.measures)
            rows.append([scores.method.label, *cells])
        return rows

    def conventions(self) -> list[str]:
        """How each column was computed."""
        lines = [
            f"{m.title} ({'higher' if m.higher_is_better else 'lower'} is better): {m.convention}."
            for m in self.measures
        ]
        return [*lines, f"± is {INTERVAL_CONVENTION}.", _PAIRED]

    @cached_property
    def notes(self) -> list[str]:
        """What would otherwise be misread in the table."""
        notes = []
        if not self.dataset.has_references:
            notes.append("No references were found, so only no-reference metrics apply.")
        for source in dict.fromkeys(row.source for row in self.published):
            names = " and ".join(row.method for row in self.published if row.source == source)
            notes.append(f"{names}: not run here; {source}.")
        if is_lol(self.dataset):
            notes.append(
                "The pictures match LOL's originals. Its test set flatters: 14 of its 15 "
                "locations also occur in its training set."
                if is_original(self.dataset, "test")
                else "These are NOT LOL's original 15 test pairs: do not compare with other papers."
            )
        for scores in (self.subject, *self.baselines):
            notes += [note for measure in self.measures for note in _gaps(scores, measure)]
        return notes


def _cell(result: Estimate, measure: Measure, plus: str = "") -> str:
    margin = "" if math.isnan(result.margin) else f" ±{measure.format(result.margin)}"
    return (plus if result.mean > 0 else "") + measure.format(result.mean) + margin


def _gaps(scores: Scores, measure: Measure) -> list[str]:
    values = [image[measure.key] for image in scores.images]
    reasons = {
        "undefined, and left out of the mean, for {} too small or flat": math.isnan,
        "infinite for {} equal to their references": math.isinf,
    }
    return [
        f"{scores.method.label}: {measure.title} is "
        + reason.format(f"{count} of {len(values)} images, which are")
        + "."
        for reason, applies in reasons.items()
        if (count := sum(map(applies, values)))
    ]
