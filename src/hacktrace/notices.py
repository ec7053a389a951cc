"""Reasons and notices. Each is a code with fields, and its sentence is in one catalogue.

No message names a command-line option. It names a setting, such as `since` or `date_order=dmy` in
backticks, and a front end spells that in its own way.
"""

import re
import tomllib
from pathlib import Path
from string import Formatter
from typing import Any, Self

CATALOGUE: dict[str, str] = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))

_SETTINGS = """
asset cookie currency date_order decimal_mark encoding esplora exits explorer force from_height
index labelled labels ledger max_hops max_transactions name network node opening_balances out
overwrite policy scheduler seed services sheet since sources table time_unit time_zone to_height
transactions unit all_payments
category decimals statement_of unmatched
"""
_SETTING = re.compile(r"`([a-z_]+)(?:=([^`]*))?`")
_OPTIONS = {
    **{name: name.replace("_", "-") for name in _SETTINGS.split()},
    "columns": "column",
    "counted_states": "count-state",
    "skipped_states": "skip-state",
    "ignored_columns": "ignore-column",
    "declared_amount": "amount",
    "declared_date": "date",
    "excluded": "exclude",
}


class _Sentences(Formatter):
    """`{count:#row}` gives "1 row" or "2,000 rows", and `{count:#loss/losses}` its own plural."""

    def format_field(self, value: Any, format_spec: str) -> str:
        if not format_spec.startswith("#"):
            return format(value, format_spec)
        one, _, many = format_spec[1:].partition("/")
        return f"{value:,} {one if value == 1 else many or one + 's'}"


class Notice(str):
    """Reads as its sentence. Programs should look at `code` and `fields`, which are plain JSON."""

    code: str
    fields: dict[str, Any]

    def __new__(cls, code: str, /, **fields: Any) -> Self:
        sentence = CATALOGUE[code]
        fill = _Sentences().format if "#" in sentence else str.format  # which is far quicker
        notice = super().__new__(cls, fill(sentence, **fields))
        notice.code, notice.fields = code, fields
        return notice

    def __getnewargs_ex__(self) -> tuple[tuple[str], dict[str, Any]]:
        return (self.code,), self.fields

    def stored(self) -> dict[str, Any]:
        return {"code": self.code, "fields": self.fields}

    @classmethod
    def from_stored(cls, stored: str | dict[str, Any]) -> Self:
        if isinstance(stored, str):
            return stored if isinstance(stored, cls) else cls("text", text=stored)
        return cls(stored["code"], **stored["fields"])


def as_options(message: str) -> str:
    """The message with each setting spelled as the command's option."""

    def spell(found: re.Match[str]) -> str:
        name, value = found.groups()
        if name not in _OPTIONS:
            return found[0]
        value = f'"{value}"' if re.search("[ =()]", value or "") else value
        return f"--{_OPTIONS[name]} {value or ''}".rstrip()

    return _SETTING.sub(spell, message)
