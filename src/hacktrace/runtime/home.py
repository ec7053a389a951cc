"""Where hacktrace keeps what belongs to the user rather than to a case."""

import os
from pathlib import Path

import platformdirs


def data_folder() -> Path:
    """For what the user added, such as label sets."""
    home = os.environ.get("HACKTRACE_HOME")
    return Path(home) / "data" if home else platformdirs.user_data_path("hacktrace")


def cache_folder() -> Path:
    """For what can be deleted at any time and made again."""
    home = os.environ.get("HACKTRACE_HOME")
    return Path(home) / "cache" if home else platformdirs.user_cache_path("hacktrace")
