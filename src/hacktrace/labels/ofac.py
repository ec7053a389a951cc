"""The US Treasury's list of sanctioned addresses, in its CSV and XML forms and as a bare list."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError, iterparse

import polars as pl

from hacktrace.errors import InputError
from hacktrace.labels.claims import Claims
from hacktrace.notices import Notice
from hacktrace.tables.text import read_text

SOURCE = "OFAC Specially Designated Nationals list"
COMMENTS = "sdn_comments.csv"
_FIELD = "Digital Currency Address - "
_REMARK = re.compile(_FIELD + r"(\w+) +([\w:]+)")
_REMARKS_CUT_AT = 1000
_SDN_COLUMNS = 12

Listed = tuple[str, str, str | None]
"""An address, whose it is, and its ticker."""


def sanctions(listed: Sequence[Listed], origin: str, notices: Sequence[Notice] = ()) -> Claims:
    schema = dict.fromkeys(["subject", "label", "network"], pl.String)
    return Claims.of(
        pl.DataFrame(listed, schema, orient="row").unique(maintain_order=True),
        notices,
        category="sanction",
        source=SOURCE,
        confidence="authority_data",
        origin=origin,
    )


def read_sdn_csv(path: Path, text: str, origin: str, encoding: str) -> Claims:
    """Long remarks are cut, even inside an address, and go on in a file beside this one."""
    beside = next((p for p in path.parent.iterdir() if p.name.lower() == COMMENTS), None)
    rests = (
        {row[0]: row[1] for row in _rows(beside, read_text(beside, encoding), 2)} if beside else {}
    )
    listed: list[Listed] = []
    cut = 0
    for number, name, *_, remarks in _rows(path, text, _SDN_COLUMNS):
        if len(remarks) >= _REMARKS_CUT_AT and number not in rests and _FIELD in remarks:
            cut += 1
            remarks = remarks.rpartition(";")[0]
        found = _REMARK.findall(remarks + rests.get(number, ""))
        listed += [(address, name, ticker) for ticker, address in found]
    notice = Notice("sanctions_cut_off", origin=origin, count=cut)
    return sanctions(listed, origin, [notice] if cut else ())


def _rows(path: Path, text: str, width: int) -> Iterator[list[str]]:
    reader = csv.reader(io.StringIO(text.rstrip("\x1a\r\n"), newline=""))
    try:
        for row in filter(None, reader):
            if len(row) != width:
                raise csv.Error(f"it has {len(row)} cells, not {width}")
            yield row
    except csv.Error as error:
        raise InputError(f"{path}, line {reader.line_num}: not OFAC's layout: {error}.") from None


def read_sdn_xml(path: Path, content: bytes, origin: str) -> Claims:
    """`sdn_advanced.xml` or `sdn.xml`. Their namespaces have changed before, and are ignored."""
    tickers: dict[str | None, str] = {}
    listed: list[Listed] = []
    parties = 0
    try:
        for _, element in iterparse(io.BytesIO(content)):
            tag, text = element.tag.rpartition("}")[2], element.text or ""
            if tag == "FeatureType" and text.startswith(_FIELD):
                tickers[element.get("ID")] = text.removeprefix(_FIELD)
            elif tag in ("DistinctParty", "sdnEntry"):
                parties += 1
                listed += _entry(element) if tag == "sdnEntry" else _party(element, tickers)
            if tag in ("DistinctParty", "sdnEntry", "Location", "IDRegDocument", "SanctionsEntry"):
                element.clear()
    except (ParseError, ValueError, LookupError) as error:
        raise InputError(f"{path} is not well-formed XML: {error}.") from None
    if not parties:
        raise InputError(f"{path} is XML, but not OFAC's sdn_advanced.xml or sdn.xml.")
    return sanctions(listed, origin)


def _party(party: Element, tickers: dict[str | None, str]) -> Iterator[Listed]:
    for feature in party.iterfind(".//{*}Feature"):
        if ticker := tickers.get(feature.get("FeatureTypeID")):
            parts = party.findall(
                ".//{*}Alias[@Primary='true']/{*}DocumentedName[1]//{*}NamePartValue"
            )
            name = " ".join(part.text or "" for part in parts).strip() or SOURCE
            if address := feature.findtext(".//{*}VersionDetail", "").strip():
                yield address, name, ticker


def _entry(entry: Element) -> Iterator[Listed]:
    for document in entry.iterfind("{*}idList/{*}id"):
        kind, address = document.findtext("{*}idType", ""), document.findtext("{*}idNumber", "")
        if kind.startswith(_FIELD) and address.strip():
            name = f"{entry.findtext('{*}firstName', '')} {entry.findtext('{*}lastName', '')}"
            yield address, name.strip() or SOURCE, kind.removeprefix(_FIELD)
