"""The process behind `lowlight` and `python -m lowlight_cli`."""

import atexit
import gc
import io
import os
import sys
from contextlib import suppress

from lowlight_cli.cli import main


def _leave(stopped: list[SystemExit]) -> None:
    """Without freeing graphs and modules one by one, which is a tenth of a small photo's time."""
    if stopped:
        with suppress(OSError):  # Python then reports it
            for stream in filter(None, (sys.stdout, sys.stderr)):
                stream.flush()
            os._exit(int(stopped[0].code or 0))


def run() -> None:
    # Importing torch makes a million objects that live to the end. Searching them for garbage
    # as they appear would take longer than enhancing a small photo.
    gc.set_threshold(100_000, 50, 100)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # Windows redirects in a code page with few letters.
            encoding = stream.encoding if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")
    stopped: list[SystemExit] = []  # with the command's frames, and so with its enhancer
    atexit.register(_leave, stopped)  # it runs after any registered later
    try:
        main()
    except SystemExit as stop:
        stopped.append(stop)
        raise


if __name__ == "__main__":
    run()
