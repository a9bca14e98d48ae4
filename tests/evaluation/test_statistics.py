import math

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from lowlight_cli.evaluation.statistics import estimate


@given(st.lists(st.integers(0, 60), min_size=2, max_size=20, unique=True), st.integers(1, 400))
def test_the_interval_is_students(scores, repeats):
    scores = scores * repeats
    expected = stats.ttest_1samp(scores, 0).confidence_interval(0.95)
    result = estimate(scores)
    assert result.margin == pytest.approx((expected.high - expected.low) / 2, rel=1e-4)
    assert result.mean == pytest.approx((expected.high + expected.low) / 2)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("scores", "mean"),
    [([3.0], 3), ([3.0, math.nan], 3), ([3.0, math.inf], math.inf), ([math.nan], math.nan)],
)
def test_no_interval_is_made_up(scores, mean):
    assert estimate(scores).mean == pytest.approx(mean, nan_ok=True)
    assert math.isnan(estimate(scores).margin)
