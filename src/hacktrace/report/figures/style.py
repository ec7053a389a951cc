"""The figures' look. The colours are Okabe and Ito's, and colour never carries meaning alone."""

from typing import Any

INK = "#1b2733"
MUTED = "#566473"
FAINT = "#b7c1cb"
GRID = "#e8ecf0"
BLUE = "#0072b2"
SKY = "#56b4e9"
ORANGE = "#e69f00"
VERMILION = "#d55e00"
GREEN = "#009e73"
PURPLE = "#cc79a7"

# Six colours and five dashes, so that a pair returns only after thirty groups.
GROUP_COLOURS = [BLUE, VERMILION, GREEN, PURPLE, ORANGE, SKY]
GROUP_DASHES = [[1, 0], [7, 3], [2, 2], [9, 3, 2, 3], [4, 4]]
PLACE_COLOURS = {
    "services": BLUE,
    "pooled": SKY,
    "swapped": VERMILION,
    "wallets": ORANGE,
    "unspent": ORANGE,
    "mixed": PURPLE,
    "seized": GREEN,
    "fees": FAINT,
    "not_followed": MUTED,
}

_TEXT = {
    "labelColor": MUTED,
    "labelFontSize": 11,
    "titleColor": MUTED,
    "titleFontSize": 11.5,
    "titleFontWeight": "normal",
}
CONFIG: dict[str, Any] = {
    "font": "Helvetica, Arial, Liberation Sans, sans-serif",
    "background": "white",
    "view": {"stroke": None},
    "axis": {
        **_TEXT,
        "domainColor": FAINT,
        "tickColor": FAINT,
        "gridColor": GRID,
        "titlePadding": 8,
    },
    "axisX": {"grid": False},
    "axisY": {"domain": False, "ticks": False, "labelPadding": 6},
    "legend": {**_TEXT, "orient": "top", "title": None, "offset": 10, "labelLimit": 240},
    "header": {"labelColor": INK, "labelFontSize": 12, "labelFontWeight": "bold"},
    "title": {
        "anchor": "start",
        "color": INK,
        "fontSize": 15,
        "subtitleColor": MUTED,
        "offset": 14,
    },
    "text": {"color": INK, "fontSize": 11},
}
