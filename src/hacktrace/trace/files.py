"""A trace and its evidence as the files of a case: JSON, and Parquet that any tool opens."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from datetime import datetime
from typing import Any

import polars as pl

from hacktrace.bitcoin.transaction import BlockRef
from hacktrace.errors import InputError, StoreError
from hacktrace.labels import LABEL_SCHEMA
from hacktrace.tables.parquet import parquet_bytes
from hacktrace.trace import model
from hacktrace.trace.model import Balance, Cut, Origin, Part, Trace, WorkedExample
from hacktrace.trace.settings import CONSERVING, Decision, Plan, Seeds, TraceSettings
from hacktrace.trace.utxo import evidence as tables
from hacktrace.trace.utxo.evidence import Evidence

PLAN = "plan.json"
SOURCE = "evidence/source.json"
RESULT = "trace.json"
EVIDENCE_TABLES = {
    "transactions": tables.TRANSACTIONS,
    "inputs": tables.INPUTS,
    "outputs": tables.OUTPUTS,
    "wallets": tables.WALLETS,
    "labels": LABEL_SCHEMA,
    "named": tables.NAMED,
}
RESULT_TABLES = {
    "seed_outputs": model.SEED_SCHEMA,
    "outputs": model.OUTPUT_SCHEMA,
    "spends": model.SPEND_SCHEMA,
    "claims": model.CLAIM_SCHEMA,
}
_MOST_ROWS_A_BYTE = 10

Files = Mapping[str, bytes]


def is_traced(files: Files) -> bool:
    return PLAN in files


def evidence_files(plan: Plan, evidence: Evidence, *, simulated: bool) -> dict[str, bytes]:
    source = asdict(evidence.origin) | {"labelled": evidence.labelled, "simulated": simulated}
    return {PLAN: _json(asdict(plan)), SOURCE: _json(source)} | {
        f"evidence/{name}.parquet": parquet_bytes(getattr(evidence, name))
        for name in EVIDENCE_TABLES
    }


def result_files(trace: Trace) -> dict[str, bytes]:
    result = {
        "stolen": trace.stolen,
        "policies": {policy: asdict(balance) for policy, balance in trace.policies.items()},
        "not_followed": trace.not_followed,
        "example": trace.example and asdict(trace.example),
        "notices": trace.notices,
    }
    return {RESULT: _json(result)} | {
        f"{name}.parquet": parquet_bytes(getattr(trace, name)) for name in RESULT_TABLES
    }


def plan_from_files(name: str, files: Files) -> Plan:
    with reading(name):
        plan = json.loads(files[PLAN])
        given, excluded, since = (plan["seeds"][key] for key in ("given", "excluded", "since"))
        return Plan(
            Seeds(tuple(given), tuple(excluded), since and datetime.fromisoformat(since)),
            TraceSettings(**plan["settings"]),
            tuple(Decision(**decision) for decision in plan["decisions"]),
        )


def is_simulated(name: str, files: Files) -> bool:
    with reading(name):
        return bool(json.loads(files[SOURCE])["simulated"])


def evidence_from_files(name: str, files: Files) -> Evidence:
    with reading(name):
        held = {t: _table(files, f"evidence/{t}", schema) for t, schema in EVIDENCE_TABLES.items()}
        return Evidence(**held, **_source(files))


def trace_from_files(name: str, files: Files) -> Trace:
    plan = plan_from_files(name, files)
    with reading(name):
        result = json.loads(files[RESULT])
        return Trace(
            **vars(plan),
            **_source(files),
            **{table: _table(files, table, schema) for table, schema in RESULT_TABLES.items()},
            stolen=int(result["stolen"]),
            policies={policy: Balance(**result["policies"][policy]) for policy in CONSERVING},
            not_followed={Cut(cut): int(stolen) for cut, stolen in result["not_followed"].items()},
            labels=_table(files, "evidence/labels", LABEL_SCHEMA),
            example=result["example"] and _example(**result["example"]),
            notices=tuple(map(str, result["notices"])),
        )


def read_table(content: bytes, schema: pl.Schema) -> pl.DataFrame:
    scan = pl.scan_parquet(content)
    if scan.select(pl.len()).collect().item() > _MOST_ROWS_A_BYTE * len(content):
        raise ValueError("a table unpacks to more rows than any trace of its size has")
    return scan.select(schema.names()).cast(schema).collect()


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Whatever a case's files make go wrong inside, the case is damaged."""
    malformed = ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError
    try:
        yield
    except (
        *malformed,
        InputError,
        pl.exceptions.PolarsError,
        pl.exceptions.PanicException,
    ) as error:
        cause = str(error).partition("\n")[0].rstrip(".")
        cause = f"{cause} is missing" if isinstance(error, KeyError) else cause
        raise StoreError(
            f"The case {name} is damaged ({cause}). Restore it from a copy."
        ) from error


def _source(files: Files) -> dict[str, Any]:
    source = json.loads(files[SOURCE])
    tip = BlockRef(
        int(source["tip"]["height"]), str(source["tip"]["hash"]), int(source["tip"]["time"])
    )
    origin = Origin(source["kind"], str(source["description"]), str(source["network"]), tip)
    return {"origin": origin, "labelled": bool(source["labelled"])}


def _example(txid: str, inputs: Any, outputs: Any, fee: Any) -> WorkedExample:
    spent, made = (tuple(Part(*part) for part in side) for side in (inputs, outputs))
    return WorkedExample(txid, spent, made, Part(*fee))


def _table(files: Files, name: str, schema: pl.Schema) -> Any:
    return read_table(files[f"{name}.parquet"], schema)


def _json(document: Any) -> bytes:
    text = json.dumps(document, indent=2, ensure_ascii=False, default=datetime.isoformat)
    return text.encode() + b"\n"
