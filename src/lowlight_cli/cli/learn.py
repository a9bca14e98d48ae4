"""`lowlight learn`."""

from pathlib import Path
from typing import Annotated

import typer

from lowlight_cli.cli.console import progress_bar, show, tell
from lowlight_cli.cli.options import DeviceOption, ModeOption
from lowlight_cli.errors import UsageError
from lowlight_cli.settings import Mode, Part, TrainingMethod

DEFAULT_STEPS = 4000


def _listed(scores: dict[str, float]) -> str:
    return ", ".join(f"{name} {score:.2f} dB" for name, score in scores.items())


def learn(
    out: Annotated[Path, typer.Option(metavar="FILE", help="The weights file to write.")],
    dataset: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME|DIR", help="Dark photos with references. Repeat for more."),
    ] = None,
    clean: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="DIR",
            exists=True,
            file_okay=False,
            help="Well-exposed photos for the simulator to darken. Repeat for more.",
        ),
    ] = None,
    unpaired: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="DIR",
            exists=True,
            file_okay=False,
            help="Photos in any light, with no references. Repeat for more.",
        ),
    ] = None,
    method: Annotated[
        TrainingMethod,
        typer.Option(help="Reinforced bilevel, bilevel, or ordinary joint training."),
    ] = TrainingMethod.RBL,
    root: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Where the named data sets are.")
    ] = None,
    mode: ModeOption = Mode.FAST,
    only: Annotated[Part | None, typer.Option(help="Train one part and keep the other.")] = None,
    weights: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Start from these weights.")
    ] = None,
    keep: Annotated[
        float,
        typer.Option(
            min=0,
            max=1,
            metavar="0..1",
            help="How far evenly dark photos keep the look that --weights gives them.",
        ),
    ] = 0,
    steps: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help=f"Stop after N steps [default: {DEFAULT_STEPS}]."),
    ] = None,
    minutes: Annotated[
        float | None, typer.Option(min=0.001, metavar="N", help="Stop after N minutes of training.")
    ] = None,
    batch: Annotated[int, typer.Option(min=2, metavar="N", help="Pictures a step.")] = 16,
    perceptual: Annotated[
        bool, typer.Option(help="End 'best' with the VGG term (a 550 MB download, once).")
    ] = True,
    seed: Annotated[int, typer.Option(min=0, max=2**32, metavar="N", help="The random seed.")] = 0,
    resume: Annotated[
        bool, typer.Option("--resume", help="Go on from where this command was stopped.")
    ] = False,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace FILE, or an unfinished run.")
    ] = False,
    device: DeviceOption = "auto",
) -> None:
    """Train base weights on data sets and simulated cameras."""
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

    resume = training.claim_output(out, resume=resume, overwrite=overwrite)
    chosen, start = choose_device(device), load_weights(weights) if weights else None
    steps = steps or (None if minutes else DEFAULT_STEPS)
    recipe = training.Recipe(method, mode, only, steps, minutes, seed, batch, perceptual, keep)
    with progress_bar() as bar:
        task = bar.add_task("reading photos", total=100)
        sources = open_sources(dataset or [], clean or [], unpaired or [], root)
        corpora = load_corpus(sources, with_crops=only != Part.ILLUMINATION, tell=tell)
        corpus, held_out = (part.to(chosen) for part in corpora)

        def report(news: training.Report) -> None:
            bar.update(task, description=news.phase, completed=int(100 * news.fraction))
            if news.scores:
                tell(f"{news.phase}, step {news.step}: {_listed(news.scores)}")

        training.learn(recipe, corpus, held_out, out, start=start, resume=resume, report=report)
    show(out)
