"""Power cuts, shared folders, and file systems that can do less."""

import errno
import io
import os
import stat
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lowlight_cli.batch.inputs import Group
from lowlight_cli.batch.jobs import Options, fitted
from lowlight_cli.batch.loading import LazyEnhancer
from lowlight_cli.batch.local import LocalBatch
from lowlight_cli.batch.plan import Plan
from lowlight_cli.batch.record import RECORD_NAME
from lowlight_cli.settings import Settings
from lowlight_cli.store.disk import atomic_write


def refusing(code):
    def refuse(*_, **__):
        raise OSError(code, os.strerror(code))

    return refuse


def test_a_result_and_its_line_are_on_the_disk_before_it_has_its_name(statuses, photo, monkeypatch):
    flushed = []

    def note(descriptor):
        assert not Path("enhanced/a.png").exists()
        flushed.append(os.fstat(descriptor)[1:7:5])  # the inode and the size

    monkeypatch.setattr(os, "fsync", note)
    assert statuses(photo("a.png")) == ["ok"]
    assert flushed == [Path("enhanced", name).stat()[1:7:5] for name in ("a.png", RECORD_NAME)]


@pytest.mark.parametrize("left", [b"", bytes(500)], ids=["empty", "zeros"])
@pytest.mark.parametrize("record_too", [False, True])
def test_a_rerun_repairs_what_a_power_cut_left(statuses, photo, level, left, record_too):
    statuses(photo("a.png"))
    for name in ("a.png", RECORD_NAME)[: 1 + record_too]:
        Path("enhanced", name).write_bytes(left)
    assert statuses("a.png") == ["ok"] and level("enhanced/a.png") == 60
    assert statuses("a.png") == ["skipped"]


def test_a_new_original_under_an_old_results_name_is_enhanced(statuses, photo, level):
    statuses(photo("card/a.png"), photo("card/b.png"), "-o", "all")
    photo("all/a.png", level=20)
    assert statuses("all") == ["ok"] and level("all/enhanced/a.png") == 40


def test_two_runs_on_one_folder_agree(photo, listing):
    photos = [Group(Path(), Path(), [photo(f"{n}.png", level=n).name for n in range(40)])]

    def run(_):
        batch = LocalBatch(Plan(photos, Options()), LazyEnhancer(Settings(), "cpu"), Options())
        return [outcome.error for outcome in batch.run()]

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(run, range(2))) == [[None] * 40] * 2
    assert len(listing("enhanced")) == 40


def test_a_second_user_continues_a_record_that_is_closed_to_them(statuses, photo, monkeypatch):
    statuses(photo("a.png"))
    real_open = Path.open

    def as_another_user(path, mode="r", *rest, **options):
        if path.name == RECORD_NAME and "a" in mode:
            raise PermissionError(errno.EACCES, "Permission denied")
        return real_open(path, mode, *rest, **options)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "open", as_another_user)
        assert statuses("a.png", photo("b.png")) == ["skipped", "ok"]
    assert statuses("a.png", "b.png") == ["skipped", "skipped"]


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o644, 0o440])
def test_a_result_has_no_more_readers_than_its_source(lowlight, photo, mode):
    photo("a.png").chmod(mode)
    lowlight("enhance", "a.png", "--compare")
    for name in ("a.png", "a.compare.jpg"):
        assert stat.S_IMODE(Path("enhanced", name).stat().st_mode) & 0o077 & ~mode == 0


def test_a_groups_right_to_read_does_not_pass_to_another_group(monkeypatch):
    source = SimpleNamespace(st_mode=0o640, st_gid=os.getgid() + 1, st_atime_ns=0, st_mtime_ns=0)
    monkeypatch.setattr(os, "fchown", refusing(errno.EPERM))
    with atomic_write(Path("result"), like=source):
        pass
    assert stat.S_IMODE(Path("result").stat().st_mode) == 0o600


