"""`lowlight adapt`."""

from pathlib import Path
from typing import Annotated

import typer

from lowlight_cli.cli.console import progress_bar, tell
from lowlight_cli.cli.options import DeviceOption, JsonOption, WeightsOption
from lowlight_cli.cli.scenes import show_scene


def adapt(
    folder: Annotated[
        Path, typer.Argument(metavar="DIR", help="Dark photos, or folders low/ and high/ of pairs.")
    ],
    scene: Annotated[str, typer.Option(metavar="NAME", help="The name to store the scene under.")],
    reference: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="The same photos well exposed or retouched, named alike."),
    ] = None,
    like: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Other, well-exposed photos to look like.")
    ] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace a scene of this name.")
    ] = False,
    as_json: JsonOption = False,
    weights: WeightsOption = None,
    device: DeviceOption = "auto",
) -> None:
    """Learn a camera, or a way of retouching, from a folder of photos."""
    from lowlight_cli.adaptation.folders import find_sources
    from lowlight_cli.store import scenes

    entry = scenes.claim(scene, overwrite=overwrite)
    sources = find_sources(folder, reference, like, tell)
    with progress_bar() as bar:
        bar.add_task("adapting", total=None)
        from lowlight_cli.adaptation.adapt import adapt as learn

        summary = learn(
            entry, sources, weights=weights, device=device, overwrite=overwrite, tell=tell
        )
    show_scene(entry, summary, as_json)
