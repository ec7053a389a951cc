"""What a watch has told about a case, and what it has yet to deliver.

It is kept outside the case, which therefore stays the same as a fresh trace.
"""

import hashlib
import io
import json
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

import polars as pl

from hacktrace.case.sources import private_folder, recall
from hacktrace.errors import StoreError
from hacktrace.runtime.atomic import locked, write_file, writing
from hacktrace.trace.utxo.result import ChainTrace
from hacktrace.watch.alerts import Alert
from hacktrace.watch.facts import FACT_SCHEMA, facts_known_by

FORMAT_VERSION = 1
_FILE = "told.parquet"
_DECIDED = ("action", "target", "reason", "label")


@dataclass(frozen=True, eq=False)
class WatchState:
    name: str
    theft: str
    """A digest of the seeds."""
    choices: str
    """A digest of the settings and decisions."""
    height: int
    """The case's tip when this was saved."""
    told: pl.DataFrame
    """The facts that an alert has told, or that the case held when the watch began."""
    comebacks: dict[str, int] = field(default_factory=dict)
    outbox: dict[str, list[Alert]] = field(default_factory=dict)
    """For each kind of destination, the alerts that have not reached it."""


def state_for(case: Path, trace: ChainTrace, stored: WatchState | None) -> WatchState:
    """The stored state, adjusted for whatever else has changed the case since."""
    name, height = case.resolve().name, trace.source.tip.height
    decisions = [{n: getattr(each, n) for n in _DECIDED} for each in trace.decisions]
    theft, choices = _digest(trace.seeds), _digest(trace.settings, decisions)
    if stored is None or stored.theft != theft or stored.height > height:
        seen = stored.height if stored else recall(case).first_tip
        seen, outbox = (
            min(height, height if seen is None else seen),
            stored.outbox if stored else {},
        )
        return WatchState(name, theft, choices, seen, facts_known_by(trace, seen), outbox=outbox)
    if stored.choices == choices:
        return stored
    # The analyst knows what a decision did to the past, but not the blocks that came with it.
    kept = stored.told.filter(~pl.col("confirmed") | (stored.height < height))
    told = pl.concat([kept, facts_known_by(trace, stored.height)])
    return replace(
        stored, choices=choices, told=told.unique("key", keep="first", maintain_order=True)
    )


def sole_watcher(case: Path) -> AbstractContextManager[None]:
    folder = private_folder(case)
    with writing(folder):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return locked(folder / "lock", f"Another hacktrace command is already watching {case}.")


def load_state(case: Path) -> WatchState | None:
    path = private_folder(case) / _FILE
    if not path.exists():
        return None
    try:
        content = path.read_bytes()
        rest = json.loads(pl.read_parquet_metadata(io.BytesIO(content))["hacktrace"])
        if rest.pop("version") > FORMAT_VERSION:
            raise StoreError(f"{path} was written by a newer hacktrace. Upgrade to go on watching.")
        outbox = {kind: [Alert(**a) for a in due] for kind, due in rest.pop("outbox").items()}
        return WatchState(**rest, told=pl.read_parquet(content, schema=FACT_SCHEMA), outbox=outbox)
    except (pl.exceptions.PolarsError, ValueError, KeyError, TypeError) as error:
        raise StoreError(
            f"{path}, the record of what was told about {case}, is damaged. "
            "Delete it to watch on from the case as it stands."
        ) from error


def save_state(case: Path, state: WatchState) -> None:
    rest = {name: value for name, value in vars(state).items() if name != "told"}
    text = json.dumps({"version": FORMAT_VERSION, **rest}, default=asdict)
    content = io.BytesIO()
    state.told.write_parquet(content, compression="lz4", metadata={"hacktrace": text})
    write_file(private_folder(case) / _FILE, content.getvalue())


def _digest(*values: object) -> str:
    return hashlib.sha256(json.dumps(values, default=_plain).encode()).hexdigest()


def _plain(value: object) -> object:
    return getattr(value, "__dict__", None) or str(value)
