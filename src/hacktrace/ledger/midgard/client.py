"""Asking Midgard. A failure is an error, so that it never reads as "no such swap"."""

import re
from collections.abc import Sequence
from typing import Self
from urllib.parse import urlencode, urlsplit

from msgspec.json import decode

from hacktrace.errors import InputError, SourceError
from hacktrace.ledger.midgard.actions import Action, Page, Transfer
from hacktrace.ledger.midgard.outcome import SwapOutcome, outcome_of
from hacktrace.runtime.http import HttpResponse, Server, TryAgain

_PAGE_SIZE = 50
_MAX_PAGES = 40
_TXID = re.compile(r"[0-9a-fA-F]{64}")


class Midgard:
    """One Midgard server. It knows either THORChain's swaps or Maya's."""

    def __init__(self, url: str, proxy: str | None = None) -> None:
        self._server = Server(url, proxy=proxy)
        self.name = self._server.name
        has_version = urlsplit(url.strip()).path.rstrip("/").endswith("/v2")
        self._route = "/actions" if has_version else "/v2/actions"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._server.close()

    def outcomes(self, txids: Sequence[str]) -> dict[str, SwapOutcome]:
        """By inbound txid, as given. One that the server does not know is absent."""
        for txid in txids:
            if not _TXID.fullmatch(txid):
                raise InputError(f"{txid[:100]!r} is not a txid, which has 64 hexadecimal digits.")
        outcomes = {}
        for txid in dict.fromkeys(txids):
            # The server also finds an action by the txid of its payout.
            if own := [each for each in self._actions(txid) if _has(each.inbound, txid)]:
                outcomes[txid] = outcome_of(own)
        return outcomes

    def _actions(self, txid: str) -> list[Action]:
        actions: list[Action] = []
        position: dict[str, str | int] = {"offset": 0}
        for _ in range(_MAX_PAGES):
            query = urlencode({"txid": txid.upper(), "limit": _PAGE_SIZE, **position})
            page = self._server.ask(f"{self._route}?{query}", self._read)
            if not all(_has([*each.inbound, *each.outbound], txid) for each in page.actions):
                raise SourceError(f"{self.name} was asked about {txid} and answered about another.")
            actions += page.actions
            count = int(page.count)
            if not page.actions and len(actions) < count:
                raise SourceError(f"{self.name} left out part of its answer about {txid}.")
            # Even the last page has a token, so only the count or a short page shows the end.
            if len(actions) >= count if count >= 0 else len(page.actions) < _PAGE_SIZE:
                return actions
            token = page.meta.next_page_token if page.meta else ""
            position = {"nextPageToken": token} if token else {"offset": len(actions)}
        raise SourceError(f"{self.name} sent over {_MAX_PAGES} pages about {txid}.")

    def _read(self, answer: HttpResponse) -> Page:
        if answer.status >= 500:
            raise TryAgain(answer.excerpt)
        if answer.status != 200:
            raise SourceError(
                f"{self.name} refused /v2/actions: {answer.excerpt}. "
                "Check that the URL is that of a Midgard server."
            )
        try:
            return decode(answer.body, type=Page)
        except (ValueError, RecursionError) as error:
            raise TryAgain(f"{answer.excerpt} is not Midgard's list of actions. {error}") from None


def _has(transfers: Sequence[Transfer], txid: str) -> bool:
    return any(each.txid.lower() == txid.lower() for each in transfers)
