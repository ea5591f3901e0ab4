"""Values, and the values that rules allow, in a few words. The cost does not grow with either."""

from __future__ import annotations

from collections.abc import Collection
from functools import cached_property
from itertools import islice
from json.encoder import encode_basestring
from typing import Any

import msgspec

from fntools._parse.repair.rules import Rules
from fntools._parse.repair.values import ChosenMember
from fntools._parse.spelling import Spellings
from fntools._schema.formats import EXAMPLES
from fntools._schema.limits import LIMITS
from fntools._support.json_data import Number
from fntools._support.text import shorten

_NOUNS = {
    "string": "a string",
    "integer": "a whole number",
    "number": "a number",
    "boolean": "true or false",
    "array": "an array",
    "object": "an object",
    "null": "null",
}
_SKETCH_DEPTH, _SKETCH_KEYS = 2, 8


def quote(value: Any) -> str:
    """Write the start of `value` as JSON."""
    text = encode_basestring(value[:200]) if type(value) is str else _start_of(value, 0)
    return shorten(text, 80)


def _start_of(value: Any, depth: int) -> str:
    if isinstance(value, str):
        return encode_basestring(value[:200])
    if isinstance(value, ChosenMember):
        return _start_of(value.value, depth)
    if isinstance(value, float):
        return value.text[:200] if isinstance(value, Number) else repr(value)
    if not isinstance(value, dict | list):
        return msgspec.json.encode(value).decode()
    count = 4 if depth < 2 else 0
    if isinstance(value, dict):
        first = islice(value.items(), count)
        shown = [f"{_start_of(key, 0)}: {_start_of(item, depth + 1)}" for key, item in first]
    else:
        shown = [_start_of(item, depth + 1) for item in value[:count]]
    if len(shown) < len(value):
        shown.append("…")
    inside = ", ".join(shown)
    return f"{{{inside}}}" if isinstance(value, dict) else f"[{inside}]"


def quote_all(values: Collection[Any], room: int = 600) -> str:
    """List as many of `values` as fit in `room` characters."""
    shown: list[str] = []
    for text in map(quote, values):
        room -= len(text) + 2
        if room < 0:
            return f"{', '.join(shown)} and {len(values) - len(shown)} more"
        shown.append(text)
    return ", ".join(shown)


class Expected:
    """What would fit at one place: a value that any of some rules allow."""

    def __init__(self, options: tuple[Rules, ...]) -> None:
        self.options = options
        self.leaves: list[Rules] = []
        for rules in options:
            self.leaves += [leaf for leaf in rules.leaves if not leaf.forbidden]
        self.kinds: set[str] = set()
        """The JSON types of which some value can fit."""
        choices: dict[Any, Any] = {}  # By their identity, so that each is listed once.
        for leaf in self.leaves:
            self.kinds.update(filter(leaf.wants, _NOUNS))
            choices.update(leaf.choices or {})
        self.choices = list(choices.values())

    @cached_property
    def spellings(self) -> Spellings:
        return Spellings(choice for choice in self.choices if isinstance(choice, str))

    @cached_property
    def noun(self) -> str:
        """Such as `an array or null`."""
        return self._words(depth=0, room=600, with_null=True)

    @cached_property
    def sketch(self) -> str:
        """Such as `[a whole number, ...]`. It offers null only if nothing else fits."""
        return self._words(depth=_SKETCH_DEPTH, room=600, with_null=False)

    def _words(self, depth: int, room: int, with_null: bool) -> str:
        words = []
        if self.choices:
            listed = quote_all(self.choices, room)
            words.append(f"one of {listed}" if len(self.choices) > 1 else listed)
        for leaf in self.leaves:
            if leaf.choices is None and sum(map(len, words)) < room:
                words += _words_for(leaf, depth)
        words = list(dict.fromkeys(words))
        if not with_null and len(words) > 1 and "null" in words:
            words.remove("null")
        return " or ".join(words) or "nothing: no value fits its schema"


def _words_for(rules: Rules, depth: int) -> list[str]:
    if rules.format is not None:
        return [EXAMPLES[rules.format]]
    if rules.types is None:
        return [_sketch_object(rules, depth) if rules.properties and depth else "any value"]
    words = []
    for kind in rules.types:
        if kind == "array" and depth:
            words.append(_sketch_array(rules, depth))
        elif kind == "object" and depth:
            words.append(_sketch_object(rules, depth))
        elif kind != "integer" or "number" not in rules.types:
            words.append(_NOUNS[kind])
    return words


def _inner(rules: Rules, depth: int) -> str:
    expected = Expected((rules,))
    words = expected._words(depth - 1, room=120, with_null=False)
    return f"({words})" if len(expected.choices) > 1 else words


def _sketch_array(rules: Rules, depth: int) -> str:
    *leading, rest = rules.items
    items = [_inner(each, depth) for each in leading[:_SKETCH_KEYS]]
    is_full = any(
        each is LIMITS["maxItems"] and most <= len(leading) for each, most in rules.limits
    )
    if not (rest.forbidden or is_full):
        items += [_inner(rest, depth), "..."]
    return f"[{', '.join(items)}]"


def _sketch_object(rules: Rules, depth: int) -> str:
    """Show the keys that are required, or else the first that are allowed."""
    keys = list(rules.required or rules.properties)
    entries = [f"{quote(key)}: {_inner(rules.at_key(key), depth)}" for key in keys[:_SKETCH_KEYS]]
    if not keys and not rules.at_key("key").forbidden:
        entries = [f"a key: {_inner(rules.at_key('key'), depth)}", "..."]
    elif len(keys) > _SKETCH_KEYS:
        entries.append("...")
    return f"{{{', '.join(entries)}}}"
