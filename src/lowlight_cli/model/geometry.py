"""The sizes that the networks impose on a picture, importable without torch."""

from typing import NamedTuple

from lowlight_cli.settings import Mode

THUMBNAIL = 128  # pixels a side, whatever the photo's shape
GRID = 32  # cells a side, of the gain map and of the bilateral grid
SMOOTH_SIDE = THUMBNAIL  # of the map of a photo's smooth areas
CELL = 4  # restorers see cells of this many pixels a side
ALIGNMENT = 16  # and take sides that are multiples of this
NOISE_SUBBANDS = 5  # the numbers by which restorers are told the noise


class Halo(NamedTuple):
    """Pixels of context around a tile."""

    full: int  # as far as the restorer sees
    least: int  # what lies further off moves a pixel by less than rounding does, but for a few


HALO = {None: Halo(0, 0), Mode.FAST: Halo(64, 32), Mode.BEST: Halo(96, 64)}
