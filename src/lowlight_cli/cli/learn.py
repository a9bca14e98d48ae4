"""`lowlight learn`."""

from pathlib import Path
from statistics import fmean
from typing import Annotated

from lowlight_cli.cli.command import examples
from lowlight_cli.cli.console import progress_bar, show, tell
from lowlight_cli.cli.datasets import open_datasets
from lowlight_cli.cli.options import DATA, FILES, MODEL, DeviceOption, ModeOption, option
from lowlight_cli.errors import UsageError
from lowlight_cli.settings import Mode, Part, TrainingMethod
from lowlight_cli.store.disk import shipped

DEFAULT_STEPS = 4000
TRAINING = "How it trains"
EXAMPLES = examples(
    "learn --dataset LOL --out mine.safetensors",
    "learn --dataset pairs/ --clean daylight/ --minutes 60 --out mine.safetensors",
)
WORSE = 0.3  # dB


def _listed(scores: dict[str, float]) -> str:
    return ", ".join(f"{name} {score:.2f} dB" for name, score in scores.items())


def _compare(own: dict[Part, dict[str, float]], shipped: dict[Part, dict[str, float]]) -> None:
    for part, scores in own.items():
        tell(f"{part}, these weights:   {_listed(scores)}")
        tell(f"{part}, shipped weights: {_listed(shipped[part])}")
        if (behind := fmean(shipped[part][name] - scores[name] for name in scores)) > WORSE:
            advice = "train for longer, or start from them with --weights"
            tell(f"the {part} is {behind:.1f} dB behind the shipped weights; {advice}", "yellow")


def learn(
    out: Annotated[Path, option(FILES, metavar="FILE", help="The weights file to write.")],
    dataset: Annotated[
        list[str] | None,
        option(DATA, metavar="NAME|DIR", help="Dark photos with references. Repeat for more."),
    ] = None,
    clean: Annotated[
        list[Path] | None,
        option(
            DATA,
            metavar="DIR",
            exists=True,
            file_okay=False,
            help="Well-exposed photos for the simulator to darken. Repeat for more.",
        ),
    ] = None,
    unpaired: Annotated[
        list[Path] | None,
        option(
            DATA,
            metavar="DIR",
            exists=True,
            file_okay=False,
            help="Photos in any light, with no references. Repeat for more.",
        ),
    ] = None,
    method: Annotated[
        TrainingMethod,
        option(MODEL, help="Reinforced bilevel, bilevel, or ordinary joint training."),
    ] = TrainingMethod.RBL,
    root: Annotated[
        Path | None,
        option(DATA, metavar="DIR", help="Where the named sets are; remembered for next time."),
    ] = None,
    mode: ModeOption = Mode.FAST,
    only: Annotated[Part | None, option(MODEL, help="Train one part and keep the other.")] = None,
    weights: Annotated[
        Path | None,
        option(MODEL, metavar="FILE", help="Start from these weights, and not from scratch."),
    ] = None,
    keep: Annotated[
        float,
        option(
            MODEL,
            min=0,
            max=1,
            metavar="0..1",
            help="How far evenly dark photos keep the look that --weights gives them.",
        ),
    ] = 0,
    steps: Annotated[
        int | None,
        option(
            TRAINING, min=1, metavar="N", help=f"Stop after N steps [default: {DEFAULT_STEPS}]."
        ),
    ] = None,
    minutes: Annotated[
        float | None,
        option(TRAINING, min=0.001, metavar="N", help="Stop after N minutes of training."),
    ] = None,
    batch: Annotated[int, option(TRAINING, min=2, metavar="N", help="Pictures a step.")] = 16,
    perceptual: Annotated[
        bool, option(TRAINING, help="End 'best' with the VGG term (a 550 MB download, once).")
    ] = True,
    seed: Annotated[
        int, option(TRAINING, min=0, max=2**32, metavar="N", help="The random seed.")
    ] = 0,
    resume: Annotated[
        bool, option(FILES, "--resume", help="Go on from where this command was stopped.")
    ] = False,
    overwrite: Annotated[
        bool, option(FILES, "--overwrite", help="Replace FILE, or an unfinished run.")
    ] = False,
    device: DeviceOption = "auto",
) -> None:
    """Train new weights on data sets and simulated cameras. For one camera, use 'adapt'."""
    if not dataset and not clean:
        raise UsageError("name something to learn from with --dataset or --clean")
    if keep and weights is None:
        raise UsageError("--keep needs --weights, whose look it keeps")
    if only == Part.RESTORER and weights is None:
        raise UsageError("--only restorer needs --weights, to take the illumination network from")

    from lowlight_cli.runtime.device import choose_device
    from lowlight_cli.store.modules import load_weights
    from lowlight_cli.training import learn as training
    from lowlight_cli.training.corpus import load_corpus, open_sources
    from lowlight_cli.training.log import ValidationLog

    resume = training.claim_output(out, resume=resume, overwrite=overwrite)
    chosen, start = choose_device(device), load_weights(weights) if weights else None
    steps = steps or (None if minutes else DEFAULT_STEPS)
    if start is None and not resume:
        tell("starting from scratch, since there is no --weights; good pictures take hours")
        tell(f"to start from the shipped weights, pass --weights {shipped('base')}")
    recipe = training.Recipe(method, mode, only, steps, minutes, seed, batch, perceptual, keep)
    log = ValidationLog(out, resume)
    datasets = open_datasets(dataset or [], "train", root)
    with progress_bar() as bar:
        task = bar.add_task("reading photos", total=100)
        sources = open_sources(datasets, clean or [], unpaired or [])
        corpora = load_corpus(sources, with_crops=only != Part.ILLUMINATION, tell=tell)
        corpus, held_out = (part.to(chosen) for part in corpora)

        def report(news: training.Report) -> None:
            bar.update(task, description=news.phase, completed=int(100 * news.fraction))
            if news.scores:
                log.add(news.phase, news.step, news.scores)
                tell(f"{news.phase}, step {news.step}: {_listed(news.scores)}")

        training.learn(recipe, corpus, held_out, out, start=start, resume=resume, report=report)
        bar.update(task, description="comparing")
        compared = [
            training.validation_scores(load_weights(it), recipe, corpus, held_out)
            for it in (out, None)
        ]
    _compare(*compared)
    tell(f"validation scores are in {log.path}")
    show(out)
