"""From an annotation to its shape."""

from __future__ import annotations

import collections
import dataclasses
import enum
import os
import typing
from collections import abc
from collections.abc import Callable, Mapping
from itertools import islice
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin

import msgspec
from msgspec.structs import replace

from fntools._define.signature.docstrings import class_docstring, read_docstring
from fntools._define.signature.hidden import UNIONS, is_alias
from fntools._define.signature.scope import Evaluated, Scope, Unresolved
from fntools._define.types import constraints, containers
from fntools._define.types.fields import Field, Record, record_of
from fntools._define.types.metadata import read_metadata, wants_json
from fntools._define.types.mirror import mirror
from fntools._define.types.unions import choice, union
from fntools._schema.formats import formats
from fntools._schema.shape import UNBOUNDED, Shape
from fntools._schema.walk import Schema, descend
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
_QUALIFIERS = ("Final", "Required", "NotRequired", "ReadOnly")
_MAX_REPEATED = 200
"""How many subschemas a type may have and still be spelt out each time that it is used."""


def split_metadata(annotation: Any, scope: Scope) -> tuple[Any, list[Any]]:
    """The type within `annotation`, and the metadata that `Annotated` put around it."""
    metadata: list[Any] = []
    while True:
        annotation = scope.resolve(annotation)
        origin = get_origin(annotation)
        if origin is Annotated:
            annotation, *more = get_args(annotation)
            metadata = more + metadata
        elif getattr(origin, "_name", None) in _QUALIFIERS:
            annotation = get_args(annotation)[0]
        elif isinstance(annotation, dataclasses.InitVar):
            annotation = annotation.type
        elif isinstance(annotation, typing.NewType):
            annotation = annotation.__supertype__
        elif isinstance(annotation, TypeVar):
            limits = annotation.__constraints__
            annotation = annotation.__bound__ or (typing.Union[limits] if limits else Any)  # noqa: UP007
        else:
            return annotation, metadata


def _alias_value(annotation: Any, scope: Scope) -> tuple[Any, Scope]:
    alias = get_origin(annotation) or annotation
    typevars = dict(zip(alias.__type_params__, get_args(annotation), strict=False))
    return alias.__value__, Scope(alias, scope.evaluated, typevars, pydantic=scope.pydantic)


def _is_optional(annotation: Any, scope: Scope, depth: int = 0) -> bool:
    """Whether it is written `X | None`."""
    annotation = split_metadata(annotation, scope)[0]
    if is_alias(get_origin(annotation) or annotation) and depth < 10:
        return _is_optional(*_alias_value(annotation, scope), depth + 1)
    members = get_args(annotation) if get_origin(annotation) in UNIONS and depth < 10 else ()
    return any(m is type(None) or _is_optional(m, scope, depth + 1) for m in members)


