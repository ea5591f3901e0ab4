"""Compiling an annotation into a `Shape`: its JSON Schema, and the way to decode it."""

from __future__ import annotations

import collections
import enum
import os
import typing
from collections import abc
from collections.abc import Mapping
from typing import Annotated, Any, Literal, get_args, get_origin

import msgspec
from msgspec.structs import replace

from fntools._define.signature.docstrings import read_class_docstring
from fntools._define.signature.hidden import UNIONS, is_alias, is_injected
from fntools._define.signature.scope import Evaluated, Scope, Unresolved
from fntools._define.types import constraints, containers
from fntools._define.types.annotations import (
    Unsendable,
    alias_value,
    is_optional,
    no_json_form,
    split_metadata,
    supplied_by_application,
    type_key,
)
from fntools._define.types.fields import Field, Record, record_of
from fntools._define.types.left_out import LeftOutFields
from fntools._define.types.metadata import (
    description_in,
    expects_json_data,
    read_metadata,
    refuse_injected,
)
from fntools._define.types.mirror import mirror
from fntools._define.types.references import Definitions
from fntools._define.types.unions import choice, union
from fntools._schema.shape import UNBOUNDED, Shape
from fntools.errors import DefinitionError

ANY = Shape({}, Any, None, UNBOUNDED)
_STRING = Shape({"type": "string"}, str)
_NULL = Shape({"type": "null"}, None)
_SIMPLE: dict[Any, Shape] = {
    str: _STRING,
    int: Shape({"type": "integer"}, int),
    float: Shape({"type": "number"}, float),
    bool: Shape({"type": "boolean"}, bool),
    None: _NULL,
    type(None): _NULL,
    Any: ANY,
    object: ANY,
    typing.LiteralString: _STRING,
    abc.Hashable: Shape(
        {"type": ["string", "number", "boolean", "null"]}, str | int | float | bool | None
    ),
    msgspec.Raw: Shape({}, msgspec.Raw, None, UNBOUNDED),
}
_SEQUENCES: dict[Any, Any] = {
    **dict.fromkeys((list, abc.Sequence, abc.MutableSequence, abc.Collection, abc.Iterable), list),
    **dict.fromkeys((set, abc.Set, abc.MutableSet), set),
    **{kind: kind for kind in (frozenset, tuple, collections.deque)},
}
MAPPINGS: dict[Any, Any] = {
    **dict.fromkeys((dict, abc.Mapping, abc.MutableMapping), dict),
    collections.OrderedDict: collections.OrderedDict,
}


