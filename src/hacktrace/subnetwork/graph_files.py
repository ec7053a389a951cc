"""GraphML and GEXF, with one edge for each transfer so that no txid is hidden in a sum.

`nodes` has `node` and `edges` has `sender`, `receiver`, `time` and `amount`. Every other column
becomes an attribute too. Neither format has exact decimals, so those are written as text, and an
edge's `weight` is its amount as a float.
"""

import io
from collections.abc import Iterable

import polars as pl

from hacktrace.tables.spreadsheets import TIME_FORMAT

_DECLARATION = '<?xml version="1.0" encoding="UTF-8"?>'
_ENTITIES = {
    "&": "&amp;",
    "<": "&lt;",
    ">": "&gt;",
    '"': "&quot;",
    **{character: f"&#{ord(character)};" for character in "\t\n\r"},
}
_NOT_IN_XML = r"[\x00-\x08\x0b\x0c\x0e-\x1f\x{fffe}\x{ffff}]"
_ENDS = ("sender", "receiver")


def graphml_bytes(nodes: pl.DataFrame, edges: pl.DataFrame, description: str) -> bytes:
    edges = edges.with_columns(weight=_weight())
    node_types, edge_types = _types(nodes.drop("node")), _types(edges.drop(_ENDS))

    def data(owner: str, names: Iterable[str]) -> pl.Expr:
        return _joined(pl.format(f'<data key="{owner}_{name}">{{}}</data>', name) for name in names)

    return _document(
        _DECLARATION,
        '<graphml xmlns="http://graphml.graphdrawing.org/xmlns">',
        f"<desc>{_escaped(description)}</desc>",
        *(
            f'<key id="{owner}_{name}" for="{owner}" attr.name="{name}" attr.type="{kind}"/>'
            for owner, types in (("node", node_types), ("edge", edge_types))
            for name, kind in types.items()
        ),
        '<graph edgedefault="directed">',
        _lines(nodes, '<node id="{}">{}</node>', "node", data("node", node_types)),
        _lines(
            edges,
            '<edge id="e{}" source="{}" target="{}">{}</edge>',
            pl.int_range(pl.len()),
            *_ENDS,
            data("edge", edge_types),
        ),
        "</graph>\n</graphml>",
    )


def gexf_bytes(nodes: pl.DataFrame, edges: pl.DataFrame, description: str) -> bytes:
    """Each node and edge appears on the timeline at its first transfer, and stays.

    The timeline counts Unix seconds, since networkx cannot read GEXF's `dateTime`.
    """
    edges = edges.with_columns(start=pl.col("time").dt.epoch("us") / 1e6, weight=_weight())
    ends = pl.concat(edges.select("start", node=side) for side in _ENDS)
    starts = ends.group_by("node").agg(pl.min("start"))
    # GEXF keeps `label` for the text that is drawn.
    nodes = nodes.rename({"label": "tag"}).join(starts, "node", "left", maintain_order="left")
    node_types = _types(nodes.drop("node", "start"))
    edge_types = _types(edges.drop(*_ENDS, "start", "weight"))

    def declared(owner: str, types: dict[str, str]) -> str:
        each = (f'<attribute id="{n}" title="{n}" type="{kind}"/>' for n, kind in types.items())
        return f'<attributes class="{owner}" mode="static">{"".join(each)}</attributes>'

    def values(names: Iterable[str]) -> pl.Expr:
        return _joined(pl.format(f'<attvalue for="{name}" value="{{}}"/>', name) for name in names)

    return _document(
        _DECLARATION,
        '<gexf xmlns="http://www.gexf.net/1.2draft" version="1.2">',
        f"<meta><description>{_escaped(description)}</description></meta>",
        '<graph defaultedgetype="directed" mode="dynamic" timeformat="double">',
        declared("node", node_types),
        declared("edge", edge_types),
        "<nodes>",
        _lines(
            nodes,
            '<node id="{}" label="{}"{}><attvalues>{}</attvalues></node>',
            "node",
            pl.coalesce("tag", "node"),
            pl.format(' start="{}"', "start").fill_null(""),
            values(node_types),
        ),
        "</nodes>\n<edges>",
        _lines(
            edges,
            '<edge id="{}" source="{}" target="{}" start="{}" weight="{}">'
            "<attvalues>{}</attvalues></edge>",
            pl.int_range(pl.len()),
            *_ENDS,
            "start",
            "weight",
            values(edge_types),
        ),
        "</edges>\n</graph>\n</gexf>",
    )


def _weight() -> pl.Expr:
    return pl.col("amount").cast(pl.Float64)


def _types(table: pl.DataFrame) -> dict[str, str]:
    return {
        name: "double" if kind.is_float() else "long" if kind.is_integer() else "string"
        for name, kind in table.schema.items()
    }


def _joined(parts: Iterable[pl.Expr]) -> pl.Expr:
    return pl.concat_str(parts, ignore_nulls=True)


def _lines(table: pl.DataFrame, pattern: str, *parts: str | pl.Expr) -> pl.LazyFrame:
    texts = table.lazy().with_columns(pl.col(pl.Enum).cast(pl.String))
    texts = texts.with_columns(
        _as_xml(pl.col(pl.String)), pl.col(pl.Datetime).dt.to_string(TIME_FORMAT)
    )
    return texts.select(pl.format(pattern, *parts))


def _as_xml(text: pl.Expr) -> pl.Expr:
    return text.str.replace_many(_ENTITIES).str.replace_all(_NOT_IN_XML, "\ufffd")


def _escaped(text: str) -> str:
    return str(pl.select(_as_xml(pl.lit(text))).item())


def _document(*parts: str | pl.LazyFrame) -> bytes:
    content = io.BytesIO()
    for part in parts:
        if isinstance(part, str):
            content.write(part.encode() + b"\n")
        else:
            part.sink_csv(content, include_header=False, quote_style="never")
    return content.getvalue()