class Compiler:
    """Compiles the annotations of one tool, and gathers the `$defs` of the recursive ones."""

    def __init__(self, evaluated: Evaluated) -> None:
        self._evaluated = evaluated
        self._done: dict[Any, Shape] = {}
        self._open: dict[Any, Callable[[], Shape]] = {}
        self._definitions: dict[str, Schema] = {}
        self._has_shared = False
        self._kept_alive: list[Any] = []
        """The objects whose ids are in the keys of `_done`."""

    def root(self, shape: Shape) -> Shape:
        """`shape` as the root of a schema: spelt out, and with the definitions that it needs."""
        name = shape.schema.get("$ref", "").rpartition("/")[2]
        schema = {**self._definitions.get(name, {}), **shape.schema}
        schema.pop("$ref", None)
        return replace(
            shape, schema=schema | ({"$defs": self._definitions} if self._definitions else {})
        )

    def shape(self, annotation: Any, scope: Scope) -> Shape:
        """Compile `annotation`. A generic type or a union that is used twice is compiled once."""
        if type(annotation) is type or not get_args(annotation):
            return self._compile(annotation, scope)
        key = id(annotation), id(scope)
        if key in self._done:
            return self._reuse(key, "Shared")
        self._kept_alive += annotation, scope
        self._done[key] = self._compile(annotation, scope)
        return self._done[key]

    def _compile(self, annotation: Any, scope: Scope) -> Shape:
        text = getattr(annotation, "__forward_arg__", annotation)
        if isinstance(text, str) and text.isidentifier():  # May be an alias that holds itself.
            meaning = scope.resolve(text)
            if get_origin(meaning):
                return self._named((text, id(meaning)), text, lambda: self.shape(meaning, scope))
        annotation, extras = split_metadata(annotation, scope)
        if extras and is_alias(get_origin(annotation) or annotation):
            value, inner = _alias_value(annotation, scope)
            if get_origin(value) in UNIONS:  # Constraints must reach its members.
                annotation, scope = value, inner
        if get_origin(annotation) in UNIONS:
            written = [each for each in get_args(annotation) if each is not msgspec.UnsetType]
            members = [self.shape(member, scope) for member in written]
        else:
            members = [self._bare(annotation, scope)]
        return self.annotate(members, annotation, extras, scope) if extras else union(members)

    def annotate(
        self, members: list[Shape], annotation: Any, extras: list[Any], scope: Scope
    ) -> Shape:
        metadata = read_metadata(extras)
        if any(type(each).__name__ == "Json" for each in metadata.validators):
            members = [_STRING]  # pydantic's `Json[T]` travels as text.
        shape = union(constraints.constrain(members, metadata))
        if scope.pydantic and any(map(wants_json, metadata.validators)):
            shape = constraints.as_sent(shape)
        if metadata.validators and not scope.pydantic:
            shape = constraints.validated(shape, annotation, metadata.validators)
        return constraints.enforced(shape, metadata.keywords)

    def _bare(self, annotation: Any, scope: Scope) -> Shape:
        origin, arguments = get_origin(annotation) or annotation, get_args(annotation)
        if isinstance(annotation, Unresolved):
            raise annotation.error()
        if type(origin).__hash__ is None:
            raise _unsupported(annotation)
        if getattr(annotation, "__unpacked__", False):
            raise DefinitionError(
                "a tuple of fixed and repeated items is not supported. Use a record."
            )
        if origin in _SIMPLE:
            return _SIMPLE[origin]
        if origin is Literal:
            return choice(arguments)
        if is_alias(origin):
            if origin.__name__ == "JsonValue" and origin.__module__.startswith("pydantic"):
                return ANY
            value, inner = _alias_value(annotation, scope)
            return self._named(_key(annotation), origin.__name__, lambda: self.shape(value, inner))
        if origin is tuple and hasattr(annotation, "__args__") and arguments[-1:] != (...,):
            return containers.fixed_tuple([self.shape(each, scope) for each in arguments])
        if origin in _SEQUENCES:
            item = split_metadata(arguments[0], scope)[0] if arguments else Any
            if (
                _SEQUENCES[origin] in (set, frozenset)
                and (get_origin(item) or item).__hash__ is None
            ):
                raise DefinitionError("a set cannot hold unhashable items. Use a list.")
            return containers.sequence(self.shape((*arguments, Any)[0], scope), _SEQUENCES[origin])
        if origin in MAPPINGS:
            key, value = (self.shape(each, scope) for each in (*arguments, Any, Any)[:2])
            return containers.mapping(key, value, MAPPINGS[origin])
        if not isinstance(origin, type):
            raise _unsupported(annotation)
        return self._named(
            _key(annotation), origin.__name__, lambda: self._class(annotation, origin)
        )

    def _class(self, annotation: Any, cls: Any) -> Shape:
        if issubclass(cls, enum.Enum):
            members = list(dict.fromkeys(cls.__members__.values()))
            return _described(choice(members), read_docstring(class_docstring(cls)).description)
        record = record_of(annotation, self._evaluated)
        if record is None:
            return _scalar(annotation, cls)
        if getattr(cls, "__pydantic_root_model__", False):
            return constraints.followed_by(self.field(record.fields[0], {}), cls.model_validate)
        return self.documented(cls, record, {})

    def documented(self, cls: type, record: Record, descriptions: Mapping[str, str]) -> Shape:
        """The shape of the record `cls`, described by its docstring and those of its bases."""
        docstrings = [read_docstring(class_docstring(base)) for base in _own_bases(cls)]
        for docstring in docstrings:
            descriptions = {**docstring.parameters, **descriptions}
        shape = self.record(cls.__name__, record, descriptions)
        return _described(shape, docstrings[0].description)

    def record(self, name: str, record: Record, descriptions: Mapping[str, str]) -> Shape:
        fields = record.fields
        shapes = [_NULL if field.fixed else self.field(field, descriptions) for field in fields]
        optional = [not f.fixed and _is_optional(f.annotation, f.scope) for f in fields]
        return mirror(name, record, shapes, optional)

    def field(self, field: Field, descriptions: Mapping[str, str]) -> Shape:
        try:
            shape = self.shape(field.annotation, field.scope)
        except DefinitionError as error:
            owner = field.scope.owner
            where = f"field {owner.__name__}.{field.name}" if isinstance(owner, type) else None
            raise DefinitionError(f"{where or f'parameter {field.name!r}'}: {error}") from None
        description = descriptions.get(field.name) or descriptions.get(field.key)
        if description and not _describes_itself(field):
            return constraints.enforced(shape, {"description": description})
        return shape

    def _named(self, key: Any, name: str, compile_it: Callable[[], Shape]) -> Shape:
        """Compile a type once. Where it is met inside itself, it becomes a reference."""
        if key in self._open:
            return self._open[key]()
        if key in self._done:
            return self._reuse(key, name)
        decoders: list[Callable[[Any], Any]] = []
        references: list[Shape] = []

        def refer() -> Shape:
            if not references:
                schema = self._define(name, {})
                references.append(Shape(schema, msgspec.Raw, lambda r: decoders[0](r), UNBOUNDED))
            return references[0]

        self._open[key] = refer
        shape = compile_it()
        del self._open[key]
        if references:
            decoders.append(shape.decoder())
            self._definitions[references[0].schema["$ref"].rpartition("/")[2]] = shape.schema
            shape = replace(shape, schema=references[0].schema)
        self._done[key] = shape
        # Once types are shared, spelling out even the first use would grow with the depth squared.
        return self._reuse(key, name) if self._has_shared else shape

    def _reuse(self, key: Any, name: str) -> Shape:
        """Give a compiled type again, as a reference if it is large.

        Types that each use the next one twice would otherwise double the schema with each level.
        """
        shape = self._done[key]
        if next(islice(descend(shape.schema), _MAX_REPEATED, None), None) is not None:
            self._has_shared = True
            reference = self._define(name, shape.schema)
            if "type" in shape.schema:  # It decides which constraints apply.
                reference["type"] = shape.schema["type"]
            self._done[key] = Shape(reference, msgspec.Raw, shape.decoder(), UNBOUNDED)
        return self._done[key]

    def _define(self, name: str, schema: Schema) -> Schema:
        """Put `schema` in `$defs` under a name that is still free, and give a reference to it."""
        if name in self._definitions:
            name = f"{name}{len(self._definitions) + 1}"
        self._definitions[name] = schema
        return {"$ref": f"#/$defs/{name}"}


