"""Options that several commands share, and the titles that `--help` groups options under."""

from pathlib import Path
from typing import Annotated, Any

import typer

from lowlight_cli.settings import Mode

DATA, LOOK, MODEL, FILES = "What to read", "How it looks", "Which model", "What is written"
REVIEW, MACHINE = "Seeing what was done", "Where it runs"


def option(group: str, *names: str, **settings: Any) -> Any:
    return typer.Option(*names, rich_help_panel=group, **settings)


DeviceOption = Annotated[
    str,
    option(
        MACHINE,
        "--device",
        metavar="auto|cpu|cuda[:N]",
        help="'auto' takes an NVIDIA GPU; enhance and eval wait until the work is worth it.",
    ),
]
WeightsOption = Annotated[
    Path | None,
    option(
        MODEL,
        "--weights",
        metavar="FILE",
        help="A file from 'learn' or 'scenes export', in place of the shipped weights.",
    ),
]
SceneOption = Annotated[
    str | None,
    option(
        MODEL,
        "--scene",
        metavar="NAME|FILE",
        help="A scene is what 'adapt' has learned of one camera or one look; see 'scenes list'.",
    ),
]
ModeOption = Annotated[
    Mode, option(MODEL, "--mode", help="'best' restores more detail and takes longer.")
]
JsonOption = Annotated[bool, option(FILES, "--json", help="Print the result as JSON.")]
