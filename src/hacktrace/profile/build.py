"""From a subnetwork to its profile."""

from datetime import UTC, timedelta

import numpy as np
import polars as pl

from hacktrace.errors import InputError
from hacktrace.notices import Notice
from hacktrace.profile.columns import Roles, as_column, ends, microseconds, totals
from hacktrace.profile.features import eight_features
from hacktrace.profile.model import DAY, DEFAULT_SETTINGS, EPOCH, NEVER, Profile, ProfileSettings
from hacktrace.profile.replay import replay
from hacktrace.profile.rho import rho_of
from hacktrace.profile.series import daily_series
from hacktrace.subnetwork.model import ROLE, Role, Subnetwork


def profile_theft(subnetwork: Subnetwork, settings: ProfileSettings = DEFAULT_SETTINGS) -> Profile:
    """Run the paper's method on one theft: ρ, terminal nodes, daily series and features."""
    nodes, has_role = subnetwork.nodes, Roles(subnetwork.nodes)
    replayed = replay(subnetwork, has_role, settings.outside_funds)
    transfers, amounts = subnetwork.transfers[replayed.rows], replayed.amounts
    notices = (*map(Notice.from_stored, subnetwork.notices), *replayed.notices)
    declared, show = subnetwork.declared_amount, subnetwork.unit.format
    stolen = max(declared or 0, replayed.brought_in)
    if declared is not None and declared < stolen:
        notices += (Notice("declared_too_little", declared=show(declared), found=show(stolen)),)
    days = microseconds(transfers) // DAY
    starts = [EPOCH.date() + timedelta(day) for day in days[:1].tolist()]
    starts += [subnetwork.theft_time.astimezone(UTC).date()] if subnetwork.theft_time else []
    if not stolen or not starts:
        raise InputError(Notice("nothing_leaves", name=subnetwork.name))
    days -= (min(starts) - EPOCH.date()).days
    senders, receivers = ends(transfers, nodes.height)
    flows = np.stack([totals(amounts, end, nodes.height + 1)[:-1] for end in (receivers, senders)])
    rho, terminal_from = rho_of(has_role, *flows)
    touched, is_fee = flows.max(axis=0) > 0, receivers == nodes.height
    terminal_nodes = np.bincount(terminal_from[touched], minlength=NEVER)[:NEVER].cumsum()
    out_of, into = terminal_from[senders], np.append(terminal_from, -1)[receivers]
    series, moments = daily_series(days, out_of, into, amounts, stolen, settings.amount_in_play)
    is_source = has_role(Role.SOURCE)[touched]
    features, dropped = eight_features(
        flows[:, touched], is_source, terminal_nodes, series, moments, subnetwork.unit
    )
    if replayed.stopped.any():  # only now, since for the paper's series these nodes are terminal
        stopped = pl.when(pl.Series(replayed.stopped))
        nodes = nodes.with_columns(
            role=stopped.then(pl.lit(Role.ABANDONED.value, ROLE)).otherwise("role"),
            reason=stopped.then(pl.lit("sends more than it received")).otherwise("reason"),
        )
    added = [
        *map(as_column, ("received", "sent", "balance"), (*flows, flows[0] - flows[1]), strict=True)
    ]
    added += [pl.Series("rho", rho, nan_to_null=True)]
    nodes = nodes.hstack([*added, pl.Series("terminal_from", terminal_from.astype(np.uint8))])
    columns = transfers.to_dict() | {"amount": as_column("amount", amounts)}
    if not touched.all():
        nodes, new_row = nodes.filter(touched), pl.Series(touched.cumsum(dtype=np.uint32) - 1)
        columns |= {side: new_row.gather(columns[side]) for side in ("sender", "receiver")}
    transfers = pl.DataFrame(columns | {"day": pl.Series(days.astype(np.int32))})
    return Profile(
        subnetwork=subnetwork,
        settings=settings,
        stolen=stolen,
        unseen=0 if subnetwork.traced else stolen - replayed.brought_in,
        first_day=min(starts),
        nodes=nodes,
        transfers=transfers.filter(~is_fee) if is_fee.any() else transfers,
        fees=transfers.filter(is_fee) if is_fee.any() else transfers.clear(),
        terminal_nodes=terminal_nodes,
        series=series,
        features=features,
        dropped_terms=dropped,
        notices=notices,
    )
