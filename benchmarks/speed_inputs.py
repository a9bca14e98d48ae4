"""Noisy, textured, dark photos of every size and format, made from full-size camera JPEGs."""

from pathlib import Path

import numpy as np

from lowlight_cli.evaluation import to_8_bits
from lowlight_cli.photos import encode_rgb, find_photos, read_rgb

LARGE = ((3000, 4000), (3120, 4160), (3456, 5184), (4000, 6000))
BATCH, DAY, FRAMES, FRAME = 12, 100, 400, (600, 800)


def mosaic(sources: list[Path], first: int, size: tuple[int, int]) -> np.ndarray:
    """Darkened photos side by side at their own scale, so that the noise keeps its grain."""
    photo, (height, width) = np.empty((*size, 3), np.uint8), (1400, 2100)
    corners = [(y, x) for y in range(0, size[0], height) for x in range(0, size[1], width)]
    for index, (top, left) in enumerate(corners, first):
        place = photo[top : top + height, left : left + width]
        source = to_8_bits(read_rgb(sources[index % len(sources)]))
        source = source.transpose(1, 0, 2) if source.shape[0] > source.shape[1] else source
        place[:] = source[: place.shape[0], : place.shape[1]] * np.float32(0.22) + 0.5
    return photo


def make_inputs(source_folder: Path, folder: Path) -> None:
    """Fill `folder` with one subfolder for each case; what is there already is kept."""
    sources = [path for path in find_photos(source_folder) if "real" in path.stem.lower()]

    def write(name: str, make) -> None:
        if not (path := folder / name).exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(encode_rgb(make(), path.suffix, 95 if path.suffix == ".jpg" else None))

    for index in range(BATCH):
        write(f"batch/{index}.jpg", lambda i=index: mosaic(sources, 3 * i, LARGE[i % len(LARGE)]))
    photo = mosaic(sources, 1, LARGE[1])
    write("small/photo.jpg", lambda: photo[:480, :640])
    for extension in ("jpg", "png", "heic"):
        write(f"{extension}/photo.{extension}", lambda: photo)
    write("tif/photo.tif", lambda: photo * np.uint16(257))
    write("130/photo.jpg", lambda: np.tile(photo, (2, 5, 1)))
    means = [path for path in find_photos(source_folder) if "mean" in path.stem.lower()]
    clean = (to_8_bits(read_rgb(path))[:1440, :2048] for path in means)
    bright = [] if (folder / "day").exists() else [it for it in clean if it.mean() > 110]
    for index in range(DAY if bright else 0):
        write(f"day/{index}.jpg", lambda i=index: bright[i % len(bright)])
    random, wide = np.random.default_rng(0), mosaic(sources, 20, LARGE[3])
    for index in range(FRAMES):
        # As cropped or downloaded: about as many pixels, in all shapes from 2:3 to 3:2.
        aspect, scale = np.exp(random.uniform(-0.4, 0.4)), random.uniform(0.85, 1.15)
        own = (scale * 700 * np.array([aspect**-0.5, aspect**0.5])).astype(int)
        rest = wide[150 * (index // 20) :, 250 * (index % 20) :]
        write(f"frames/{index}.jpg", lambda it=rest: it[: FRAME[0], : FRAME[1]])
        write(f"sizes/{index}.jpg", lambda it=rest, size=own: it[: size[0], : size[1]])
