"""Before-and-after sheets, for the faults that no score shows: tint, fog, halos and seams."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageOps

from lowlight_cli.evaluation import to_8_bits
from lowlight_cli.photos import find_photos, read_rgb

SHEET_WIDTH = 1600
MOST_PHOTOS = 10
CAPTION_HEIGHT = 18
GAP = 4

Comparison = tuple[str, Image.Image, Image.Image]


def write_sheets(enhance: Callable[[np.ndarray], np.ndarray], folder: Path, stem: Path) -> None:
    """Write `stem`-whole.png and `stem`-crops.png from photos spread evenly through a folder."""
    paths = find_photos(folder)
    chosen = np.linspace(0, len(paths) - 1, min(len(paths), MOST_PHOTOS)).round().astype(int)
    across = 1 if len(chosen) <= 3 else 2
    width = SHEET_WIDTH // (2 * across) - GAP
    cell = (width, width * 2 // 3)
    whole: list[Comparison] = []
    crops: list[Comparison] = []
    for path in (paths[index] for index in chosen):
        photo = to_8_bits(read_rgb(path))
        before, after = Image.fromarray(photo), Image.fromarray(enhance(photo))
        whole.append((path.name, ImageOps.contain(before, cell), ImageOps.contain(after, cell)))
        box = _busiest_box(after, cell)
        crops.append((f"{path.name}, 100% at {box[:2]}", before.crop(box), after.crop(box)))
    stem.parent.mkdir(parents=True, exist_ok=True)
    for kind, comparisons in (("whole", whole), ("crops", crops)):
        _sheet(comparisons, cell, across).save(f"{stem}-{kind}.png", compress_level=1)


def _busiest_box(picture: Image.Image, cell: tuple[int, int]) -> tuple[int, int, int, int]:
    """The window with the most contrast, where light meets shadow and halos would be."""
    width, height = min(cell[0], picture.width), min(cell[1], picture.height)
    grey = np.asarray(picture.convert("L"))
    corners = [
        (round(left), round(top))
        for top in np.linspace(0, picture.height - height, 7)[1:-1]
        for left in np.linspace(0, picture.width - width, 7)[1:-1]
    ]
    left, top = max(corners, key=lambda at: grey[at[1] :, at[0] :][:height:4, :width:4].std())
    return left, top, left + width, top + height


def _sheet(comparisons: list[Comparison], cell: tuple[int, int], across: int) -> Image.Image:
    row_height = cell[1] + CAPTION_HEIGHT
    sheet = Image.new("RGB", (SHEET_WIDTH, row_height * -(-len(comparisons) // across)), "#444")
    for index, (caption, before, after) in enumerate(comparisons):
        left, top = index % across * SHEET_WIDTH // across, index // across * row_height
        ImageDraw.Draw(sheet).text((left + GAP, top + 2), caption, fill="white", font_size=12)
        sheet.paste(before, (left, top + CAPTION_HEIGHT))
        sheet.paste(after, (left + cell[0] + GAP, top + CAPTION_HEIGHT))
    return sheet
