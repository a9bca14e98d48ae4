import gc
import io
import signal
import sys
import threading
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image

from lowlight_cli import cores
from lowlight_cli.batch import budget, work
from lowlight_cli.cli import main
from lowlight_cli.errors import SceneError


def test_a_photo_is_decoded_while_the_model_loads(lowlight, photo, enhancer, monkeypatch):
    decoded, overlapped = threading.Event(), []
    decode, construct = work.decode, enhancer.__init__
    monkeypatch.setattr(work, "decode", lambda *file: (decode(*file), decoded.set())[0])

    def slow_start(self, **settings):
        overlapped.append(decoded.wait(5))
        construct(self, **settings)

    enhancer.__init__ = slow_start
    assert lowlight("enhance", photo("x.jpg")).code == 0
    assert overlapped == [True]


def test_a_refusal_from_the_header_does_not_load_the_model(lowlight, enhancer):
    enhancer.__init__ = lambda self, **settings: pytest.fail("the model was loaded")
    Path("x.jpg").write_bytes(b"\xff\xd8\xff\xc0\0\x0b\x08\xff\0\xff\0\x01\x01\x11\0\xff\xda")
    run = lowlight("enhance", "x.jpg")
    assert run.code == 1 and "over the limit of 300 MP" in run.err


def test_a_model_that_cannot_load_ends_the_run_with_one_line(lowlight, photo, enhancer):
    def unknown(self, **settings):
        raise SceneError("no scene named porch")

    enhancer.__init__ = unknown
    run = lowlight("enhance", *(photo(f"{n}.jpg") for n in range(9)))
    assert (run.code, run.err) == (1, "error: no scene named porch\n")


def test_each_notice_is_shown_once(lowlight, photo, enhancer):
    enhancer.enhance_in_place = lambda self, pixels: self.notices.append("moved to the CPU")
    assert lowlight("enhance", photo("a.jpg"), photo("b.jpg")).err.count("moved to the CPU") == 1


def test_running_out_of_memory_fails_one_file(statuses, photo, enhancer):
    def greedy(self, pixels):
        if len(pixels) > 16:
            raise MemoryError

    enhancer.enhance_in_place = greedy
    assert statuses(photo("a.jpg", size=(32, 32)), photo("b.jpg")) == ["failed", "ok"]


@pytest.mark.parametrize(("memory", "together"), [(1 << 30, 4), (1000, 1)])
def test_files_overlap_as_far_as_memory_allows(
    statuses, photo, enhancer, monkeypatch, memory, together
):
    monkeypatch.setattr(cores, "usable_cores", lambda: 4)
    monkeypatch.setattr(budget, "memory_for", lambda _: memory)
    meeting, inside, crowds = threading.Barrier(together, timeout=5), set(), []

    def meet(self, pixels):
        inside.add(id(pixels))
        meeting.wait()
        time.sleep(0.01)
        crowds.append(len(inside))
        inside.remove(id(pixels))

    enhancer.enhance_in_place = meet
    assert statuses(*(photo(f"{n}.jpg") for n in range(8))) == ["ok"] * 8
    assert max(crowds) == together


def test_memory_has_a_ceiling():
    assert budget.memory_for(2) < budget.memory_for(64) == budget.memory_for(512) <= 3 << 30


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.integers(1, 150), max_size=12))
def test_the_budget_is_exceeded_only_by_one_photo_alone(amounts):
    room, held = budget.MemoryBudget(100), []

    def work(amount):
        with room.holding(amount):
            held.append(amount)
            time.sleep(0.001)
            together = held.copy()
            held.remove(amount)
        return sum(together) <= 100 or len(together) == 1

    with ThreadPoolExecutor(5) as pool:
        assert all(pool.map(work, amounts, timeout=10))


def test_no_pixels_are_kept_from_file_to_file(lowlight, photo):
    def peak(count):
        data = photo(f"{count}/0.jpg", size=(320, 240)).read_bytes()
        for number in range(count):
            Path(f"{count}/{number}.jpg").write_bytes(data)
        gc.collect()
        tracemalloc.start()
        assert lowlight("enhance", count, "-q").code == 0
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    frame = 320 * 240 * 3
    assert peak(200) - peak(40) < 160 * frame / 10


def test_ctrl_c_exits_with_130_and_a_rerun_resumes(
    lowlight, statuses, photo, enhancer, monkeypatch
):
    monkeypatch.setattr(cores, "usable_cores", lambda: 1)
    double = enhancer.enhance_in_place

    def interrupt_the_third(self, pixels):
        if enhancer.calls == 2:
            for _ in range(500):  # the second may still be on its way to the disk
                if len([*photos[0].parent.glob("enhanced/*.jpg")]) < 2:
                    time.sleep(0.01)
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            time.sleep(0.2)
        return double(self, pixels)

    enhancer.enhance_in_place = interrupt_the_third
    photos = [photo(f"{n}.jpg") for n in range(5)]
    run = lowlight("enhance", *photos)
    assert run.code == 130 and "interrupted" in run.err
    assert sorted(statuses(*photos)) == ["ok", "ok", "ok", "skipped", "skipped"]


def test_a_dash_reads_stdin_and_writes_stdout(photo, level, listing, monkeypatch, capsysbinary):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(photo("x.jpg").read_bytes())))
    with pytest.raises(SystemExit) as stopped:
        main(["enhance", "-", "--format", "png"])
    written = io.BytesIO(capsysbinary.readouterr().out)
    assert not stopped.value.code and listing() == ["x.jpg"]
    assert Image.open(written).format == "PNG" and level(written) == 60


@pytest.mark.parametrize(
    "arguments",
    [
        ["-", "x.jpg"],
        ["-", "--json"],
        ["x.jpg", "--format", "gif"],
        ["x.jpg", "--quality", "0"],
        ["x.jpg", "--strength", "3"],
        ["x.jpg", "--denoise", "nan"],
        ["x.jpg", "-o", "x.jpg"],
    ],
)
def test_wrong_usage_exits_with_2(lowlight, photo, listing, arguments):
    photo("x.jpg")
    assert lowlight("enhance", *arguments).code == 2
    assert listing() == ["x.jpg"]
