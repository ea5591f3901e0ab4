"""The JSON Schema of the text that stringify writes for a function's value.

It differs from the schema for arguments of the same type. Defaults are written, so their fields
are required; a subclass may add fields, so records are open; and no constraint is checked.
"""

from __future__ import annotations

import collections
import contextlib
import dataclasses
import datetime as dt
import decimal
import enum
import functools
import os
import typing
import uuid
from collections import abc
from typing import Any, Literal, get_args, get_origin

import msgspec
from msgspec.structs import replace

from fntools._define.signature.docstrings import read_class_docstring
from fntools._define.signature.hidden import UNIONS, is_alias
from fntools._define.signature.reader import innermost
from fntools._define.signature.scope import Evaluated, Scope, Unresolved
from fntools._define.types.annotations import alias_value, split_metadata, type_key
from fntools._define.types.containers import flags, row_schema
from fntools._define.types.fields import Field, Record, annotated_fields, record_of
from fntools._define.types.metadata import description_in
from fntools._define.types.references import Definitions
from fntools._define.types.unions import choice, union
from fntools._schema.secrets import secrets_in, without_secret_defaults
from fntools._schema.shape import Shape
from fntools._schema.walk import Schema, transform
from fntools._support.compat import NO_DEFAULT, signature_of
from fntools._support.json_data import is_model
from fntools._values.iterator_kinds import is_query
from fntools._values.nested import conditions, hidden_names
from fntools.errors import DefinitionError

# A subclass comes before its base. A moment may lack the offset that the format "date-time" needs.
_SCALARS: tuple[tuple[Any, Schema], ...] = (
    (type(None), {"type": "null"}),
    (bool, {"type": "boolean"}),
    (int, {"type": "integer"}),
    (float, {"type": "number"}),
    (str | bytes | bytearray | memoryview | os.PathLike | decimal.Decimal, {"type": "string"}),
    (dt.datetime | dt.time | dt.timedelta, {"type": "string"}),
    (dt.date, {"type": "string", "format": "date"}),
    (uuid.UUID, {"type": "string", "format": "uuid"}),
)
_ARRAYS = (list, tuple, range, collections.deque, abc.Set, abc.Iterator, abc.AsyncIterable)
_ABSTRACT_ARRAYS = (abc.Iterable, abc.Collection, abc.Sequence, abc.MutableSequence)


def output_schema_of(annotation: Any, function: Any) -> Schema:
    """Describe the JSON text of a value of `function`. True stands for its return annotation.

    Raises:
        DefinitionError: There is no such annotation, or the type has no JSON form.
    """
    if annotation is True:
        annotation = _return_annotation(function)
    scope, describer = Scope(innermost(function), {}), _Describer()
    try:
        schema = describer.schema(_awaited(annotation, scope), scope)
    except DefinitionError as error:
        raise DefinitionError(
            f"the return type cannot be described: {error} "
            "Give output_schema= another type or a JSON Schema, or leave it out."
        ) from None
    return without_secret_defaults(describer.root(schema))


def _return_annotation(function: Any) -> Any:
    if isinstance(function, type):
        return function
    with contextlib.suppress(ValueError, TypeError):  # It has no signature.
        annotation = signature_of(function).return_annotation
        if annotation is not NO_DEFAULT:
            return annotation
    raise DefinitionError("output_schema=True needs a return annotation. Or give a type.")


def _awaited(annotation: Any, scope: Scope) -> Any:
    """Give the type of the result, if `annotation` is something to wait for."""
    bare = split_metadata(annotation, scope)[0]
    origin = get_origin(bare) or bare
    if isinstance(origin, type) and issubclass(origin, abc.Awaitable):
        arguments = get_args(bare)
        return _awaited(arguments[-1], scope) if arguments else Any
    return annotation


