"""The process behind `lowlight` and `python -m lowlight_cli`."""

import gc

from lowlight_cli.cli import main


def run() -> None:
    # Importing torch makes a million objects that live to the end. Searching them for garbage,
    # as they appear and again on exit, would take longer than enhancing a small photo.
    gc.set_threshold(100_000, 50, 100)
    try:
        main()
    finally:
        gc.freeze()


if __name__ == "__main__":
    run()
