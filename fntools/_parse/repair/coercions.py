"""Value repair: the other thing that a scalar can mean, where nothing is lost or guessed."""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from typing import Any

from fntools._parse.repair.rules import Rules
from fntools._schema.formats import has_format
from fntools._schema.numbers import is_rounded_to_whole
from fntools._support.json_data import Number, identity, kind_of

_NUMBER = re.compile(
    r"-?(?:0|[1-9][0-9]{0,4000})(?P<fraction>\.[0-9]+)?(?P<exponent>[eE][+-]?[0-9]+)?"
)
_WORDS = {"true": True, "false": False, "null": None}
_ZONE = r"(?P<zone>Z|[+-]\d\d(?::?\d\d)?)?"
_SECONDS = r"(?P<seconds>:\d\d(?:\.\d+)?)?"


def _full_time(short: re.Match[str]) -> str:
    hours, minutes = short["hours"] or "00", short["minutes"] or ":00"
    seconds, zone = short["seconds"] or ":00", short["zone"] or ""
    if len(zone) == len("+01"):
        zone += ":00"
    return f"{hours}{minutes}{seconds}{zone}"


# Each format's shorter ISO forms, and how one is written in full.
_SHORT_FORMS: dict[str | None, tuple[str, Callable[[re.Match[str]], str]]] = {
    "date-time": (
        rf"(?P<day>\d{{4}}-\d\d-\d\d)(?:[T ](?P<hours>\d\d)(?P<minutes>:\d\d)?{_SECONDS}{_ZONE})?",
        lambda short: f"{short['day']}T{_full_time(short)}",
    ),
    "time": (rf"(?P<hours>\d\d)(?P<minutes>:\d\d){_SECONDS}{_ZONE}", _full_time),
    "duration": (r"P(?P<weeks>\d{1,8})W", lambda short: f"P{int(short['weeks']) * 7}D"),
}


def fits(value: Any, rules: Rules) -> bool:
    """Tell whether the type, the choices and the format of `rules` admit `value`."""
    kind = kind_of(value)
    if rules.types is not None and kind not in rules.types:
        may_be_whole = kind == "number" and "integer" in rules.types
        if not may_be_whole or rules.has_inferred("integer") or not _is_whole(value):
            return False
    if rules.choices is not None and identity(value) not in rules.choices:
        return False
    return kind != "string" or rules.format is None or has_format(value, rules.format)


def coercions(value: Any, rules: Rules) -> list[Any]:
    """Give what else `value` could stand for. The caller takes one only if it alone fits."""
    if isinstance(value, str):
        return _from_text(value, rules)
    if isinstance(value, Number):
        return _as_integer(value)
    if type(value) is int and not rules.has_any_format:  # 20300101 is not a date.
        return [str(value)]
    return []


def _from_text(text: str, rules: Rules) -> list[Any]:
    found: list[Any] = [*rules.choices_by_folded_case.get(text.casefold(), ())]
    stripped = text.strip()
    if stripped.lower() in _WORDS:
        found.append(_WORDS[stripped.lower()])
    else:
        found += _from_digits(stripped, rules)
    if rules.format in _SHORT_FORMS:
        pattern, in_full = _SHORT_FORMS[rules.format]
        short = re.fullmatch(pattern, text, re.ASCII)
        if short:
            found.append(in_full(short))
    return found


def _from_digits(text: str, rules: Rules) -> list[Any]:
    """Give the number that `text` spells, if it spells one that would arrive unchanged."""
    written = _NUMBER.fullmatch(text)
    if written is None:
        return []
    if not (written["fraction"] or written["exponent"]):
        integer = int(text)
        would_be_rounded = abs(integer) > 2**53 and rules.has_inferred("number")
        return [] if would_be_rounded else [integer]
    number = Number(text)
    if rules.types is not None and "number" not in rules.types:
        return _as_integer(number)
    return [number] if math.isfinite(number) else []


def _as_integer(number: Number) -> list[int]:
    return [int(number)] if _is_whole(number) and abs(number) < 2**53 else []


def _is_whole(number: float) -> bool:
    """Judge by the digits as well: 4.0000000000000000001 is 4.0 as a float."""
    is_rounded = isinstance(number, Number) and is_rounded_to_whole(float(number), number.text)
    return number.is_integer() and not is_rounded
