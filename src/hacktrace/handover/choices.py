"""What can be exported. The command line reads this without loading the rest."""

from typing import Literal

ExportFormat = Literal["csv", "parquet", "xlsx", "graphml", "gexf", "tagpack"]
ExportTable = Literal[
    "transfers", "nodes", "deposits", "watch-list", "daily", "outputs", "possible-deposits", "swaps"
]
