"""YAML from a stranger: every scalar stays text, and aliases and nesting have limits."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from hacktrace.errors import InputError

MAX_DEPTH = 32
MAX_ALIAS_GROWTH = 50
"""Aliases may repeat up to this many times the file's own text, plus a megabyte."""

_PARSER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_NULLS = frozenset(["", "~", "null", "Null", "NULL"])


class Fields(dict[str, Any]):
    """A mapping that knows where it starts."""

    __slots__ = ("line",)
    line: int


@dataclass(frozen=True)
class Include:
    """The value `!include NAME`."""

    name: str


def parse_yaml(path: Path, text: str) -> list[Any]:
    """Each document as `Fields`, lists, text, `Include` and None."""
    try:
        return list(_Builder(path, text).documents())
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(f"{path}, line {line}: this is not valid YAML: {error.problem}.") from None
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not valid YAML: {str(error).splitlines()[0]}.") from None


class _Builder:
    """Builds values from the parser's events. The library's own builder has no limits."""

    def __init__(self, path: Path, text: str) -> None:
        self._path = path
        self._next: Any = _PARSER(text).get_event
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._repeated = 0
        self._limit = 2**20 + MAX_ALIAS_GROWTH * len(text)

    def documents(self) -> Iterator[Any]:
        while event := self._next():
            if type(event) is yaml.DocumentStartEvent:
                yield self._value(self._next(), 0)

    def _value(self, event: Any, depth: int) -> Any:
        if type(event) is yaml.AliasEvent:
            return self._alias(event)
        value: Any
        repeated, end = self._repeated, event
        if type(event) is yaml.ScalarEvent:
            value = None if not event.style and event.value in _NULLS else event.value
            if event.tag == "!include":
                value = Include(event.value)
        elif depth == MAX_DEPTH:
            raise self._error(event, f"it is nested past the limit of {MAX_DEPTH} levels")
        elif type(event) is yaml.MappingStartEvent:
            value, end = self._fields(event, depth + 1)
        else:
            value = []
            while type(end := self._next()) is not yaml.SequenceEndEvent:
                value.append(self._value(end, depth + 1))
        if event.anchor:
            size = end.end_mark.index - event.start_mark.index + self._repeated - repeated
            self._anchors[event.anchor] = value, size
        return value

    def _fields(self, start: Any, depth: int) -> tuple[Fields, Any]:
        fields = Fields()
        fields.line = start.start_mark.line + 1
        while type(key := self._next()) is not yaml.MappingEndEvent:
            if type(key) is not yaml.ScalarEvent:
                raise self._error(key, "the name of a field must be plain text")
            if key.value in fields:
                raise self._error(key, f"{key.value[:80]!r} is given twice; a '-' may be missing")
            fields[key.value] = self._value(self._next(), depth)
        if merged := fields.pop("<<", None):
            for other in merged if isinstance(merged, list) else [merged]:
                if not isinstance(other, Fields):
                    raise self._error(start, "'<<' must merge a mapping")
                fields.update({**other, **fields})
        return fields, key

    def _alias(self, event: Any) -> Any:
        if event.anchor not in self._anchors:
            raise self._error(event, f"the alias *{event.anchor} names nothing before it")
        value, size = self._anchors[event.anchor]
        self._repeated += size
        if self._repeated > self._limit:
            raise self._error(
                event, f"its aliases expand past the limit of {MAX_ALIAS_GROWTH} times its size"
            )
        return value

    def _error(self, event: Any, cause: str) -> InputError:
        return InputError(f"{self._path}, line {event.start_mark.line + 1}: {cause}.")
