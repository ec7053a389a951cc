"""`hacktrace profile`: the paper's method on one theft."""

from typing import Annotated

import typer
lazy import polars as pl

from hacktrace.cli.options import AmountInPlay, Case, Json, OutsideFunds, Overwrite, ReportFile
from hacktrace.cli.output import notice, print_json, say, say_table
from hacktrace.cli.reading import with_reading
from hacktrace.tables.options import ReadingOptions
lazy from hacktrace.case.model import open_case
lazy from hacktrace.documents.profile import profile_document
lazy from hacktrace.profile.leads import Leads, find_leads, whereabouts
lazy from hacktrace.profile.model import Profile, ProfileSettings
lazy from hacktrace.report.write import report_cases
lazy from hacktrace.wording import PLACES, counted, digits, exact, percent


@with_reading
def command(
    case: Case,
    reading: ReadingOptions,
    rho: Annotated[
        float, typer.Option(help="A lead is a node that sent on at most this share.")
    ] = 0.98,
    top: Annotated[int, typer.Option(min=1, help="How many leads of each kind to print.")] = 10,
    outside_funds: OutsideFunds = "cap",
    amount_in_play: AmountInPlay = "net",
    out: ReportFile = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Profile one theft's cash-out, and list its leads.

    \b
    Example:
      hacktrace profile transfers.csv --sources sources.txt --services exchanges.txt
    """
    settings = ProfileSettings(outside_funds, amount_in_play)
    opened = open_case(case, reading, settings)
    profile, leads = opened.profile, find_leads(opened.profile, rho)
    notice(*profile.notices, *opened.label_notices)
    if out is not None:
        report_cases([opened], out, overwrite=overwrite)
    if as_json:
        print_json(profile_document(profile, leads))
        return
    _summarise(profile, leads, top)
    say()
    say(f"Report: {out}" if out else "Add --out report.html for the figures and every lead.")


def _summarise(profile: Profile, leads: Leads, top: int) -> None:

    unit = profile.subnetwork.unit
    simulated = " (simulated)" if profile.subnetwork.simulated else ""
    say(f"{profile.name}{simulated}: {exact(profile.stolen, unit)} stolen")
    say(
        f"{counted(profile.transfers.height, 'transfer')} among "
        f"{counted(profile.nodes.height, 'node')}, over {counted(profile.days, 'day')} "
        f"from {profile.first_day}\n"
    )
    places = [
        (PLACES[place], digits(held, unit), percent(held / profile.stolen))
        for place, held in whereabouts(profile).items()
        if held
    ]
    say_table(["Where it is", unit.name or "Amount", "Share"], places, right=(1, 2))

    def list_leads(title: str, nodes: pl.DataFrame) -> None:
        if nodes.is_empty():
            return
        more = f", the largest {top} of {nodes.height:,}" if nodes.height > top else ""
        say(f"\n{title}{more}:")
        rows = [
            (n["node"], digits(n["balance"], unit), n["last_received"].date(), n["label"])
            for n in nodes.head(top).iter_rows(named=True)
        ]
        say_table(["Node", "Stolen balance", "Last received", "Label"], rows, right=(1,))

    list_leads("Services to contact", leads.services)
    list_leads(f"Wallets to watch (ρ ≤ {leads.rho:g})", leads.wallets)
    list_leads("Other ends: CoinJoins, swaps, possible services and seizures", leads.other)
