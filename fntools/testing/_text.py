"""The wording and the plain-text tables that both reports use."""

import json
import textwrap
from collections.abc import Sequence
from itertools import zip_longest
from typing import Any

from fntools._support.text import printable, shorten

_WIDTH = 100
_MIN_LAST_COLUMN = 40


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def quoted(data: Any, limit: int = 80) -> str:
    return shorten(json.dumps(data, ensure_ascii=False), limit)


def text_table(rows: Sequence[Sequence[str]]) -> str:
    """Align `rows` in columns, and wrap the last. No cell can start a line or steer a terminal."""
    rows = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)][:-1]
    margin = sum(width + 2 for width in widths)
    room = max(_WIDTH - margin, _MIN_LAST_COLUMN)
    lines = []
    for *cells, last in rows:
        start = "".join(cell.ljust(width + 2) for cell, width in zip(cells, widths, strict=True))
        pieces = textwrap.wrap(last, room, break_on_hyphens=False)
        for left, piece in zip_longest([start], pieces, fillvalue=""):
            lines.append(f"{left:{margin}}{piece}".rstrip())
    return "\n".join(lines)
