"""What became of the request about each deposit."""

from collections.abc import Sequence

import polars as pl

from hacktrace.case.changes import DEPOSIT_ID
from hacktrace.case.log import LogEntry, State, in_force
from hacktrace.errors import InputError
from hacktrace.money.columns import TIME
from hacktrace.trace.model import Trace
from hacktrace.trace.paths import is_named

_PROGRESS = ["requested", "refused", "frozen", "returned"]
_RECORDED = pl.Schema(
    {**dict.fromkeys(("deposit", "state", "reference", "author"), pl.String()), "recorded": TIME}
)


def deposits_named(trace: Trace, target: str) -> list[str]:
    """The deposits at a service or an address, or in a transaction, or the one with that id."""
    deposits = trace.deposits.with_columns(deposit=DEPOSIT_ID)
    found = deposits.filter(is_named(target) | (pl.col("deposit") == target.strip()))
    if found.is_empty() and trace.knows(target):
        found = deposits.filter(pl.col("row").is_in(trace.find(trace.normalise(target)).tolist()))
    if found.is_empty():
        raise InputError(
            f"{target:.200} is no deposit and no service in {trace.name}. `hacktrace status` lists "
            "them, and `hacktrace decide` can make an output a deposit."
        )
    return found["deposit"].unique(maintain_order=True).to_list()


def not_further_on(deposits: list[str], recorded: pl.DataFrame, state: State) -> list[str]:
    """Those that a state for a whole service would not set back."""
    further = recorded.filter(pl.col("state").is_in(_PROGRESS[_PROGRESS.index(state) + 1 :]))
    kept = {*further["deposit"]}
    if found := [deposit for deposit in deposits if deposit not in kept]:
        return found
    raise InputError(
        f"Each of those deposits is already past {state}. To set one back, name it as "
        "`hacktrace status` lists it."
    )


def statuses(trace: Trace, log: Sequence[LogEntry], leg: str) -> pl.DataFrame:
    """Each deposit with its latest state, if any. One that has a state stays listed, with
    `current` false, when the trace no longer counts it as a deposit."""
    rows = [
        (deposit, entry.state, entry.text, entry.author, entry.time)
        for entry in in_force(log, "status")
        for deposit in entry.deposits
        if entry.leg == leg
    ]
    recorded = pl.DataFrame(rows, _RECORDED, orient="row").unique(
        "deposit", keep="last", maintain_order=True
    )
    deposits = trace.deposits.select(
        DEPOSIT_ID.alias("deposit"), "service", "address", "txid", "vout", "stolen", current=True
    )
    both = deposits.join(recorded, "deposit", "full", coalesce=True, maintain_order="left_right")
    return both.with_columns(pl.col("current").fill_null(False))
