"""JSON Schema's limits on a single value: how each is checked, and how it is worded."""

import functools
import math
import operator
import re
from collections.abc import Callable
from typing import Any, NamedTuple

from fntools._schema.user_schema import validator
from fntools._support.json_data import identity
from fntools.errors import DefinitionError

_WORD = r"\p{L}\p{M}\p{N}_"


class Limit(NamedTuple):
    kinds: tuple[str, ...]
    """The types of value that it applies to."""
    holds: Callable[[Any, Any], object]
    wording: str


def _is_multiple(value: Any, step: Any) -> bool:
    from fractions import Fraction

    # By their decimal spelling, so that 0.3 is a multiple of 0.1.
    finite = not isinstance(value, float) or math.isfinite(value)
    return finite and Fraction(str(value)) % Fraction(str(step)) == 0


@functools.lru_cache(maxsize=256)
def ecma_pattern(pattern: str) -> Callable[[str], object]:
    """A test for `pattern` as a given schema means it, which cannot backtrack for long."""
    return validator({"pattern": pattern}).is_valid


@functools.lru_cache(maxsize=256)
def python_pattern(pattern: str) -> Callable[[str], object]:
    """The same for a pattern from an annotation, where a word has letters of any script.

    Python's own engine is only a fallback: its `$` lets a final line break through, and it can
    backtrack for hours.
    """
    in_class = False

    def translate(token: re.Match[str]) -> str:
        nonlocal in_class
        in_class = {"[": True, "]": False}.get(token[0], in_class)
        spelt = {r"\w": f"[{_WORD}]", r"\W": f"[^{_WORD}]", r"\Z": "$"}
        return ({r"\w": _WORD} if in_class else spelt).get(token[0], token[0])

    translated = re.sub(r"\\.|[\[\]]", translate, pattern)
    try:
        if r"\W" not in translated:
            return ecma_pattern(translated)
    except DefinitionError:
        pass
    try:
        return re.compile(pattern).search
    except re.error as error:
        raise DefinitionError(f"the pattern {pattern!r} is invalid: {error}.") from None


def _at_least(value: Any, bound: int) -> bool:
    return len(value) >= bound


def _at_most(value: Any, bound: int) -> bool:
    return len(value) <= bound


_NUMBERS = ("integer", "number")
LIMITS = {
    "minimum": Limit(_NUMBERS, operator.ge, "must be at least {}"),
    "maximum": Limit(_NUMBERS, operator.le, "must be at most {}"),
    "exclusiveMinimum": Limit(_NUMBERS, operator.gt, "must be greater than {}"),
    "exclusiveMaximum": Limit(_NUMBERS, operator.lt, "must be less than {}"),
    "multipleOf": Limit(_NUMBERS, _is_multiple, "must be a multiple of {}"),
    "minLength": Limit(("string",), _at_least, "must have a length of at least {}"),
    "maxLength": Limit(("string",), _at_most, "must have a length of at most {}"),
    "pattern": Limit(
        ("string",), lambda text, pattern: python_pattern(pattern)(text), "must match the regex {}"
    ),
    "minItems": Limit(("array",), _at_least, "must have at least {} item(s)"),
    "maxItems": Limit(("array",), _at_most, "must have at most {} item(s)"),
    "uniqueItems": Limit(
        ("array",),
        lambda items, unique: not unique or len(set(map(identity, items))) == len(items),
        "must not repeat an item",
    ),
    "minProperties": Limit(("object",), _at_least, "must have at least {} key(s)"),
    "maxProperties": Limit(("object",), _at_most, "must have at most {} key(s)"),
}
