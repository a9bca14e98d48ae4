"""`lowlight adapt`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from lowlight_cli.cli.command import examples
from lowlight_cli.cli.console import progress_bar, tell
from lowlight_cli.cli.options import DATA, FILES, DeviceOption, JsonOption, WeightsOption, option
from lowlight_cli.cli.scenes import show_scene

EXAMPLES = examples(
    "adapt --scene mycam dark_folder/     # then: lowlight enhance --scene mycam photos/",
    "adapt --scene mine originals/ --reference retouched/",
)


def adapt(
    folder: Annotated[
        Path, typer.Argument(metavar="DIR", help="Dark photos, or folders low/ and high/ of pairs.")
    ],
    scene: Annotated[str, option(FILES, metavar="NAME", help="The name to store the scene under.")],
    reference: Annotated[
        Path | None,
        option(DATA, metavar="DIR", help="The same photos well exposed or retouched, named alike."),
    ] = None,
    like: Annotated[
        Path | None, option(DATA, metavar="DIR", help="Other, well-exposed photos to look like.")
    ] = None,
    overwrite: Annotated[
        bool, option(FILES, "--overwrite", help="Replace a scene of this name.")
    ] = False,
    as_json: JsonOption = False,
    weights: WeightsOption = None,
    device: DeviceOption = "auto",
) -> None:
    """Learn a camera, or a way of retouching, from a folder of photos.

    What is learned is stored under a name, as a scene. 'enhance --scene NAME' then uses it.
    """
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
    if not as_json:
        tell(
            f"To use it on this camera's photos: lowlight enhance --scene {shlex.quote(scene)} DIR"
        )
