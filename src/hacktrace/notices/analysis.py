"""About profiles, comparisons and attribution."""

SETTINGS = ""

SENTENCES: dict[str, str] = {}
