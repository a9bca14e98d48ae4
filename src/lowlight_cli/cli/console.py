"""The two output streams: results on stdout, progress and messages on stderr."""

import json
import sys
from typing import TextIO

from rich.console import Console
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    TextColumn,
    TimeRemainingColumn,
)

# Markup is off because users' text passes through: rich would eat "night [edit].jpg".
results = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
messages = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)


def printable(text: object) -> str:
    """Spell out control characters and undecodable bytes, so that a name stays plain text."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))


def tell(message: object, style: str | None = None) -> None:
    """One line on stderr."""
    messages.print(printable(message), style=style)


def show(result: object) -> None:
    """One line on stdout."""
    results.print(printable(result))


def show_json(result: object, stdout: TextIO | None = None) -> None:
    """One line of JSON on stdout."""
    print(json.dumps(result, default=str, allow_nan=False), file=stdout or sys.stdout, flush=True)


def progress_bar(quiet: bool = False) -> Progress:
    """A bar that vanishes when done, and never appears where stderr is not a terminal."""
    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(),
        console=messages,
        transient=True,
        redirect_stdout=False,
        disable=quiet or not messages.is_terminal,
    )
