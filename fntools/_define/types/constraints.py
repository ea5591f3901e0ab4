"""Adding conversions, checks and keywords to a shape."""

from __future__ import annotations

import enum
from collections.abc import Callable
from typing import Any

import msgspec
from msgspec.structs import replace

from fntools._define.types.annotations import no_json_form
from fntools._schema.shape import (
    INTERNAL_MARKER,
    UNBOUNDED,
    VALIDATOR_ERRORS,
    Shape,
    ValidationFailure,
    path_of,
)
from fntools._schema.walk import (
    ANNOTATIONS,
    Schema,
    inline,
    merge,
    transform,
    without_keywords,
)
from fntools.errors import DefinitionError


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


def with_enforced_keywords(shape: Shape, keywords: Schema) -> Shape:
    """Add and enforce keywords that the user wrote out, which may be any of JSON Schema's."""
    if "description" in keywords:
        keywords = {**keywords, "description": " ".join([keywords["description"], *shape.notes])}
    shape = with_keywords(shape, keywords)
    if keywords.keys() <= ANNOTATIONS | {"format"}:
        return shape
    from fntools._schema.user_schema import validator

    errors, decode = validator(keywords).iter_errors, shape.decoder()

    def build(raw: msgspec.Raw) -> Any:
        error = next(errors(msgspec.json.decode(raw)), None)
        if error is not None:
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
