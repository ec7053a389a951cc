"""Keeping a ledger that shows less from replacing a trace that shows more."""

import polars as pl

from hacktrace.bitcoin.transaction import BlockRef
from hacktrace.errors import InputError
from hacktrace.ledger.protocol import NO_HISTORIES, RemoteLedger
from hacktrace.trace.model import Cut, LedgerFile, Rerun, WorseResult
from hacktrace.trace.utxo import engine_inputs
from hacktrace.trace.utxo.result import ChainTrace

_UNLESS_FORCED = "The case was left as it was; `force` replaces it anyway."


def require_covered(trace: ChainTrace, rerun: Rerun) -> None:
    ledger = rerun.ledger
    if ledger is None or isinstance(ledger, LedgerFile):
        return
    if ledger.network.name != trace.source.network:
        raise InputError(
            f"{trace.name} was traced on {trace.source.network}, but this is {ledger.describe()}."
        )
    remote, followed = isinstance(ledger, RemoteLedger), trace.tables.fees.height
    budget = engine_inputs.MAX_REMOTE_TRANSACTIONS if remote else engine_inputs.MAX_TRANSACTIONS
    asked = rerun.settings.get("max_transactions", trace.settings.max_transactions)
    if asked is None and followed > budget:
        raise InputError(
            f"{trace.name} has {followed:,} transactions, and with {ledger.describe()} it would be "
            f"cut down to {budget:,}. Use an index, or raise `max_transactions`. {_UNLESS_FORCED}"
        )
    _require_reached(trace, ledger.tip(), ledger.describe())
    first = trace.evidence.transactions["height"][trace.tables.places["transaction"][0]]
    if not remote and ledger.block_at(first) is None:
        raise InputError(
            f"{trace.name} starts in block {first}, which is not in {ledger.describe()}. "
            f"Use a ledger that covers the theft. {_UNLESS_FORCED}"
        )


def require_no_worse(before: ChainTrace, after: ChainTrace) -> None:
    _require_reached(before, after.source.tip, after.source.description)
    if (
        after.source.first_height > before.source.first_height
        and after.estimated > before.estimated
    ):
        raise InputError(
            f"{before.name} knows the value of every input, and {after.source.description} does "
            f"not. Index earlier blocks. {_UNLESS_FORCED}"
        )
    unanswered = [each.not_followed.get(Cut.SOURCE_ERROR, 0) for each in (before, after)]
    if unanswered[1] > unanswered[0]:
        raise WorseResult(source_failure(after) or "", after)
    if NO_HISTORIES in after.source.lacks:
        return  # that is no passing failure, and the trace has a notice about it
    had, has = (each.evidence.addresses.filter("unavailable") for each in (before, after))
    known = before.evidence.addresses.filter(pl.col("receipts").is_not_null())
    if lost := {*has["address"]} & {*known["address"]} - {*had["address"]}:
        raise WorseResult(f"The server gave no history of {min(lost)} this time.")


def source_failure(trace: ChainTrace) -> str | None:
    """What the ledger said when it first failed."""
    failures = trace.evidence.unsettled.join(
        trace.tables.stops.filter(reason=Cut.SOURCE_ERROR.value), "output", "semi"
    )
    return failures.sort("output")["failure"].first()  # type: ignore[return-value]


def _require_reached(trace: ChainTrace, tip: BlockRef, ledger: str) -> None:
    """A chain does not end up shorter, so this ledger is catching up, and would undo real moves."""
    if tip.height < trace.source.tip.height:
        raise WorseResult(
            f"{trace.name} is traced to block {trace.source.tip.height}, and {ledger} has only "
            f"reached block {tip.height}."
        )
