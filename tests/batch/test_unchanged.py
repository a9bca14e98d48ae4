import json
from pathlib import Path

import pytest

from lowlight_cli.batch import origins


@pytest.fixture
def lines(lowlight):
    def run(*arguments):
        found = map(json.loads, lowlight("enhance", "--json", *arguments).out.splitlines())
        return [(line["status"], line["changed"], line["output"]) for line in found]

    return run


@pytest.mark.parametrize("options", [[], ["--format", "png"], ["--strip-metadata"]])
def test_changed_is_the_same_on_a_rerun(lines, photo, options):
    Path("c.jpg").touch()
    given = photo("a.jpg"), photo("b.jpg", 200), "c.jpg", *options
    assert [it[:2] for it in lines(*given)] == [("ok", True), ("ok", False), ("failed", None)]
    assert [it[1] for it in lines(*given)] == [True, False, None]


def test_skip_unchanged_writes_nothing_and_a_rerun_decodes_nothing(lines, photo, listing, enhancer):
    given = photo("a.png"), photo("b.png", 200), "--skip-unchanged", "--compare"
    assert lines(*given) == [("ok", True, "enhanced/a.png"), ("ok", False, None)]
    assert listing("enhanced") == ["a.compare.jpg", "a.png"]
    assert lines(*given)[1] == ("skipped", False, None) and enhancer.calls == 2
    assert lines("b.png") == [("ok", False, "enhanced/b.png")]


@pytest.mark.parametrize("new", ["source", "settings", "model"])
def test_what_needed_nothing_is_looked_at_again_after_a_change(lines, photo, monkeypatch, new):
    lines(photo("a.png", 200), "--skip-unchanged")
    if new == "source":
        photo("a.png", 201)
    if new == "model":
        monkeypatch.setattr(origins, "__version__", "9.0")
    options = ["--strength", "2"] * (new == "settings")
    assert lines("a.png", "--skip-unchanged", *options) == [("ok", False, None)]


def test_a_stale_result_does_not_outlive_skip_unchanged(lines, photo, level):
    lines(photo("a.png", 30))
    lines(photo("a.png", 200), "--skip-unchanged", "--overwrite")
    assert level("enhanced/a.png") == 200


def test_a_strangers_file_is_not_taken_for_a_result_that_was_never_written(lowlight, photo):
    lowlight("enhance", photo("a.png", 200), "--skip-unchanged")
    photo("enhanced/a.png", 5)
    assert "lowlight did not write it" in lowlight("enhance", "a.png", "--overwrite").err


def test_when_nothing_needed_work_the_summary_says_why(lowlight, photo):
    summary = lowlight("enhance", photo("a.png", 200)).err
    assert "bright enough" in summary and "--force" in summary
    assert "--force" not in lowlight("enhance", photo("b.png", 200), photo("c.png")).err


def test_a_dry_run_promises_no_enhancing(lowlight, lines, photo):
    assert "1 to enhance or copy" in lowlight("enhance", photo("a.png", 200), "--dry-run").err
    assert lines("a.png", "--dry-run") == [("ok", None, "enhanced/a.png")]
