import json
import sys
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest

from lowlight_cli.store import scenes


@pytest.fixture
def enhance(lowlight):
    def run(name, *options):
        run = lowlight("enhance", "--json", name, *options)
        assert run.code == 0, run.err
        run.result = json.loads(run.out)["output"]
        return run

    return run


@pytest.mark.parametrize(
    ("name", "codec", "format", "sound"),
    [
        ("a.mp4", "libx264", "yuv420p", "aac"),
        ("a.mov", "libx265", "yuv420p10le", "pcm_s16le"),
        ("a.webm", "libvpx-vp9", "yuv420p", "libopus"),
        ("a.mkv", "libsvtav1", "yuv420p", "flac"),
        ("a.avi", "mjpeg", "yuvj422p", "pcm_s16le"),
        ("b.avi", "mpeg4", "yuv420p", "mp2"),
        ("a.mts", "libx264", "yuv420p", "ac3"),
        ("a.mpg", "mpeg2video", "yuv420p", "mp2"),
        ("a.wmv", "wmv2", "yuv420p", "mp2"),
    ],
)
def test_a_clip_keeps_its_codec_depth_times_and_sound(
    camcorder, enhance, name, codec, format, sound
):
    camcorder.save(name, camcorder.night(), codec, format, sound=sound)
    before, run = camcorder.frames(name), enhance(name)
    assert run.result == f"enhanced/{name}" and "dropped" not in run.err
    with av.open(name) as old, av.open(run.result) as new:
        assert [it.codec_context.name for it in new.streams] == [
            it.codec_context.name for it in old.streams
        ]
    after, heard = camcorder.frames(run.result), camcorder.tone_begins(name)
    assert after[0].format.name == format
    assert [it.time - camcorder.tone_begins(run.result) for it in after] == pytest.approx(
        [it.time - heard for it in before], abs=0.002
    )
    assert camcorder.pictures(run.result).mean() > 3 * camcorder.pictures(name).mean()

    converted = enhance(name, "--format", "mp4", "-o", "phone").result
    with av.open(converted) as new:
        assert new.streams.video[0].codec_context.codec.canonical_name in ("h264", "hevc", "av1")
        assert new.streams.audio[0].codec_context.name == "aac"
    assert Path(converted).read_bytes().index(b"moov") < 100
    begins = camcorder.tone_begins(converted) - camcorder.frames(converted)[0].time
    assert begins == pytest.approx(heard - before[0].time, abs=0.03)


@pytest.mark.parametrize("start", [0, 500, -100], ids=["from 0", "late", "an edit list"])
def test_every_frame_keeps_its_timestamp_at_a_variable_rate(camcorder, enhance, start):
    times = [start + it for it in (0, 33, 70, 100, 400, 420, 1900, 1933)]
    before = camcorder.frames(camcorder.save("a.mp4", camcorder.night(8), times=times))
    assert [it.time for it in camcorder.frames(enhance("a.mp4").result)] == [
        it.time for it in before
    ]


@pytest.mark.parametrize("coding", [{"colorspace": 1}, {"colorspace": 6, "color_range": 2}, {}])
def test_the_matrix_and_the_range_are_honoured(camcorder, enhance, coding):
    frames = camcorder.noisy([0.15 * camcorder.view + 3] * 3, 0)
    control = camcorder.save("control.mkv", frames, "ffv1", "bgr0")
    wanted, found = (
        camcorder.pictures(enhance(it, "--quality", 100).result).mean((0, 1, 2))
        for it in (control, camcorder.save("a.mp4", frames, format="yuv420p10le", **coding))
    )
    assert found == pytest.approx(wanted, abs=5)


def with_everything(file, video):
    file.metadata.update(
        creation_time="2020-01-02T03:04:05Z", location="+51.5000-000.1200/", title="secret"
    )
    file.set_chapters(
        [
            {
                "id": 1,
                "start": 0,
                "end": 2,
                "time_base": Fraction(1, 10),
                "metadata": {"title": "Owl"},
            }
        ]
    )
    video.set_display_rotation(90)
    subtitles = file.add_mux_stream("subrip")
    subtitles.metadata["language"] = "fra"
    line = av.Packet(b"Une chouette")
    line.stream, line.time_base, line.pts, line.dts, line.duration = (
        subtitles,
        Fraction(1, 1000),
        40,
        40,
        200,
    )
    return [line]


@pytest.mark.parametrize("format", ["mkv", "mp4", "mov"])
def test_subtitles_chapters_rotation_aspect_date_and_place_carry_over(camcorder, enhance, format):
    camcorder.save(
        "a.mkv", camcorder.night(), prepare=with_everything, sample_aspect_ratio=Fraction(4, 3)
    )
    run = enhance("a.mkv", "--format", format)
    assert "dropped" not in run.err and camcorder.frames(run.result)[0].rotation == 90
    with av.open(run.result) as file:
        tags = {key.lower(): value for key, value in file.metadata.items()}
        assert (
            tags["creation_time"].startswith("2020-01-02T03:04:05") and "51.5" in tags["location"]
        )
        assert file.chapters()[0]["metadata"]["title"] == "Owl"
        assert file.streams.video[0].sample_aspect_ratio == Fraction(4, 3)
        (line,) = (it for it in file.demux(subtitles=0) if b"chouette" in bytes(it))
        assert (line.pts * line.time_base, line.stream.language) == (Fraction(1, 25), "fra")
    stripped = enhance("a.mkv", "--format", format, "--strip-metadata", "-o", "bare").result
    assert not any(
        it in Path(stripped).read_bytes() for it in (b"secret", b"+51.5", b"loci", b"Owl")
    )
    with av.open(stripped) as file:
        assert "creation_time" not in file.metadata and next(file.decode(video=0)).rotation == 90


