"""About traces and cases."""

SETTINGS = "esplora index labels out overwrite services since sources"

SENTENCES: dict[str, str] = {}
