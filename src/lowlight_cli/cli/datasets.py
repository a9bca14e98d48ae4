"""Opening what `--dataset` and `--root` name, alike for `learn` and `eval`."""

from pathlib import Path
from typing import TYPE_CHECKING

from lowlight_cli.cli.console import progress_bar, tell
from lowlight_cli.errors import UsageError

if TYPE_CHECKING:
    from lowlight_cli.datasets import Dataset
    from lowlight_cli.datasets.layout import Split


def open_datasets(names: list[str], split: Split, root: Path | None) -> list[Dataset]:
    from lowlight_cli.datasets.known import known_set

    if root and all(not known_set(name) and Path(name).is_dir() for name in names):
        given = f"--dataset {names[0]} is a folder" if names else "no --dataset is given"
        raise UsageError(f"--root says where a named set is, but {given}")
    return [_open(name, split, root) for name in names]


def _open(name: str, split: Split, root: Path | None) -> Dataset:
    from lowlight_cli.datasets import open_dataset

    with progress_bar() as bar:
        task = bar.add_task(f"Downloading {name}, MB", visible=False)

        def follow(received: int, total: int | None) -> None:
            if not bar.tasks[task].visible:
                tell(f"Downloading {name} into the cache; this happens once.")
            bar.update(task, completed=received / 1e6, total=total and total / 1e6, visible=True)

        return open_dataset(name, split=split, root=root, progress=follow)
