"""The sentence for each violation: what is wrong, and then what to send.

Small models do as they are told, so a value is proposed only if the model sent or misspelt it.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from typing import Any

from fntools._parse.describe import Expected, quote, quote_all
from fntools._parse.repair.rules import Rules
from fntools._parse.repair.values import ValueRepairer, Violation, count_values, encode
from fntools._parse.spelling import Spellings
from fntools._schema.shape import path_of
from fntools._support.text import shorten

MAX_SHOWN = 20
_MAX_PROPOSED_VALUES, _MAX_PROPOSED_LENGTH = 30, 300
_SCHEMA_WORDS = ("type", "title", "description", "default", "format")
_WRAPPERS = ("value", "values", "item", "items", "list", "data", "text", "name", "id", "enum")
"""Keys that add no meaning to their value, unlike "not" or "$gt"."""
_NOTHING: tuple[Any, ...] = (None, "", "N/A", "none", "None", "null", [], {})
_HAS_ARITHMETIC = re.compile(r"[\d\s.()]*\d[\s)]*([*/+^×]+|\s-\s)[\s(]*\d[\d\s.()*/+^×-]*")


def advise(violations: list[Violation], expect: Callable[..., Expected]) -> list[tuple[str, str]]:
    """Give a path and a message for each. Only those that a model is shown get advice.

    `expect` makes an `Expected`, and keeps it for the tool's next refusal.
    """
    worded: dict[tuple[str, str], None] = {}
    for position, violation in enumerate(violations):
        path, kind = violation.path, violation.kind
        if position >= MAX_SHOWN or kind in ("limit", "other"):
            message = _in_brief(violation)
        elif kind == "missing":
            message = _missing(str(path[-1]), violation.value, expect(violation.detail))
        elif kind == "unknown":
            message = _unknown_key(str(path[-1]), violation.value, *violation.detail)
        else:
            subject = "" if path else "the arguments "
            message = subject + _mismatch(violation, expect(violation.detail))
        worded[path_of(path), message] = None
    return list(worded)


def _in_brief(violation: Violation) -> str:
    kind, value, detail = violation.kind, violation.value, violation.detail
    if kind == "limit":
        demand, advice = detail
        size = f" (length {len(value)})" if isinstance(value, str | list) else ""
        return f"{shorten(demand, 300)}, got {quote(value)}{size}. {advice}"
    if kind == "mismatch":
        return f"cannot be {quote(value)}."
    if kind == "missing":
        return "is missing."
    if kind == "unknown":
        return "is an unknown key."
    return str(detail)


def _missing(key: str, undeclared: list[str], expected: Expected) -> str:
    message = f"is missing. Add {quote(key)}: {expected.sketch}."
    for sent in undeclared[:MAX_SHOWN]:
        if Spellings([key]).meant_by(sent):
            return f"{message} If you meant it by {quote(sent)}, rename that."
    return message


def _mismatch(violation: Violation, expected: Expected) -> str:
    value = violation.value
    if isinstance(value, list) and "array" not in expected.kinds and value:
        demand = "takes one value" if violation.path else "must be one object"
        advice = _advice_on_array(violation, expected)
        return f"{demand}, not an array. {advice} It got {quote(value)}."
    wrong = f"must be {expected.noun}, got {quote(value)}"
    if expected.choices and isinstance(value, str):
        meant = expected.spellings.meant_by(value)
        if meant:
            return f"{wrong} (did you mean {quote(meant)}?). If so, send that."
    advice = _advice(violation, expected)
    if violation.is_optional and (expected.choices or value in _NOTHING):
        advice += " If none is meant, leave it out."
    return f"{wrong}. {advice}"


def _advice_on_array(violation: Violation, expected: Expected) -> str:
    """Advise on an array that stands where one value is wanted."""
    items, path = violation.value, violation.path
    if len(items) == 1:
        return f"Send {_proposal(items[0], expected) or expected.sketch}."
    if expected.kinds <= {"object", "null"} and not isinstance(items[0], dict):
        return f"Send {expected.sketch}."  # The items are its fields, as in [1, 2] for a point.
    if path and isinstance(path[-1], int):
        return "Send its items in the outer array, with no array of their own."
    return f"Send {expected.sketch}, and make one call for each."


def _advice(violation: Violation, expected: Expected) -> str:
    value = violation.value
    if isinstance(value, dict):  # The value may be in a wrapper, or in a copy of its schema.
        keys = [key for key in value if key not in _SCHEMA_WORDS]
        is_wrapper = len(keys) == 1 and (keys[0] in _WRAPPERS or keys[0] in violation.path)
        proposal = _proposal(value[keys[0]], expected) if is_wrapper else None
        if proposal:
            return f"Send {proposal}."
    if "array" in expected.kinds and value not in _NOTHING:
        may_be_several = isinstance(value, str) and re.search(r"[,;\[]", value)
        proposal = None if may_be_several else _proposal([value], expected)
        return f"Send {proposal or expected.sketch}."
    if expected.choices:
        return "Send exactly one of those." if len(expected.choices) > 1 else "Send exactly that."
    if isinstance(value, str) and "integer" in expected.kinds and "string" not in expected.kinds:
        if _HAS_ARITHMETIC.fullmatch(value[:100]):
            return "Work out the result, and send it as one number."
        return f"Send {expected.sketch}, with no quotes, unit or other text."
    if isinstance(value, bool | float):
        proposal = _proposal(quote(value), expected)
        if proposal:
            return f"Send it in quotes: {proposal}."
    return f"Send {expected.sketch}."


def _proposal(candidate: Any, expected: Expected) -> str | None:
    """Write `candidate` whole, if it is short and would be accepted."""
    if count_values(candidate, _MAX_PROPOSED_VALUES) > _MAX_PROPOSED_VALUES:
        return None
    for rules in expected.options:
        outcome = ValueRepairer(repair=True, room=0).attempt(candidate, rules)
        if not outcome.violations:
            text = encode(outcome.value).decode()
            return text if len(text) <= _MAX_PROPOSED_LENGTH else None
    return None


def _unknown_key(key: str, value: Any, rules: Rules, entries: dict[str, Any]) -> str:
    if not rules.properties:
        if rules.keys.parts:
            schema_of_keys, _ = rules.keys.parts[0]
            pattern = shorten(json.dumps(schema_of_keys), 200)
            return f"is an unknown key: the keys must fit {pattern}. Rename it."
        return "is an unknown key. Remove it: none is allowed."
    keys = f"The keys are {quote_all(rules.properties)}."
    absent = [name for name in rules.properties if name not in entries]
    meant = Spellings(absent).meant_by(key)
    if meant:
        return f"is an unknown key (did you mean {quote(meant)}?). If so, rename it. {keys}"
    if isinstance(value, dict) and value and value.keys() <= rules.properties.keys():
        return f"is an unknown key. Send what is in it directly, with no {quote(key)} around it."
    homes = []
    for name, child in rules.properties.items():
        if any(key in leaf.properties for leaf in child.leaves):
            homes.append(name)
    if len(homes) == 1:
        return f"is an unknown key here. Move it into {quote(homes[0])}."
    return f"is an unknown key. {'Rename or remove' if absent else 'Remove'} it. {keys}"
