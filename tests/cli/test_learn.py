import csv

import cv2
import numpy as np
import pytest
import torch
from PIL import Image

from lowlight_cli import Enhancer
from lowlight_cli.datasets import open_dataset
from lowlight_cli.datasets.locations import group_locations
from lowlight_cli.metrics import psnr
from lowlight_cli.metrics.vgg import VggFeatures
from lowlight_cli.store.container import read_file
from lowlight_cli.store.disk import shipped
from lowlight_cli.store.modules import fingerprint, load_weights
from lowlight_cli.training import learn, loop, phase
from lowlight_cli.training.corpus import load_corpus, open_sources


def place(number):
    blobs = np.random.default_rng(number).integers(30, 220, (6, 8, 3), dtype=np.uint8)
    return cv2.resize(blobs, (80, 60))


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    """Six places, each photographed twice, and a test folder that cannot be read."""
    root = tmp_path_factory.mktemp("set")
    for side in ("low", "high"):
        (root / "train" / side).mkdir(parents=True)
        (root / "test" / side).mkdir(parents=True)
        (root / "test" / side / "0.png").write_text("reading this would fail")
        for number in range(12):
            pixels = place(number // 2) // (3 + number % 2 if side == "low" else 1)
            Image.fromarray(pixels).save(root / "train" / side / f"{number}.png")
    return root


@pytest.fixture
def train(lowlight, dataset, tmp_path, monkeypatch):
    monkeypatch.setattr(phase, "VALIDATION_BATCHES", 1)
    monkeypatch.setattr(loop, "POOL", {"cpu": (2, 1), "cuda": (2, 1)})

    def run(name, *options, device="cpu"):
        given = "--dataset", dataset, "--device", device, "--out", tmp_path / name
        return lowlight(
            "learn", *given, *options, *(() if "--batch" in options else ("--batch", 2))
        )

    return run


def scores(path):
    return read_file(path, "weights")[1]["validation"]


def test_learned_weights_enhance_and_no_test_photo_was_read(train, tmp_path):
    run = train("w", "--steps", 12)
    assert (run.code, run.out.strip()) == (0, str(tmp_path / "w"))
    assert "passed over" not in run.err
    assert "warm-up, step 2: set" in run.err
    assert "bilevel training, step 1: set" in run.err
    assert list(scores(tmp_path / "w")) == [
        "warm-up",
        "bilevel training",
        "default head",
        "restorer",
    ]
    assert Enhancer(weights=tmp_path / "w")(place(9) // 4).shape == place(9).shape


def closeness(weights, mode="fast"):
    """PSNR on locations that no run has seen."""
    enhancer = Enhancer(weights=weights, mode=mode, denoise=0)
    return np.mean([psnr(enhancer(place(n) // 4), place(n)) for n in range(20, 26)])


def test_training_brings_unseen_photos_closer_to_their_references(train, tmp_path):
    train("long", "--steps", 80, "--only", "illumination", "--batch", 8)
    assert closeness(tmp_path / "long") > closeness(untrained(train, tmp_path)) + 2


def test_training_improves_the_restorers_held_out_score(train, tmp_path):
    for name, steps in (("short", 1), ("long", 40)):
        train(name, "--steps", steps, "--only", "restorer", "--weights", untrained(train, tmp_path))
    short, long = (scores(tmp_path / name)["restorer"] for name in ("short", "long"))
    assert long["simulated"] > short["simulated"]


def untrained(train, tmp_path):
    train("start", "--steps", 1, "--only", "illumination")
    return tmp_path / "start"


def test_methods_differ_but_share_the_warm_up_and_its_batch_statistics(train, tmp_path):
    models = []
    for method in ("naive", "bl", "rbl"):
        assert train(method, "--method", method, "--steps", 10, "--only", "illumination").code == 0
        models.append(load_weights(tmp_path / method).illumination)
    assert len({fingerprint(model.initialisation) for model in models}) == 3
    assert all(fingerprint(model.head) != fingerprint(model.initialisation) for model in models)
    norms = [model.encoder.blocks[0][1] for model in models]
    assert [norm.num_batches_tracked for norm in norms] == [8, 8, 8]
    assert all(torch.equal(norm.running_mean, norms[0].running_mean) for norm in norms)


def test_a_killed_run_resumes_to_the_same_weights(train, tmp_path, monkeypatch):
    train("whole", "--steps", 16)
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    for kill_at, options in (
        ("warm-up, step 3", ()),
        ("bilevel training, step 1", ("--resume",)),
        ("restorer, step 6", ("--resume",)),
    ):

        def die(message, kill_at=kill_at):
            if message.startswith(kill_at):
                raise KeyboardInterrupt

        with monkeypatch.context() as patch:
            patch.setattr("lowlight_cli.cli.learn.tell", die)
            assert train("parts", "--steps", 16, *options).code == 130
    assert "--resume" in train("parts", "--steps", 16).err
    assert "other seed" in train("parts", "--steps", 16, "--seed", 1, "--resume").err
    resumed = train("parts", "--steps", 16, "--resume")
    assert "warm-up" not in resumed.err
    assert len({fingerprint(load_weights(tmp_path / name)) for name in ("whole", "parts")}) == 1
    assert {path.name.removesuffix(".csv") for path in tmp_path.iterdir()} == {"parts", "whole"}


def test_unpaired_photos_and_a_kept_look_change_what_is_learned(train, dataset, tmp_path):
    start = "--only", "illumination", "--steps", 6, "--batch", 16, "--weights", shipped("base")
    runs = {"plain": (), "unpaired": ("--unpaired", dataset), "kept": ("--keep", 1)}
    assert [train(name, *start, *options).code for name, options in runs.items()] == [0, 0, 0]
    assert len({fingerprint(load_weights(tmp_path / name)) for name in runs}) == 3
    assert "--weights" in train("w", "--keep", 1).err


def test_minutes_stop_a_run(train):
    assert train("w", "--minutes", 0.005, "--steps", 10**9, "--only", "illumination").code == 0


def test_best_mode_adds_its_restorer_and_keeps_the_rest(train, tmp_path, monkeypatch):
    monkeypatch.setattr(learn, "load_vgg", lambda blocks: VggFeatures(blocks).requires_grad_(False))
    start = untrained(train, tmp_path)
    train("w", "--mode", "best", "--only", "restorer", "--weights", start, "--steps", 2)
    before, after = load_weights(start), load_weights(tmp_path / "w")
    assert fingerprint(before.illumination) == fingerprint(after.illumination)
    assert list(after.restorers) == ["best"]
    assert "perceptual" in scores(tmp_path / "w")


def test_an_existing_file_is_not_replaced_unasked(train, tmp_path):
    (tmp_path / "w").write_text("mine")
    run = train("w", "--steps", 1)
    assert (run.code, (tmp_path / "w").read_text()) == (1, "mine")
    assert "--overwrite" in run.err


def test_clean_photos_alone_are_enough_and_unusable_ones_are_named(lowlight, tmp_path, monkeypatch):
    monkeypatch.setattr(phase, "VALIDATION_BATCHES", 1)
    for number in range(4):
        Image.fromarray(place(number) // (1 if number else 8)).save(tmp_path / f"{number}.png")
    (tmp_path / "broken.png").write_bytes(b"")
    run = lowlight(
        "learn", "--clean", tmp_path, "--steps", 2, "--batch", 2, "--out", tmp_path / "w"
    )
    assert run.code == 0
    assert "broken.png" in run.err
    assert "left out 1 clean" in run.err
    assert "no references" in lowlight("learn", "--dataset", tmp_path, "--out", tmp_path / "x").err


def test_validation_shares_no_place_with_training(dataset):
    parts = load_corpus(
        open_sources([open_dataset(str(dataset), split="train")], [], []),
        with_crops=False,
        tell=print,
    )
    (training,), (held_out,) = (part.paired.values() for part in parts)
    assert (len(training.views), len(held_out.views)) == (10, 2)
    assert not any(torch.equal(a[3:], b[3:]) for a in training.views for b in held_out.views)


def test_locations_ignore_exposure():
    assert group_locations([place(0), place(1), place(0) // 9, place(1) // 2]) == [0, 1, 0, 1]


@pytest.mark.cuda
@pytest.mark.parametrize("mode", ["fast", "best"])
def test_learn_runs_on_cuda(train, tmp_path, mode):
    run = train("w", "--steps", 80, "--mode", mode, "--no-perceptual", device="cuda")
    assert run.code == 0
    assert closeness(tmp_path / "w", mode) > closeness(untrained(train, tmp_path)) + 0.5


def test_a_short_run_from_scratch_is_plain_and_is_logged(train, tmp_path):
    run = train("w", "--steps", 8, "--only", "illumination")
    assert "starting from scratch" in run.err and "dB behind the shipped weights" in run.err
    with (tmp_path / "w.csv").open(newline="") as file:
        last = {it["source"]: float(it["psnr"]) for it in csv.DictReader(file)}
    assert last == pytest.approx(scores(tmp_path / "w")["default head"], abs=1e-3)
    name, score = next(iter(scores(tmp_path / "w")["default head"].items()))
    assert f"these weights:   {name} {score:.2f}" in run.err


def test_the_log_replaces_no_other_file(train, tmp_path):
    (tmp_path / "w.csv").write_text("mine")
    assert train("w", "--steps", 2).code == 1 and (tmp_path / "w.csv").read_text() == "mine"
