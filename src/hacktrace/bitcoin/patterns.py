"""What a transaction's shape says that it does, in a sentence."""

from hacktrace.bitcoin.coinjoin import WHIRLPOOL_POOLS, WHIRLPOOL_SURPLUS, CoinJoin
from hacktrace.bitcoin.scripts import OP_RETURN, is_unspendable
from hacktrace.bitcoin.swaps import UNKNOWN, Swap, VaultMemo, vault_memo_in
from hacktrace.bitcoin.swaps.thorchain import action_of
from hacktrace.bitcoin.transaction import Transaction

_MIXES = {
    CoinJoin.WHIRLPOOL: "A Whirlpool CoinJoin",
    CoinJoin.WASABI1: "A Wasabi 1 CoinJoin",
    CoinJoin.WASABI2: "A Wasabi 2 CoinJoin",
    CoinJoin.JOINMARKET: "Probably a JoinMarket CoinJoin",
}
_MANY = 3
_OP_PUSHDATA1 = 0x4C


def describe_pattern(
    transaction: Transaction, coinjoin: CoinJoin | None, swap: Swap | None = None
) -> str:
    if coinjoin:
        return f"{_MIXES[coinjoin]}: its inputs have different owners, and a trace stops here."
    inputs = len(transaction.inputs)
    paid = [output.value for output in transaction.outputs if not is_unspendable(output.script)]
    if not inputs:
        return "A coinbase: it pays the block's miner, and spends nothing."
    if swap:
        return _describe_swap(swap)
    if memo := vault_memo_in(transaction.outputs):
        return _describe_vault_memo(memo)
    if transaction.is_trade:
        return (
            "A marketplace trade: some inputs signed only for themselves, as a seller's do, so the "
            "others may have another owner."
        )
    if transaction.fingerprint and transaction.fingerprint.force_close:
        return "A Lightning force close: it splits a channel's coins between its two parties."
    if not paid:
        return "It pays nobody: none of its outputs can be spent."
    if len(paid) < len(transaction.outputs) and _prepares_whirlpool(paid):
        return "Probably a Whirlpool Tx0: one owner prepares coins for mixing. It is not a mix."
    if len(paid) == 1:
        many = "A consolidation or a sweep: it gathers several coins into one."
        return many if inputs >= _MANY else "It moves everything to one output, with no change."
    if len(paid) > _MANY:
        return "A batch payment or a split: it pays many outputs."
    return "A payment, perhaps with change."


def message_in(script: bytes) -> str | None:
    """What an OP_RETURN output says, if it holds one piece of readable text."""
    start = 3 if script[1:2] == bytes([_OP_PUSHDATA1]) else 2
    if len(script) <= start or script[0] != OP_RETURN or script[start - 1] != len(script) - start:
        return None
    text = script[start:].decode(errors="replace")
    return text if "".join(text.split()).isprintable() and "\ufffd" not in text else None


def _describe_swap(swap: Swap) -> str:
    payee = swap.destination or "the sender"
    match action_of(swap.memo) or "swap":
        case _ if swap.asset == UNKNOWN:
            request = "to follow a memo that is registered there and names the destination"
        case "liquidity deposit":
            request = f"to add the coins to its {swap.asset} pool for {payee}"
        case "loan repayment":
            request = f"to repay the loan that {payee} took against {swap.asset}"
        case "trade deposit" | "secured deposit":
            request = f"to credit the coins to {payee} as {swap.asset}"
        case action:
            request = f"for a {action} that pays {swap.asset} to {payee}"
    sentences = [f"Its memo asks {swap.protocol} {request}."]
    if swap.other_reading:
        protocol, asset = swap.other_reading
        sentences.append(f"The memo is also valid on {protocol}, where it means {asset}.")
    if swap.refund_address:
        sentences.append(f"A refund would go to {swap.refund_address}.")
    sentences.append("Anyone can write such a memo, so it is true only if it pays a real vault.")
    return " ".join(sentences)


def _describe_vault_memo(memo: VaultMemo) -> str:
    answered = f"the transaction {memo.inbound}" if memo.inbound else "a user"
    deed = {
        "out": f"pays out for {answered}" if memo.inbound else "pays a user",
        "refund": f"refunds {answered}",
        "internal": "moves its own coins",
    }[memo.kind]
    return f"Its memo says that a THORChain or Maya vault {deed}. Anyone can write such a memo."


def _prepares_whirlpool(paid: list[int]) -> bool:
    """All but the coordinator's fee and the change are equal, and just over a pool's value."""
    return len(paid) >= 2 and any(
        paid.count(value) >= len(paid) - 2
        for value in set(paid)
        if any(0 < value - pool <= WHIRLPOOL_SURPLUS for pool in WHIRLPOOL_POOLS)
    )
