"""The words for the model: what was wrong, where, and what would be right."""

from __future__ import annotations

import json
from collections.abc import Iterable
from itertools import islice
from typing import Any

from fntools._parse.repair.rules import Rules
from fntools._parse.repair.text import Number
from fntools._parse.repair.values import Chosen, Fault, Repair
from fntools._schema.formats import EXAMPLES
from fntools._schema.shape import path_of
from fntools._schema.walk import Schema, transform
from fntools._support.text import did_you_mean, encodable, printable, shorten
from fntools.errors import InvalidArguments

MAX_SHOWN = 20
_MAX_LENGTH = 3900
_ROOM_FOR_PROBLEMS = 3000
_NOUNS = {
    "string": "a string",
    "integer": "an integer",
    "number": "a number",
    "boolean": "true or false",
    "array": "an array",
    "object": "an object",
    "null": "null",
}


def _json(value: Any, depth: int = 0) -> str:
    """The start of `value` as JSON, at a cost that does not depend on its size."""
    if isinstance(value, Chosen):
        return _json(value.value, depth)
    if isinstance(value, Number):
        return value.text[:200]
    if not isinstance(value, dict | list):
        return json.dumps(value[:200] if isinstance(value, str) else value, ensure_ascii=False)
    if isinstance(value, dict):
        items = (f"{_json(key)}: {_json(item, depth + 1)}" for key, item in value.items())
    else:
        items = (_json(item, depth + 1) for item in value)
    shown = list(islice(items, 4 if depth < 2 else 0))
    body = ", ".join(shown + ["…"] * (len(shown) < len(value)))
    return f"{{{body}}}" if isinstance(value, dict) else f"[{body}]"


def show(value: Any) -> str:
    return shorten(_json(value), 80)


def _listed(values: Iterable[Any], room: int = 600) -> str:
    texts = list(dict.fromkeys(map(show, values)))
    shown: list[str] = []
    for text in texts:
        room -= len(text) + 2
        if room < 0:
            return f"{', '.join(shown)} and {len(texts) - len(shown)} more"
        shown.append(text)
    return ", ".join(shown)


def _leaves(options: list[Rules]) -> list[Rules]:
    return [leaf for each in options for leaf in (_leaves(each.members) if each.union else [each])]


def _expected(options: list[Rules], got: Any = None) -> str:
    nouns: list[str] = []
    choices: list[Any] = []
    for rules in _leaves(options):
        if rules.choices is not None:
            choices += rules.choices.values()
        elif rules.format is not None:
            nouns.append(EXAMPLES[rules.format])
        elif rules.types is None:
            nouns.append("any value")
        else:
            nouns += [
                _NOUNS[t] for t in rules.types if t != "integer" or "number" not in rules.types
            ]
    if choices:
        nouns.insert(0, ("one of " if len(choices) > 1 else "") + _listed(choices))
    words = [choice for choice in choices if isinstance(choice, str)]
    hint = did_you_mean(got, words) if isinstance(got, str) and words else ""
    return (" or ".join(dict.fromkeys(nouns)) or "nothing: no value fits its schema") + hint


def _wording(fault: Fault, *, in_full: bool) -> str:
    """`in_full` adds choices and suggestions, which are too costly for thousands of faults."""
    if fault.kind == "other":
        return str(fault.detail)
    if fault.kind == "limit":
        size = f" (length {len(fault.value)})" if isinstance(fault.value, str | list) else ""
        return f"{shorten(fault.detail, 300)}, got {show(fault.value)}{size}"
    if fault.kind == "unknown":
        if not in_full:
            return "unknown key"
        rules, absent = fault.detail
        allowed = (
            f"the keys are {_listed(rules.properties)}" if rules.properties else "none is allowed"
        )
        if rules.keys.parts and not rules.properties:
            allowed = f"keys must fit {shorten(json.dumps(rules.keys.parts[0][0]), 200)}"
        return f"unknown key{did_you_mean(str(fault.path[-1]), absent)}; {allowed}"
    if fault.kind == "missing":
        return (
            f"required, but missing; expected {_expected(fault.detail)}" if in_full else "missing"
        )
    if not in_full:
        return f"{show(fault.value)} does not fit"
    return f"got {show(fault.value)}, but expected {_expected(fault.detail, fault.value)}"


def problems(faults: list[Fault]) -> list[tuple[str, str]]:
    worded = (
        (path_of(fault.path), _wording(fault, in_full=index < MAX_SHOWN))
        for index, fault in enumerate(faults)
    )
    return list(dict.fromkeys(worded))


def describe(repair: Repair) -> str:
    place = path_of(repair.path).removeprefix(".")
    what = "took null as omitted"
    if repair.kind == "decoded":
        what = "decoded JSON that was sent as a string"
    elif repair.kind != "omitted":
        key = "the key " if repair.kind == "renamed" else ""
        what = f"read {key}{show(repair.before)} as {show(repair.after)}"
    return printable(f"{_short_path(place)}: {what}" if place else what)


def _short_path(path: str) -> str:
    return path if len(path) <= 120 else f"{path[:50]}…{path[-69:]}"


def invalid(name: str, found: list[tuple[str, str]], schema: Schema) -> InvalidArguments:
    """The error for the problems `found`, with a message of bounded length."""
    found = [(encodable(path.removeprefix(".")), encodable(message)) for path, message in found]
    lines = [
        printable(f"- {_short_path(path)}: {message[:2000]}" if path else f"- {message[:2000]}")
        for path, message in found[:MAX_SHOWN]
    ]
    # Short lines leave their share of the room to the long ones.
    room = _ROOM_FOR_PROBLEMS
    for done, index in enumerate(sorted(range(len(lines)), key=lambda i: len(lines[i]))):
        lines[index] = shorten(lines[index], room // (len(lines) - done))
        room -= len(lines[index])
    if len(found) > MAX_SHOWN:
        lines.append(f"- and {len(found) - MAX_SHOWN} more problems")
    head = "\n".join([f'Invalid arguments for "{name}". The tool was not run.', *lines])
    head += "\nCorrect this and call it again. Its schema: "
    return InvalidArguments(head + _schema_text(schema, _MAX_LENGTH - len(head)), found)


def _schema_text(schema: Schema, room: int) -> str:
    text = json.dumps(schema, ensure_ascii=False, separators=(",", ":"))
    if len(text) > room:
        prose = ("description", "title", "examples")
        bare = transform(schema, lambda node: {k: v for k, v in node.items() if k not in prose})
        text = json.dumps(bare, ensure_ascii=False, separators=(",", ":"))
    return shorten(text, room)
