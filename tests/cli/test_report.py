"""The page of `enhance --report`, in a headless Chromium."""

import base64
import io
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from skimage import data

from lowlight_cli.batch import report, worker
from lowlight_cli.batch.jobs import Outcome, Review

MARKUP = "<img src=x onerror=alert(1)> #1 50%.png"


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium)


@pytest.fixture
def opened(browser):
    page, problems = browser.new_page(), []
    page.on("pageerror", lambda error: problems.append(error))
    page.on("dialog", lambda dialog: (problems.append(dialog), dialog.dismiss()))
    yield lambda path: (page.goto(Path(path).absolute().as_uri()), page)[1]
    page.close()
    assert not problems


@pytest.fixture(autouse=True)
def card(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("card").mkdir()
    grain = np.random.default_rng(0).normal(0, 2, data.coffee().shape)
    for name, light in (("darkest.png", 0.1), (MARKUP, 0.35)):
        pixels = (light * data.coffee() + grain).clip(0, 255).astype(np.uint8)
        Image.fromarray(pixels).save(f"card/{name}")
    Image.fromarray(data.chelsea()).save("card/good.png")
    Path("card/broken.jpg").write_text("no picture")


def names(page):
    return page.locator("figure bdi").all_inner_texts()


def widths(page, selector):
    page.locator(selector).last.scroll_into_view_if_needed()
    load = "images => Promise.all(images.map(it => it.decode().then(() => it.naturalWidth)))"
    return page.locator(selector).evaluate_all(load)


@pytest.mark.parametrize("is_rerun", [False, True])
def test_the_page_says_what_was_done_to_each_file(lowlight, opened, tmp_path, is_rerun):
    if is_rerun:
        lowlight("enhance", "card")
    assert lowlight("enhance", tmp_path / "card", "--report", "page.html").code == 1
    page = opened("page.html")
    assert page.inner_text("#summary") == "2 changed, 1 left alone, 1 failed."
    assert names(page) == ["broken.jpg", "darkest.png", MARKUP, "good.png"]
    failed, darkest, dim, good = page.locator(".done").all_inner_texts()
    assert failed.startswith("Failed: not a JPEG") and good.startswith("Left alone: bright enough")
    stops = [float(re.match(r"([\d.]+) stops of light", it)[1]) for it in (darkest, dim)]
    assert 7.5 > stops[0] > stops[1] + 1 > 1 and "of the noise removed" in darkest
    assert widths(page, ".whole img") == [600] * 4 and widths(page, ".crop img") == [320] * 4
    assert str(tmp_path) not in Path("page.html").read_text()

    page.locator(".whole input").first.fill("20")
    clip = page.locator(".whole .before").first.evaluate("it => getComputedStyle(it).clipPath")
    assert "80%" in clip
    page.select_option("#kind", "alone")
    assert names(page) == ["good.png"]


def test_no_noise_is_said_to_be_removed_where_none_was(lowlight):
    lowlight("enhance", "card", "--denoise", "0", "--report", "page.html")
    text = Path("page.html").read_text()
    assert "stops of light" in text and "noise removed" not in text


def test_a_photo_that_is_not_embedded_is_shown_from_its_files(lowlight, opened, monkeypatch):
    monkeypatch.setattr(report, "MOST_EMBEDDED", 1)
    lowlight("enhance", "card", "--report", "pages/page.html")
    assert widths(opened("pages/page.html"), ".crop img") == [320, 320, 600, 600]


def test_twenty_thousand_files_stay_usable(opened):
    outcomes = [
        Outcome(Path(f"in/{n}.jpg"), Path(f"out/{n}.jpg"), "ok", review=Review(n / 200, 2, 0.5))
        for n in range(20_000)
    ]
    Path("page.html").write_text(report.as_html(outcomes, Path()))
    assert Path("page.html").stat().st_size < 5_000_000
    page = opened("page.html")
    assert names(page)[0] == "19999.jpg" and page.locator("*").count() < 1000
    page.click("#next")
    assert names(page)[0] == "19979.jpg"
    page.fill("#search", "1234")
    page.select_option("#order", "name")
    assert names(page)[:3] == ["1234.jpg", "11234.jpg", "12340.jpg"]


def test_the_page_replaces_only_its_own_kind_and_is_as_private_as_the_photos(lowlight):
    run = lowlight("enhance", "card", "--report", "card/good.png")
    assert "not an earlier report" in run.err and not Path("card/enhanced").exists()
    Path("card/darkest.png").chmod(0o600)
    for _ in range(2):
        assert "Wrote page.html" in lowlight("enhance", "card", "--report", "page.html").err
    assert not Path("page.html").stat().st_mode & 0o077


def test_the_sliders_of_eval_are_the_same(lowlight, opened):
    for side in ("low", "high"):
        Path("set", side).mkdir(parents=True)
        shutil.copy("card/darkest.png", f"set/{side}/a.png")
    assert lowlight("eval", "--dataset", "set", "--metrics", "ssim", "--report", "e.html").code == 0
    page = opened("e.html")
    page.locator(".slider input").fill("20")
    assert "80%" in page.locator(".before").evaluate("it => getComputedStyle(it).clipPath")


def test_the_page_names_no_folder_above_the_photos(lowlight, tmp_path):
    Path("card/enhanced").mkdir()
    Path("card/enhanced/darkest.compare.jpg").write_text("a stranger's")
    lowlight("enhance", tmp_path / "card", "/typo.jpg", "--compare", "--report", "page.html")
    text = Path("page.html").read_text()
    assert "Failed: darkest.compare.jpg exists" in text and tmp_path.name not in text


def test_what_is_transparent_stays_hidden(lowlight):
    cut_out = np.array(Image.open("card/darkest.png").convert("RGBA"))
    cut_out[:, :200] = 200, 0, 0, 0
    Image.fromarray(cut_out).save("cut.png")
    lowlight("enhance", "cut.png", "--report", "page.html")
    before, after, *_ = re.findall(r'base64,([^"]+)', Path("page.html").read_text())
    for preview in (before, after):
        assert np.array(Image.open(io.BytesIO(base64.b64decode(preview))))[:, :180].max() < 5


def test_a_result_that_cannot_be_measured_is_kept(lowlight, monkeypatch):
    monkeypatch.setattr(worker, "reviewed", lambda *_: bytearray(1 << 60))
    assert lowlight("enhance", "card/darkest.png", "--report", "page.html").code == 0
    assert Path("card/enhanced/darkest.png").exists()
