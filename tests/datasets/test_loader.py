import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from lowlight_cli.datasets import is_original, open_dataset
from lowlight_cli.errors import DatasetError

FOLDERS = {
    "lol": "LOLdataset",
    "LOL-V2-REAL": "LOL-v2/Real_captured",
    "lol_v2_synthetic": "LOL-v2/Synthetic",
    "mit": "MIT-Adobe FiveK",
    "FiveK": "MIT-Adobe FiveK",
    "lsrw": "LSRW",
    "Voc": "VOC",
    "darkface": "Dark_face_2019",
    "EXDARK": "ExDark",
}


@pytest.mark.parametrize("name", FOLDERS)
def test_a_name_finds_its_set_in_or_under_the_root(tree, name):
    root = tree(*(f"{folder}/test/low/1.png" for folder in FOLDERS.values()))
    own = root / FOLDERS[name]
    for given in (root, own.parent, own):
        assert open_dataset(name, split="test", root=given).root == own


def test_another_set_is_not_taken_for_the_named_one(tree):
    root = tree("LOL/eval15/low/1.png")
    for given in (root, root / "LOL"):
        with pytest.raises(DatasetError, match="found LOL but no FiveK"):
            open_dataset("fivek", split="test", root=given)


def test_a_root_that_worked_is_remembered_from_any_directory(tree, monkeypatch):
    root = tree("mine/test/low/1.png")
    (root / "empty").mkdir()
    monkeypatch.chdir(root)
    open_dataset("MIT", split="test", root=Path("mine"))
    with pytest.raises(DatasetError, match="no photos"):
        open_dataset("MIT", split="test", root=Path("empty"))
    monkeypatch.chdir(root / "empty")
    assert open_dataset("fivek", split="test").root == root / "mine"
    shutil.rmtree(root / "mine")
    with pytest.raises(DatasetError, match=r"mine, which is gone.*--root"):
        open_dataset("fivek", split="test")


def test_a_remembered_training_folder_is_not_scored_as_the_test_set(tree):
    root = tree("train/low/1.png")
    open_dataset("FiveK", split="train", root=root / "train")
    with pytest.raises(DatasetError, match="is FiveK's training data"):
        open_dataset("FiveK", split="test")


def test_a_folder_here_with_the_sets_name_is_used(tree, monkeypatch):
    root = tree("lol/eval15/low/1.png")
    monkeypatch.chdir(root)
    assert open_dataset("lol", split="test").root == root / "lol"


def test_a_set_with_no_download_says_where_to_get_it():
    with pytest.raises(DatasetError, match=r"get it from https://\S+R2RNet.*--root DIR"):
        open_dataset("LSRW", split="test")


@pytest.mark.parametrize("name", ["LOLL", "", "~nobody-at-all/x"])
def test_an_unknown_name_lists_the_known_ones(name):
    with pytest.raises(DatasetError, match=r"neither a folder nor a known set .*ExDark"):
        open_dataset(name, split="test")


def test_the_real_test_set_matches_its_checksum(shared_data):
    assert is_original(open_dataset("LOL", split="test", root=shared_data), "test") is True


def test_loading_data_does_not_import_torch():
    code = "import sys, lowlight_cli.datasets; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
