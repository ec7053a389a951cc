"""What a reader of a trace has to know before acting on it."""

from collections.abc import Iterator, Mapping

import polars as pl

from hacktrace.labels import Kind, cautions
from hacktrace.money.unit import BITCOIN
from hacktrace.trace.model import Cut, Trace
from hacktrace.trace.utxo.evidence import Evidence
from hacktrace.trace.utxo.targets import transaction_in
from hacktrace.trace.utxo.wallets import Finding

_MOST_OF_A_KIND = 5


def notices_for(
    trace: Trace, evidence: Evidence, findings: Mapping[str, Finding]
) -> tuple[str, ...]:
    return (
        *_few(list(_about_seeds(trace, evidence, findings))),
        *_few(list(_about_labels(trace, findings))),
        *_about_gaps(trace),
        *_few(list(_about_histories(evidence))),
        *_few(list(_about_decisions(trace))),
    )


def _few(notices: list[str]) -> list[str]:
    notices = list(dict.fromkeys(notices))
    more = len(notices) - _MOST_OF_A_KIND
    return (
        [*notices[:_MOST_OF_A_KIND], f"There are {more:,} more like these."]
        if more > 1
        else notices
    )


def _about_seeds(
    trace: Trace, evidence: Evidence, findings: Mapping[str, Finding]
) -> Iterator[str]:
    taken = trace.seed_outputs.filter(pl.col("stolen") > 0)
    whole = taken.filter(pl.col("seed") == pl.col("txid"), pl.col("txid").is_duplicated())
    if whole.height:
        yield (
            f"Every output of a seed txid was taken as stolen, {whole.height:,} in all. "
            "If one is the victim's change, leave it out with --exclude."
        )
    paid = set(evidence.named["given"])
    if unpaid := [given for given in trace.seeds.given if given not in paid]:
        yield f"Seed addresses that were never paid: {len(unpaid):,}, such as {unpaid[0]}."
    if trace.seeds.since and all(map(transaction_in, trace.seeds.given)):
        yield "--since had no effect, because no seed is an address."
    doubted = taken.filter(pl.col("stolen") == pl.col("value")).drop_nulls("note")
    for txid, vout, note in doubted.select("txid", "vout", "note").iter_rows():
        yield f"The seed {txid}:{vout} {note}"
    for address in taken["address"].unique(maintain_order=True):
        found = findings.get(address)
        if found and found.verdict and found.verdict.kind is Kind.SERVICE:
            like = f"is labelled {found.verdict.label.describe()}"
        elif found and found.behaviour:
            like = found.behaviour
        else:
            continue
        yield (
            f"The seed address {address} {like}, but a seed is never taken for a service. If it "
            "is the victim's, use --exclude. If it is a deposit, say so with `hacktrace decide`."
        )
    for txid in evidence.named.join(evidence.transactions, "txid", "anti")["txid"].sort():
        yield f"{txid} pays a seed address but is not confirmed yet, so it was left out."


def _about_labels(trace: Trace, findings: Mapping[str, Finding]) -> Iterator[str]:
    if not trace.labelled:
        yield (
            "No labels were used, so no service has a name. "
            "Give --labels, or add a set once with `hacktrace labels add`."
        )
    yield from cautions(finding.verdict for finding in findings.values() if finding.verdict)


def _about_gaps(trace: Trace) -> Iterator[str]:
    outputs = trace.outputs
    if estimated := trace.spends["estimated"].sum():
        yield (
            f"Followed transactions with an input of unknown value: {estimated:,}. Past them, "
            "haircut is an estimate and fifo, lifo and libr lose track. Index earlier blocks, or "
            "use a source that gives input values."
        )
    for cut, stolen in trace.not_followed.items():
        start = f"{BITCOIN.format(stolen)} was not followed"
        if cut is Cut.BUDGET:
            yield f"{start}, because a budget ran out. Raise --max-transactions or --max-hops."
        elif cut is Cut.SOURCE_ERROR:
            failure = outputs.filter(reason=cut.value)["detail"][0]
            yield f"{start}, because the source failed. Run again to resume. {failure}"
        elif cut is Cut.UNKNOWN_INPUTS:
            yield f"{start}, because {trace.settings.policy} needs the value of every input."
    crowded = outputs.filter(fate="moved").drop_nulls("detail").sort("stolen", "txid")["spent_by"]
    if len(crowded):
        yield (
            "Spends with many other coins that were followed, as nothing else points to a service: "
            f"{crowded.n_unique():,}, such as {crowded[-1]}. If one is a sweep, say so with "
            "`hacktrace decide`."
        )
    if pending := outputs.filter(fate="unspent")["detail"].str.contains("unconfirmed").sum():
        yield f"Outputs that count as unspent, but have an unconfirmed spend: {pending:,}."
    if trace.settings.policy == "poison":
        yield "Poison only says what was touched, so the stolen amounts are those of haircut."


def _about_histories(evidence: Evidence) -> Iterator[str]:
    for address in evidence.wallets.filter("unavailable")["address"]:
        yield f"The server gave no history of {address}, so a service there may have been missed."


def _about_decisions(trace: Trace) -> Iterator[str]:
    for decision in trace.decisions:
        if not trace.meets(decision.target):
            yield f"The decision to {decision.action} {decision.target} has no effect."
