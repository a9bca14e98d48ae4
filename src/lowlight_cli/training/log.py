"""A run's validation scores, as a CSV beside its weights."""

import csv
from pathlib import Path

from lowlight_cli.evaluation.export import escape_formula
from lowlight_cli.store.disk import require_replaceable

HEADINGS = "phase", "step", "source", "psnr"


class ValidationLog:
    def __init__(self, weights: Path, resume: bool) -> None:
        self.path = weights.with_name(f"{weights.name}.csv")
        require_replaceable(self.path, ",".join(HEADINGS), "log of learn")
        self._is_begun = resume and self.path.exists()

    def add(self, phase: str, step: int, scores: dict[str, float]) -> None:
        mode = "a" if self._is_begun else "w"
        with self.path.open(mode, encoding="utf-8", errors="backslashreplace", newline="") as file:
            rows = [
                (phase, step, escape_formula(name), f"{score:.3f}")
                for name, score in scores.items()
            ]
            csv.writer(file).writerows(rows if self._is_begun else [HEADINGS, *rows])
        self._is_begun = True
