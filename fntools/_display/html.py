"""The building blocks of HTML for notebooks. Each function gives HTML.

A parameter called `text`, `title`, `summary` or `headings` is plain text, and is escaped. Any other
is HTML that these functions made. Styles are inline, take the page's own text colour, and tint with
transparency, so they suit light and dark themes alike.
"""

import html
from collections.abc import Iterable

from fntools._support.text import printable, shorten

GREY = "128,128,128"
GREEN = "46,160,67"
AMBER = "210,153,34"
RED = "229,72,77"

_CELL = "text-align:left;vertical-align:top;padding:3px 14px 3px 0;"
_RULE = f"border-top:1px solid rgba({GREY},.25)"
_WRAPPED = "white-space:pre-wrap;overflow-wrap:anywhere"
_MAX_BLOCK = 4000


def escape(text: object) -> str:
    """Show anything as text, with its control and invisible characters written as escapes."""
    escaped = html.escape(printable(str(text), keep="\n\t"))
    # A dollar sign in an element of its own cannot open a formula for MathJax.
    return escaped.replace("$", "<span>$</span>")


def code(text: object) -> str:
    return f'<code style="color:inherit;background:none;padding:0">{escape(text)}</code>'


def verbatim(text: str) -> str:
    """Show code with every space kept, wrapped so that none of it is pushed out of sight."""
    return f'<span style="font-family:monospace;{_WRAPPED}">{escape(text)}</span>'


def badge(text: str, colour: str = GREY) -> str:
    style = "border-radius:9px;padding:1px 8px;font-size:85%;white-space:nowrap"
    return f'<span style="background:rgba({colour},.2);{style}">{escape(text)}</span>'


def block(text: str, *, monospace: bool = False, limit: int = _MAX_BLOCK) -> str:
    """Show a text with its lines kept, cut at `limit` characters. An empty one gives nothing."""
    if not text:
        return ""
    style = f"{_WRAPPED};margin:6px 0;max-height:24em;overflow:auto"
    if monospace:
        style += ";font-family:monospace"
    return f'<div style="{style}">{escape(shorten(text, limit))}</div>'


def folded(summary: str, *parts: str) -> str:
    """Hide `parts` until the reader clicks on `summary`."""
    style = "cursor:pointer;display:list-item;margin:6px 0"
    handle = f'<summary style="{style}">{escape(summary)}</summary>'
    return f"<details>{handle}{''.join(parts)}</details>"


def heading(text: str) -> str:
    return f'<div style="font-weight:600;opacity:.7;margin-top:10px">{escape(text)}</div>'


def labelled(text: str, part: str) -> str:
    """Put `text` in a margin beside `part`."""
    label = f'<div style="flex:0 0 6.5em;opacity:.7;margin:6px 0">{escape(text)}</div>'
    return f'<div style="display:flex">{label}<div style="flex:1;min-width:0">{part}</div></div>'


def picture(url: str, text: str) -> str:
    """Show the picture at a data URL. `text` stands for it where it cannot be shown."""
    return f'<img alt="{html.escape(text)}" style="max-width:100%" src="{html.escape(url)}">'


def table(headings: Iterable[str], rows: list[list[str]]) -> str:
    """Lay out rows of HTML cells. No rows give nothing."""
    if not rows:
        return ""
    head = [f'<th style="{_CELL}border:0;opacity:.7">{escape(each)}</th>' for each in headings]
    lines = [_row(head)]
    for row in rows:
        lines.append(_row(f'<td style="{_CELL}{_RULE}">{cell}</td>' for cell in row))
    style = "border-collapse:collapse;table-layout:auto;color:inherit;margin:6px 0"
    return f'<table style="{style}">{"".join(lines)}</table>'


def _row(cells: Iterable[str]) -> str:
    return f'<tr style="background:none">{"".join(cells)}</tr>'


def card(title: str, badges: Iterable[str], *parts: str, colour: str = GREY) -> str:
    """Put `parts` in a box with a coloured edge, under a line of `title` and `badges`."""
    style = f"border-left:3px solid rgba({colour},.8);background:rgba({GREY},.07);"
    style += "padding:8px 12px;margin:6px 0;overflow-wrap:break-word"
    return f'<div style="{style}"><b>{escape(title)}</b> {" ".join(badges)}{"".join(parts)}</div>'
