"""Which rows moved money, by the columns that hold their states."""

import re
import unicodedata
from collections.abc import Sequence
from enum import Enum

import polars as pl

from hacktrace.errors import InputError
from hacktrace.subnetwork.importers.layouts import FileLayout
from hacktrace.tables.columns import squeeze, words
from hacktrace.tables.options import Dialect
from hacktrace.tables.table import Table

KEY = "failed:"
"""Starts the key of each column of states but the one that the user names."""


class State(Enum):
    """The value is the code of the notice about rows that are left out."""

    DONE = "done"
    FAILED = "failed_left_out"
    PENDING = "pending_left_out"
    SKIPPED = "skipped_left_out"


_DONE = (
    "success(ful(ly)?)?|succeeded|completed?|confirmed|settled|executed|posted|cleared|booked|"
    "processed|finali[sz]ed|finished|mined|erfolgreich|abgeschlossen|gebucht"
)
_ALSO_DONE = "ok|done|paid|sent|received|credited|approved|valid|tessuccess|noerrors?"
"""Done under a header such as Status, but too common to give a column of states away."""
_FAILED = (
    "fail(ed|ure)?|errors?|errored|revert(ed)?|rejected|cancell?ed|declined|denied|dropped|"
    "void(ed)?|expired|aborted|unsuccessful|replaced|outofgas|outofenergy|fehlgeschlagen|"
    "storniert|abgelehnt"
)
_PENDING = (
    "pending|unconfirmed|processing|queued|scheduled|inprogress|mempool|ausstehend|vorgemerkt"
)
_UNCLEAR = "reversed|refunded|returned|bounced|onhold|delegatecall"
"""The money may have moved and come back, or not have moved."""
_NO_PAYMENT = re.compile(
    "(token|erc20|general)?(approval|approve|allowance|authori[sz]ation)|permit"
)
"""A kind of row that has an amount, but only allows a payment."""
_KIND_WORDS = {"type", "kind", "event", "action", "operation", "activity", "category", "method"}
_SUBJECT = re.compile("^(umsatz|zahlung|transaction|transfer|payment)(?=.)")
"""As in "Payment pending", which is about the transfer under any header."""
_YES, _NO = ("1", "true", "yes", "y", "t", "0x1"), ("0", "false", "no", "n", "f", "0x0")
_BLANK = ("", "-", "--", "none", "null", "nan", "n/a", "na")

_OF_A_TRANSFER = "(tx|txn|trx|trans|transaction|transfer|payment|withdrawal|deposit|trace|call)?"
_STATUS = re.compile(
    f"{_OF_A_TRANSFER}(receipt|settlement|confirmation|execution)?(status|state|result|outcome)"
    "(code|text)?|estado|statut|etat|stato|ergebnis"
)
_SUCCESS = re.compile(f"{_OF_A_TRANSFER}(is|was)?({_DONE}|ok|valid)")
_FAILURE = re.compile(
    f"{_OF_A_TRANSFER}(is|has|was)?({_FAILED}|err|removed|pending|unconfirmed)"
    "(code|message|msg|reason|flag|at)?"
)
_ERROR_TEXT = re.compile(f"{_OF_A_TRANSFER}(errors?|(err|{_FAILED})(code|message|msg|reason|at))")
"""Whatever such a column says, it says of a failure."""
_FREE_TEXT = re.compile(
    "memo|notes?|description|comments?|reference|remarks?|message|label|name|nametag|tags?|"
    "method|function|purpose|subject|details?|narrative"
)
_PERSON_WORDS = {"kyc", "marital", "employment", "verification"}
_OTHER_STATUS = re.compile(
    "(.*(account|acct|customer|client|user|member(ship)?)|(aml|fraud)?(alert|case|investigation)|sar)"
    "(status|state)"
)
_REGIONS = re.compile(
    "alabama|alaska|arizona|arkansas|california|colorado|connecticut|delaware|florida|georgia|"
    "hawaii|idaho|illinois|indiana|iowa|kansas|kentucky|louisiana|maine|maryland|massachusetts|"
    "michigan|minnesota|mississippi|missouri|montana|nebraska|nevada|ohio|oklahoma|oregon|"
    "new(hampshire|jersey|mexico|york|southwales)|(north|south)(carolina|dakota)|pennsylvania|"
    "rhodeisland|tennessee|texas|utah|vermont|(west)?virginia|washington|wisconsin|wyoming|"
    "ontario|quebec|alberta|britishcolumbia|victoria|queensland|bavaria|maharashtra|karnataka"
)
_ADDRESS_WORDS = {"country", "city", "zip", "postcode", "street"}
_NAMES_A_STATE = re.compile(f"{_DONE}|{_FAILED}|{_PENDING}|{_UNCLEAR}")


def is_blank(value: str) -> bool:
    return value.lower() in _BLANK


def is_free_text(header: str) -> bool:
    return any(map(_FREE_TEXT.fullmatch, words(header)))


def are_flags(values: Sequence[str]) -> bool:
    return all(_spelled(value) in _YES + _NO for value in values)


