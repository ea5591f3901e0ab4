"""Adding constraints to a shape. Each is advertised and enforced, or else refused."""

from __future__ import annotations

import contextlib
import enum
import math
import re
from collections.abc import Callable
from typing import Annotated, Any

import msgspec
from msgspec.structs import replace

from fntools._define.types.annotations import no_json_form
from fntools._define.types.metadata import Metadata, timezone_check
from fntools._schema.limits import LIMITS, Limit, python_pattern
from fntools._schema.shape import (
    INTERNAL_MARKER,
    UNBOUNDED,
    VALIDATOR_ERRORS,
    Shape,
    ValidationFailure,
    path_of,
)
from fntools._schema.user_schema import validator
from fntools._schema.walk import (
    ANNOTATIONS,
    Schema,
    inline,
    merge,
    transform,
    types_of,
    without_keywords,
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


def with_conversion(shape: Shape, change: Callable[[Any], Any]) -> Shape:
    """Pass each decoded value through `change`, which may refuse it."""
    first = shape.build

    def build(value: Any) -> Any:
        try:
            return change(value if first is None else first(value))
        except VALIDATOR_ERRORS as error:
            raise ValidationFailure.of(error) from None

    return replace(shape, build=build)


def with_check(
    shape: Shape, holds: Callable[[Any], object], wording: str, advice: str = ""
) -> Shape:
    """Refuse each value for which `holds` is false, with `wording` and what to send instead."""
    message = f"{wording}. {advice}" if advice else wording

    def check(value: Any) -> Any:
        if not holds(value):
            raise ValidationFailure(message)
        return value

    return with_conversion(shape, check)


def with_keywords(shape: Shape, keywords: Schema) -> Shape:
    """Add `keywords` to the schema, without enforcing them."""
    return replace(shape, schema=merge(shape.schema, keywords)) if keywords else shape


def with_described_check(
    shape: Shape, holds: Callable[[Any], object], wording: str, advice: str = ""
) -> Shape:
    """Add a check that no schema keyword expresses, and state it in the description."""
    note = f"{wording[0].upper()}{wording[1:]}."
    description = f"{shape.schema.get('description', '')} {note}".strip()
    shape = with_keywords(with_check(shape, holds, wording, advice), {"description": description})
    return replace(shape, notes=(*shape.notes, note))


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


def with_enforced_keywords(shape: Shape, keywords: Schema) -> Shape:
    """Add and enforce keywords that the user wrote out, which may be any of JSON Schema's."""
    if "description" in keywords:
        keywords = {**keywords, "description": " ".join([keywords["description"], *shape.notes])}
    shape = with_keywords(shape, keywords)
    if keywords.keys() <= ANNOTATIONS | {"format"}:
        return shape
    errors, decode = validator(keywords).iter_errors, shape.decoder()

    def build(raw: msgspec.Raw) -> Any:
        for error in errors(msgspec.json.decode(raw)):
            raise ValidationFailure(error.message, path_of(error.instance_path))
        return decode(raw)

    return Shape(shape.schema, msgspec.Raw, build, UNBOUNDED, shape.notes)


def as_json_data(shape: Shape) -> Shape:
    """Check values with `shape`, but give their JSON data, for a validator that expects that."""
    check = shape.decoder()

    def build(raw: msgspec.Raw) -> Any:
        if INTERNAL_MARKER.encode() in bytes(raw):  # pydantic would not take the chosen member.
            raise ValidationFailure("must fit one allowed type exactly. Send values of that type.")
        value = check(raw)  # pydantic does not know a flag by its names.
        return value if isinstance(value, enum.Flag) else msgspec.json.decode(raw)

    return replace(shape, decoded_type=msgspec.Raw, build=build, depth=UNBOUNDED)


def pydantic_type(annotation: Any) -> Shape:
    """Compile a type that describes itself to pydantic, such as `HttpUrl`."""
    from fntools._schema.secrets import without_secret_defaults

    adapter = pydantic_adapter(annotation)
    try:
        described = inline(without_secret_defaults(adapter.json_schema()))
    except (RuntimeError, TypeError):  # pydantic's error for it has had both of these bases.
        raise no_json_form(annotation) from None
    schema = transform(described, lambda node: without_keywords(node, ["title"]))
    raw = Shape(schema, msgspec.Raw, None, UNBOUNDED)
    return with_conversion(raw, lambda text: adapter.validate_json(bytes(text), strict=True))


def pydantic_adapter(annotation: Any) -> Any:
    """Make pydantic's own validator for `annotation`."""
    import pydantic

    try:
        return pydantic.TypeAdapter(annotation)
    except (TypeError, ImportError, pydantic.PydanticUserError) as error:
        raise DefinitionError(f"pydantic cannot validate it: {error}") from None
