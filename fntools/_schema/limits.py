"""JSON Schema's limits on a single value: how each is checked, and how it is worded."""

import functools
import math
import operator
import re
from collections.abc import Callable
from typing import Any, NamedTuple

from fntools._schema.data import identity
from fntools._schema.given import validator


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


def python_pattern(pattern: str) -> Callable[[str], object]:
    """A test for a pattern from an annotation. Pydantic's may use syntax that Python lacks."""
    try:
        return re.compile(pattern).search
    except re.error:
        return ecma_pattern(pattern)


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
