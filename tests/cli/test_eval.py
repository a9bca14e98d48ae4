import base64
import csv
import io
import json
import shutil
from html.parser import HTMLParser

import numpy as np
import pytest
from PIL import Image
from skimage.metrics import peak_signal_noise_ratio

from lowlight_cli.errors import SceneError

NAMES = ("a.png", "b.png", "c.png")


def save(path, pixels, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, **options)


def load(path):
    with Image.open(path) as picture:
        return np.asarray(picture)


@pytest.fixture
def outputs_seen():
    return []


@pytest.fixture(autouse=True)
def tripling_model(monkeypatch, outputs_seen):
    class Tripler:
        weights_fingerprint = "f1e2d3c4"

        def __init__(self, scene, **_):
            if scene == "unknown":
                raise SceneError("no scene named unknown")
            self.gain = 4 if scene == "lol" else 3
            self.notices = ["a notice from the model"]

        def __call__(self, pixels):
            outputs_seen.append((pixels * self.gain).tobytes())
            return pixels * self.gain

    monkeypatch.setattr("lowlight_cli.enhancer.Enhancer", Tripler)


@pytest.fixture
def pairs(tmp_path):
    """Three pairs, on which tripling does best on a.png and worst on b.png."""
    root = tmp_path / "camera"
    random = np.random.default_rng(0)
    for name, gain in zip(NAMES, (3, 6, 5), strict=True):
        low = random.integers(0, 40, (96, 192, 3), np.uint8)
        save(root / "test/low" / name, low)
        save(root / "test/high" / name, low * gain + 1)
    return root


@pytest.fixture
def scores(lowlight):
    def run(*arguments):
        result = lowlight("eval", "--json", "--dataset", *arguments)
        assert result.code == 0, result.err
        return json.loads(result.out)

    return run


def test_json_holds_each_image_the_mean_and_the_context(scores, pairs):
    result = scores(pairs)
    expected = [
        peak_signal_noise_ratio(load(pairs / "test/high" / n), load(pairs / "test/low" / n) * 3)
        for n in NAMES
    ]
    assert [image["psnr"] for image in result["images"]] == pytest.approx(expected)
    assert result["mean"]["psnr"] == pytest.approx(np.mean(expected))
    assert result["ci95"]["psnr"][0] < result["mean"]["psnr"] < result["ci95"]["psnr"][1]
    assert list(result["mean"]) == ["psnr", "ssim", "de", "loe", "niqe", "psnr_gt_mean"]
    assert (result["root"], result["split"], result["weights"]) == (str(pairs), "test", "f1e2d3c4")
    assert [row["method"] for row in result["baselines"]] == ["untouched input"]
    assert result["published"] == []


def test_the_table_for_lol_has_baselines_conventions_and_context(lowlight, pairs):
    run = lowlight("eval", "--dataset", "lol", "--root", pairs)
    for expected in (
        str(pairs),
        "test, 3 images",
        "f1e2d3c4",
        "lowlight fast, scene lol",
        "untouched input",
        "RBL (published)",
        "GT-mean PSNR",
        "Gaussian window 11",
        "95% confidence",
        "NOT LOL's original",
    ):
        assert expected in run.out
    assert "a notice from the model" in run.err


@pytest.mark.parametrize("option", [("--weights", "mine.safetensors"), ("--scene", "lol")])
def test_the_built_in_scene_is_no_baseline_for_itself_or_other_weights(scores, pairs, option):
    result = scores("LOL", "--root", pairs, "--metrics", "psnr", *option)
    assert [row["method"] for row in result["baselines"]] == ["untouched input"]


def test_changing_the_references_cannot_change_an_output(scores, pairs, outputs_seen):
    before, outputs = scores(pairs), sorted(outputs_seen)
    outputs_seen.clear()
    for path in (pairs / "test/high").iterdir():
        save(path, 255 - load(path))
    after = scores(pairs)
    assert len(outputs) == 3
    assert sorted(outputs_seen) == outputs
    assert after["mean"]["psnr"] != before["mean"]["psnr"]
    assert all(after["mean"][key] == before["mean"][key] for key in ("de", "loe", "niqe"))


