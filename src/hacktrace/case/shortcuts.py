"""One call on a case that is not kept open."""

from pathlib import Path
from typing import Any

from hacktrace.case.model import open_case
from hacktrace.case.sources import LedgerLike
from hacktrace.case.valuation import Valuation
from hacktrace.money.prices import Prices
from hacktrace.trace.model import Trace
from hacktrace.trace.settings import Decision


def read_trace(folder: str | Path) -> Trace:
    """`Case.trace`."""
    return open_case(folder).trace


read_account_trace = read_trace


def decide(
    folder: str | Path, decision: Decision, ledger: LedgerLike | None = None, **options: Any
) -> Trace:
    """The trace after `Case.decide`."""
    return open_case(folder).decide(decision, ledger, **options).after


def withdraw(
    folder: str | Path, target: str, ledger: LedgerLike | None = None, **options: Any
) -> Trace:
    """The trace after `Case.withdraw`."""
    return open_case(folder).withdraw(target, ledger, **options).after


def add_prices(case: str | Path, source: str | Path, **options: Any) -> Valuation:
    """`Case.add_prices`."""
    return open_case(case).add_prices(source, **options)


def read_prices(case: str | Path) -> Prices | None:
    """`Case.prices`."""
    return open_case(case).prices
