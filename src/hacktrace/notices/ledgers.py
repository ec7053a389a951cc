"""About indexes, their feeds, servers and labels."""

SETTINGS = ""

SENTENCES: dict[str, str] = {}