class _Describer(Definitions):
    """Describes the types of one result."""

    def schema(self, annotation: Any, scope: Scope) -> Schema:
        text = getattr(annotation, "__forward_arg__", annotation)
        if isinstance(text, str) and text.isidentifier():  # May be an alias that holds itself.
            meaning = scope.resolve(text)
            if get_origin(meaning):
                return self._once((text, id(meaning)), text, lambda: self.schema(meaning, scope))
        annotation, extras = split_metadata(annotation, scope)
        schema, description = self._without_metadata(annotation, scope), description_in(extras)
        return {**schema, "description": description} if description else schema

    def _once(self, key: Any, name: str, describe: abc.Callable[[], Schema]) -> Schema:
        return self.named(key, name, lambda: Shape(describe(), Any)).schema

    def _without_metadata(self, annotation: Any, scope: Scope) -> Schema:
        if annotation is None:
            annotation = type(None)
        elif annotation is typing.LiteralString:
            annotation = str
        origin, arguments = get_origin(annotation) or annotation, get_args(annotation)
        if isinstance(annotation, Unresolved):
            raise DefinitionError(f"{annotation.reason}.")
        if origin in (Any, object, msgspec.Raw):
            return {}
        if origin is Literal:
            return choice(arguments, by_name=False).schema
        if origin in UNIONS:
            members = [each for each in arguments if each is not msgspec.UnsetType]
            return union([Shape(self.schema(each, scope), Any) for each in members]).schema
        if is_alias(origin):
            value, inner = alias_value(annotation, scope)
            return self._once(
                type_key(annotation), origin.__name__, lambda: self.schema(value, inner)
            )
        if not isinstance(origin, type):
            raise DefinitionError(f"{annotation!r} has no JSON form.")
        describe = functools.partial(self._class, annotation, origin, scope)
        if origin.__module__ in ("builtins", "collections", "collections.abc"):
            return describe()
        return self._once(type_key(annotation), origin.__name__, describe)

    def _class(self, annotation: Any, cls: Any, scope: Scope) -> Schema:
        arguments = get_args(annotation)
        if issubclass(cls, enum.Flag):
            return flags(cls).schema
        if issubclass(cls, enum.Enum):
            return choice(list(cls), by_name=False).schema
        if is_model(cls):
            return pydantic_schema(cls, self)
        if dataclasses.is_dataclass(cls) or hasattr(cls, "__attrs_attrs__"):
            return self._record(cls, _attributes(annotation, cls, scope.evaluated))
        record = record_of(annotation, scope.evaluated)
        if record is not None:
            return self._record(cls, record)
        for kinds, schema in _SCALARS:
            if issubclass(cls, kinds):
                return dict(schema)
        if issubclass(cls, abc.Mapping):
            values = self.schema(arguments[1], scope) if len(arguments) == 2 else {}
            if not values:
                return {"type": "object"}
            return {"type": "object", "additionalProperties": values}
        if cls is tuple and arguments and arguments[-1] is not ...:
            return row_schema([self.schema(each, scope) for each in arguments], len(arguments))
        if cls in _ABSTRACT_ARRAYS or issubclass(cls, _ARRAYS) or is_query(cls):
            item = arguments[0] if arguments else Any
            return {"type": "array", "items": self.schema(item, scope)}
        if cls.__module__.startswith("pydantic"):  # A URL or a secret is written by its `str`.
            return {"type": "string"}
        raise DefinitionError(f"{cls.__qualname__} has no JSON form.")

    def _record(self, cls: type, record: Record) -> Schema:
        docstring, properties = read_class_docstring(cls), {}
        for field in record.fields:
            try:
                properties[field.key] = self.schema(field.annotation, field.scope)
            except DefinitionError as error:
                raise DefinitionError(f"field {cls.__name__}.{field.name}: {error}") from None
            description = docstring.parameters.get(field.name)
            if description:
                properties[field.key] = {"description": description, **properties[field.key]}
        required = [field.key for field in record.fields if not _may_be_missing(field, cls)]
        if record.as_array:
            return row_schema(list(properties.values()), len(required))
        schema: Schema = {"type": "object", "properties": properties}
        if required:
            schema["required"] = required
        if docstring.description:
            schema["description"] = docstring.description
        return schema


