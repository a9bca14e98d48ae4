import errno
import json
import os
import time
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image

from lowlight_cli.batch.inputs import Group
from lowlight_cli.batch.jobs import Options
from lowlight_cli.batch.plan import Plan
from lowlight_cli.batch.record import RECORD_NAME, Record


def test_inputs_with_one_name_each_get_an_output(lowlight, statuses, photo, level):
    arguments = [photo("a/IMG_1.JPG", 10), photo("b/IMG_1.JPG", 20), "-o", "out"]
    assert "so it goes to out/IMG_1-b.JPG" in lowlight("enhance", *arguments).err
    assert (level("out/IMG_1.JPG"), level("out/IMG_1-b.JPG")) == (20, 40)
    assert statuses(*arguments) == ["skipped", "skipped"]
    lowlight("enhance", photo("x.jpg", 10), photo("x.png", 20), "--format", "tif")
    assert (level("enhanced/x.tif"), level("enhanced/x-png.tif")) == (20, 40)


@settings(max_examples=100, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.sets(
        st.tuples(
            st.sampled_from(["a", "b", "c/b"]),
            st.sampled_from(["x", "X", "x-b", "x-png", "x.compare", "x.jpg", "\u00e9", "e\u0301"]),
            st.sampled_from([".jpg", ".JPG", ".png", ".dng", ".tif"]),
        ),
        max_size=12,
    ),
    st.sampled_from([None, "jpg", "png"]),
)
def test_no_two_planned_pictures_share_a_path(parts, extension):
    photos = [
        Group(Path(folder), Path(), [stem + suffix]) for folder, stem, suffix in sorted(parts)
    ]
    jobs = Plan(photos, Options(Path("out"), extension, compare=True))
    paths = [path for job in jobs for path in (job.output, job.companion("compare", ".jpg"))]
    assert len({str(path).lower().replace("e\u0301", "\u00e9") for path in paths}) == 2 * len(parts)


@pytest.mark.parametrize("trap", ["same folder", "linked folder", "symlink", "hard link"])
def test_nothing_lets_an_output_replace_an_input(lowlight, photo, trap):
    source = photo("in/x.jpg")
    before = source.read_bytes()
    if trap == "linked folder":
        Path("out").symlink_to("in")
    elif trap != "same folder":
        Path("out").mkdir()
        (os.symlink if trap == "symlink" else os.link)(source.resolve(), "out/x.jpg")
    run = lowlight("enhance", source, "-o", "in" if trap == "same folder" else "out", "--overwrite")
    assert run.code == 1 and "is an input" in run.err
    assert source.read_bytes() == before


def test_an_earlier_output_that_is_now_an_input_is_safe(lowlight, photo, level):
    lowlight("enhance", photo("x.png"))
    run = lowlight("enhance", "x.png", "enhanced/x.png", "--strength", "2", "--overwrite")
    assert run.code == 1 and level("enhanced/x.png") == 60


def test_a_rerun_does_only_what_is_missing(statuses, photo, enhancer):
    photo("in/a.jpg"), photo("in/b.jpg")
    assert statuses("in") == ["ok", "ok"]
    Path("in/enhanced/a.jpg").unlink()
    Path("in").rename("moved")
    assert statuses("moved") == ["ok", "skipped"]
    assert enhancer.calls == 3


def test_a_second_card_is_a_conflict_even_at_the_same_path_size_and_time(lowlight, photo, level):
    lowlight("enhance", source := photo("card/IMG_0001.bmp", 10), "-o", "out")
    time_ns = source.stat().st_mtime_ns
    os.utime(photo(source, 20), ns=(time_ns, time_ns))
    run = lowlight("enhance", "card", "-o", "out")
    assert run.code == 1 and "another source" in run.err and "--overwrite" in run.err
    assert level("out/IMG_0001.bmp") == 20


def test_overwrite_spares_foreign_and_edited_files(lowlight, photo, level):
    lowlight("enhance", photo("edited.png"))
    photo("enhanced/edited.png", 7), photo("enhanced/foreign.png", 8)
    run = lowlight("enhance", "edited.png", photo("foreign.png"), "--overwrite")
    assert run.code == 1 and "changed since" in run.err and "did not write it" in run.err
    assert (level("enhanced/edited.png"), level("enhanced/foreign.png")) == (7, 8)


def test_a_torn_record_loses_only_its_last_line(statuses, photo):
    statuses(photo("a.jpg"))
    with Path("enhanced", RECORD_NAME).open("ab") as record:
        record.write(b'\n["b.jpg", "12\xff')
    assert statuses("a.jpg", photo("b.jpg")) == ["skipped", "ok"]
    assert statuses("a.jpg", "b.jpg") == ["skipped", "skipped"]


