import csv
import io
import re
from pathlib import Path

from hypothesis import example, given
from hypothesis import strategies as st

from lowlight_cli.datasets import Dataset, Pair
from lowlight_cli.evaluation import UNTOUCHED, Evaluation, Scores, choose_measures
from lowlight_cli.evaluation.export import CSV_SIGNATURE, as_csv


@given(st.text('=+-@ \t\r\n,;"a1é', min_size=1, max_size=12))
@example("=HYPERLINK(1)")
@example("a;=1+1")
def test_no_name_becomes_a_formula_or_another_cell(name):
    dataset = Dataset(name, Path(), name, [Pair(name, Path(), Path())])
    scores = Scores(UNTOUCHED, [{"ssim": -0.5}])
    text = as_csv(Evaluation(dataset, choose_measures("ssim", True), scores, [], None))
    assert re.match(CSV_SIGNATURE, text)
    (row,) = csv.DictReader(io.StringIO(text, newline=""))
    assert (row["name"].replace("'", ""), row["ssim"]) == (name, "-0.5")
    for separator in ",;\t":
        for cells in csv.reader(io.StringIO(text, newline=""), delimiter=separator):
            assert not any(re.match(r"\s*[=+@-]", cell) for cell in cells if cell != "-0.5")