def _attributes(annotation: Any, cls: Any, evaluated: Evaluated) -> Record:
    """List what is written of a dataclass or an attrs class, which `__init__` may not take."""
    annotated = annotated_fields(annotation, evaluated)
    fields = []
    declared = dataclasses.fields(cls) if dataclasses.is_dataclass(cls) else cls.__attrs_attrs__
    for each in declared:
        field = annotated.get(each.name) or Field(each.name, each.name, Any, Scope(cls, evaluated))
        if each.name not in hidden_names(cls):
            fields.append(replace(field, omissible=not each.init or each.name in conditions(cls)))
    return Record(fields, None)


def _may_be_missing(field: Field, cls: type) -> bool:
    """Tell whether the text of a `cls` may lack `field`."""
    members = get_args(split_metadata(field.annotation, field.scope)[0])
    if field.omissible or field.default is msgspec.UNSET or msgspec.UnsetType in members:
        return True
    omits_defaults = issubclass(cls, msgspec.Struct) and cls.__struct_config__.omit_defaults
    return omits_defaults and field.has_default()


def pydantic_schema(model: Any, definitions: Definitions) -> Schema:
    """Describe `model_dump(mode="json")`, and add what that refers to to `definitions`."""
    import pydantic
    from pydantic.json_schema import GenerateJsonSchema

    class AsDumped(GenerateJsonSchema):
        def model_schema(self, schema: Any) -> Any:
            """Use aliases where each model's own configuration says so, as a dump does."""
            if schema.get("root_model") and hidden_names(schema["cls"]) & {"root"}:
                return {"type": "null"}
            outer = self.by_alias
            self.by_alias = schema["cls"].model_config.get("serialize_by_alias", False)
            try:
                return super().model_schema(_without_fields(schema, hidden_names(schema["cls"])))
            finally:
                self.by_alias = outer

        def dataclass_schema(self, schema: Any) -> Any:
            return super().dataclass_schema(_without_fields(schema, hidden_names(schema["cls"])))

        def model_fields_schema(self, schema: Any) -> Any:
            """Judge a default by its field's own name too, which an alias would hide."""
            described = super().model_fields_schema(schema)
            for name, field in schema["fields"].items():
                aliased = described.get("properties", {}).get(field.get("serialization_alias"), {})
                if secrets_in(aliased.get("default"), name, aliased, described):
                    del aliased["default"]
            return described

        def enum_schema(self, schema: Any) -> Any:
            is_flag = issubclass(schema["cls"], enum.Flag)
            return flags(schema["cls"]).schema if is_flag else super().enum_schema(schema)

    try:
        schema = model.model_json_schema(
            by_alias=False, mode="serialization", schema_generator=AsDumped
        )
    except pydantic.PydanticUserError as error:
        reason = str(error).partition("\n")[0]
        raise DefinitionError(f"{model.__name__} has no JSON form. {reason}.") from None
    return definitions.adopt(transform(schema, _as_written))


def _without_fields(schema: Any, hidden: frozenset[str]) -> Any:
    """Copy pydantic's core schema of a record without the `hidden` fields."""
    if not hidden:
        return schema
    if schema["type"] == "model-fields":
        fields: Any = {name: each for name, each in schema["fields"].items() if name not in hidden}
    elif schema["type"] == "dataclass-args":
        fields = [each for each in schema["fields"] if each["name"] not in hidden]
    elif "schema" in schema and not schema.get("root_model"):  # The record, or a validator of it.
        return {**schema, "schema": _without_fields(schema["schema"], hidden)}
    else:
        return schema
    computed = schema.get("computed_fields", ())
    computed = [each for each in computed if each["property_name"] not in hidden]
    return {**schema, "fields": fields, "computed_fields": computed}


def _as_written(schema: Schema) -> Schema:
    schema.pop("title", None)
    if schema.get("format") in ("date-time", "time", "path"):  # A client may demand an offset.
        del schema["format"]
    if schema.get("additionalProperties") is False:  # A field may skip the schema and be written.
        del schema["additionalProperties"]
    return schema
