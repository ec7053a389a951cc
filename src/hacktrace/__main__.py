"""The start of the `hacktrace` process."""

import atexit
import gc
import io
import sys


def start() -> None:
    # Sweeping the libraries' own objects for cycles, while they load and again at exit, would
    # take a fifth of a short command's time.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    from hacktrace.cli.app import main

    main()


if __name__ == "__main__":
    start()
