"""Measure fidelity and behaviour against their required values, and write contact sheets.

    python benchmarks/quality.py --shared DIR --extra DIR --sheets DIR

Exits with 1 if a figure misses its requirement.
"""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path

import behaviour
from command import run
from contact_sheets import write_sheets
from figures import Figure

from lowlight_cli import Enhancer
from lowlight_cli.datasets import open_dataset
from lowlight_cli.evaluation import choose_measures, enhancing, score_methods
from lowlight_cli.settings import Mode

# Each set's folder, and the PSNR and SSIM required of the default model.
PAIRED_SETS = {
    "LOL": ("lol", 22.0, 0.81),
    "FiveK test": ("fivek", 22.0, None),
    "LSRW Huawei": ("lsrw-huawei", 18.5, 0.72),
    "LOM": ("lom", 22.5, 0.84),
}
UNSEEN_CAMERAS = ("LSRW Huawei", "LOM")
NIGHT_SETS = {"dicm": "unpaired/DICM", "lime": "unpaired/LIME", "darkface": "darkface"}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "--shared",
        type=Path,
        required=True,
        metavar="DIR",
        help="holds lol, fivek, lsrw-huawei, lom, trailcam and fullres",
    )
    parser.add_argument(
        "--extra",
        type=Path,
        metavar="DIR",
        help="holds unpaired/DICM, unpaired/LIME, darkface and bsds/test; not needed for fidelity",
    )
    parser.add_argument("--only", choices=["fidelity", "behaviour", "sheets"])
    parser.add_argument(
        "--sheets",
        type=Path,
        default=Path("build/contact-sheets"),
        metavar="DIR",
        help="where the contact sheets go (default: %(default)s)",
    )
    parser.add_argument("--mode", type=Mode, choices=list(Mode), default=Mode.FAST)
    parser.add_argument("--weights", type=Path, metavar="FILE")
    parser.add_argument("--scene", metavar="NAME|FILE")
    parser.add_argument("--device", default="auto")
    parser.add_argument(
        "--built-in-scenes",
        action="store_true",
        help="also score LOL with scene lol and FiveK with scene fivek",
    )
    arguments = parser.parse_args()
    if arguments.extra is None and arguments.only != "fidelity":
        parser.error("--extra is needed, except with --only fidelity")
    return arguments


def load(arguments: argparse.Namespace, scene: str | None) -> Enhancer:
    enhancer = Enhancer(
        scene=scene, mode=arguments.mode, weights=arguments.weights, device=arguments.device
    )
    for notice in enhancer.notices:
        print(notice, file=sys.stderr)
    return enhancer


def score_set(
    name: str, enhancer: Enhancer, folder: Path, required: list[float | None]
) -> list[Figure]:
    """PSNR and SSIM, by the same code as `lowlight eval`."""
    dataset = open_dataset(str(folder.absolute()), split="test")
    measures = choose_measures("psnr,ssim", dataset.has_references)
    (scores,) = score_methods(dataset.pairs, [enhancing(name, enhancer)], measures)
    figures = []
    for measure, least in zip(measures, required, strict=True):
        result = scores.estimate(measure.key)
        detail = f"±{measure.format(result.margin)} over {len(dataset.pairs)} pairs"
        figures.append(Figure(f"{name}: {measure.title}", result.mean, least, detail=detail))
    return figures


def measure_fidelity(enhancer: Enhancer, arguments: argparse.Namespace) -> Iterator[Figure]:
    by_set = {}
    for name, (folder, *required) in PAIRED_SETS.items():
        by_set[name] = score_set(name, enhancer, arguments.shared / folder, required)
        yield from by_set[name]
    for column, title in enumerate(("Unseen-camera score", "Unseen cameras: mean SSIM")):
        values = [by_set[name][column].value for name in UNSEEN_CAMERAS]
        yield Figure(title, sum(values) / len(values), detail=" and ".join(UNSEEN_CAMERAS))
    if arguments.built_in_scenes:
        for name in ("LOL", "FiveK test"):
            scene = PAIRED_SETS[name][0]
            adapted, folder = load(arguments, scene), arguments.shared / scene
            yield from score_set(f"{name}, scene {scene}", adapted, folder, [None, None])


def measure_behaviour(enhancer: Enhancer, shared: Path, extra: Path) -> Iterator[Figure]:
    yield behaviour.leaves_good_photos_alone(enhancer, behaviour.read_photos(extra / "bsds/test"))
    dark = behaviour.read_photos(*(extra / folder for folder in NIGHT_SETS.values()))
    night = [photo for photo in dark if behaviour.is_night_scene(photo)]
    yield from behaviour.night_behaviour(enhancer, night)
    yield from behaviour.grey_stays_grey(
        enhancer, night, behaviour.read_photos(shared / "trailcam")
    )
    yield from behaviour.black_stays_black(enhancer, shared / "fullres")


def measure(enhancer: Enhancer, arguments: argparse.Namespace) -> Iterator[Figure]:
    if arguments.only in (None, "fidelity"):
        yield from measure_fidelity(enhancer, arguments)
    if arguments.only in (None, "behaviour"):
        yield from measure_behaviour(enhancer, arguments.shared, arguments.extra)


def main() -> int:
    arguments = parse_arguments()
    enhancer = load(arguments, arguments.scene)
    scene = arguments.scene or "none"
    print(f"Weights {enhancer.weights_fingerprint}, mode {arguments.mode}, scene {scene}")
    misses = 0
    for figure in measure(enhancer, arguments):
        print(figure, flush=True)
        misses += not figure.passes
    if arguments.only != "fidelity":
        folders = {name: arguments.extra / folder for name, folder in NIGHT_SETS.items()}
        folders |= {name: arguments.shared / name for name in ("trailcam", "fullres")}
        for name, folder in folders.items():
            write_sheets(enhancer, folder, arguments.sheets / name)
        print(f"Contact sheets are in {arguments.sheets}")
    return 1 if misses else 0


if __name__ == "__main__":
    run(main)
