import os
from pathlib import Path

import pytest
from PIL import Image


def test_outputs_go_beside_each_input_or_mirror_a_folder(lowlight, photo, listing, level):
    photo("a/x.jpg"), photo("a/deep/y.png")
    assert lowlight("enhance", "a", "-r", "-o", "b").code == 0
    assert listing("b") == ["deep/y.png", "x.jpg"]
    lowlight("enhance", "a", "-r")
    assert listing("a") == ["deep/enhanced/y.png", "deep/y.png", "enhanced/x.jpg", "x.jpg"]
    assert (level("a/x.jpg"), level("a/enhanced/x.jpg")) == (30, 60)


def test_subfolders_wait_for_r_and_the_summary_says_so(lowlight, photo, listing):
    photo("card/DCIM/x.jpg")
    run = lowlight("enhance", "card")
    assert run.code == 1 and "no photos in card" in run.err and "-r enters subfolders" in run.err
    assert listing() == ["card/DCIM/x.jpg"]


@pytest.mark.parametrize(
    "name",
    ["IMG_1.JPG", "night [edit].jpg", "[red]é 夜.Png", "a*b?.jpeg", "l\nf.jpg", "\udcff.jpg"],
)
def test_any_name_works(lowlight, photo, listing, name):
    assert lowlight("enhance", photo(f"in/{name}"), "-o", "one").code == 0
    assert len(lowlight("enhance", "in", "-o", "dry", "--dry-run").out.splitlines()) == 1
    assert lowlight("enhance", "in", "-o", "two", "--json").code == 0
    assert listing("one") == listing("two") == [name]


def test_patterns_that_the_shell_left_are_expanded(lowlight, photo, listing):
    for name in ("a.jpg", "b.png", "2020/c.jpg", "enhanced/d.jpg"):
        photo(f"trip [best]/{name}")
    lowlight("enhance", "trip [best]/*.jpg", "-o", "flat")
    lowlight("enhance", "trip [best]/**/*.jpg", "-o", "deep")
    assert (listing("flat"), listing("deep")) == (["a.jpg"], ["2020/c.jpg", "a.jpg"])
    run = lowlight("enhance", "*.nef", "missing.jpg")
    assert run.code == 1
    assert "*.nef: nothing matches" in run.err and "missing.jpg: no such file" in run.err


def test_clutter_is_passed_over_and_videos_are_counted(lowlight, photo, listing):
    photo("card/x.jpg"), photo("card/.thumbnails/y.jpg"), photo("card/@eaDir/z.jpg")
    for name in (".DS_Store", "._x.jpg", "Thumbs.db", "x.xmp", "x.AAE", "a.MOV", "b.mp4", "c.gif"):
        Path("card", name).write_bytes(b"clutter")
    run = lowlight("enhance", "card", "-r", "-o", "out")
    assert run.code == 0 and listing("out") == ["x.jpg"]
    assert "passed over 2 videos, 1 unsupported picture" in run.err


def test_a_shell_wildcard_may_be_repeated(lowlight, photo, listing):
    photo("x.jpg")
    Path("x.xmp").touch(), Path("b.thm").touch()
    for _ in range(2):
        assert lowlight("enhance", *sorted(Path().iterdir())).code == 0
    assert listing("enhanced") == ["x.jpg"]


def test_own_outputs_are_never_taken_for_inputs(lowlight, photo, listing):
    photo("a/x.jpg")
    for output in ([], ["-o", "a/bright"], ["-o", "a", "--format", "png"]) * 2:
        assert lowlight("enhance", "a", "-r", *output).code == 0
    assert listing("a") == ["bright/x.jpg", "enhanced/x.jpg", "x.jpg", "x.png"]


def test_results_can_be_enhanced_again_when_named(lowlight, photo, level):
    lowlight("enhance", photo("x.png"))
    lowlight("enhance", "enhanced", "-o", "twice")
    assert level("twice/x.png") == 120


def test_link_loops_end_and_each_photo_is_taken_once(statuses, photo):
    photo("a/b/x.jpg"), photo("outside.jpg")
    Path("a/b/up").symlink_to("../..")
    Path("a/again").symlink_to("b")
    Path("a/self").symlink_to("self")
    assert statuses("a", "a/b/x.jpg", "a", "-r", "-o", "out") == ["ok"]


def test_bad_files_are_named_and_the_rest_go_on(lowlight, photo, listing):
    whole = photo("in/good.jpg", size=(400, 400)).read_bytes()
    Path("in/cut.jpg").write_bytes(whole[: len(whole) // 2])
    Path("in/empty.jpg").touch()
    Path("in/gone.jpg").symlink_to("nowhere")
    Path("in/page.png").write_text("<html>")
    os.mkfifo("in/pipe.jpg")
    run = lowlight("enhance", "in", "-o", "out", "-q")
    causes = {
        "cut": "truncated",
        "empty": "empty",
        "gone": "No such",
        "page": "not a JPEG",
        "pipe": "regular",
    }
    assert run.code == 1 and listing("out") == ["good.jpg"]
    for line, (name, cause) in zip(run.err.splitlines(), causes.items(), strict=True):
        assert line.startswith(f"error: in/{name}.") and cause in line


def test_an_unreadable_file_or_folder_is_named(lowlight, photo, listing, monkeypatch):
    photo("in/good.jpg"), photo("in/locked.jpg"), photo("in/locked/x.jpg")

    def denying(method):
        def call(path, *arguments, **options):
            if path.stem == "locked":
                raise PermissionError(13, "Permission denied", str(path))
            return method(path, *arguments, **options)

        return call

    with monkeypatch.context() as patch:  # modes would not stop root
        patch.setattr(Path, "open", denying(Path.open))
        patch.setattr(os, "scandir", denying(os.scandir))
        run = lowlight("enhance", "in", "-r", "-o", "out")
    assert run.code == 1 and listing("out") == ["good.jpg"]
    assert "in/locked: Permission denied" in run.err and "locked.jpg: Permission" in run.err


def test_a_wrong_extension_is_simply_read(lowlight, photo, level):
    assert lowlight("enhance", photo("x.jpg", format="PNG"), photo("bare", format="JPEG")).code == 0
    assert Image.open("enhanced/x.jpg").format == "PNG"
    assert level("enhanced/x.jpg") == level("enhanced/bare") == 60
