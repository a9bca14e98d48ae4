"""The process behind `lowlight` and `python -m lowlight_cli`."""

import gc
import io
import sys

from lowlight_cli.cli import main


def run() -> None:
    # Importing torch makes a million objects that live to the end. Searching them for garbage,
    # as they appear and again on exit, would take longer than enhancing a small photo.
    gc.set_threshold(100_000, 50, 100)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # Windows redirects in a code page with few letters.
            encoding = stream.encoding if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")
    try:
        main()
    finally:
        gc.freeze()


if __name__ == "__main__":
    run()