def test_hlg_is_tone_mapped_and_stays_deep(camcorder, enhance):
    camcorder.save(
        "a.mp4",
        camcorder.night(3),
        format="yuv420p10le",
        color_trc=18,
        color_primaries=9,
        colorspace=9,
    )
    run = enhance("a.mp4")
    assert "HDR range" in run.err
    frame = camcorder.frames(run.result)[0]
    assert (frame.format.name, frame.color_trc, frame.color_primaries) == ("yuv420p10le", 1, 1)


def test_interlaced_frames_lose_their_combs(camcorder, enhance):
    lights = [np.full((128, 192, 3), 12.0) for _ in range(6)]
    for number, light in enumerate(lights):
        for field in (0, 1):
            light[field::2, 20 * number + 10 * field :][:, :40] = 50

    def interlace(_, video):
        video.codec_context.options |= {"x264-params": "tff=1"}

    camcorder.save("a.mts", camcorder.noisy(lights, 0), prepare=interlace)
    result = camcorder.pictures(enhance("a.mts").result)
    assert len(result) == 6 and np.abs(np.diff(result[2, 20:100], axis=0)).mean() < 1.5


def test_an_odd_size_is_padded_for_a_codec_that_needs_it(camcorder, enhance):
    camcorder.save("a.avi", [it[:65, :99].copy() for it in camcorder.night(2)], "mjpeg", "yuvj422p")
    assert camcorder.pictures(enhance("a.avi").result).shape == (2, 65, 99, 3)
    assert camcorder.pictures(enhance("a.avi", "--format", "mp4").result).shape == (2, 66, 100, 3)


def test_quality_sets_the_size(camcorder, enhance):
    camcorder.save("a.mp4", camcorder.night())
    low, high = (Path(enhance("a.mp4", "--quality", it, "-o", it).result) for it in (30, 100))
    assert low.stat().st_size < high.stat().st_size / 3


def test_a_folders_videos_wait_for_the_option_and_a_day_clip_is_copied(camcorder, lowlight, studio):
    studio.save(Path("card"), [studio.dark(0)])
    camcorder.save("card/night.mp4", camcorder.night(3))
    camcorder.save("card/day.MP4", camcorder.noisy([camcorder.view * 1.3] * 3, 0))
    assert "2 videos (--videos takes videos)" in lowlight("enhance", "card").err
    assert "night.mp4 -> " in lowlight("enhance", "card", "--videos", "--dry-run").out
    assert "1 enhanced, 1 needed nothing, 1 skipped" in lowlight("enhance", "card", "--videos").err
    assert Path("card/enhanced/day.MP4").read_bytes() == Path("card/day.MP4").read_bytes()
    assert "3 skipped" in lowlight("enhance", "card", "--videos", "--format", "mp4").err
    assert "other settings" in lowlight("enhance", "card/night.mp4", "--strength", 0.5).err


@pytest.mark.parametrize("name", ["a.mp4", "a.mov", "a.mkv", "a.avi", "a.mts"])
@pytest.mark.parametrize("fill", [b"", b"\0"], ids=["cut", "zeros"])
def test_an_interrupted_copy_is_named_and_the_rest_go_on(camcorder, lowlight, name, fill):
    whole = Path(camcorder.save(name, camcorder.night(10))).read_bytes()
    Path(name).write_bytes(whole[: len(whole) * 2 // 3] + fill * (len(whole) // 3))
    run = lowlight("enhance", name, camcorder.save("good.mp4", camcorder.night(2)))
    assert run.code == 1 and name in run.err and "truncated" in run.err
    assert [it.name for it in Path("enhanced").glob("*") if "record" not in it.name] == ["good.mp4"]


@pytest.mark.parametrize(
    "playlist",
    [
        "ffconcat version 1.0\nfile real.ts\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nreal.ts\n#EXT-X-ENDLIST\n",
    ],
)
def test_a_playlist_posing_as_a_clip_reads_no_other_file(camcorder, lowlight, playlist):
    camcorder.save("real.ts", camcorder.night(2))
    Path("a.mp4").write_text(playlist)
    run = lowlight("enhance", "a.mp4")
    assert run.code == 1 and "not an MP4" in run.err and not Path("enhanced").exists()


def test_a_name_like_an_address_is_a_file(camcorder, enhance):
    Path(camcorder.save("a.mp4", camcorder.night(2))).rename("concat:a.mp4")
    assert Path(enhance("concat:a.mp4", "-o", "pipe:1").result).is_file()


def test_without_the_extra_the_message_gives_the_command(camcorder, lowlight, monkeypatch):
    camcorder.save("a.mp4", camcorder.night(2))
    monkeypatch.setitem(sys.modules, "av", None)
    monkeypatch.delitem(sys.modules, "lowlight_cli.video.clips", raising=False)
    assert "video extra: pip install av" in lowlight("enhance", "a.mp4").err


def test_adapt_takes_frames_from_clips(camcorder, lowlight, monkeypatch):
    monkeypatch.setattr("lowlight_cli.adaptation.adapt.make_tuning_set", lambda *_: None)
    camcorder.save("card/a.mp4", camcorder.night(16))
    Path("card/broken.mp4").write_bytes(b"nothing")
    run = lowlight("adapt", "--scene", "cam", "card")
    assert "8 dark photos of 1 location" in run.out and run.err.count("broken.mp4") == 1
    assert len(scenes.read(scenes.named("cam").path).evidence["burst_crops"])
