"""Scoring any enhancing function on a data set, and reporting the result."""

from lowlight_cli.evaluation.measures import choose_measures
from lowlight_cli.evaluation.methods import UNTOUCHED, Method, enhancing, saved_outputs
from lowlight_cli.evaluation.results import Evaluation, is_lol
from lowlight_cli.evaluation.scoring import Scores, score_methods, to_8_bits

__all__ = [
    "UNTOUCHED",
    "Evaluation",
    "Method",
    "Scores",
    "choose_measures",
    "enhancing",
    "is_lol",
    "saved_outputs",
    "score_methods",
    "to_8_bits",
]
