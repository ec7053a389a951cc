"""From a subnetwork to its profile."""

from datetime import UTC

import numpy as np
import polars as pl

from hacktrace.errors import InputError
from hacktrace.profile.features import eight_features
from hacktrace.profile.model import NEVER, Profile, ProfileSettings
from hacktrace.profile.replay import replay
from hacktrace.profile.rho import with_rho
from hacktrace.profile.series import daily_series
from hacktrace.subnetwork.model import Subnetwork

_DEFAULTS = ProfileSettings()


def profile_theft(subnetwork: Subnetwork, settings: ProfileSettings = _DEFAULTS) -> Profile:
    """Run the paper's method on one theft: ρ, terminal nodes, daily series and features."""
    replayed = replay(subnetwork, settings.outside_funds)
    stolen, amount_notices = _hack_amount(subnetwork, replayed.brought_in)
    first_time = replayed.transfers["time"].head(1).to_list()
    starts = [time for time in (subnetwork.theft_time, *first_time) if time is not None]
    if not stolen or not starts:
        raise InputError(
            f"{subnetwork.name}: nothing leaves the sources, so there is no theft to profile. "
            "Check --sources, and the date of the theft if you declared one."
        )
    first_day = min(starts).astimezone(UTC).date()
    nodes, transfers = _touched(with_rho(replayed.nodes, replayed.transfers), replayed.transfers)
    transfers = transfers.with_columns(
        day=(pl.col("time").dt.date() - first_day).dt.total_days().cast(pl.Int32)
    )
    terminal_nodes = np.bincount(nodes["terminal_from"].to_numpy(), minlength=NEVER)[
        :NEVER
    ].cumsum()
    series, moments = daily_series(nodes, transfers, stolen, settings.amount_in_play)
    features, dropped = eight_features(nodes, terminal_nodes, series, moments, subnetwork.unit)
    return Profile(
        subnetwork=subnetwork,
        settings=settings,
        stolen=stolen,
        unseen=0 if subnetwork.traced else stolen - replayed.brought_in,
        first_day=first_day,
        nodes=nodes,
        transfers=transfers.filter(pl.col("receiver").is_not_null()),
        fees=transfers.filter(pl.col("receiver").is_null()),
        terminal_nodes=terminal_nodes,
        series=series,
        features=features,
        dropped_terms=dropped,
        notices=subnetwork.notices + replayed.notices + amount_notices,
    )


def _hack_amount(subnetwork: Subnetwork, brought_in: int) -> tuple[int, tuple[str, ...]]:
    declared, show = subnetwork.declared_amount, subnetwork.unit.format
    if declared is None:
        return brought_in, ()
    if declared >= brought_in:
        return declared, ()
    return brought_in, (
        f"The declared amount, {show(declared)}, is less than the {show(brought_in)} that the "
        "transfers bring in, so the larger figure is used.",
    )


def _touched(nodes: pl.DataFrame, transfers: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    touched = (nodes["received"] > 0) | (nodes["sent"] > 0)
    if touched.all():
        return nodes, transfers
    new_row = pl.lit(touched.cum_sum() - 1)
    return nodes.filter(touched), transfers.with_columns(
        sender=new_row.gather("sender"), receiver=new_row.gather("receiver")
    )