def test_the_longest_names_get_all_their_pictures(statuses, photo, listing):
    names = [photo("é" * 125 + end) for end in ("a.png", "b.png", "a.bmp")]
    options = "--compare", "--layers", "--format", "jpeg"
    assert statuses(*names, *options) == ["ok"] * 3
    assert len(listing("enhanced")) == 3 * (2 + len(Settings().layer_names))
    assert statuses(*names, *options) == ["skipped"] * 3


@given(st.text("aé日😀", min_size=1, max_size=300))
def test_a_fitted_name_is_short_enough_and_its_own(stem):
    name = fitted(stem, ".compare.jpg")
    assert len(name.encode()) <= 255 and name != fitted(stem + "a", ".compare.jpg")


@pytest.mark.parametrize("call", ["utime", "link", "fsync"])
def test_a_file_system_may_refuse_what_is_not_needed(statuses, photo, monkeypatch, call):
    monkeypatch.setattr(os, call, refusing(errno.ENOTSUP))
    assert statuses(photo("a.png")) == ["ok"]
    with atomic_write(Path("scene"), replace=False) as file:
        file.write(b"first")
    with pytest.raises(FileExistsError), atomic_write(Path("scene"), replace=False) as file:
        file.write(b"second")
    assert Path("scene").read_bytes() == b"first"


def test_without_inodes_results_are_skipped_and_inputs_are_safe(statuses, photo, monkeypatch):
    real_stat = Path.stat

    def without_inode(path, **options):
        found = real_stat(path, **options)
        fields = {name: getattr(found, name) for name in dir(found) if name.startswith("st_")}
        return SimpleNamespace(**fields | {"st_ino": 0})

    monkeypatch.setattr(Path, "stat", without_inode)
    assert statuses(photo("a.png")) == ["ok"]
    assert statuses("a.png") == ["skipped"]
    assert statuses("enhanced/a.png", "-o", "enhanced", "--overwrite") == ["failed"]


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        (ZeroDivisionError("odd"), "ZeroDivisionError: odd"),
        (RuntimeError("std::bad_alloc"), "memory"),
    ],
)
def test_no_exception_in_one_file_ends_the_batch(lowlight, photo, listing, enhancer, error, cause):
    def enhance(self, pixels):
        if pixels.max() == 30:
            raise error
        return True

    enhancer.enhance_in_place = enhance
    run = lowlight("enhance", photo("a.png"), photo("b.png", level=20))
    assert run.code == 1 and "a.png: " in run.err and cause in run.err
    assert listing("enhanced") == ["b.png"]


def test_a_short_write_to_stdout_is_continued(lowlight, photo, level, monkeypatch):
    class Trickle(io.BytesIO):
        def write(self, data):
            return super().write(data[:10])

    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(photo("a.png").read_bytes())))
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(written := Trickle()))
    assert lowlight("enhance", "-").code == 0
    assert level(io.BytesIO(written.getvalue())) == 60


def test_a_changed_sidecar_dates_a_result(lowlight, statuses, photo):
    def rate(stars):
        Path("a.xmp").write_text(
            '<r:RDF xmlns:r="http://www.w3.org/1999/02/22-rdf-syntax-ns#"><r:Description'
            f' xmlns:xmp="http://ns.adobe.com/xap/1.0/" xmp:Rating="{stars}"/></r:RDF>'
        )

    rate(2)
    assert statuses(photo("a.png")) == ["ok"]
    rate(5)
    assert "or sidecar" in lowlight("enhance", "a.png").err
    assert statuses("a.png", "--overwrite") == ["ok"]
    assert b'Rating="5"' in Path("enhanced/a.png").read_bytes()
    assert statuses("a.png", "--strip-metadata", "-o", "bare") == ["ok"]
    assert b"Rating" not in Path("bare/a.png").read_bytes()


def test_a_record_whose_line_ends_were_converted_still_counts(statuses, photo):
    photos = photo("a.png"), photo('b", "c.png')
    statuses(*photos)
    record = Path("enhanced", RECORD_NAME)
    record.write_bytes(record.read_bytes().replace(b"\n", b"\r\n"))
    assert statuses(*photos) == ["skipped", "skipped"]
