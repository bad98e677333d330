"""Results as Markdown and as JSON."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

Row = Mapping[str, Any]

_HEADING_WORDS = {"rmse": "RMSE", "mae": "MAE", "percent": "%", "mb": "MB", "hz": "Hz"}


@dataclass(frozen=True)
class Table:
    title: str
    rows: Sequence[Row]
    digits: int = 3

    def __str__(self) -> str:
        return f"### {self.title}\n\n{format_table(self.rows, self.digits)}\n"


def format_table(rows: Sequence[Row], digits: int = 3) -> str:
    """A Markdown table with a column for each key, and floats to `digits` significant digits."""
    keys = list(dict.fromkeys(key for row in rows for key in row))
    lines = [[_heading(key) for key in keys]]
    lines += [[format_value(key, row.get(key, ""), digits) for key in keys] for row in rows]
    widths = [max(3, *map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join("| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in lines)


def format_value(key: str, value: Any, digits: int = 3) -> str:
    if not isinstance(value, float):
        return str(value).replace("|", "\\|")
    if not math.isfinite(value):
        return "n/a"
    if key.endswith("percent"):
        return f"{value:.2f}"
    decimals = digits - 1 - math.floor(math.log10(abs(value))) if value else 0
    return f"{value:.{min(max(decimals, 0), digits + 2)}f}"


def format_json(tables: Sequence[Table], **context: Any) -> str:
    """`context`, and the rows of each table under its title. A figure that does not exist is null."""

    def strict(row: Row) -> Row:
        return {k: None if isinstance(v, float) and not math.isfinite(v) else v for k, v in row.items()}

    rows = {table.title: [strict(row) for row in table.rows] for table in tables}
    return json.dumps({**context, "tables": rows}, indent=1) + "\n"


def _heading(key: str) -> str:
    text = " ".join(_HEADING_WORDS.get(word, word) for word in key.split("_"))
    return format_value("", text if text.startswith("depthsr") else text[:1].upper() + text[1:])