def test_without_references_only_no_reference_metrics_apply(scores, lowlight, pairs):
    assert list(scores(pairs / "test/low", "--metrics", "all")["mean"]) == ["de", "loe", "niqe"]
    run = lowlight("eval", "--dataset", pairs / "test/low", "--metrics", "PSNR, de")
    assert (run.code, run.out) == (2, "")
    assert "psnr cannot be measured without references" in run.err


def test_saved_outputs_score_as_the_model_does(scores, pairs, tmp_path):
    for name in NAMES:
        tripled = load(pairs / "test/low" / name) * 3
        save(tmp_path / "flat" / name.replace(".png", "_enhanced.bmp"), tripled)
        save(tmp_path / "mirrored/test/low" / name, tripled)
    expected = scores(pairs)["images"]
    for folder in ("flat", "mirrored"):
        result = scores(pairs, "--outputs", tmp_path / folder)
        assert (result["images"], result["weights"]) == (expected, None)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda file: file.unlink(), "no result for b.png"),
        (lambda file: save(file, load(file)[:90]), "b.png is 192x90"),
        (lambda file: file.write_bytes(b"not a picture"), "b.png"),
        (lambda file: shutil.copy(file, file.with_stem("b_enhanced")), "could be the result"),
    ],
)
def test_one_bad_output_is_named_and_nothing_is_averaged(lowlight, pairs, tmp_path, spoil, message):
    outputs = shutil.copytree(pairs / "test/low", tmp_path / "theirs")
    spoil(outputs / "b.png")
    run = lowlight("eval", "--dataset", pairs, "--outputs", outputs)
    assert (run.code, run.out) == (1, "")
    assert message in run.err


def test_infinite_and_undefined_scores_are_explained(scores, pairs, tmp_path):
    for role in ("low", "high"):
        save(pairs / "test" / role / "tiny.png", np.zeros((1, 1, 3), np.uint8))
    files = ("--report", tmp_path / "r.html", "--csv", tmp_path / "r.csv")
    result = scores(pairs, "--outputs", pairs / "test/high", *files)
    assert (result["mean"]["psnr"], result["images"][-1]["ssim"]) == (None, None)
    assert result["mean"]["ssim"] == pytest.approx(1)
    assert "PSNR is infinite for 4 of 4" in " ".join(result["notes"])
    assert "SSIM is undefined, and left out of the mean, for 1 of 4" in " ".join(result["notes"])


@pytest.mark.parametrize(
    ("options", "code"),
    [
        (["--metrics", "psnr,fid"], 2),
        (["--metrics", ""], 2),
        (["--outputs", ".", "--scene", "lol"], 2),
        (["--root", "."], 2),
        (["--csv", "same", "--report", "./same"], 2),
        (["--scene", "unknown"], 1),
    ],
)
def test_bad_options_give_one_line(lowlight, pairs, options, code):
    run = lowlight("eval", "--dataset", pairs, *options)
    assert (run.code, run.out, run.err.count("\n")) == (code, "", 1)


@pytest.mark.parametrize("option", ["--csv", "--report"])
def test_only_an_earlier_result_is_ever_replaced(lowlight, pairs, tmp_path, option):
    command = ("eval", "--dataset", pairs, "--metrics")
    (tmp_path / "labels.csv").write_text("name,psnr\nmine,1\n")
    for precious in (pairs / "test/low/a.png", tmp_path / "labels.csv"):
        content = precious.read_bytes()
        assert lowlight(*command, "psnr", option, precious).code == 1
        assert precious.read_bytes() == content
    for metric in ("psnr", "ssim"):
        assert lowlight(*command, metric, option, tmp_path / "new/result").code == 0
        assert metric in (tmp_path / "new/result").read_text("utf-8").lower()


