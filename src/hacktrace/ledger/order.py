"""Ordering transactions where the source does not give their place in the block."""

from collections.abc import Iterable, Mapping


def parents_first[T](parents: Mapping[T, Iterable[T]]) -> list[T]:
    """The keys in their order, except that one which comes after its child moves ahead of it."""
    ordered: list[T] = []
    seen: set[T] = set()
    waiting = [iter(parents)]
    children: list[T] = []
    while waiting:
        key = next((key for key in waiting[-1] if key in parents and key not in seen), None)
        if key is not None:
            seen.add(key)
            children.append(key)
            waiting.append(iter(parents[key]))
        else:
            waiting.pop()
            if children:
                ordered.append(children.pop())
    return ordered
