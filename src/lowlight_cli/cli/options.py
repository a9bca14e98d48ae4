"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

from lowlight_cli.settings import Mode

DeviceOption = Annotated[
    str, typer.Option("--device", metavar="auto|cpu|cuda[:N]", help="Where the model runs.")
]
WeightsOption = Annotated[
    Path | None,
    typer.Option(
        "--weights",
        metavar="FILE",
        help="A file from 'learn' or 'scenes export', in place of the shipped weights.",
    ),
]
SceneOption = Annotated[
    str | None,
    typer.Option(
        "--scene", metavar="NAME|FILE", help="A camera that 'adapt' learned, or a built-in scene."
    ),
]
ModeOption = Annotated[
    Mode, typer.Option("--mode", help="'best' restores more detail and takes longer.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
