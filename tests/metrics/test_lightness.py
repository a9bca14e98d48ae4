import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from skimage.measure import shannon_entropy

from lowlight_cli.metrics import discrete_entropy, lightness_order_error

pictures = arrays(np.uint8, (7, 9, 3))


@given(arrays(np.uint8, st.tuples(st.integers(1, 20), st.integers(1, 20))))
def test_entropy_of_grey_agrees_with_scikit_image(grey):
    assert discrete_entropy(np.dstack([grey] * 3)) == pytest.approx(shannon_entropy(grey))


def test_entropy_is_of_luma_and_not_of_the_channels():
    assert discrete_entropy(np.full((4, 4, 3), (10, 90, 200), np.uint8)) == 0


@given(pictures, pictures)
def test_loe_equals_the_papers_comparison_of_every_two_pixels(picture, original):
    after, before = (each.max(axis=2).ravel() for each in (picture, original))
    changed = (before[:, None] >= before) ^ (after[:, None] >= after)
    assert lightness_order_error(picture, original) == pytest.approx(changed.sum(axis=1).mean())


def test_loe_is_counted_on_a_short_side_of_fifty():
    ramp = np.broadcast_to(np.arange(75, dtype=np.uint8).repeat(4)[:, None], (200, 300, 3))
    assert lightness_order_error(ramp * 3, ramp) == 0
    # Inverted, a pixel changes places with all of the 50 x 75 but those in its own column.
    assert lightness_order_error(255 - ramp, ramp) == 50 * 74
