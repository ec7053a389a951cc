"""Which transfers of a ledger the analyst calls stolen."""

from dataclasses import dataclass, replace
from datetime import UTC

import polars as pl

from hacktrace.errors import InputError
from hacktrace.tables.names import node_names
from hacktrace.trace.settings import AccountSettings


@dataclass(frozen=True, eq=False)
class StolenRows:
    flagged: list[str]
    """Accounts whose whole balance is stolen too."""
    rows: pl.Series
    """For each transfer, whether all of it is stolen."""


def find_theft(transfers: pl.DataFrame, settings: AccountSettings) -> StolenRows:
    """`transfers` names its senders and receivers."""
    accounts = {*transfers["sender"].unique(), *transfers["receiver"].unique()}
    ids = transfers["txid"].cast(pl.String).str.to_lowercase()
    others = [seed for seed in settings.seeds if seed not in accounts]
    flagged = [seed for seed in settings.seeds if seed in accounts]
    rows = transfers["sender"].is_in(flagged)
    if others:
        pairs = transfers["sender"] + ":" + transfers["receiver"]
        as_id = pl.Series(others).str.to_lowercase()
        as_pair = pl.Series(
            [":".join(node_names(pl.Series(s.split(":"))).fill_null("")) for s in others]
        )
        known = as_id.is_in(ids.implode()) | as_pair.is_in(pairs.implode())
        if not known.all():
            raise InputError(
                f"{pl.Series(others).filter(~known)[0]} is not an account, a transfer's id or a "
                "SENDER:RECEIVER pair in the ledger."
            )
        rows |= ids.is_in(as_id.implode()) | pairs.is_in(as_pair.implode())
    rows &= (transfers["amount"] > 0) & transfers["sender"].ne_missing(transfers["receiver"])
    if settings.since is not None:
        rows &= transfers["time"] >= settings.since
    if not rows.any():
        when = f" from {settings.since:%Y-%m-%d %H:%M:%S} on" if settings.since else ""
        raise InputError(
            f"The ledger has no payment by {', '.join(settings.seeds[:3])}{when}, so there is "
            "nothing to follow."
        )
    return StolenRows(flagged, rows.fill_null(False))


def refuse_since_within_a_day(transfers: pl.DataFrame, settings: AccountSettings) -> None:
    """A payment with only a date counts as made at midnight, so a clock time would drop it."""
    if settings.since is None:
        return
    day = settings.since.astimezone(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
    that_day = transfers["time"].dt.truncate("1d") == day
    if day == settings.since or (transfers["time"].filter(that_day) != day).any():
        return
    if (find_theft(transfers, replace(settings, since=day)).rows & that_day).any():
        raise InputError(
            f"The ledger has no clock times on {day.date()}, so it does not show which payments "
            f"came after {settings.since.astimezone(UTC):%H:%M} UTC. Take the whole day with "
            f"`since={day.date()}`, or give the ids of the stolen transfers as seeds."
        )
