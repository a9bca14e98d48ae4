import pytest

from lowlight_cli.adaptation.folders import find_sources
from lowlight_cli.adaptation.gathering import gather
from lowlight_cli.errors import DatasetError


def found(root, names, reference=None, like=None):
    for name in names.split():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    told = []
    sources = find_sources(root, reference and root / reference, like and root / like, told.append)
    pairs = [
        tuple(path.relative_to(root).as_posix() for path in (pair.low, pair.high) if path)
        for pair in sources.pairs
    ]
    return pairs, told


@pytest.mark.parametrize(
    ("names", "reference", "expected"),
    [
        ("DCIM/100/a.JPG DCIM/100/._a.JPG DCIM/a.mp4 enhanced/a.jpg", None, [("DCIM/100/a.JPG",)]),
        ("Low/a.jpg High/A.png", None, [("Low/a.jpg", "High/A.png")]),
        ("a.jpg edited/a.tif", "edited", [("a.jpg", "edited/a.tif")]),
        ("low1.png normal1.png", None, [("low1.png", "normal1.png")]),
        (
            "train/low/a.jpg train/high/a.jpg test/low/b.jpg test/high/b.jpg",
            None,
            [("train/low/a.jpg", "train/high/a.jpg")],
        ),
        (
            "1/a.jpg 2/a.jpg done/1/a.jpg done/2/a.jpg",
            "done",
            [("1/a.jpg", "done/1/a.jpg"), ("2/a.jpg", "done/2/a.jpg")],
        ),
    ],
)
def test_folders_as_people_keep_them(tmp_path, names, reference, expected):
    assert found(tmp_path, names, reference) == (expected, [])


def test_photos_to_look_like_are_not_also_dark_photos(tmp_path):
    assert found(tmp_path, "a.jpg day/b.jpg", like="day")[0] == [("a.jpg",)]


def test_a_photo_without_a_reference_is_named_and_passed_over(tmp_path):
    pairs, (message,) = found(tmp_path, "low/a.jpg low/b.jpg high/a.jpg")
    assert pairs == [("low/a.jpg", "high/a.jpg")] and "b.jpg" in message


def test_unrelated_references_point_to_like(tmp_path):
    with pytest.raises(DatasetError, match="--like"):
        found(tmp_path, "low/a.jpg high/b.jpg")


def test_a_large_folder_is_sampled_until_enough_dark_photos_are_found(tmp_path, studio):
    studio.save(tmp_path, [studio.bright(0)] * 30 + [studio.dark(seed) for seed in range(10)])
    told = []
    evidence, photos = gather(
        find_sources(tmp_path, None, None, told.append), told.append, effort=0.1
    )
    assert len(evidence.photos) == 4 and all(int(photo.path.stem) >= 30 for photo in photos)
    assert told[-1] == "sampled 4 of 40 photos"


def test_swapped_and_mismatched_pairs_are_passed_over(tmp_path, studio):
    studio.save(tmp_path / "low", [studio.dark(0), studio.dark(1), 0.6 * studio.bright(2)])
    studio.save(tmp_path / "high", [studio.bright(0), studio.bright(7), studio.dark(2)])
    told = []
    _, photos = gather(find_sources(tmp_path, None, None, told.append), told.append)
    assert [photo.path.name for photo in photos] == ["0.png"]
    assert "same view" in str(told) and "swapped" in str(told)
