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
    from lowlight_cli.adaptation import api
    from lowlight_cli.store import scenes

    with progress_bar() as bar:
        task = bar.add_task("Adapting", total=100)
        summary = api.adapt(
            folder,
            scene,
            reference=reference,
            like=like,
            overwrite=overwrite,
            weights=weights,
            device=device,
            tell=tell,
            advance=lambda share: bar.advance(task, 100 * share),
        )
    show_scene(scenes.named(scene), summary, as_json)
