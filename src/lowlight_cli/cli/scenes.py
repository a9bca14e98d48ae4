"""`lowlight scenes`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from lowlight_cli.cli.command import Command, examples
from lowlight_cli.cli.console import show, show_json, tell
from lowlight_cli.cli.options import FILES, JsonOption, WeightsOption, option
from lowlight_cli.errors import WeightsError
from lowlight_cli.store import scenes

app = typer.Typer(
    no_args_is_help=True,
    rich_markup_mode=None,
    help="Manage scenes: what 'adapt' has learned of a camera or a look.",
    epilog=examples("scenes list", "scenes show mycam"),
)

NameArgument = Annotated[str, typer.Argument(metavar="NAME", help="A name from 'scenes list'.")]
_SOURCES = {
    scenes.Kind.DARK: "dark photos",
    scenes.Kind.PAIRS: "pairs",
    scenes.Kind.LIKE: "dark photos, with a look",
}


def _record(entry: scenes.Entry, summary: scenes.Summary) -> dict[str, Any]:
    preview = entry.preview if entry.preview.is_file() else None
    place = {"name": entry.name, "built_in": entry.built_in, "path": entry.path, "preview": preview}
    return place | asdict(summary)


def show_scene(entry: scenes.Entry, summary: scenes.Summary, as_json: bool) -> None:
    record = _record(entry, summary)
    if as_json:
        show_json(record)
        return
    for finding in summary.findings:
        show(finding)
    show(f"File: {entry.path}")
    if record["preview"]:
        show(f"Preview: {entry.preview}")
    if entry.built_in:
        show("It is built in, and holds no pictures.")
    else:
        show(
            "The file holds thumbnails and crops of your photos. To share it, use 'scenes export'."
        )


@app.command("list", cls=Command, epilog=examples("scenes list --json"))
def list_scenes(as_json: JsonOption = False) -> None:
    """List the built-in scenes and your own."""
    entries, damaged = scenes.entries(), False
    width = max(len(str(entry.name)) for entry in entries)
    for entry in entries:
        try:
            summary = scenes.read_summary(entry.path)
        except WeightsError as error:
            tell(f"error: {error}", style="red")
            damaged = True
            continue
        if as_json:
            show_json(_record(entry, summary))
        else:
            origin = "built in" if entry.built_in else "yours"
            show(
                f"{entry.name:<{width}}  {origin:<8}  {_SOURCES[summary.method]}: {summary.photos}"
            )
    raise typer.Exit(int(damaged))


@app.command("show", cls=Command, epilog=examples("scenes show mycam"))
def show_one(name: NameArgument, as_json: JsonOption = False) -> None:
    """Check a scene's file, and say what it learned and where it is."""
    entry = scenes.find(name)
    show_scene(entry, scenes.read(entry.path).summary, as_json)


@app.command(cls=Command, epilog=examples("scenes remove mycam"))
def remove(name: NameArgument) -> None:
    """Delete a scene, with its pictures and its preview."""
    tell(f"removed {scenes.remove(name)}")


@app.command(cls=Command, epilog=examples("scenes export mycam mycam.safetensors"))
def export(
    name: NameArgument,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The weights file to write.")],
    overwrite: Annotated[bool, option(FILES, "--overwrite", help="Replace FILE.")] = False,
    weights: WeightsOption = None,
) -> None:
    """Write a scene as a file for --weights, with no pictures in it."""
    from lowlight_cli.adaptation.install import export_scene

    for notice in export_scene(name, file, weights=weights, overwrite=overwrite):
        tell(notice)
    show(file)