def _key(annotation: Any) -> Any:
    """Make a hashable key for a type, whose metadata may be unhashable."""
    if arguments := get_args(annotation):
        return get_origin(annotation), *map(_key, arguments)
    return annotation if isinstance(annotation, type) or is_alias(annotation) else repr(annotation)


def _own_bases(cls: type) -> list[type]:
    libraries = ("builtins", "typing", "msgspec", "pydantic", "abc")
    return [cls, *(b for b in cls.__mro__[1:] if b.__module__.partition(".")[0] not in libraries)]


def _describes_itself(field: Field) -> bool:
    annotation, extras = split_metadata(field.annotation, field.scope)
    for member in get_args(annotation) if get_origin(annotation) in UNIONS else ():
        extras = split_metadata(member, field.scope)[1] + extras
    return bool(extras) and "description" in read_metadata(extras).keywords


def _described(shape: Shape, description: str) -> Shape:
    text = f"{description} {shape.schema.get('description', '')}".strip()
    return constraints.with_keywords(shape, {"description": text} if text else {})


def _scalar(annotation: Any, cls: type) -> Shape:
    if hasattr(cls, "__get_pydantic_core_schema__"):
        return constraints.pydantic_type(annotation)
    if issubclass(cls, os.PathLike):
        import pathlib

        # An empty string would quietly become the working directory.
        named = constraints.checked(_STRING, bool, "must not be empty")
        return constraints.followed_by(named, pathlib.Path if cls is os.PathLike else cls)
    if cls in (bytes, bytearray, memoryview):
        return Shape({"type": "string", "contentEncoding": "base64"}, cls)
    for name, (kind, check) in formats().items():
        if cls is kind:
            types = ["number", "string"] if name == "decimal" else "string"
            return Shape({"type": types, "format": name}, cls, check)
    for base in (str, int, float):
        if issubclass(cls, base):
            return constraints.followed_by(_SIMPLE[base], cls)
    raise _unsupported(annotation)


def _unsupported(annotation: Any) -> DefinitionError:
    name = annotation.__qualname__ if isinstance(annotation, type) else repr(annotation)
    return DefinitionError(
        f"a model cannot send {name} as JSON. Use a JSON type or a record such as a dataclass, "
        "or mark the parameter Hidden[...] and supply it with bind() or context=."
    )
