"""The sizes that the networks impose on a picture, importable without torch."""

from lowlight_cli.settings import Mode

THUMBNAIL = 128  # pixels a side, whatever the photo's shape
CELL = 4  # restorers see cells of this many pixels a side
ALIGNMENT = 16  # and take sides that are multiples of this
HALO = {Mode.FAST: 48, Mode.BEST: 96}  # pixels of context that a tile needs
