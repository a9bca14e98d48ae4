"""Put parts that `lowlight learn` trained side by side into one weights file.

Usage: python benchmarks/assemble_weights.py ILLUMINATION FAST BEST OUT
"""

import sys
from pathlib import Path

from lowlight_cli.store.container import read_header
from lowlight_cli.store.weights import ILLUMINATION, read_weights, write_weights


def main(illumination: Path, fast: Path, best: Path, out: Path) -> None:
    parts = {ILLUMINATION: illumination, "restorers.fast.": fast, "restorers.best.": best}
    stored = {part: read_weights(path) for part, path in parts.items()}
    arrays = {
        name: array
        for part, weights in stored.items()
        for name, array in weights.arrays.items()
        if name.startswith(part)
    }
    restorers = {
        mode: stored[f"restorers.{mode}."].architecture["restorers"][mode]
        for mode in ("fast", "best")
    }
    runs = {
        part.rstrip("."): {
            key: read_header(path, "weights")[key] for key in ("recipe", "validation")
        }
        for part, path in parts.items()
    }
    write_weights(
        out, arrays, stored[ILLUMINATION].architecture | {"restorers": restorers}, runs=runs
    )


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
