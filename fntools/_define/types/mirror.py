"""Decoding a record through its mirror: a Struct with the same fields that refuses unknown keys.

msgspec decodes and checks the mirror in one pass. The user's own type is then built from it.
"""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import Annotated, Any, Literal, get_args, get_origin

import msgspec
from msgspec import UNSET
from msgspec.structs import astuple

from fntools._define.signature.hidden import UNIONS, is_field_info
from fntools._define.types.containers import row_schema
from fntools._define.types.defaults import (
    RecordDefaults,
    admits_none,
    as_argument,
    fixed_default,
    secrets_of_default,
)
from fntools._define.types.fields import Field, Record
from fntools._define.types.metadata import read_metadata
from fntools._schema.shape import (
    INTERNAL_MARKER,
    UNBOUNDED,
    VALIDATION_FAILURES,
    VALIDATOR_ERRORS,
    Properties,
    Shape,
    ValidationFailure,
)
from fntools._schema.walk import Schema
from fntools._support.compat import NO_DEFAULT
from fntools._support.json_data import is_data
from fntools.errors import DefinitionError

IMMUTABLE = (type(None), bool, int, float, str, type(UNSET))
_NOT_NULL = "Its default is not null."


def attribute_of(field: Field, index: int) -> str:
    """Name a field's attribute on the mirror. That is its own name, if a Struct can have it."""
    usable = field.name.isidentifier() and not field.name.startswith("__")
    return field.name if usable else f"field_{index}_"


def _default_factory(field: Field) -> Callable[[], Any] | None:
    """Make a function that gives the value of an omitted field, or None if it is required."""
    if field.omissible:
        return lambda: UNSET
    if field.factory is None and field.default is not NO_DEFAULT:
        return lambda: field.default
    return field.factory


def _add_property(properties: Properties, field: Field, shape: Shape) -> None:
    """Add the schema of `field`, with its default if that is JSON and no secret."""
    schema, notes = dict(shape.schema), shape.notes
    default, secrets = fixed_default(field), secrets_of_default(field, schema)
    if default is NO_DEFAULT or secrets is not None or not is_data(default):
        has_default = field.factory is not None or field.default is not NO_DEFAULT
        if has_default and "anyOf" in schema and admits_none(schema):
            schema["description"] = f"{schema.get('description', '')} {_NOT_NULL}".strip()
            notes = (*notes, _NOT_NULL)
    elif not field.implied and (default is not None or admits_none(schema)):
        schema["default"] = as_argument(default)
    properties[field.key] = schema
    if notes:
        properties.notes[field.key] = notes
    if secrets is not None:
        properties.secrets[field.key] = secrets


def mirror(name: str, record: Record, shapes: list[Shape]) -> Shape:
    """Compile `record`, given the shapes of its fields."""
    pairs = list(zip(record.fields, shapes, strict=True))
    optional = [
        (field, shape) for field, shape in pairs if field.has_default() and not field.withheld
    ]
    properties = Properties()
    required: list[str] = []
    columns: list[tuple[Any, ...]] = []
    steps: list[tuple[str, str, Callable[[Any], Any]]] = []
    for index, (field, shape) in enumerate(pairs):
        attribute, build = attribute_of(field, index), shape.build
        make_default = _default_factory(field)
        key = f"{INTERNAL_MARKER}{index}" if field.withheld else field.key
        if not field.withheld:
            _add_property(properties, field, shape)
        if make_default is None:
            required.append(key)
            default = msgspec.field(name=key)
        elif build is not None:
            default = msgspec.field(name=key, default=UNSET)
            build = _build_or_default(build, make_default)
        elif field.factory is None and type(make_default()) in IMMUTABLE:
            default = msgspec.field(name=key, default=make_default())
        else:
            default = msgspec.field(name=key, default_factory=make_default)
        columns.append((attribute, shape.decoded_type, default))
        if build is not None:
            steps.append((attribute, key, build))

    if record.as_array:
        schema = row_schema(list(properties.values()), len(required))
        schema["description"] = f"[{', '.join(properties)}]"
    elif optional or properties.notes:
        schema = _object_schema(properties, required)
    else:  # A plain dict says as much, in less memory.
        schema = _object_schema(dict(properties), required)
    depth = max((shape.depth for shape in shapes), default=0) + 1
    if _needs_no_mirror(record, shapes):
        compiled = Shape(schema, record.struct, None, depth)
    else:
        build = _make_build(steps, record.make)
        compiled = Shape(schema, _mirror_class(name, record, columns), build, depth)
    if optional:
        properties.defaults_for = RecordDefaults(compiled, optional, properties.secrets)
    return compiled


