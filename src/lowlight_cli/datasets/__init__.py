"""Known data sets and plain folders, as lists of pairs."""

from lowlight_cli.datasets.loader import Dataset, is_original, open_dataset
from lowlight_cli.datasets.pairs import Pair, pair_folders, read_pair

__all__ = ["Dataset", "Pair", "is_original", "open_dataset", "pair_folders", "read_pair"]