def test_the_csv_has_the_scores_of_the_json(scores, pairs, tmp_path):
    result = scores(pairs, "--csv", tmp_path / "scores.csv")
    rows = csv.DictReader(io.StringIO((tmp_path / "scores.csv").read_text()))
    assert [(row["name"], float(row["niqe"]), row["weights"]) for row in rows] == [
        (image["name"], image["niqe"], "f1e2d3c4") for image in result["images"]
    ]


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.source, self.elements, self.text = path.read_text("utf-8"), [], []
        self.feed(self.source)

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text.append(data)

    def attributes(self, name):
        return [found[name] for _, found in self.elements if name in found]


def test_the_report_is_self_contained_private_and_worst_first(scores, pairs, tmp_path):
    exif = Image.Exif()
    exif[0x010F] = "SecretCameraMaker"
    for path in pairs.rglob("*.png"):
        save(path, load(path), exif=exif)
    scores(pairs, "--scene", tmp_path / "porch.scene", "--report", tmp_path / "report.html")
    page = Page(tmp_path / "report.html")
    assert [text for text in page.text if text in NAMES] == ["b.png", "c.png", "a.png"]
    assert len(page.attributes("cx")) == 6
    assert page.attributes("type").count("range") == 3
    assert all(link.startswith("#") for link in page.attributes("href"))
    assert str(tmp_path) not in page.source
    assert len(page.attributes("src")) == 9
    for source in page.attributes("src"):
        picture = base64.b64decode(source.removeprefix("data:image/jpeg;base64,"), validate=True)
        assert b"SecretCameraMaker" not in picture
        assert Image.open(io.BytesIO(picture)).size == (192, 96)


def test_names_stay_text_in_the_terminal_and_the_page(lowlight, pairs, tmp_path):
    name = '"><img src=x onerror=alert(1)> {{ 7*7 }}.png'
    for path in list(pairs.rglob("a.png")):
        path.rename(path.with_name(name))
    root = pairs.rename(pairs.with_name("[red]<em>\x1b[2J"))
    run = lowlight("eval", "--dataset", root, "--report", tmp_path / "report.html")
    assert "[red]<em>\\x1b[2J" in run.out
    page = Page(tmp_path / "report.html")
    assert name in page.text
    assert not page.attributes("onerror")
    assert "em" not in [tag for tag, _ in page.elements]


def test_several_outputs_are_scored_side_by_side_with_paired_differences(lowlight, tmp_path):
    random = np.random.default_rng(0)
    for number in range(6):
        high = random.integers(60, 190, (24, 24, 3))
        error = random.normal(0, 2 + 4 * number, high.shape)  # pictures differ more than methods
        parts = {"set/high": high, "set/low": high // 4, "a/out": high + error}
        for folder, pixels in (parts | {"b/out": high + 0.9 * error}).items():
            save(tmp_path / folder / f"{number}.png", np.rint(pixels).clip(0, 255).astype(np.uint8))
    outputs = "--outputs", tmp_path / "a/out", "--outputs", tmp_path / "b/out"
    given = "eval", "--dataset", tmp_path / "set", "--metrics", "psnr", *outputs
    found = json.loads(lowlight(*given, "--json", "--csv", tmp_path / "scores.csv").out)
    rival = found["baselines"][0]
    assert (found["method"], rival["method"]) == ("outputs in a/out", "outputs in b/out")
    gains = [b["psnr"] - a["psnr"] for a, b in zip(found["images"], rival["images"], strict=True)]
    least, most = rival["difference"]["ci95"]["psnr"]
    margin = 2.5706 * np.std(gains, ddof=1) / 6**0.5
    assert (least, most) == pytest.approx((np.mean(gains) - margin, np.mean(gains) + margin), 1e-3)
    assert least > 0.5 and rival["ci95"]["psnr"][0] < found["mean"]["psnr"]
    assert (tmp_path / "scores.csv").read_text().count("outputs in b/out") == 6
    assert f"+{np.mean(gains):.2f} ±{margin:.2f}" in lowlight(*given).out
