"""All the labels that one command consults."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import polars as pl

from hacktrace.bitcoin.addresses import script_of
from hacktrace.labels.actors import HAS_ACTOR, settle_names, with_names
from hacktrace.labels.claims import MEANT_AS_BITCOIN, OTHER_CHAINS, interpret, with_scripts
from hacktrace.labels.model import LABEL_SCHEMA, Kind, Label, labels_in
from hacktrace.labels.reading import read_claims
from hacktrace.labels.store import LabelSet, label_sets, reading_set
from hacktrace.labels.verdict import Verdict, judge
from hacktrace.tables.names import node_names
from hacktrace.tables.options import PLAIN, Dialect

_WITH_SCRIPTS = pl.Schema({**LABEL_SCHEMA, "script": pl.Binary()})
_LOOK_ALIKE = pl.col("network").is_in(OTHER_CHAINS).fill_null(False) & pl.col(
    "subject"
).str.contains("^[13]")


@dataclass(frozen=True)
class LabelLookup:
    subject: str
    verdict: Verdict | None
    labels: tuple[Label, ...]


@dataclass(frozen=True, eq=False)
class Labels:
    """Labels in memory, and stored sets that stay on disk.

    A Bitcoin address never takes the label of its twin on Bitcoin Cash or another fork.
    """

    _rows: pl.DataFrame
    sets: tuple[LabelSet, ...] = ()
    notices: tuple[str, ...] = ()
    files: tuple[Path, ...] = ()
    """The files and folders that those in memory came from."""
    _read: tuple[str, ...] = ()
    """The origins of those in memory, with any whose labels another file repeats."""
    _as_recorded: bool = False
    """A case's stops cite its labels' actors, so those keep the names that they had."""

    @classmethod
    def of(cls, table: pl.DataFrame) -> Self:
        """From a table with `LABEL_SCHEMA`, such as a case keeps."""
        return cls(pl.DataFrame(schema=_WITH_SCRIPTS), _as_recorded=True).plus(table)

    def plus(self, table: pl.DataFrame) -> Self:
        """These labels and those of a table with `LABEL_SCHEMA`."""
        if table.is_empty():
            return self
        added = with_scripts(table.select(LABEL_SCHEMA.names()).cast(LABEL_SCHEMA))
        return replace(self, _rows=pl.concat([self._rows, added]))

    def __len__(self) -> int:
        return self._rows.height + sum(stored.labels for stored in self.sets)

    @cached_property
    def origins(self) -> list[str]:
        """The names of the files that they were read from."""
        found = self._scan(pl.col("origin").is_first_distinct())["origin"].to_list()
        return [*found, *(origin for origin in self._read if origin not in found)]

    def on_transactions(self) -> pl.DataFrame:
        """The labels of txids and of outputs, as a table with `LABEL_SCHEMA`."""
        wanted = pl.col("subject").str.contains("^[0-9a-f]{64}(:|$)")
        return self._select(wanted).drop("script").unique(maintain_order=True)

    def on(self, subjects: Iterable[str] | pl.Series) -> dict[str, list[Label]]:
        """The labels of each subject that has any."""
        found: dict[str, list[Label]] = {}
        for label in labels_in(self.rows_on(subjects)):
            found.setdefault(label.subject, []).append(label)
        return found

    def rows_on(self, subjects: Iterable[str] | pl.Series) -> pl.DataFrame:
        """`on`, as a table with `LABEL_SCHEMA`."""
        subjects = subjects if self else ()
        wanted = (
            subjects
            if isinstance(subjects, pl.Series)
            else pl.Series(values=list(subjects), dtype=pl.String)
        )
        found = self._select(pl.col("subject").is_in(wanted.implode()))
        return found.drop("script").unique(maintain_order=True)

    def verdicts(self, subjects: Iterable[str] | pl.Series) -> dict[str, Verdict]:
        """What each subject's own labels add up to."""
        judged = {subject: judge(labels) for subject, labels in self.on(subjects).items()}
        return {subject: verdict for subject, verdict in judged.items() if verdict}

    def look_up(self, typed: Iterable[str]) -> list[LabelLookup]:
        """For subjects as a person wrote them. A mistyped Bitcoin address is an error."""
        subjects = node_names(pl.Series(values=list(typed), dtype=pl.String)).drop_nulls()
        found = self.on(subjects)
        for subject in subjects.filter(subjects.str.contains(MEANT_AS_BITCOIN)):
            if subject not in found:
                script_of(subject)
        return [LabelLookup(s, judge(found.get(s, [])), tuple(found.get(s, []))) for s in subjects]

    def table(self, kinds: Iterable[Kind] | None = None, *, defining: bool = False) -> pl.DataFrame:
        """`LABEL_SCHEMA` and each Bitcoin address's `script`, to look up in an index in bulk."""
        wanted = pl.col("kind").is_in([kind.value for kind in (Kind if kinds is None else kinds)])
        return self._select(wanted & pl.col("defines_cluster") if defining else wanted)

    def _select(self, wanted: pl.Expr) -> pl.DataFrame:
        found = self._scan(wanted).filter(~_LOOK_ALIKE)
        if self._as_recorded or not found.select(HAS_ACTOR.any()).item():
            return found
        return with_names(found, self._actor_names)

    @cached_property
    def _actor_names(self) -> pl.DataFrame:
        """Settled over all sets and files at once, since each may spell an actor in its own way."""
        return settle_names(self._scan(HAS_ACTOR, ["actor", "label"]).unique())

    def _scan(self, wanted: pl.Expr, columns: Iterable[str] = _WITH_SCRIPTS) -> pl.DataFrame:
        parts = [self._rows.lazy().filter(wanted).select(*columns).collect()]
        for stored in self.sets:
            with reading_set(stored.path):
                scan = pl.scan_parquet(stored.path, schema=_WITH_SCRIPTS, glob=False)
                parts.append(scan.filter(wanted).select(*columns).collect())
        return pl.concat(parts)


NO_LABELS = Labels(pl.DataFrame(schema=_WITH_SCRIPTS))


def load_labels(
    paths: str | Path | Iterable[str | Path] = (), *, stored: bool = True, dialect: Dialect = PLAIN
) -> Labels:
    """Read these files and folders, and open the sets that `add_label_set` stored."""
    # One dialect serves a command's transfers too, and the sheet that it names is theirs.
    dialect = replace(dialect, sheet=None)
    paths = [paths] if isinstance(paths, str | Path) else [*paths]
    parts = [part for path in paths for part in read_claims(Path(path), dialect)]
    rows, notices = interpret(parts) if parts else (pl.DataFrame(schema=_WITH_SCRIPTS), ())
    files = tuple(Path(path).resolve() for path in paths)
    read = tuple(part.rows["origin"][0] for part in parts if part.rows.height)
    return Labels(rows, tuple(label_sets()) if stored else (), notices, files, read)
