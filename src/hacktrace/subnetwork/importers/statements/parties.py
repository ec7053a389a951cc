"""Whose statement a file is, and who the other party of each row is."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from hacktrace.errors import InputError
from hacktrace.subnetwork.importers.statements.layouts import StatementLayout
from hacktrace.tables.grid import HEAD_ROWS, Grid, repeated
from hacktrace.tables.names import node_names, read_nodes
from hacktrace.tables.options import Dialect, one_or_more
from hacktrace.tables.table import Table, is_text, read_grid, tidy
from hacktrace.tables.text import decode, read_bytes

_KIND = (
    "incoming|outgoing|received|sent|paid|transfer|payment|wire|credit|debit|deposit|refund|funds"
    "|money|bank|online|instant|faster|sepa|zelle|standing|order"
)
_DESCRIBED = rf"(?i)^(?:(?:{_KIND}) +){{0,3}}(?<way>from|to):? +(?<name>\S.*)$"


@dataclass(frozen=True, eq=False)
class Parties:
    names: pl.Series
    """Null where a row names nobody."""
    labels: pl.Series
    pays: pl.Series | None = None
    """Set if the names come from descriptions such as "Transfer to Jo", which also tell the way."""


def read_parties(table: Table, layout: StatementLayout) -> Parties:
    """An account number is preferred to a name, since two banks seldom spell a name alike."""
    keys = [key for key in ("counterparty", "payer", "counterparty_name") if key in table]
    columns = [tidy(read_nodes(table, key)) for key in keys]
    names = repeated(None, table.frame.height, pl.String)
    for column in columns:
        names = names.fill_null(column)
    if not names.count():
        return _from_descriptions(table)
    if layout.labelled_party:
        label, node = names.str.extract_groups(layout.labelled_party).struct.unnest()
        return Parties(node.fill_null(names), label)
    labels = table.text("counterparty_name")
    return Parties(names, labels.set((labels == names).fill_null(False), None))


def _from_descriptions(table: Table) -> Parties:
    way, name = table.text("description").str.extract_groups(_DESCRIBED).struct.unnest()
    if not name.count():
        described = table.headers.get("description")
        whole = f" If {described!r} holds just their names, use `columns=counterparty={described}`."
        raise InputError(
            f"{table.path} looks like one account's statement, but does not name the other party "
            "of its payments, so the money cannot be followed. Export it with the counterparties, "
            f"or name their column with `columns=counterparty=HEADER`.{whole if described else ''}"
        )
    table.require(
        "description",
        name,
        "does not name the other party as other rows do. Write it like 'Transfer to NAME' or "
        "'Payment from NAME', or add a column 'Counterparty'",
    )
    return Parties(
        node_names(name), table.text("counterparty_name"), way.str.to_lowercase() == "to"
    )


def read_owners(
    table: Table, grid: Grid, layout: StatementLayout, parties: pl.Series
) -> tuple[pl.Series, bool]:
    """Each row's account, and whether it rests on a name that was given for no file in particular.

    What the user says comes first, and is refused for a file that plainly lists several accounts.
    """
    own, general = _given_names(table.path, table.dialect)
    name = given_owner(table.path, table.dialect)
    if "owner" in table and (owners := tidy(read_nodes(table, "owner"))).count():
        is_plain = "owner" in table.dialect.columns or "owner" in layout.columns
        is_plain |= table.headers["owner"] == layout.optional.get("owner")
        if owners.drop_nulls().n_unique() > 1:
            header, several = table.headers["owner"], is_plain or not _follows(owners, parties)
            if name and (several or node_names(pl.Series([name]))[0] in owners):
                raise InputError(
                    f"{table.path}: the column {header!r} holds several accounts, but "
                    f"`statement_of` gives the file to {name}. Leave that out if they are the "
                    "statement's own accounts, and give it with FILE=NAME for other files. If "
                    f"they are the other party's, add `columns=counterparty={header}`. If all "
                    f"rows are {name}'s, add `ignored_columns={header}`."
                )
            if several:
                table.require("owner", owners, "names no account. Fill it in")
                return owners, False
            if not name:
                raise InputError(
                    f"{table.path}: the column {header!r} changes with the other party, so it "
                    f"could hold either party's account. Use `columns=owner={header}` if these "
                    f"are the statement's own accounts, or else `columns=counterparty={header}` "
                    "and `statement_of=NAME`."
                )
        name = name or owners.drop_nulls()[0]
    name = name or _in_title(table.path, grid, layout, table.dialect)
    if not name:
        raise InputError(
            f"{table.path} is one account's statement, but does not say whose. Name the account "
            f"as other files do, with `statement_of={table.path.name}=NAME`."
        )
    owners = node_names(pl.Series([name])).new_from_index(0, table.frame.height)
    return owners, not own and bool(general)


def given_owner(path: Path, dialect: Dialect) -> str | None:
    """What `statement_of` says about this file."""
    own, general = _given_names(path, dialect)
    return own or general


def _follows(owners: pl.Series, parties: pl.Series) -> bool:
    """Whether parties and accounts go together, as if the column were about the party.

    A party may have two accounts, and an account two spellings of its name.
    """
    pairs = pl.DataFrame({"owner": owners, "party": parties}).drop_nulls().unique()
    deal_with_each_other = pairs["party"].is_in(pairs["owner"].implode()).any()
    go_together = pairs["party"].is_unique().all() or 2 * pairs["owner"].n_unique() > pairs.height
    return go_together and not deal_with_each_other


def _given_names(path: Path, dialect: Dialect) -> tuple[str | None, str | None]:
    """The owner that was given for this file, and the one that was given for any file."""
    given = [str(each).rpartition("=") for each in one_or_more(dialect.statement_of or ())]
    own = {name.strip() for file, _, name in given if file and _names(file, path)}
    general = {name.strip() for file, _, name in given if not file}
    if len(own) > 1 or (not own and len(general) > 1):
        raise InputError(
            f"`statement_of` gives {path} more than one owner. Give one for each file, such as "
            f"`statement_of={path}=NAME`."
        )
    return min(own, default=None), min(general, default=None)


def files_not_given(paths: Sequence[Path], dialect: Dialect) -> list[str]:
    """The files that `statement_of` names, and that are none of these."""
    files = (str(each).rpartition("=")[0] for each in one_or_more(dialect.statement_of or ()))
    return [Path(f).name for f in files if f and not any(_names(f, path) for path in paths)]


def _names(file: str, path: Path) -> bool:
    """The end of a path is enough, so that a case is refreshed alike from any folder."""
    whole, parts = path.resolve(), [part for part in Path(file).parts if part != ".."]
    ends_so = list(whole.parts[-len(parts) :]) == parts
    return ends_so or Path(file).resolve() == whole or file == path.name


def _in_title(path: Path, grid: Grid, layout: StatementLayout, dialect: Dialect) -> str | None:
    if (above := grid.first_row - 2) <= 0:
        return None
    content = read_bytes(path)
    if is_text(content):
        lines = decode(path, content, dialect.encoding).splitlines()[:above]
    else:
        top = read_grid(path, content, (), Dialect(sheet=grid.sheet))
        rows = [top.header, *top.cells.head(min(HEAD_ROWS, grid.first_row - top.first_row)).rows()]
        lines = [",".join(filter(None, row)) for row in rows[:-1]]
    found = list(re.finditer(layout.owner_in_title, "\n".join(lines)))
    if not found:
        return None
    best = min(found, key=lambda each: each.lastindex or 0)  # a number before a name
    return best[best.lastindex or 0].strip()
