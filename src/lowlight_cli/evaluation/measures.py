"""The metrics on offer: what each compares, its convention, and which way is better."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from threading import Lock

import numpy as np

from lowlight_cli import metrics
from lowlight_cli.errors import UsageError


@dataclass(frozen=True)
class Measure:
    """A metric as `eval` reports it. `score` takes the output and the `against` picture."""

    key: str
    title: str
    score: Callable[[np.ndarray, np.ndarray], float]
    against: str  # 'reference' or 'input'
    higher_is_better: bool
    decimals: int
    convention: str

    def format(self, value: float) -> str:
        return "n/a" if np.isnan(value) else f"{value:.{self.decimals}f}"


@cache
def _lpips_network() -> Callable[[np.ndarray, np.ndarray], float]:
    from lowlight_cli.metrics.lpips import Lpips
    from lowlight_cli.metrics.vgg import load_vgg

    return Lpips(load_vgg())


_lpips_turn = Lock()


def _lpips(output: np.ndarray, reference: np.ndarray) -> float:
    # One at a time: it is loaded once, uses every core by itself, and takes much memory.
    with _lpips_turn:
        return _lpips_network()(output, reference)


MEASURES = (
    Measure(
        "psnr",
        "PSNR",
        metrics.psnr,
        against="reference",
        higher_is_better=True,
        decimals=2,
        convention="dB on 8-bit RGB, whole picture, brightness not matched to the reference",
    ),
    Measure(
        "ssim",
        "SSIM",
        metrics.ssim,
        against="reference",
        higher_is_better=True,
        decimals=3,
        convention="8-bit RGB, Gaussian window 11, sigma 1.5, mean over channels",
    ),
    Measure(
        "lpips",
        "LPIPS",
        _lpips,
        against="reference",
        higher_is_better=False,
        decimals=3,
        convention="version 0.1 on VGG-16 (not AlexNet), full size",
    ),
    Measure(
        "de",
        "DE",
        lambda output, _: metrics.discrete_entropy(output),
        against="input",
        higher_is_better=True,
        decimals=2,
        convention="entropy in bits of the 256-level histogram of BT.601 luma",
    ),
    Measure(
        "loe",
        "LOE",
        metrics.lightness_order_error,
        against="input",
        higher_is_better=False,
        decimals=1,
        convention=(
            "Wang et al. 2013, against the input: max(R, G, B) area-averaged to a short side of "
            "50, no local-maximum filter"
        ),
    ),
    Measure(
        "niqe",
        "NIQE",
        lambda output, _: metrics.niqe(output),
        against="input",
        higher_is_better=False,
        decimals=2,
        convention="the authors' pristine model, rounded YCbCr luma, 96-pixel patches, no crop",
    ),
    Measure(
        "psnr_gt_mean",
        "GT-mean PSNR",
        metrics.gt_mean_psnr,
        against="reference",
        higher_is_better=True,
        decimals=2,
        convention=(
            "an extra, not comparable with PSNR: the output is first scaled to the reference's "
            "mean luma"
        ),
    ),
)


def choose_measures(wanted: str | None, has_references: bool) -> list[Measure]:
    """Read a list such as 'psnr,ssim' or 'all'. With none, all that apply but LPIPS."""
    possible = [m for m in MEASURES if has_references or m.against != "reference"]
    if wanted is None:
        return [measure for measure in possible if measure.key != "lpips"]
    keys = set(wanted.casefold().replace(",", " ").replace("-", "_").split())
    offered = [*(measure.key for measure in MEASURES), "all"]
    if not keys or not keys.issubset(offered):
        raise UsageError(f"--metrics takes a list from {', '.join(offered)}, not '{wanted}'")
    if impossible := keys - {"all", *(measure.key for measure in possible)}:
        raise UsageError(
            f"{', '.join(sorted(impossible))} cannot be measured without references; "
            "put the dark photos in a folder 'low' and their references in 'high' beside it"
        )
    return [measure for measure in possible if measure.key in keys or "all" in keys]
