"""GraphSense TagPacks, and the actor packs that name their actors."""

from pathlib import Path
from typing import Any

import polars as pl

from hacktrace.errors import InputError
from hacktrace.labels.actors import Actor
from hacktrace.labels.bounded_yaml import Fields, Include, parse_yaml
from hacktrace.labels.claims import CLAIM_SCHEMA, Claims
from hacktrace.labels.vocabulary import flag_of
from hacktrace.tables.text import read_text

MAX_FIELD_CHARACTERS = 10_000
_TEXT_FIELDS = frozenset(
    """address tx_hash label source currency network confidence category abuse concepts actor
    is_cluster_definer lastmod tag_type""".split()  # noqa: SIM905
)


class NotATagPack(InputError):
    """Valid YAML without tags, which a folder of packs may well hold."""


def read_tagpack(path: Path, text: str, origin: str) -> Claims:
    packs = [document for document in parse_yaml(path, text) if document is not None]
    if not packs or not all(isinstance(pack, Fields) and "tags" in pack for pack in packs):
        raise NotATagPack(f"{path} is not a TagPack: it has no `tags`.")
    rows = []
    for pack in packs:
        defaults = _texts(path, pack) | _header(path, pack)
        tags = pack["tags"] or []
        if not isinstance(tags, list) or not all(isinstance(tag, Fields) for tag in tags):
            raise InputError(f"{path}: `tags` must be a list of entries like `- address: …`.")
        rows += [_claim(path, tag.line, defaults | _texts(path, tag), origin) for tag in tags]
    return Claims.of(pl.DataFrame(rows, CLAIM_SCHEMA, orient="row"))


def read_actor_pack(path: Path, text: str) -> Claims:
    """An entry without an id and a label names nobody, and is passed over."""
    packs = [pack.get("actors") for pack in parse_yaml(path, text) if isinstance(pack, Fields)]
    entries = [entry for pack in packs if isinstance(pack, list) for entry in pack]
    named = [(each.get("id"), each.get("label")) for each in entries if isinstance(each, Fields)]
    actors = (
        Actor(id, name)
        for id, name in named
        if isinstance(id, str) and isinstance(name, str) and len(name) <= MAX_FIELD_CHARACTERS
    )
    return Claims(pl.DataFrame(schema=CLAIM_SCHEMA), actors=tuple(actors))


def _claim(path: Path, line: int, tag: dict[str, str], origin: str) -> tuple[Any, ...]:
    """A row of `CLAIM_SCHEMA`."""
    subject = tag.get("address") or tag.get("tx_hash", "").lower()
    if not subject or "label" not in tag:
        raise InputError(
            f"{path}, line {line}: the tag has no {'label' if subject else 'address'}."
        )
    defines_cluster = flag_of(tag.get("is_cluster_definer", "false"))
    if defines_cluster is None:
        raise InputError(f"{path}, line {line}: is_cluster_definer must be true or false.")
    concepts = [tag[name] for name in ("category", "abuse", "concepts") if name in tag]
    return (
        subject,
        tag["label"],
        ", ".join(dict.fromkeys(concepts)),
        tag.get("actor"),
        tag.get("source"),
        tag.get("lastmod"),
        tag.get("confidence"),
        tag.get("network") or tag.get("currency"),
        origin,
        defines_cluster,
        tag.get("tag_type", "actor") == "actor",
    )


def _texts(path: Path, fields: Fields) -> dict[str, str]:
    """The fields that a label is made from, without those that are blank."""
    texts = {}
    for name, value in fields.items():
        if value is None or name not in _TEXT_FIELDS:
            continue
        if name == "concepts" and isinstance(value, list):
            value = ", ".join(value) if all(isinstance(v, str) for v in value) else None
        if not isinstance(value, str) or len(value) > MAX_FIELD_CHARACTERS:
            raise InputError(
                f"{path}, line {fields.line}: the field {name} must be text of at most "
                f"{MAX_FIELD_CHARACTERS:,} characters."
            )
        if value.strip() or name == "concepts":
            texts[name] = value
    return texts


def _header(path: Path, pack: Fields) -> dict[str, str]:
    """The fields under `header`, which win over the pack's own."""
    header = pack.get("header")
    if isinstance(header, Include):
        path = _included(path, header.name)
        header = next(iter(parse_yaml(path, read_text(path))), None)
        if isinstance(header, Fields) and "header" in header:
            raise InputError(f"{path}: an included header cannot include another.")
    if header is None:
        return {}
    if not isinstance(header, Fields):
        raise InputError(f"{path}: a header must be a mapping of fields, or `!include FILE`.")
    return _texts(path, header)


def _included(path: Path, name: str) -> Path:
    """The file in the nearest folder with a `header.yaml` or, failing that, the packs' root."""
    folders = path.resolve().parents
    roots = [folder for folder in folders if (folder / "header.yaml").is_file()]
    roots += [folder for folder in folders if folder.name == "packs" or (folder / ".git").exists()]
    root = roots[0] if roots else folders[0]
    if not name.endswith((".yaml", ".yml")) or not name.isprintable():
        raise InputError(f"{path}: it includes {name[:200]!r}, which is not a YAML file.")
    included = (root / name).resolve()
    if not included.is_relative_to(root):
        raise InputError(f"{path}: it includes {name!r}, which lies outside the folder {root}.")
    if not included.is_file():
        raise InputError(
            f"{path}: it includes {name!r}, which is not in {root}. "
            "Get the whole folder of packs, not the one file."
        )
    return included
