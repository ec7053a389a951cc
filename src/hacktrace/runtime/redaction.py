"""Taking the keys of a URL out of text that its server wrote."""

import html
import re
from base64 import b64encode
from collections.abc import Iterator
from functools import lru_cache
from urllib.parse import unquote

_RUN = 5
"""This many characters of a secret in a row are hidden, since an echo may be cut short."""
_SHORTEST_KEY = 4
"""A shorter part of a path or query is a word such as `api`, `v1` or `USD`."""
_OWN_WORDS = {"label", "labels", "price", "prices", "json", "jsonl", "parquet", "xlsx", "yaml"}
"""They are in many a file's name, and in the messages about it."""
_LOGIN_AND_PATH = re.compile(r"(?:\w+://)?(?:([^/?#]*)@)?[^/?#]*([^?#]*)(.*)", re.DOTALL)
_BACKSLASHED = re.compile(r"\\u([0-9a-fA-F]{4})|\\x([0-9a-fA-F]{2})|\\(?=\W)|\x00")


def without_secrets(text: str, *urls: str) -> str:
    """The text with … for each URL's user, password, path segments and query values.

    Text that holds a secret comes back with its percent, HTML and backslash escapes undone.
    """
    plain = _unescaped(text)
    marks = bytearray(len(plain))
    for found in (found for pattern in _patterns(urls) for found in pattern.finditer(plain)):
        marks[found.start(1) : found.end(1)] = b"x" * len(found[1])
    for start, end in reversed([found.span() for found in re.finditer(b"x+", marks)]):
        if plain[start:end].strip(".-_").lower() not in _OWN_WORDS:
            text = plain = f"{plain[:start]}…{plain[end:]}"
    return text


@lru_cache(maxsize=8)
def _patterns(urls: tuple[str, ...]) -> list[re.Pattern[str]]:
    secrets = {_unescaped(secret) for url in urls for secret in _secrets_in(url)}
    return [re.compile(_any_run_of(secret), re.IGNORECASE) for secret in secrets if secret]


def _secrets_in(url: str) -> Iterator[str]:
    login, path, query = _LOGIN_AND_PATH.findall(url.strip())[0]
    if login:
        user, _, password = map(unquote, login.partition(":"))
        yield from (user, password, b64encode(f"{user}:{password}".encode()).decode())
    # A pair without a value may be a bare key, perhaps with base64's padding.
    values = [pair.rstrip("=").split("=", 1)[-1] for pair in re.split("[?&#]", query)]
    yield from (part for part in [*path.split("/"), *values] if len(part) >= _SHORTEST_KEY)


def _any_run_of(secret: str) -> str:
    """Runs overlap, hence the look-ahead. A very short login is hidden only as a whole word."""
    runs = {secret[at : at + _RUN] for at in range(max(1, len(secret) - _RUN + 1))}
    either = re.sub(r"\\[+ ]", "[+ ]", "|".join(map(re.escape, runs)))  # forms write + for a space
    return f"(?=({either}))" if len(secret) >= _SHORTEST_KEY else rf"(?<!\w)({either})(?!\w)"


def _unescaped(text: str) -> str:
    for _ in range(3):  # A URL in a link in JSON is escaped three times over.
        text = _BACKSLASHED.sub(
            lambda found: chr(int(found[found.lastindex], 16)) if found.lastindex else "", text
        )
        text = unquote(html.unescape(text))
    return text.encode(errors="replace").decode()  # `\ud800` gives a character that cannot print
