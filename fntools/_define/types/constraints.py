"""Adding constraints to a shape. Each is advertised and enforced, or else refused."""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from typing import Annotated, Any

import msgspec
from msgspec.structs import replace

from fntools._define.types.metadata import Metadata, timezone, wants_json
from fntools._define.types.unsendable import no_json_form
from fntools._schema.limits import LIMITS, Limit, python_pattern
from fntools._schema.shape import UNBOUNDED, VALIDATOR_ERRORS, Shape, ValidationFailure, path_of
from fntools._schema.user_schema import validator
from fntools._schema.walk import ANNOTATIONS, Schema, inline, merge, transform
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


def followed_by(shape: Shape, change: Callable[[Any], Any]) -> Shape:
    """`shape`, its values passed through `change`, which may refuse them."""
    first = shape.build

    def build(value: Any) -> Any:
        try:
            return change(value if first is None else first(value))
        except VALIDATOR_ERRORS as error:
            raise ValidationFailure.of(error) from None

    return replace(shape, build=build)


def checked(shape: Shape, holds: Callable[[Any], object], wording: str) -> Shape:
    def check(value: Any) -> Any:
        if not holds(value):
            raise ValidationFailure(wording)
        return value

    return followed_by(shape, check)


def with_keywords(shape: Shape, keywords: Schema) -> Shape:
    return replace(shape, schema=merge(shape.schema, keywords)) if keywords else shape


def noted_check(shape: Shape, holds: Callable[[Any], object], wording: str) -> Shape:
    """`shape` with a constraint that no keyword expresses, and that its description tells."""
    note = f"{wording[0].upper()}{wording[1:]}."
    description = f"{shape.schema.get('description', '')} {note}".strip()
    shape = with_keywords(checked(shape, holds, wording), {"description": description})
    return replace(shape, notes=(*shape.notes, note))


def constrain(members: list[Shape], metadata: Metadata) -> list[Shape]:
    """The members of a union, or a lone shape, each with the constraints that concern it."""
    for name, bound in metadata.limits:
        limited = [_limited(member, name, bound) for member in members]
        if not any(limited):
            raise DefinitionError(
                f"the constraint {name}={bound!r} does not apply to this type. Remove it, or put "
                "it on the part of the type that it is meant for."
            )
        members = [new or old for new, old in zip(limited, members, strict=True)]
    for holds, wording in metadata.checks:
        members = [m if m.decoded_type is None else noted_check(m, holds, wording) for m in members]
    return members


def _limited(shape: Shape, name: str, bound: Any) -> Shape | None:
    kinds = shape.schema.get("type", ())
    kinds = {kinds} if isinstance(kinds, str) else set(kinds)
    form = shape.schema.get("format")
    if name == "tz":
        return noted_check(shape, *timezone(bound)) if form in ("date-time", "time") else None
    if form in _ORDERED_FORMATS and name in ("gt", "ge", "lt", "le"):
        limit = LIMITS[_KEYWORDS[name][0]]
        wording = limit.wording.format(to_data(bound))
        if hasattr(bound, "tzinfo"):  # Moments with and without an offset cannot be compared.
            shape = noted_check(shape, *timezone(bound.tzinfo and ...))
        return noted_check(shape, lambda value: limit.holds(value, bound), wording)
    keyword = next((k for k in _KEYWORDS[name] if kinds.intersection(LIMITS[k].kinds)), None)
    if keyword is None:
        return None
    limit = LIMITS[keyword]
    if isinstance(bound, re.Pattern):
        flags = "".join(flag.lower() for flag in "IMSX" if bound.flags & getattr(re, flag))
        bound = f"(?{flags}){bound.pattern}" if flags else bound.pattern
    wording = limit.wording.format(bound)
    if "contentEncoding" in shape.schema:  # The length is that of the bytes, not of their text.
        wording += " once decoded"
        return noted_check(shape, lambda value: limit.holds(value, bound), wording)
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
        return _checked_before_rounding(shape, limit, bound)
    decoded_type = _native(shape, name, bound)
    if decoded_type is not None:
        return replace(shape, decoded_type=decoded_type)

    def holds(value: Any) -> object:
        if keyword in ("pattern", "minLength", "maxLength"):
            return limit.holds(value if type(value) is str else str(to_data(value)), bound)
        if form == "decimal":  # Decimal("0.1") is less than the float 0.1.
            return limit.holds(value, type(value)(str(bound)))
        return limit.holds(value if hasattr(value, "__len__") else to_data(value), bound)

    return checked(shape, holds, wording)


def _checked_before_rounding(shape: Shape, limit: Limit, bound: Any) -> Shape:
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
            raise ValidationFailure(limit.wording.format(bound))
        return value

    return replace(shape, decoded_type=msgspec.Raw, build=build, depth=UNBOUNDED)


def _native(shape: Shape, name: str, bound: Any) -> Any:
    """The wire type with the constraint in it, if msgspec checks it rightly in its one pass."""
    if (
        name == "multiple_of" and shape.decoded_type is not int
    ):  # It holds that 0.3 is no multiple of 0.1.
        return None
    if name == "pattern" or shape.decoded_type in (Any, msgspec.Raw):
        return None
    try:
        decoded_type = Annotated[shape.decoded_type, msgspec.Meta(**{name: bound})]  # type: ignore[name-defined]
        msgspec.json.Decoder(decoded_type)
    except (TypeError, ValueError):
        return None
    return decoded_type


def enforced(shape: Shape, keywords: Schema) -> Shape:
    """`shape` with keywords that the user wrote out, which may be any of JSON Schema's."""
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

    return Shape(shape.schema, msgspec.Raw, build, UNBOUNDED)


def validated(shape: Shape, annotation: Any, validators: list[Any]) -> Shape:
    """`shape`, its values passed through validators that only pydantic can apply."""
    adapter = _adapter(Annotated[(annotation, *validators)])
    before = any(map(wants_json, validators))
    return followed_by(as_sent(shape) if before else shape, adapter.validate_python)


def as_sent(shape: Shape) -> Shape:
    """`shape` as a check only: it gives the JSON data, for a validator that expects that."""
    check = shape.decoder()

    def build(raw: msgspec.Raw) -> Any:
        check(raw)
        return msgspec.json.decode(raw)

    return replace(shape, decoded_type=msgspec.Raw, build=build, depth=UNBOUNDED)


def pydantic_type(annotation: Any) -> Shape:
    """The shape of a type that describes itself to pydantic, such as `HttpUrl`."""
    adapter = _adapter(annotation)
    try:
        described = inline(adapter.json_schema())
    except (RuntimeError, TypeError):  # pydantic's error for it has had both of these bases.
        raise no_json_form(annotation) from None
    schema = transform(described, lambda s: {k: v for k, v in s.items() if k != "title"})
    raw = Shape(schema, msgspec.Raw, None, UNBOUNDED)
    return followed_by(raw, lambda text: adapter.validate_json(bytes(text), strict=True))


def _adapter(annotation: Any) -> Any:
    import pydantic

    try:
        return pydantic.TypeAdapter(annotation)
    except (TypeError, ImportError, pydantic.PydanticUserError) as error:
        raise DefinitionError(f"pydantic cannot validate it: {error}") from None
