import os
from pathlib import Path

import pytest

from lowlight_cli.datasets import open_dataset
from lowlight_cli.errors import DatasetError


def listed(root, split="test"):
    pairs = open_dataset(str(root), split=split).pairs
    return [
        tuple(path and path.relative_to(root).as_posix() for path in (pair.low, pair.high))
        for pair in pairs
    ]


@pytest.mark.parametrize(
    "pair",
    [
        ("low/1.png", "high/1.png"),
        ("Low/low00690.png", "Normal/normal00690.png"),
        ("input/a.JPG", "target/a.png"),
        ("inputs/a_low.png", "ground_truth/a_gt.png"),
        ("low00690.png", "normal00690.png"),
        ("download (1)/lol_dataset/eval15/low/1.png", "download (1)/lol_dataset/eval15/high/1.png"),
        ("low_light/low/1.png", "low_light/high/1.png"),
        ("low/test/1.png", "high/test/1.png"),
        ("test_low/1.png", "test_high/1.png"),
        ("low/cafe\u0301.png", "high/caf\u00e9.png"),
    ],
)
def test_layouts_in_circulation_are_recognised(tree, pair):
    assert listed(tree(*pair)) == [pair]


def test_the_simulated_voc_layout_pairs_the_noisy_photos(tree):
    endings = ("", "_dark", "_lowlight", "_enhance")
    root = tree(*(f"{split}{ending}/1.jpg" for split in ("train", "test") for ending in endings))
    assert listed(root) == [("test_lowlight/1.jpg", "test/1.jpg")]
    assert listed(root, "train") == [("train_lowlight/1.jpg", "train/1.jpg")]


def test_litter_and_our_own_outputs_are_ignored(tree):
    root = tree("low/1.png", "high/1.png", "low/enhanced/1.png", "__MACOSX/low/2.png", "cover.png")
    for litter in ("low/.DS_Store", "low/._1.png", "high/Thumbs.db", "high/notes.txt"):
        (root / litter).write_bytes(b"\0")
    (root / "low/loop").symlink_to(root)
    assert listed(root) == [("low/1.png", "high/1.png")]


def test_cameras_with_equal_file_names_stay_apart(tree):
    root = tree(*(f"Eval/{c}/{r}/1.jpg" for c in ("Huawei", "Nikon") for r in ("low", "high")))
    dataset = open_dataset(str(root), split="test")
    assert [pair.name for pair in dataset.pairs] == ["Huawei/1.jpg", "Nikon/1.jpg"]
    assert all(pair.low.parents[1] == pair.high.parents[1] for pair in dataset.pairs)


def test_a_folder_without_references_lists_every_photo(tree):
    names = ["Boat/1.jpg", "Bus/1.jpg", "a.jpg", "b.jpg", "high tide.jpg", "low tide.jpg"]
    assert listed(tree(*names)) == [(name, None) for name in names]


def test_references_without_recognisable_inputs_are_refused(tree):
    with pytest.raises(DatasetError, match="folder named 'low'"):
        listed(tree("evening/1.png", "gt/1.png"))


def test_missing_partners_are_named_on_both_sides(tree):
    with pytest.raises(
        DatasetError, match=r"no reference for \S+2.png; no dark photo for \S+3.png"
    ):
        listed(tree("low/1.png", "low/2.png", "high/1.png", "high/3.png"))


@pytest.mark.parametrize(
    ("train", "test"),
    [
        ("our485", "eval15"),
        ("Train", "Test"),
        ("Training data", "Eval"),
        ("train", "val"),
        ("train_huawei", "test_huawei"),
        ("mine", "lol-test"),
    ],
)
def test_training_never_enters_a_test_folder(tree, monkeypatch, train, test):
    root = tree(*(f"{split}/{role}/1.png" for split in (train, test) for role in ("low", "high")))
    assert listed(root) == [(f"{test}/low/1.png", f"{test}/high/1.png")]
    assert open_dataset(str(root), split="test").split == test
    entered = []
    for name in ("listdir", "scandir"):
        real = getattr(os, name)
        monkeypatch.setattr(os, name, lambda at, real=real: entered.append(Path(at)) or real(at))
    assert listed(root, "train") == [(f"{train}/low/1.png", f"{train}/high/1.png")]
    assert root / train in entered
    assert not any(folder.is_relative_to(root / test) for folder in entered)


@pytest.mark.parametrize("folder", ["Eval", "Eval/Huawei", "link"])
def test_training_straight_on_a_test_folder_is_refused(tree, folder):
    root = tree("Eval/Huawei/low/1.png", "Eval/Huawei/high/1.png", "Train/low/2.png")
    (root / "link").symlink_to(root / "Eval")
    with pytest.raises(DatasetError, match="named like a test split"):
        listed(root / folder, "train")


def test_a_home_folder_named_test_does_not_stop_training(tree):
    root = tree("test/camera/low/1.png", "test/camera/high/1.png")
    assert listed(root / "test/camera", "train") == [("low/1.png", "high/1.png")]


def test_one_split_never_stands_in_for_the_other(tree):
    root = tree("a/our485/low/1.png", "b/eval15/low/1.png")
    with pytest.raises(DatasetError, match="only training data"):
        listed(root / "a")
    with pytest.raises(DatasetError, match="no photos outside its test folders"):
        listed(root / "b", "train")