class Compiler:
    """Compiles the annotations of one tool.

    Args:
        evaluated: The postponed annotations that have been evaluated so far.
        has_user_schema: Whether a given schema checks the values, so that an annotation that
            cannot be resolved can stand for any value.
    """

    def __init__(self, evaluated: Evaluated, *, has_user_schema: bool = False) -> None:
        self._evaluated = evaluated
        self._has_user_schema = has_user_schema
        self._definitions = Definitions()
        self.left_out = LeftOutFields()
        self._aliases: dict[Any, tuple[Any, Scope]] = {}
        """The value of each annotated alias. With one scope, its members are compiled once."""
        self._kept_alive: list[Any] = []
        """The annotations whose ids are in the keys of `_definitions`."""
        self.outer_names = ""
        """The names of the fields that are being compiled. They may make a default secret."""

    def root(self, shape: Shape) -> Shape:
        """Make `shape` the root of a schema: spelt out, and with the definitions that it needs."""
        return replace(shape, schema=self._definitions.root(shape.schema))

    def shape(self, annotation: Any, scope: Scope) -> Shape:
        """Compile `annotation`. A generic type or a union that is used twice is compiled once."""
        if type(annotation) is type:
            return _SIMPLE.get(annotation) or self._without_metadata(annotation, scope)
        if not get_args(annotation):
            return self._compile(annotation, scope)
        self._kept_alive.append(annotation)
        key = id(annotation), scope
        return self._definitions.unnamed(key, lambda: self._compile(annotation, scope))

    def _compile(self, annotation: Any, scope: Scope) -> Shape:
        text = getattr(annotation, "__forward_arg__", annotation)
        if isinstance(text, str) and text.isidentifier():  # May be an alias that holds itself.
            meaning = scope.resolve(text)
            if get_origin(meaning):
                return self._definitions.named(
                    (text, id(meaning)), text, lambda: self.shape(meaning, scope)
                )
        annotation, extras = split_metadata(annotation, scope)
        refuse_injected(extras)
        if self._has_user_schema:
            extras = [each for each in extras if not isinstance(each, Unresolved)]
        if extras and is_alias(get_origin(annotation) or annotation):
            key = type_key(annotation), scope.pydantic
            value, inner = self._aliases.setdefault(key, alias_value(annotation, scope))
            if get_origin(value) in UNIONS:  # Constraints must reach its members.
                annotation, scope = value, inner
        if get_origin(annotation) in UNIONS:
            members = self._sendable_members(annotation, scope)
        else:
            members = [self._without_metadata(annotation, scope)]
        return self.annotate(members, annotation, extras, scope) if extras else union(members)

    def _sendable_members(self, annotation: Any, scope: Scope) -> list[Shape]:
        """Compile the members of a union that can be sent. None alone does not make it sendable."""
        members, refusal = [], None
        for member in get_args(annotation):
            try:
                if member is not msgspec.UnsetType:
                    members.append(self.shape(member, scope))
            except Unsendable as error:
                refusal = refusal or error
        if refusal and all(member.decoded_type is None for member in members):
            raise refusal
        return members

    def annotate(
        self, members: list[Shape], annotation: Any, extras: list[Any], scope: Scope
    ) -> Shape:
        """Join `members` into one shape, with the constraints and validators in `extras`."""
        metadata = read_metadata(extras)
        if any(type(each).__name__ == "Json" for each in metadata.validators):
            members = [self._json_text(union(members))]
        if metadata.limits or metadata.checks:
            from fntools._define.types.limits import constrain

            members = constrain(members, metadata)
        shape = union(members)
        if any(map(expects_json_data, metadata.validators)):
            shape = constraints.as_json_data(shape)
        if metadata.validators and not scope.pydantic:
            adapter = constraints.pydantic_adapter(Annotated[(annotation, *metadata.validators)])
            shape = constraints.with_conversion(shape, adapter.validate_python)
        return constraints.with_enforced_keywords(shape, metadata.keywords)

    def _json_text(self, content: Shape) -> Shape:
        """Compile pydantic's `Json[T]`. It travels as text, which pydantic itself decodes."""
        left_out, decode = self.left_out, content.decoder()

        def check(text: str) -> str:
            if left_out.named_in(text):  # pydantic would take that key, and `content` does not.
                decode(text)
            return text

        return constraints.with_conversion(_STRING, check)

    def _without_metadata(self, annotation: Any, scope: Scope) -> Shape:
        origin, arguments = get_origin(annotation) or annotation, get_args(annotation)
        if isinstance(annotation, Unresolved):
            if self._has_user_schema:
                return ANY
            raise annotation.error()
        if is_injected(origin):
            raise supplied_by_application(origin)
        if getattr(annotation, "__unpacked__", False):
            raise Unsendable("a tuple of fixed and repeated items is not supported. Use a record.")
        if origin is Literal:
            return choice(arguments)
        if is_alias(origin):
            if origin.__name__ == "JsonValue" and origin.__module__.startswith("pydantic"):
                return ANY
            value, inner = alias_value(annotation, scope)
            return self._definitions.named(
                type_key(annotation), origin.__name__, lambda: self.shape(value, inner)
            )
        if not isinstance(origin, type) and annotation not in (None, typing.LiteralString):
            raise no_json_form(annotation)
        if origin in _SIMPLE:
            return _SIMPLE[origin]
        is_subscripted = hasattr(annotation, "__args__")
        if origin is tuple and is_subscripted and ... not in arguments:
            return containers.fixed_tuple([self.shape(each, scope) for each in arguments])
        if origin in _SEQUENCES:
            return self._sequence(arguments[0] if arguments else Any, _SEQUENCES[origin], scope)
        if origin in MAPPINGS:
            key, value = (*arguments, Any, Any)[:2]
            keys, values = self._key(key, scope), self.shape(value, scope)
            return containers.mapping(keys, values, MAPPINGS[origin])
        return self._definitions.named(
            type_key(annotation), origin.__name__, lambda: self._class(annotation, origin)
        )

    def _sequence(self, item: Any, kind: Any, scope: Scope) -> Shape:
        bare = split_metadata(item, scope)[0]
        if kind in (set, frozenset) and (get_origin(bare) or bare).__hash__ is None:
            raise Unsendable("a set cannot hold unhashable items. Use a list.")
        return containers.sequence(self.shape(item, scope), kind)

    def _key(self, annotation: Any, scope: Scope) -> Shape:
        """Compile the key of a mapping. That cannot be an array, so a flag is one member there."""
        cls = split_metadata(annotation, scope)[0]
        is_flag = isinstance(cls, type) and issubclass(cls, enum.Flag)
        return choice(list(cls)) if is_flag else self.shape(annotation, scope)

    def _class(self, annotation: Any, cls: Any) -> Shape:
        if issubclass(cls, enum.Enum):
            shape = containers.flags(cls) if issubclass(cls, enum.Flag) else choice(list(cls))
            return _with_description(shape, read_class_docstring(cls).description)
        record = record_of(annotation, self._evaluated)
        if record is None:
            return _scalar(annotation, cls)
        if getattr(cls, "__pydantic_root_model__", False):
            return constraints.with_conversion(self.field(record.fields[0], {}), cls.model_validate)
        return self.documented_record(cls, record, {})

    def documented_record(
        self, cls: type, record: Record, descriptions: Mapping[str, str]
    ) -> Shape:
        """Compile the record `cls`, with descriptions from its docstring and those of its bases."""
        docstring = read_class_docstring(cls)
        shape = self.record(cls.__name__, record, {**docstring.parameters, **descriptions})
        for field in record.fields:
            if not (record.as_array or field.withheld or field.key in shape.schema["properties"]):
                self.left_out.fields.append((cls, field))
        return _with_description(shape, docstring.description)

    def record(self, name: str, record: Record, descriptions: Mapping[str, str]) -> Shape:
        """Compile a record. A field that has a default and cannot be sent is left out."""
        fields, shapes = [], []
        for field in record.fields:
            try:
                shapes.append(_NULL if field.withheld else self.field(field, descriptions))
            except Unsendable:
                if record.as_array or not field.has_default():
                    raise
                shapes.append(_NULL)
                field = replace(field, withheld=True)
            may_get_default = not (record.as_array or field.has_default())
            if may_get_default and is_optional(field.annotation, field.scope):
                field = replace(field, default=None, implied=True)
            if self.outer_names:
                field = replace(field, outer_names=self.outer_names)
            fields.append(field)
        return mirror(name, replace(record, fields=fields), shapes)

    def field(self, field: Field, descriptions: Mapping[str, str]) -> Shape:
        """Compile a field with its description, and name the field in any error."""
        outer_names = self.outer_names
        self.outer_names = f"{outer_names} {field.name} {field.key}"
        try:
            shape = self.shape(field.annotation, field.scope)
        except DefinitionError as error:
            raise type(error)(_message_with_place(error, field)) from None
        finally:
            self.outer_names = outer_names
        description = descriptions.get(field.name) or descriptions.get(field.key)
        if description and not _has_own_description(field):
            return constraints.with_enforced_keywords(shape, {"description": description})
        return shape


