"""Check that a wheel holds the whole package, and runs every command from another directory."""

import os
import subprocess
import sys
import sysconfig
import tempfile
import zipfile
from pathlib import Path

from PIL import Image

ROOT = Path(__file__).resolve().parents[1]
COMMANDS = (
    "enhance set/low --mode best --scene lol --report review.html",
    "adapt --scene mine set",
    "eval --dataset set --scene mine --report report.html",
    "learn --dataset set --steps 2 --batch 2 --only illumination --out weights",
)


def main(wheel: Path) -> None:
    sources = {
        f"{packed}/{path.relative_to(ROOT / folder).as_posix()}"
        for folder, packed in (
            ("src/lowlight_cli", "lowlight_cli"),
            ("weights", "lowlight_cli/weights"),
        )
        for path in (ROOT / folder).rglob("*.*")
        if path.suffix != ".pyc"
    }
    if missing := sources - set(zipfile.ZipFile(wheel).namelist()):
        sys.exit(f"not in the wheel: {sorted(missing)}")

    with tempfile.TemporaryDirectory() as name:
        folder, photo = Path(name), Image.open(ROOT / "examples" / "simulated-dark.jpg")
        zipfile.ZipFile(wheel).extractall(folder / "site")
        for side, gain in (("low", 1), ("high", 6)):
            (folder / "set" / side).mkdir(parents=True)
            for index in range(4):
                piece = photo.crop((90 * index, 60 * index, 90 * index + 200, 60 * index + 200))
                piece.point(lambda level, g=gain: level * g).save(
                    folder / f"set/{side}/{index}.png"
                )
        # Without the site module, the editable install of this checkout cannot be found.
        path = os.pathsep.join([str(folder / "site"), sysconfig.get_path("purelib")])
        environment = os.environ | {"PYTHONPATH": path, "LOWLIGHT_CACHE_DIR": str(folder / "cache")}
        for command in COMMANDS:
            line = [sys.executable, "-S", "-m", "lowlight_cli", *command.split()]
            subprocess.run(line, cwd=folder, env=environment, check=True)
    print(f"{wheel.name} is complete and runs")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