def test_a_photo_that_needs_nothing_is_copied_unless_converted_or_stripped(lowlight, photo):
    data = photo("x.jpg", 200, comment="private").read_bytes()
    assert "1 needed nothing" in lowlight("enhance", "x.jpg", "--format", "jpeg").err
    assert Path("enhanced/x.jpg").read_bytes() == data
    lowlight("enhance", "x.jpg", "--strip-metadata", "-o", "stripped")
    assert b"private" not in Path("stripped/x.jpg").read_bytes()
    lowlight("enhance", "x.jpg", "--format", ".PNG")
    assert Image.open("enhanced/x.png").format == "PNG"


@pytest.mark.parametrize("brightness", [30, 200])
def test_modification_time_and_privacy_carry_over(lowlight, photo, brightness):
    os.utime(source := photo("x.jpg", brightness), ns=(10**18, 10**18))
    source.chmod(0o600)
    lowlight("enhance", source)
    status = Path("enhanced/x.jpg").stat()
    assert (status.st_mtime_ns, status.st_mode & 0o777) == (10**18, 0o600)


def test_a_full_disk_leaves_the_old_result_and_no_partial_file(
    lowlight, statuses, photo, monkeypatch
):
    def full(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    lowlight("enhance", photo("old.jpg"))
    with monkeypatch.context() as patch:
        patch.setattr(Record, "add", full)
        run = lowlight("enhance", "old.jpg", photo("new.jpg"), "--quality", "9", "--overwrite")
    assert run.code == 1 and "cannot write enhanced/new.jpg: No space left" in run.err
    assert sorted(path.name for path in Path("enhanced").iterdir()) == [RECORD_NAME, "old.jpg"]
    assert statuses("old.jpg", "new.jpg") == ["skipped", "ok"]


def test_a_file_that_appears_during_the_run_is_not_replaced(lowlight, photo, level, enhancer):
    enhancer.enhance_in_place = lambda self, pixels: bool(photo("enhanced/x.png", 7))
    assert lowlight("enhance", photo("x.png")).code == 1
    assert level("enhanced/x.png") == 7


def test_what_a_killed_run_left_is_cleared_later(lowlight, photo, monkeypatch):
    left = photo("enhanced/.lowlight-0123.partial", format="PNG")
    lowlight("enhance", photo("a.jpg"))
    assert left.exists()
    monkeypatch.setattr(time, "time", lambda now=time.time: now() + 7200)
    lowlight("enhance", photo("b.jpg"))
    assert not left.exists()


def test_a_dry_run_shows_the_plan_and_writes_nothing(lowlight, photo, enhancer):
    run = lowlight("enhance", photo("x.jpg"), "--dry-run", "--format", "png", "--compare")
    assert (run.code, run.out, enhancer.calls) == (0, "x.jpg -> enhanced/x.png\n", 0)
    assert list(Path().iterdir()) == [Path("x.jpg")]
    lowlight("enhance", "x.jpg")
    assert "already done" in lowlight("enhance", "x.jpg", "--dry-run").out
    assert lowlight("enhance", "x.jpg", "--dry-run", "--strength", "2").code == 1


def test_json_has_one_line_a_file_and_quiet_says_nothing(lowlight, photo):
    Path("b.jpg").touch()
    good, bad = map(
        json.loads, lowlight("enhance", photo("a.jpg"), "b.jpg", "--json").out.splitlines()
    )
    assert good.pop("seconds") >= 0
    assert good == {
        "input": "a.jpg",
        "output": "enhanced/a.jpg",
        "status": "ok",
        "changed": True,
        "error": None,
    }
    assert (bad["status"], bad["error"]) == ("failed", "b.jpg: the file is empty")
    run = lowlight("enhance", photo("c.jpg"), "-q")
    assert (run.code, run.out, run.err) == (0, "", "")


def test_the_summary_is_one_line_and_says_what_was_dropped(lowlight, photo):
    photo("x.jpg").write_bytes(Path("x.jpg").read_bytes() + b"\0\0\0\x18ftypmp42")
    (summary,) = lowlight("enhance", "x.jpg", photo("y.jpg", 200)).err.splitlines()
    assert summary.startswith("1 enhanced, 1 needed nothing in ")
    assert summary.endswith("-> enhanced; dropped motion photo video from 1")


def test_compare_and_layers_are_upright_carry_no_metadata_and_can_be_added(
    statuses, photo, listing, level
):
    tags = Image.Exif()
    tags[274], tags[272] = 6, "secret"
    statuses(photo("x.jpg", exif=tags))
    assert statuses("x.jpg", "--compare", "--layers") == ["ok"]
    assert statuses("x.jpg", "--compare", "--layers") == ["skipped"]
    extras = ["x.compare.jpg", "x.illumination.png", "x.noise.png", "x.reflectance.png"]
    assert listing("enhanced") == sorted([*extras, "x.jpg"])
    assert not any(b"secret" in Path("enhanced", name).read_bytes() for name in extras)
    pair = np.asarray(Image.open("enhanced/x.compare.jpg"))
    assert pair.shape == (24, 32, 3) and (pair[0, 0, 0], pair[0, -1, 0]) == (30, 60)
    assert Image.open("enhanced/x.illumination.png").size == (16, 24)
    assert level("enhanced/x.illumination.png") == 30  # taken before the photo was changed