def _message_with_place(error: DefinitionError, field: Field) -> str:
    """Word `error` with its place. For a parameter, add what to do if the function is another's."""
    owner, name = field.scope.owner, field.name
    if isinstance(owner, type):
        return f"field {owner.__name__}.{name}: {error}"
    return (
        f"parameter {name!r}: {error} If you cannot edit the function, fill the parameter in with "
        f"functools.partial(fn, {name}=...), or wrap it in a function that takes JSON types."
    )


def _has_own_description(field: Field) -> bool:
    annotation, extras = split_metadata(field.annotation, field.scope)
    if get_origin(annotation) in UNIONS:
        for member in get_args(annotation):
            extras = split_metadata(member, field.scope)[1] + extras
    return description_in(extras) is not None


def _with_description(shape: Shape, description: str) -> Shape:
    text = f"{description} {shape.schema.get('description', '')}".strip()
    return constraints.with_keywords(shape, {"description": text}) if text else shape


def _scalar(annotation: Any, cls: type) -> Shape:
    """Compile a class that is no record, container or enum."""
    from fntools._schema.formats import formats

    if hasattr(cls, "__get_pydantic_core_schema__"):
        return constraints.pydantic_type(annotation)
    if issubclass(cls, os.PathLike):
        import pathlib

        # An empty string would quietly become the working directory.
        named = constraints.with_check(_STRING, bool, "must not be empty")
        return constraints.with_conversion(named, pathlib.Path if cls is os.PathLike else cls)
    if cls in (bytes, bytearray, memoryview):
        return Shape({"type": "string", "contentEncoding": "base64"}, cls)
    for name, (kind, check) in formats().items():
        if cls is kind:
            types = ["number", "string"] if name == "decimal" else "string"
            return Shape({"type": types, "format": name}, cls, check)
    for base in (str, int, float):
        if issubclass(cls, base):
            return constraints.with_conversion(_SIMPLE[base], cls)
    raise no_json_form(annotation)
