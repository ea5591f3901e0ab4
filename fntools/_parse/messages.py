"""The whole text of a refusal, within a bounded length, and the notes on repairs."""

from __future__ import annotations

import json

from fntools._parse.advice import MAX_SHOWN
from fntools._parse.describe import quote
from fntools._parse.repair.values import Repair
from fntools._schema.shape import path_of
from fntools._schema.walk import Schema, transform, without_keywords
from fntools._support.text import encodable, printable, shorten
from fntools.errors import InvalidArguments

_MAX_LENGTH = 3900
_ROOM_FOR_PROBLEMS = 3000
_MAX_PATH = 120
_VERBS = ("must ", "is ", "takes ", "cannot ", "holds ", "fits ")
"""A message that starts with one of these has its path as its subject."""


def describe_repair(repair: Repair) -> str:
    path, wording, values = repair
    place, what = path_of(path).removeprefix("."), wording.format(*map(quote, values))
    return printable(f"{_without_middle(place, _MAX_PATH)}: {what}" if place else what)


class Refusals:
    """Makes the errors of one tool."""

    def __init__(self, name: str, schema: Schema) -> None:
        self._heading = f'Invalid arguments for "{name}". The tool was not run.'
        self._schema = self._bare_schema = _compact(schema)
        if len(self._schema) > _MAX_LENGTH - _ROOM_FOR_PROBLEMS:
            self._bare_schema = _compact(transform(schema, _without_prose))

    def error(self, problems: list[tuple[str, str]]) -> InvalidArguments:
        found, lines = [], []
        for position, (path, message) in enumerate(problems):
            place, text = path.removeprefix("."), encodable(message)
            found.append((place, text))
            if position < MAX_SHOWN:
                lines.append(_line(place, text))
        if len("".join(lines)) > _ROOM_FOR_PROBLEMS:
            lines = [_without_middle(line, _ROOM_FOR_PROBLEMS // len(lines)) for line in lines]
        if len(problems) > MAX_SHOWN:
            lines.append(f"- and {len(problems) - MAX_SHOWN} more problems")
        text = "\n".join([self._heading, *lines, "Correct this and call it again. Its schema: "])
        room = _MAX_LENGTH - len(text)
        schema = self._schema if len(self._schema) <= room else shorten(self._bare_schema, room)
        return InvalidArguments(text + schema, found)._mark_as_refusal()


def _line(path: str, message: str) -> str:
    if path:
        separator = " " if message.startswith(_VERBS) else ": "
        message = f"{_without_middle(path, _MAX_PATH)}{separator}{message}"
    return printable(f"- {message[:2000]}")


def _without_middle(line: str, limit: int) -> str:
    """Shorten `line`, and keep its end: that has the wrong value and the advice."""
    if len(line) <= limit:
        return line
    head = limit // 2
    return f"{line[:head]}…{line[head + 1 - limit :]}"


def _compact(schema: Schema) -> str:
    return json.dumps(schema, ensure_ascii=False, separators=(",", ":"))[: _MAX_LENGTH + 1]


def _without_prose(node: Schema) -> Schema:
    return without_keywords(node, ("description", "title", "examples"))