def holds_states(
    header: str, values: Sequence[str], neighbours: Sequence[str], dialect: Dialect
) -> bool:
    """Words such as Failed give a column away. For 0 and 1 only the header can."""
    values = [value for value in values if not is_blank(value)]
    if _declared(header, dialect):
        return True
    if not values or set(words(header)) & _PERSON_WORDS or _OTHER_STATUS.fullmatch(squeeze(header)):
        return False
    if set(words(header)) & _KIND_WORDS and any(map(_is_no_payment, values)):
        return True
    named = [value for value in values if _NAMES_A_STATE.fullmatch(_bare(value))]
    if squeeze(header) == "state" and not named and not are_flags(values):
        # A state is also a part of a country.
        in_address = any(set(words(name)) & _ADDRESS_WORDS for name in neighbours)
        in_address |= any(_REGIONS.fullmatch(squeeze(value)) for value in values)
        return not in_address and not all(re.fullmatch("[A-Z]{2}", value) for value in values)
    if _is_plain(header) or "status" in words(header):
        return True
    if are_flags(values):
        return _polarity(header) is not None
    if is_free_text(header) or len(values) > 50:
        return 2 * len(named) > len(values)
    return bool(named) or any(map(_mentions_failure, values))


def _bare(value: str) -> str:
    return _SUBJECT.sub("", squeeze(value))


def _is_no_payment(value: str) -> bool:
    return bool(_NO_PAYMENT.fullmatch(squeeze(value)))


def _mentions_failure(value: str) -> bool:
    return any(
        re.fullmatch(f"{_FAILED}|{_UNCLEAR}|pending|vorgemerkt", word)
        for word in (squeeze(value), *words(value))
    )


def keep_completed(table: Table, layout: FileLayout) -> Table:
    """Leave out the rows that moved no money. A state that we do not know is a question."""
    drops: dict[State, pl.Series] = {}
    unused = dict.fromkeys(table.dialect.skipped_states)
    columns = {}
    for key in [key for key in table.headers if key == "failed" or key.startswith(KEY)]:
        cells = table.frame[key].cast(pl.String)
        counts = dict(cells.drop_nulls().alias("cell").value_counts().sort("cell").iter_rows())
        columns[key] = meanings = _meanings(table, key, counts, layout)
        if unknown := [value for value, state in meanings.items() if state is None]:
            raise _question(table, key, cells, unknown)
    for key, meanings in columns.items():
        if winner := _overruling(table, key, columns, layout):
            table = table.noting("state_overruled", column=table.headers[key], other=winner)
            table = table.remarking(key, f"passed over, since {winner} disagrees")
            continue
        cells = table.frame[key].cast(pl.String)
        table = table.remarking(key, _remark(meanings))
        for state in {state for state in meanings.values() if state and state is not State.DONE}:
            rows = cells.is_in([v for v in meanings if meanings[v] is state]).fill_null(False)
            drops[state] = drops[state] | rows if state in drops else rows
        for setting in table.dialect.skipped_states:
            if _state_for(table.headers[key], setting) in {_spelled(cell) for cell in meanings}:
                unused.pop(setting, None)
    rows = table.rows
    for cause in [state for state in State if state in drops]:
        table = table.without(table.rows.is_in(rows.filter(drops[cause]).implode()), cause.value)
    for setting in unused:
        table = table.noting("skipped_state_unused", state=setting)
    return table


def _overruling(
    table: Table, key: str, columns: dict[str, dict[str, State | None]], layout: FileLayout
) -> str | None:
    """The layout's own column, if it says that rows succeeded which this one calls failed.

    Any other such disagreement is a question.
    """
    header = table.headers[key]
    if key == "failed" or re.fullmatch(layout.own_states, squeeze(header)):
        return None

    def rows(key: str, state: State) -> pl.Series:
        values = [v for v, meant in columns[key].items() if meant is state and not is_blank(v)]
        return table.frame[key].cast(pl.String).is_in(values).fill_null(False)

    is_success_flag = _polarity(header) is True
    for other in sorted(columns.keys() - {key}):
        name = table.headers[other]
        # A row without an error may yet be cancelled, and a failed one may be confirmed.
        if not _is_plain(name) or re.search("confirm|mined|final|processed", squeeze(name)):
            continue
        if _polarity(name) is False and not is_success_flag:
            continue
        clash = rows(key, State.FAILED) & rows(other, State.DONE)
        if not clash.any():
            continue
        if is_success_flag and re.fullmatch(layout.own_states, squeeze(name)):
            return name
        table.refuse(
            key,
            clash,
            f"says that the transfer failed, but the column {name!r} does not. Pass over the one "
            f"that is about something else, with `ignored_columns={header}` or "
            f"`ignored_columns={name}`",
        )
    return None


