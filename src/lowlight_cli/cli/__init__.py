"""The `lowlight` command. Subcommands import torch only once they run."""

import sys
from typing import Annotated

import typer

from lowlight_cli import __version__
from lowlight_cli.cli import adapt, enhance, evaluate, learn, scenes
from lowlight_cli.cli.command import Command, examples
from lowlight_cli.cli.console import show, tell
from lowlight_cli.errors import NO_MEMORY, LowlightError

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
app.command("enhance", cls=Command, epilog=enhance.EXAMPLES)(enhance.enhance)
app.command("adapt", cls=Command, epilog=adapt.EXAMPLES)(adapt.adapt)
app.command("learn", cls=Command, epilog=learn.EXAMPLES)(learn.learn)
app.command("eval", cls=Command, epilog=evaluate.EXAMPLES)(evaluate.evaluate)
app.add_typer(scenes.app, name="scenes")


def _show_version(wanted: bool) -> None:
    if wanted:
        show(f"lowlight {__version__}")
        raise typer.Exit


@app.callback(epilog=examples("enhance photos/", "enhance --help"))
def lowlight(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Turn dark, noisy photos into good ones, and learn your own camera in half a minute."""


def main(arguments: list[str] | None = None) -> None:
    """Run a command, and turn what a user can cause into one line and an exit code."""
    try:
        app(arguments, prog_name="lowlight", windows_expand_args=False)
    except LowlightError as error:
        tell(f"error: {error}", style="red")
        sys.exit(error.exit_code)
    except MemoryError:
        tell(f"error: {NO_MEMORY}", style="red")
        sys.exit(1)
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        tell(f"error: {place}{error.strerror or error}", style="red")
        sys.exit(1)
