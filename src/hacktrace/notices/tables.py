"""About reading tables, and the subnetworks made from them."""

SETTINGS = ""

SENTENCES: dict[str, str] = {}
