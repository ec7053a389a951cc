"""How files of transfers were read."""

from pathlib import Path

from hacktrace.documents.results import Document, iso_time
from hacktrace.profile.build import profile_theft
from hacktrace.profile.leads import whereabouts
from hacktrace.subnetwork.model import Subnetwork
from hacktrace.subnetwork.sources import UnclearSources


def import_document(subnetwork: Subnetwork, case: Path | None) -> Document:
    """How the files were understood, for the user to check."""
    roles, times = subnetwork.nodes["role"], subnetwork.transfers["time"]
    return {
        "case": case,
        "unit": subnetwork.unit.name,
        "transfers": subnetwork.transfers["receiver"].count(),
        "fees": subnetwork.transfers["receiver"].null_count(),
        "nodes": subnetwork.nodes.height,
        "sources": (roles == "source").sum(),
        "services": (roles == "service").sum(),
        "first_time": iso_time(times.min()),
        "last_time": iso_time(times.max()),
        "files": subnetwork.readings,
        "notices": subnetwork.notices,
    }


def dry_run_document(found: Subnetwork | UnclearSources) -> Document:
    """Also what the theft would come to, or else the nodes among which to choose its sources."""
    if isinstance(found, UnclearSources):
        likely = [{"node": node, "own": own} for node, own in found.likely.items()]
        return {"files": found.readings, "likely_sources": likely}
    profile = profile_theft(found)
    amounts = {"stolen": profile.stolen, **whereabouts(profile)}
    exact = {name: found.unit.decimal(amount) for name, amount in amounts.items()}
    totals = {"stolen": exact.pop("stolen"), "whereabouts": exact, "notices": profile.notices}
    return import_document(found, None) | totals
