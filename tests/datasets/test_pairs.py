from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lowlight_cli.datasets import pair_folders, read_pair
from lowlight_cli.datasets.pairs import pair_photos
from lowlight_cli.errors import DatasetError

numbers = st.lists(st.integers(0, 999), min_size=2, max_size=12, unique=True)
namings = st.sampled_from(
    [("{}.png", "{}.png"), ("low{}.png", "normal{}.png"), ("IMG_{}.JPG", "img_{}_gt.tif")]
)


@given(numbers, namings, st.randoms())
def test_partners_do_not_depend_on_order(numbers, naming, random):
    lows, highs = ([Path(pattern.format(n)) for n in numbers] for pattern in naming)
    assert pair_photos(lows, random.sample(highs, len(highs))) == dict(
        zip(lows, highs, strict=True)
    )


@given(numbers, namings)
def test_equal_counts_do_not_make_pairs(numbers, naming):
    lows = [Path(naming[0].format(n)) for n in numbers[1:]]
    highs = [Path(naming[1].format(n)) for n in numbers[:-1]]
    with pytest.raises(DatasetError) as raised:
        pair_photos(lows, highs)
    assert f"no reference for {lows[-1]}; no dark photo for {highs[0]}." in str(raised.value)


def test_equal_names_win_over_marked_ones(tree):
    root = tree("a/low_tide.png", "a/high_tide.png", "b/low_tide.jpg", "b/high_tide.jpg")
    pairs = pair_folders(root / "a", root / "b")
    assert [(pair.low.stem, pair.high.stem) for pair in pairs] == [
        ("high_tide", "high_tide"),
        ("low_tide", "low_tide"),
    ]


def test_two_possible_references_are_not_guessed_between(tree):
    root = tree("a/1.bmp", "b/1.png", "b/1.jpg")
    with pytest.raises(DatasetError, match="cannot tell which"):
        pair_folders(root / "a", root / "b")


def test_a_size_mismatch_is_named_when_the_pixels_are_read(tree):
    tree("a/1.png", size=(8, 6))
    root = tree("b/1.png", size=(6, 8))
    (pair,) = pair_folders(root / "a", root / "b")
    with pytest.raises(DatasetError, match=r"a.1.png is 8x6 but .*b.1.png is 6x8"):
        read_pair(pair)
