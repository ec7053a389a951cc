"""The start of the `hacktrace` process."""

import atexit
import gc


def start() -> None:
    # Sweeping the libraries' own objects for cycles, while they load and again at exit, would
    # take a fifth of a short command's time.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    from hacktrace.cli.app import main

    main()


if __name__ == "__main__":
    start()
