"""The public label sets, which are fetched only by `add_public_labels`."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from urllib.parse import urljoin, urlsplit

import polars as pl

from hacktrace.errors import HacktraceError, InputError, StoreError
from hacktrace.labels.claims import Claims, interpret
from hacktrace.labels.defillama import read_book
from hacktrace.labels.download import refuse_web_page, without_echoes
from hacktrace.labels.reading import read_claims, scratch_folder
from hacktrace.labels.store import LabelSet, reading_set, store_set, stored_set
from hacktrace.labels.vaults import read_vaults
from hacktrace.notices import Notice
from hacktrace.runtime import http
from hacktrace.runtime.progress import Progress, silent
from hacktrace.tables.options import PLAIN

type _Get = Callable[[str], bytes]


@dataclass(frozen=True)
class PublicSet:
    name: str
    url: str
    licence: str
    credit: str
    read: Callable[[PublicSet, _Get], list[Claims]]
    accumulates: bool = False
    """The source lists only today's addresses, so an update keeps the earlier ones."""


def _read_files(public: PublicSet, get: _Get) -> list[Claims]:
    with scratch_folder(shown_as="") as folder:
        path = folder / f"{public.name}.{public.url.rpartition('.')[2].lower()}"
        path.write_bytes(get(public.url))
        # The user cannot mend a stranger's pack, and one bad pack must not block all the others.
        return read_claims(path, PLAIN, skip_faulty=True)


def _read_book(public: PublicSet, get: _Get) -> list[Claims]:
    return [read_book(get(public.url), lambda file: get(urljoin(public.url, file)), public.name)]


def _read_vaults(protocol: str, public: PublicSet, get: _Get) -> list[Claims]:
    return [read_vaults(get(public.url), protocol, public.url, public.name)]


PUBLIC_SETS = (
    PublicSet(
        "public-graphsense",
        "https://github.com/graphsense/graphsense-tagpacks/archive/refs/heads/master.zip",
        "MIT",
        "Iknaio Cryptoasset Analytics GmbH and the GraphSense contributors",
        _read_files,
    ),
    PublicSet(
        "public-ofac",
        "https://sanctionslistservice.ofac.treas.gov/api/PublicationPreview/exports/SDN.XML",
        "Public domain (US government work)",
        "US Treasury, Office of Foreign Assets Control",
        _read_files,
    ),
    PublicSet(
        "public-defillama",
        "https://raw.githubusercontent.com/DefiLlama/DefiLlama-Adapters/main"
        "/projects/helper/bitcoin-book/index.js",
        "ISC",
        "DefiLlama and its contributors",
        _read_book,
    ),
    PublicSet(
        "public-thorchain",
        "https://gateway.liquify.com/chain/thorchain_api/thorchain/vaults/asgard",
        "None stated (public chain data)",
        "THORChain, through Liquify's node",
        partial(_read_vaults, "THORChain"),
        accumulates=True,
    ),
    PublicSet(
        "public-maya",
        "https://mayanode.mayachain.info/mayachain/vaults/asgard",
        "None stated (public chain data)",
        "Maya Protocol",
        partial(_read_vaults, "Maya Protocol"),
        accumulates=True,
    ),
)


@dataclass(frozen=True)
class PublicLabels:
    added: tuple[LabelSet, ...]
    failed: tuple[str, ...]
    """The names of the sets that were left as they were."""
    notices: tuple[Notice, ...]
    """Why each of those failed."""


def add_public_labels(
    name: str | Iterable[str] | None = None,
    *,
    mirror: str | None = None,
    overwrite: bool = False,
    proxy: str | None = None,
    progress: Progress = silent,
) -> PublicLabels:
    """Fetch and store the public sets, or only the named ones. Call it again to update them.

    A set that fails keeps its older copy and does not stop the others. A `mirror` serves each
    file at `MIRROR/HOST/PATH`. Only with `overwrite` does a set replace one of your own that has
    its name, or a copy of more than twice its size.
    """
    chosen = _chosen([name] if isinstance(name, str) else [*(name or ())])
    if mirror is not None:
        http.server_name(mirror)  # a mistyped mirror is one error, not one for each set
    added, failed, notices = [], [], []
    for done, public in enumerate(chosen):
        progress(f"Fetching {public.name}", done, len(chosen))
        older = None
        with suppress(StoreError):
            older = stored_set(public.name)
        try:
            added.append(_update(public, mirror, proxy, overwrite=overwrite))
        except HacktraceError as error:
            failed.append(public.name)
            code = "public_set_not_updated" if older else "public_set_not_added"
            notices.append(
                Notice(code, name=public.name, cause=str(error), added=older and older.added)
            )
    return PublicLabels(tuple(added), tuple(failed), tuple(notices))


def _chosen(names: list[str]) -> list[PublicSet]:
    known = [public.name for public in PUBLIC_SETS]
    if unknown := [name for name in names if name not in known]:
        raise InputError(f"There is no public set {unknown[0]}. Choose from {', '.join(known)}.")
    return [public for public in PUBLIC_SETS if public.name in (names or known)]


def _update(
    public: PublicSet, mirror: str | None, proxy: str | None, *, overwrite: bool
) -> LabelSet:
    older = stored_set(public.name)
    is_own = older is not None and older.credit is None
    if is_own and not overwrite:
        raise InputError("A set of your own has this name. Add `overwrite` to replace it.")
    table, notices = interpret(_fetch(public, mirror, proxy))
    if table.is_empty():
        raise InputError("The download holds no labels, so its layout may have changed.")
    if older and public.accumulates and not is_own:
        with reading_set(older.path):
            earlier = pl.read_parquet(older.path, glob=False)
            table = pl.concat([table, earlier.join(table, "subject", "anti")])
    if older and table.height * 2 < older.labels and not overwrite:
        raise InputError(
            f"It shrank from {older.labels:,} labels to {table.height:,}, so its layout may have "
            "changed. Add `overwrite` to take it all the same."
        )
    source = public.url if mirror is None else http.server_name(mirror)
    return store_set(
        public.name, source, table, notices, licence=public.licence, credit=public.credit
    )


def _fetch(public: PublicSet, mirror: str | None, proxy: str | None) -> list[Claims]:
    hides = []

    def get(url: str) -> bytes:
        url = url if mirror is None else _on_mirror(url, mirror)
        answer = http.fetch(url, proxy=proxy)
        hides.append(answer.hide)
        refuse_web_page(answer.body, http.server_name(url), "Try again later, or from elsewhere.")
        return answer.body

    try:
        parts = public.read(public, get)
    except InputError as error:
        raise InputError(hides[-1](str(error)) if hides else str(error)) from None
    if mirror is None:
        return parts
    # The sets' own URLs are no secret, but a mirror's may hold a key.
    host = urlsplit(http.server_name(mirror)).netloc
    return [without_echoes(p, host, lambda text: http.without_secrets(text, mirror)) for p in parts]


def _on_mirror(url: str, mirror: str) -> str:
    base = urlsplit(mirror.strip())
    return base._replace(path=f"{base.path.rstrip('/')}/{url.partition('://')[2]}").geturl()
