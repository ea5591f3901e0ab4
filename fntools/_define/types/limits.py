"""Adding limits, such as a maximum, to a shape. Each is advertised and enforced, or refused."""

from __future__ import annotations

import contextlib
import math
import re
from typing import Annotated, Any

import msgspec
from msgspec.structs import replace

from fntools._define.types.constraints import with_check, with_described_check, with_keywords
from fntools._define.types.metadata import Metadata, timezone_check
from fntools._schema.limits import LIMITS, Limit, python_pattern
from fntools._schema.shape import (
    UNBOUNDED,
    Shape,
    ValidationFailure,
)
from fntools._schema.walk import (
    types_of,
)
from fntools._support.json_data import to_data
from fntools.errors import DefinitionError

_KEYWORDS = {
    "ge": ("minimum",),
    "le": ("maximum",),
    "gt": ("exclusiveMinimum",),
    "lt": ("exclusiveMaximum",),
    "multiple_of": ("multipleOf",),
    "pattern": ("pattern",),
    "min_length": ("minLength", "minItems", "minProperties"),
    "max_length": ("maxLength", "maxItems", "maxProperties"),
}
_ORDERED_FORMATS = ("date", "date-time", "time", "duration")
_LARGEST_EXACT = 2**53
"""A float holds every integer up to this one."""


def constrain(members: list[Shape], metadata: Metadata) -> list[Shape]:
    """Give each member of a union, or a lone shape, the constraints that apply to its type."""
    for name, bound in metadata.limits:
        limited = [_with_limit(member, name, bound) for member in members]
        if not any(limited):
            raise DefinitionError(
                f"the constraint {name}={bound!r} does not apply to this type. Remove it, or put "
                "it on the part of the type that it is meant for."
            )
        members = [new or old for new, old in zip(limited, members, strict=True)]
    for holds, wording in metadata.checks:
        members = [
            each if each.decoded_type is None else with_described_check(each, holds, wording)
            for each in members
        ]
    return members


def _with_limit(shape: Shape, name: str, bound: Any) -> Shape | None:
    """Add one constraint to `shape`, or give None if it does not apply to that type."""
    kinds = set(types_of(shape.schema))
    form = shape.schema.get("format")
    if name == "tz":
        if form not in ("date-time", "time"):
            return None
        return with_described_check(shape, *timezone_check(bound))
    if form in _ORDERED_FORMATS and name in ("gt", "ge", "lt", "le"):
        return _with_time_limit(shape, LIMITS[_KEYWORDS[name][0]], bound)
    fitting = [each for each in _KEYWORDS[name] if kinds.intersection(LIMITS[each].kinds)]
    if not fitting:
        return None
    keyword = fitting[0]
    limit = LIMITS[keyword]
    if isinstance(bound, re.Pattern):
        flags = "".join(flag.lower() for flag in "IMSX" if bound.flags & getattr(re, flag))
        bound = f"(?{flags}){bound.pattern}" if flags else bound.pattern
    if "contentEncoding" in shape.schema:  # The length is that of the bytes, not of their text.
        wording = f"{limit.wording.format(bound)} once decoded"
        return with_described_check(
            shape, lambda value: limit.holds(value, bound), wording, limit.advice
        )
    if keyword == "pattern":
        python_pattern(bound)  # Refuses a broken one now.
    elif not hasattr(bound, "__float__"):
        raise DefinitionError(f"the constraint {name}={bound!r} needs a number.")
    elif math.isinf(bound):
        return shape
    shown = bound if isinstance(bound, int | float | str) else float(bound)
    shape = with_keywords(shape, {keyword: shown})
    is_float = kinds == {"number"} and "enum" not in shape.schema
    if is_float and (name == "multiple_of" or abs(bound) >= _LARGEST_EXACT):
        return _with_exact_limit(shape, limit, bound)
    return _enforced(shape, name, limit, bound)


def _with_time_limit(shape: Shape, limit: Limit, bound: Any) -> Shape:
    """Hold a date, a time or a duration to `limit`, for which JSON Schema has no keyword."""
    if hasattr(bound, "tzinfo"):  # Moments with and without an offset cannot be compared.
        shape = with_described_check(shape, *timezone_check(... if bound.tzinfo else None))
    wording, advice = limit.wording.format(to_data(bound)), "Send one within that limit."
    return with_described_check(shape, lambda value: limit.holds(value, bound), wording, advice)


def _enforced(shape: Shape, name: str, limit: Limit, bound: Any) -> Shape:
    """Hold values to the constraint `name`, which the schema already states."""
    # msgspec checks what it can. But it holds that 0.3 is no multiple of 0.1, and its patterns run
    # on Python's engine.
    is_ours = name == "pattern" or (name == "multiple_of" and shape.decoded_type is not int)
    if not is_ours and shape.decoded_type not in (Any, msgspec.Raw):
        with contextlib.suppress(TypeError, ValueError):  # `Decoder` refuses what it cannot check.
            limited = Annotated[shape.decoded_type, msgspec.Meta(**{name: bound})]  # type: ignore[name-defined]
            return replace(shape, decoded_type=msgspec.json.Decoder(limited).type)

    def holds(value: Any) -> object:
        if hasattr(value, "get_secret_value"):
            value = value.get_secret_value()
        if "string" in limit.kinds:
            return limit.holds(value if type(value) is str else str(to_data(value)), bound)
        if shape.schema.get("format") == "decimal":  # Decimal("0.1") is less than the float 0.1.
            return limit.holds(value, type(value)(str(bound)))
        return limit.holds(value if hasattr(value, "__len__") else to_data(value), bound)

    return with_check(shape, holds, limit.wording.format(bound), limit.advice)


def _with_exact_limit(shape: Shape, limit: Limit, bound: Any) -> Shape:
    """Hold a float to `limit` by the digits that were sent, so that rounding cannot make it fit."""
    from decimal import Decimal

    decode = shape.decoder()

    def holds(text: str) -> object:
        rounded = float(text)
        if abs(rounded) < _LARGEST_EXACT:
            return limit.holds(rounded, bound)
        sent = Decimal(text)
        fits_as_sent = limit.holds(sent, Decimal(str(bound)))
        return fits_as_sent and (sent == Decimal.from_float(rounded) or limit.holds(rounded, bound))

    def build(raw: msgspec.Raw) -> Any:
        value = decode(raw)
        if not holds(str(raw, "utf-8")):
            raise ValidationFailure(f"{limit.wording.format(bound)}. {limit.advice}")
        return value

    return replace(shape, decoded_type=msgspec.Raw, build=build, depth=UNBOUNDED)
