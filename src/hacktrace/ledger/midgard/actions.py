"""The parts of Midgard's answer to /v2/actions that are read."""

from typing import Annotated, Any

from msgspec import Meta, Struct, field

Word = Annotated[str, Meta(pattern=r"\A[!-~]{0,250}\Z")]
"""It is shown to people, so it holds nothing that a terminal would obey."""


class Coin(Struct):
    asset: Word
    amount: Annotated[str, Meta(pattern=r"\A[0-9]{1,40}\Z")]


class Transfer(Struct):
    address: Word
    coins: list[Coin]
    txid: Word = field(name="txID", default="")
    affiliate: bool | None = None
    """Only newer servers mark an affiliate's fee."""


class Action(Struct):
    """One inbound transaction can have several, which each list all of its payouts."""

    type: str
    status: str
    inbound: list[Transfer] = field(name="in")
    outbound: list[Transfer] = field(name="out")
    pools: list[str] = []
    metadata: dict[str, dict[str, Any] | None] = {}

    @property
    def memo(self) -> str:
        memos = (details.get("memo") for details in self.metadata.values() if details)
        return next((memo for memo in memos if isinstance(memo, str)), "")


class Paging(Struct, rename="camel"):
    next_page_token: Word = ""


class Page(Struct):
    actions: list[Action]
    count: Annotated[str, Meta(pattern=r"\A-?[0-9]{1,20}\Z")] = "-1"
    """Of all pages; -1 if the server gave up counting."""
    meta: Paging | None = None
    """Older servers have none, and page by offset."""
