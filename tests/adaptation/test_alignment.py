import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from lowlight_cli.adaptation.alignment import align
from lowlight_cli.runtime.arrays import thumbnail
from lowlight_cli.training.losses import psnr

MIDDLE = (..., slice(24, -24), slice(24, -24))


@given(st.integers(0, 5), st.integers(0, 16), st.integers(0, 16), st.integers(0, 3))
def test_a_cropped_larger_or_turned_reference_is_laid_over_its_photo(
    studio, seed, top, left, turns
):
    taken = np.rot90(studio.bright(seed, (480, 360))[top:, left:], turns)
    aligned = align(thumbnail(studio.dark(seed), 256), thumbnail(taken, 256))
    assert psnr(aligned[MIDDLE], thumbnail(studio.bright(seed), 256)[MIDDLE]) > 30


def test_another_view_is_recognised(studio):
    dark = thumbnail(studio.dark(0), 256)
    assert all(align(dark, thumbnail(studio.bright(seed), 256)) is None for seed in range(1, 5))
