"""Measure fidelity and behaviour against their required values, and write contact sheets.

    python benchmarks/quality.py --shared DIR --extra DIR --sheets DIR

Exits with 1 if a figure misses its requirement.
"""

import argparse
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

import behaviour
import denoising
import numpy as np
import steadiness
from command import run
from contact_sheets import write_sheets
from figures import Figure

from lowlight_cli import Enhancer
from lowlight_cli.datasets import open_dataset
from lowlight_cli.evaluation import choose_measures, enhancing, score_methods
from lowlight_cli.metrics import luma
from lowlight_cli.settings import Mode

# Each set's folder, and the PSNR and SSIM required of the default model.
PAIRED_SETS = {
    "LOL": ("lol", 21.5, 0.81),
    "FiveK test": ("fivek", 21.46, None),
    "LSRW Huawei": ("lsrw-huawei", 18.5, 0.72),
    "LOM": ("lom", 22.5, 0.84),
}
UNSEEN_CAMERAS = ("LSRW Huawei", "LOM")
UNSEEN_SCORES = {"Unseen-camera score": 22.3, "Unseen cameras: mean SSIM": None}
NOISE_TARGETS = {Mode.FAST: (36.2, 4.0), Mode.BEST: (37.5, 4.5)}  # dB on SIDD, and on trailcam
SHEETS = ("mixed-light", "infrared", "trailcam", "fullres", "phone")
NIGHT_SETS = {"dicm": "unpaired/DICM", "lime": "unpaired/LIME", "darkface": "darkface"}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "--shared",
        type=Path,
        required=True,
        metavar="DIR",
        help="holds lol, fivek, lsrw-huawei, lom, mixed-light, infrared, trailcam and fullres",
    )
    parser.add_argument(
        "--extra",
        type=Path,
        metavar="DIR",
        help="holds unpaired/DICM, unpaired/LIME, darkface, bsds/test, polyu and sidd",
    )
    parser.add_argument("--only", choices=["fidelity", "behaviour", "noise", "sheets"])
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


def load(arguments: argparse.Namespace, scene: str | None, **more: float) -> Enhancer:
    enhancer = Enhancer(
        scene=scene, mode=arguments.mode, weights=arguments.weights, device=arguments.device, **more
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
    for column, (title, least) in enumerate(UNSEEN_SCORES.items()):
        values = [by_set[name][column].value for name in UNSEEN_CAMERAS]
        yield Figure(title, sum(values) / len(values), least, detail=" and ".join(UNSEEN_CAMERAS))
    if arguments.built_in_scenes:
        for name, least in (("LOL", None), ("FiveK test", 23.7)):
            scene = PAIRED_SETS[name][0]
            adapted, folder = load(arguments, scene), arguments.shared / scene
            yield from score_set(f"{name}, scene {scene}", adapted, folder, [least, None])


def measure_behaviour(enhance: behaviour.Enhance, shared: Path, extra: Path) -> Iterator[Figure]:
    def with_results(photos: Iterable[np.ndarray]) -> list[behaviour.Pair]:
        return [(photo, enhance(photo)) for photo in photos]

    good = list(filter(behaviour.is_good, behaviour.read_photos(extra / "bsds/test")))
    yield behaviour.leaves_good_photos_alone(enhance, good)
    folders = shared / "mixed-light", *(extra / folder for folder in NIGHT_SETS.values())
    photos = list(behaviour.read_photos(*folders))
    night = with_results(filter(behaviour.is_night_scene, photos))
    yield from behaviour.lit_subjects(night)
    yield from behaviour.night_behaviour(night)
    yield from behaviour.lifts_backlit_subjects(with_results(filter(behaviour.is_backlit, photos)))
    infrared = with_results(behaviour.read_photos(shared / "infrared", shared / "trailcam"))
    yield from behaviour.infrared_is_clear(infrared)
    yield steadiness.no_halo(enhance)
    yield steadiness.series_stays_even(enhance, good)
    dark = [photo for photo in photos if luma(photo).mean() < 40]
    yield from steadiness.small_changes_stay_small(enhance, dark[::3])
    yield from behaviour.grey_stays_grey(enhance, [photo for photo, _ in night[::3]])
    yield behaviour.tint("Grey stays grey: infrared frames", infrared)
    yield from behaviour.black_stays_black(enhance, shared / "fullres")


def measure_noise(enhancer: Enhancer, arguments: argparse.Namespace) -> Iterator[Figure]:
    on_sidd, on_trailcam = NOISE_TARGETS[arguments.mode]
    alone = load(arguments, arguments.scene, force=True, keep_exposure=True)
    yield from score_set("SIDD validation", alone, arguments.extra / "sidd", [on_sidd, None])
    undenoised, burst = load(arguments, arguments.scene, denoise=0), arguments.shared / "trailcam"
    yield denoising.noise_removed(enhancer, undenoised, burst, on_trailcam)

    def is_denoised(photo: np.ndarray) -> bool:
        treatment = enhancer.analyse(photo)
        return treatment.blend * treatment.denoise >= 0.5

    yield denoising.denoises_by_default(is_denoised, arguments.extra / "polyu/OriginalImages")


def measure(enhancer: Enhancer, arguments: argparse.Namespace) -> Iterator[Figure]:
    if arguments.only in (None, "fidelity"):
        yield from measure_fidelity(enhancer, arguments)
    if arguments.only in (None, "behaviour"):
        yield from measure_behaviour(enhancer, arguments.shared, arguments.extra)
    if arguments.only in (None, "noise"):
        yield from measure_noise(enhancer, arguments)


def main() -> int:
    arguments = parse_arguments()
    enhancer = load(arguments, arguments.scene)
    scene = arguments.scene or "none"
    print(f"Weights {enhancer.weights_fingerprint}, mode {arguments.mode}, scene {scene}")
    misses = 0
    for figure in measure(enhancer, arguments):
        print(figure, flush=True)
        misses += not figure.passes
    if arguments.only in (None, "sheets"):
        folders = {name: arguments.extra / folder for name, folder in NIGHT_SETS.items()}
        folders |= {name: arguments.shared / name for name in SHEETS}
        for name, folder in folders.items():
            write_sheets(enhancer, folder, arguments.sheets / name)
        print(f"Contact sheets are in {arguments.sheets}")
    return 1 if misses else 0


if __name__ == "__main__":
    run(main)
