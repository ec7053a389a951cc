"""Finding columns by the names that people and other tools give them."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from hacktrace.errors import InputError

_REMARK = re.compile(r"[(\[]([^()\[\]]*)[)\]]")


@dataclass(frozen=True)
class Column:
    """Something that a table holds, and the headers that it goes by.

    Each of `names` is a regular expression for a whole header, in lower case and with nothing but
    letters and digits. An earlier one wins; two headers that fit the same one are ambiguous.
    """

    key: str
    names: tuple[str, ...]
    required: bool = True

    def fits(self, header: Sequence[str]) -> tuple[int, ...]:
        return _fitting(self.names, tuple(header))


@lru_cache(maxsize=256)  # the files of a library share their header
def _fitting(names: tuple[str, ...], header: tuple[str, ...]) -> tuple[int, ...]:
    for pattern in map(re.compile, names):
        if found := {at for at, spelling in _spellings(header) if pattern.fullmatch(spelling)}:
            return tuple(sorted(found))
    return ()


@lru_cache(maxsize=8)
def _spellings(header: tuple[str, ...]) -> set[tuple[int, str]]:
    """With and without any remark in brackets. No header starts with a digit, and most cells do."""
    names = [(at, name) for at, name in enumerate(header) if name and not name[0].isdigit()]
    return {(at, squeeze(text)) for at, name in names for text in {name, _REMARK.sub("", name)}}


def squeeze(name: str) -> str:
    """`Value_in_USD` and `value in usd` are both `valueinusd`."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", name).casefold()))


def words(name: str) -> list[str]:
    """`USDValueDayOfTx` and `usd_value_day_of_tx` have the same five words."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", name)
    return re.findall(r"[^\W_]+", spaced.casefold())


def remark(name: str) -> str:
    """What a header says in brackets, such as a unit or a time zone."""
    found = _REMARK.search(name)
    return found[1].strip() if found else ""


def count_known(row: Sequence[str], columns: Sequence[Column], chosen: Mapping[str, str]) -> int:
    """How much this row looks like the header."""
    named = {squeeze(name) for names in chosen.values() for name in (names, *names.split("|"))}
    known = {at for at, name in enumerate(row) if named and squeeze(name) in named}
    return len(known.union(*(column.fits(row) for column in columns)))


def choices_met(header: Sequence[str], chosen: Mapping[str, str]) -> dict[str, str]:
    """The choices that this header has. One such as `A|B` names the first that is there."""
    found = set(map(squeeze, header))
    return {
        key: name
        for key, names in chosen.items()
        for name in (*reversed(names.split("|")), names)
        if squeeze(name) in found
    }


def require_choices(files: str, header: Sequence[str], chosen: Mapping[str, str]) -> None:
    """`header` holds the headers of all the files."""
    for key, names in chosen.items():
        for name in [names] if names in header else names.split("|"):
            if not choices_met(header, {key: name}):
                raise InputError(
                    f"{files}: `columns={key}={name}` names none of "
                    f"{_listed([*dict.fromkeys(header)])}. Write the header as the file does."
                )


def find_columns(
    path: Path, header: Sequence[str], columns: Sequence[Column], chosen: Mapping[str, str]
) -> dict[str, int]:
    """The position of each column that the table has. The user's choices come first."""
    keys = [column.key for column in columns]
    positions = {key: _find_chosen(path, header, key, chosen[key]) for key in keys if key in chosen}
    free = ["" if at in positions.values() else name for at, name in enumerate(header)]
    for column in columns:
        if column.key in positions:
            continue
        found = column.fits(free)
        if len(found) > 1:
            raise InputError(
                f"{path}: {_listed([header[at] for at in found])} could each be the {column.key} "
                f"column. Choose one, such as `columns={column.key}={header[found[0]]}`."
            )
        if found:
            positions[column.key] = found[0]
            free[found[0]] = ""
        elif column.required:
            raise missing_column(path, header, column.key)
    return positions


def missing_column(path: Path, header: Sequence[str], key: str, advice: str = "") -> InputError:
    return InputError(
        f"{path} has no {key} column: its header is {_listed(header)}. Name the column with "
        f"`columns={key}=HEADER`{advice}."
    )


def _find_chosen(path: Path, header: Sequence[str], key: str, name: str) -> int:
    found = [at for at, known in enumerate(header) if known == name.strip()] or [
        at for at, known in enumerate(header) if squeeze(known) == squeeze(name)
    ]
    if len(found) != 1:
        cause = "several columns. Rename one" if found else f"none of {_listed(header)}"
        raise InputError(f"{path}: `columns={key}={name}` names {cause}.")
    return found[0]


def _listed(names: Sequence[str]) -> str:
    shown = [repr(name[:80]) for name in names if name]
    return ", ".join(shown[:20]) + (", …" if len(shown) > 20 else "")
