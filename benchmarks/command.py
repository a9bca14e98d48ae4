"""Running a benchmark as a command."""

import sys
from collections.abc import Callable
from typing import NoReturn

from lowlight_cli.errors import LowlightError


def run(main: Callable[[], int | None]) -> NoReturn:
    """Exit with what `main` returns, or with one line for a fault that its user can cause."""
    try:
        sys.exit(main())
    except (LowlightError, OSError) as error:
        sys.exit(f"error: {error}")