def _meanings(
    table: Table, key: str, counts: dict[str, int], layout: FileLayout
) -> dict[str, State | None]:
    header = table.headers[key]
    declared, plain = _declared(header, table.dialect), key == "failed" or _is_plain(header)
    plain |= all(
        _bare(value) != squeeze(value) and _word(value) for value in counts if not is_blank(value)
    )
    polarity = _polarity(header)
    if polarity is None and _STATUS.fullmatch(squeeze(header)):
        polarity = _status_polarity(header, counts)
    # Beside Completed, any other word is a state too. Beside Failed, it may be a kind of payment.
    all_states = plain or "status" in words(header)
    all_states |= any(re.fullmatch(_DONE, squeeze(value)) for value in counts)

    error_texts = _ERROR_TEXT.fullmatch(squeeze(header))

    def meaning(value: str) -> State | None:
        spelled = _spelled(value)
        if spelled in declared:
            return declared[spelled]
        if is_blank(spelled):
            return State.DONE
        if spelled in layout.states and squeeze(header) == "status":
            return State.DONE if layout.states[spelled] else State.FAILED
        if spelled in _YES + _NO:
            state = None if polarity is None else _flag(header, (spelled in _YES) == polarity)
        elif error_texts:
            state = _word(value) or State.FAILED
        elif all_states or _word(value) or _mentions_failure(value) or _is_no_payment(value):
            state = _word(value)
        else:
            return State.DONE
        # Under another header, such as KYC, it may be something else that failed.
        return state if plain or declared or state is State.DONE else None

    return {value: meaning(value) for value in counts}


def _flag(header: str, done: bool) -> State:
    if done:
        return State.DONE
    return State.PENDING if re.search("pending|confirmed", squeeze(header)) else State.FAILED


def _word(value: str) -> State | None:
    """A failure may go on to give its cause, as in `Error(0)` or `Failed: out of gas`."""
    whole = _bare(value)
    if re.fullmatch(f"{_DONE}|{_ALSO_DONE}", whole):
        return State.DONE
    if re.fullmatch(_PENDING, whole):
        return State.PENDING
    first = _bare(re.split(r"[:(,;]| - ", value)[0])
    return State.FAILED if re.fullmatch(_FAILED, first) else None


def _is_plain(header: str) -> bool:
    """It is about the transfer itself."""
    return any(pattern.fullmatch(squeeze(header)) for pattern in (_STATUS, _SUCCESS, _FAILURE))


def _polarity(header: str) -> bool | None:
    """Whether "yes" under this header means that the money moved."""
    for word in (squeeze(header), *words(header)):
        if _FAILURE.fullmatch(word) or re.fullmatch(_UNCLEAR, word):
            return False
        if _SUCCESS.fullmatch(word):
            return True
    return None


def _status_polarity(header: str, counts: dict[str, int]) -> bool | None:
    """In a receipt 1 is success, but other programs write 0 for it, or number many states."""
    spelled = [(_spelled(value), rows) for value, rows in counts.items()]
    numbers = {value for value, _ in spelled if value.isdigit()}
    if "receipt" in squeeze(header) or not numbers:
        return True
    zeros, ones = (sum(rows for value, rows in spelled if value == digit) for digit in "01")
    return True if numbers <= {"0", "1"} and ones >= zeros else None


def _spelled(value: str) -> str:
    """pandas writes a column of 0 and 1 with gaps as floats."""
    text = unicodedata.normalize("NFKC", value).strip().casefold()
    is_number = re.fullmatch(r"[0-9]{1,9}([.,][0-9]+)?(e[-+]?[0-9]{1,2})?", text)
    return f"{float(text.replace(',', '.')):.15g}" if is_number else text


def _declared(header: str, dialect: Dialect) -> dict[str, State]:
    settings = {State.DONE: dialect.counted_states, State.SKIPPED: dialect.skipped_states}
    return {
        value: state
        for state, given in settings.items()
        for setting in given
        if (value := _state_for(header, setting)) is not None
    }


def _state_for(header: str, setting: str) -> str | None:
    name, _, value = setting.partition("=")
    if not value.strip():
        raise InputError(
            f"{setting!r} names no state of a column. Write it like `skipped_states=Status=Held`."
        )
    return _spelled(value) if squeeze(name) == squeeze(header) else None


def _question(table: Table, key: str, cells: pl.Series, unknown: list[str]) -> InputError:
    header, at = table.headers[key], cells.is_in(unknown).arg_true()[0]
    state = f"{header}={cells[at].strip()}"
    others = [repr(value[:40]) for value in unknown if value != cells[at]]
    more = f". The same goes for {', '.join(others[:10])}" if others else ""
    return table.error(
        key,
        at,
        "may mean that the transfer moved no money. Leave such rows out with "
        f"`skipped_states={state}`, or count them with `counted_states={state}`{more}. If the "
        f"column is about something else, pass over it with `ignored_columns={header}`",
    )


def _remark(meanings: dict[str, State | None]) -> str:
    def listed(*, done: bool) -> str:
        values = [value[:30] for value, state in meanings.items() if (state is State.DONE) == done]
        return ", ".join(values[:5]) + (", …" if len(values) > 5 else "")

    parts = {"counted": listed(done=True), "left out": listed(done=False)}
    return "; ".join(f"{fate}: {values}" for fate, values in parts.items() if values.strip())