def _object_schema(properties: Schema, required: list[str]) -> Schema:
    schema: Schema = {"type": "object", "properties": properties}
    if required:
        schema["required"] = required
    schema["additionalProperties"] = False
    return schema


def _mirror_class(name: str, record: Record, columns: list[tuple[Any, ...]]) -> type:
    try:
        return msgspec.defstruct(
            name,
            columns,
            module=__name__,
            kw_only=True,
            forbid_unknown_fields=True,
            gc=record.make is None,  # A mirror that the user never sees is never in a cycle.
            array_like=record.as_array,
        )
    except ValueError as error:  # Two fields with one alias, or a key with a quote in it.
        raise DefinitionError(f"{error}. Rename the field, or give a JSON Schema.") from None


def _build_or_default(
    build: Callable[[Any], Any], make_default: Callable[[], Any]
) -> Callable[[Any], Any]:
    return lambda value: make_default() if value is UNSET else build(value)


def _make_build(
    steps: list[tuple[str, str, Callable[[Any], Any]]], make: Callable[..., Any] | None
) -> Callable[[Any], Any] | None:
    """Make a function that builds the fields of a decoded mirror, and then the record."""

    def build(decoded: Any) -> Any:
        failure = None
        for attribute, key, step in steps:
            try:
                setattr(decoded, attribute, step(getattr(decoded, attribute)))
            except VALIDATION_FAILURES as error:
                failure = ValidationFailure.of(error).under(key).joined(failure)
        if failure is not None:
            raise failure
        if make is None:
            return decoded
        try:
            return make(*astuple(decoded))
        except VALIDATOR_ERRORS as error:
            raise ValidationFailure.of(error) from None

    return build if steps or make else None


def with_extra_keys(
    closed: Shape, extra: Shape, attribute: str, forbidden_keys: Collection[str]
) -> Shape:
    """Let `closed` take undeclared keys, decoded as the mapping `extra` into `attribute`."""
    known = closed.schema["properties"]
    read_known, read_extra = closed.decoder(), extra.decoder()
    encode = msgspec.json.encode

    def build(entries: dict[str, msgspec.Raw]) -> Any:
        for key in forbidden_keys:
            if key in entries and key not in known:
                raise ValidationFailure("unknown key").under(key)
        declared = {key: value for key, value in entries.items() if key in known}
        others = {key: value for key, value in entries.items() if key not in known}
        decoded = read_known(encode(declared))
        setattr(decoded, attribute, read_extra(encode(others)))
        return decoded

    schema = {
        **closed.schema,
        "additionalProperties": extra.schema.get("additionalProperties", True),
    }
    return Shape(schema, dict[str, msgspec.Raw], build, UNBOUNDED)


def _needs_no_mirror(record: Record, shapes: list[Shape]) -> bool:
    """Tell whether `record` is a Struct for which msgspec accepts the same text as for a mirror."""
    cls: Any = record.struct
    if cls is None or any(field.withheld or field.implied for field in record.fields):
        return False
    config = cls.__struct_config__
    # msgspec lets a tag be left out, and does not raise what `__post_init__` raised.
    if not config.forbid_unknown_fields or config.tag is not None or hasattr(cls, "__post_init__"):
        return False
    if any(shape.build for shape in shapes) or any(map(is_field_info, cls.__struct_defaults__)):
        return False
    try:
        pairs = zip(msgspec.structs.fields(cls), shapes, strict=True)
        if any(_normalize(field.type) != _normalize(shape.decoded_type) for field, shape in pairs):
            return False
        msgspec.json.Decoder(cls)
    except (NameError, TypeError, ValueError):  # It cannot see classes local to a function, say.
        return False
    return True


def _normalize(annotation: Any) -> Any:
    """Reduce a type to what decides how msgspec decodes it."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        metas = [each for each in arguments[1:] if isinstance(each, msgspec.Meta)]
        limits = frozenset(read_metadata(metas).limits)
        return (_normalize(arguments[0]), limits) if limits else _normalize(arguments[0])
    if origin in (*UNIONS, Literal):  # The order of their members makes no difference.
        return frozenset(map(_normalize, arguments))
    if origin is not None:
        return origin, *map(_normalize, arguments)
    return type(None) if annotation is None else annotation
