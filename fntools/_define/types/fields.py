"""The fields of each kind of record: Structs, dataclasses, attrs, TypedDicts and pydantic."""

from __future__ import annotations

import dataclasses
import sys
import typing
from collections import ChainMap
from collections.abc import Callable, Collection
from typing import Annotated, Any, Literal

import msgspec
from msgspec.structs import replace

from fntools._define.signature.hidden import is_field_info, is_marker, reasons_to_hide
from fntools._define.signature.scope import Evaluated, Scope
from fntools._define.types.annotations import special_form, split_metadata
from fntools._define.types.metadata import AsSent
from fntools._support.compat import NO_DEFAULT, own_annotations, signature_of, struct_fields
from fntools.errors import DefinitionError

_STRING_SETTINGS = ("str_to_lower", "str_to_upper", "str_strip_whitespace")


class Field(msgspec.Struct, frozen=True):
    """A field of a record, or a parameter of a function."""

    name: str
    key: str
    """Its name in JSON."""
    annotation: Any
    scope: Scope
    default: Any = NO_DEFAULT
    factory: Callable[[], Any] | None = None
    omissible: bool = False
    """Whether the constructor applies the default, so that an omitted value is not passed."""
    implied: bool = False
    """Whether its default is None only because it is written `X | None`."""
    withheld: bool = False
    """Whether the model neither sees nor sets the field, which then always has its default."""
    has_validator: bool = False
    """Whether its class has a validator or a setting that may treat a sent value differently."""
    outer_names: str = ""
    """The names of the fields that its record stands under."""

    def has_default(self) -> bool:
        return self.default is not NO_DEFAULT or self.factory is not None or self.omissible


class Record(msgspec.Struct, frozen=True):
    """A type with named fields, whichever library it comes from."""

    fields: list[Field]
    make: Callable[..., Any] | None
    """Takes the values in order. None keeps the decoded Struct itself."""
    as_array: bool = False
    struct: type | None = None
    """The Struct class whose fields these are, if they are unchanged."""


def is_typed_dict(cls: Any) -> bool:
    return isinstance(cls, type) and issubclass(cls, dict) and hasattr(cls, "__required_keys__")


def record_of(annotation: Any, evaluated: Evaluated) -> Record | None:
    """Read the fields of `annotation`, or give None if it is no record."""
    cls = typing.get_origin(annotation) or annotation
    if not isinstance(cls, type):
        return None
    if hasattr(cls, "__pydantic_fields__"):
        return _pydantic_record(cls, evaluated)
    for recognises, read in _KINDS:
        if recognises(cls):
            return read(cls, annotated_fields(annotation, evaluated))
    return None


def object_record(annotation: Any, scope: Scope) -> Record | None:
    """Read the fields of `annotation`, if it is a record that is sent as a JSON object."""
    bare = split_metadata(annotation, scope)[0]
    record = record_of(bare, scope.evaluated)
    if record is None or record.as_array or getattr(bare, "__pydantic_root_model__", False):
        return None
    return record


def annotated_fields(annotation: Any, evaluated: Evaluated) -> dict[str, Field]:
    """Make a field of each annotation of a class and its bases, in the scope that wrote it."""
    cls = typing.get_origin(annotation) or annotation
    typevars = dict(
        zip(getattr(cls, "__parameters__", ()), typing.get_args(annotation), strict=False)
    )
    scope = Scope(cls, evaluated, typevars)
    fields: dict[str, Field] = {}
    for base in reversed(vars(cls).get("__orig_bases__", cls.__bases__)):
        origin = typing.get_origin(base) or base
        if isinstance(origin, type) and origin not in (object, typing.Generic, typing.Protocol):
            fields |= annotated_fields(scope.resolve(base), evaluated)
    for name, written in own_annotations(cls).items():
        # A TypedDict repeats the annotations of its bases, and may not name those bases.
        module = getattr(written, "__forward_module__", None) or cls.__module__
        if name in fields and is_typed_dict(cls) and written == fields[name].annotation:
            continue
        is_elsewhere = module != cls.__module__ and module in sys.modules
        where = Scope(sys.modules[module], {}, typevars) if is_elsewhere else scope
        fields[name] = Field(name, name, written, where)
    return fields


def _by_keyword(make: Callable[..., Any], names: Collection[str]) -> Callable[..., Any]:
    """Wrap a constructor that takes keywords, and that gets none for an omitted field."""

    def construct(*values: Any) -> Any:
        pairs = zip(names, values, strict=True)
        return make(**{name: value for name, value in pairs if value is not msgspec.UNSET})

    return construct


def with_field_info(field: Field, info: Any) -> Field:
    """Give `field` the default and the alias that pydantic's `Field(...)` states."""
    alias = info.validation_alias or info.alias or field.key
    keys = [each for each in getattr(alias, "choices", [alias]) if isinstance(each, str)]
    if not keys:
        raise DefinitionError(f"{field.name!r} has an AliasPath. Give it a plain alias.")
    field = replace(field, key=keys[0])
    if info.default_factory is not None:
        return replace(field, factory=info.default_factory)
    if info.is_required():
        return field
    is_mutable = type(info.default).__hash__ is None  # Then pydantic gives each call a copy.
    return replace(field, default=info.default, factory=info.get_default if is_mutable else None)


def with_default(field: Field, default: Any) -> Field:
    """Give `field` a default, which may also be a marker of pydantic or of a framework."""
    if is_marker(default):
        return replace(field, annotation=Annotated[Any, default])
    if not is_field_info(default):
        return replace(field, default=default)
    annotation: Any = Annotated[(field.scope.resolve(field.annotation), default)]
    return with_field_info(replace(field, annotation=annotation), default)


def _struct_record(cls: Any, annotated: dict[str, Field]) -> Record:
    names, config = cls.__struct_fields__, cls.__struct_config__
    fields = []
    for name, declared in struct_fields(cls).items():
        factory = declared.get("default_factory")
        field = replace(annotated[name], key=declared["name"], factory=factory)
        fields.append(with_default(field, declared.get("default", NO_DEFAULT)))
    make = cls if cls.__match_args__ == names else _by_keyword(cls, names)
    if config.tag is None:
        return Record(fields, make, config.array_like, cls)
    tag = Field(config.tag_field, config.tag_field, Literal[config.tag], Scope(cls, {}))
    return Record([tag, *fields], lambda _tag, *values: make(*values), config.array_like, cls)


def _constructor_record(cls: Any, annotated: dict[str, Field]) -> Record:
    """Read a dataclass, an attrs class or a NamedTuple from its constructor's signature."""
    factories = {
        name: field.default_factory
        for name, field in getattr(cls, "__dataclass_fields__", {}).items()
        if field.default_factory is not dataclasses.MISSING
    }
    attributes = {each.alias: each for each in getattr(cls, "__attrs_attrs__", ())}
    parameters = signature_of(cls).parameters
    fields = []
    for name, parameter in parameters.items():
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            continue
        attribute = attributes.get(name)
        written = Any if parameter.annotation is NO_DEFAULT else parameter.annotation
        field = annotated.get(attribute.name if attribute else name)
        field = field or Field(name, name, written, Scope(cls, {}))
        field = replace(field, name=name, key=name)
        if name in factories:
            field = replace(field, factory=factories[name])
        elif attribute and hasattr(attribute.default, "takes_self"):
            field = replace(field, omissible=True)
        else:
            field = with_default(field, parameter.default)
        fields.append(field)
    positional = all(each.kind <= each.POSITIONAL_OR_KEYWORD for each in parameters.values())
    if positional and not any(field.omissible for field in fields):
        return Record(fields, cls, as_array=issubclass(cls, tuple))
    return Record(fields, _by_keyword(cls, [field.name for field in fields]))


def _typed_dict_record(cls: Any, annotated: dict[str, Field]) -> Record:
    fields = []
    for name in own_annotations(cls):
        # `__required_keys__` cannot see into postponed annotations.
        field = annotated[name]
        inner = field.scope.resolve(field.annotation)
        while typing.get_origin(inner) is Annotated or special_form(inner) == "ReadOnly":
            inner = typing.get_args(inner)[0]
        form = special_form(inner)
        required = form == "Required" or (form != "NotRequired" and name in cls.__required_keys__)
        fields.append(replace(field, omissible=not required))
    return Record(fields, _by_keyword(dict, [field.name for field in fields]))


def _pydantic_record(cls: Any, evaluated: Evaluated) -> Record:
    scope = Scope(cls, evaluated, pydantic=True)
    is_model = hasattr(cls, "model_validate")
    if is_model and not cls.__pydantic_complete__:
        names: ChainMap[str, Any] = ChainMap(*map(dict, scope.namespaces()))
        cls.model_rebuild(raise_errors=False, _types_namespace=dict(names))
    config = cls.model_config if is_model else getattr(cls, "__pydantic_config__", {})
    validated, validated_early = _fields_with_validators(cls, config)
    # pydantic merges FastAPI's `Header()` into a field's settings, so only the annotation has it.
    written = annotated_fields(cls, evaluated) if "fastapi" in sys.modules else {}
    fields = []
    for name, info in cls.__pydantic_fields__.items():
        if info.init is False and not is_model:
            continue
        if is_marker(info.default):
            fields.append(with_default(Field(name, name, Any, scope), info.default))
            continue
        marks = [info, AsSent] if validated_early & {name, "*"} else [info]
        if name in written:
            reasons = reasons_to_hide(written[name].annotation, written[name].scope)
            marks += filter(is_field_info, reasons)
        annotation: Any = Annotated[(info.annotation, *marks)]
        field = with_field_info(Field(name, name, annotation, scope), info)
        has_validator = bool(validated & {name, "*"})
        fields.append(replace(field, omissible=not info.is_required(), has_validator=has_validator))
    takes_aliases = config.get("validate_by_alias", True)
    keys = [field.key if takes_aliases else field.name for field in fields]
    make = (lambda **data: cls.model_validate(data)) if is_model else cls
    return Record(fields, _by_keyword(make, keys))


def _fields_with_validators(cls: Any, config: Any) -> tuple[set[str], set[str]]:
    """Name the fields that a pydantic class validates, and those that it validates undecoded.

    "*" stands for all fields.
    """
    decorators = cls.__pydantic_decorators__
    validated: set[str] = set()
    early: set[str] = set()
    for each in (*decorators.field_validators.values(), *decorators.model_validators.values()):
        names = getattr(each.info, "fields", ["*"])
        validated.update(names)
        if each.info.mode != "after":
            early.update(names)
    for each in (*decorators.validators.values(), *decorators.root_validators.values()):
        validated.update(getattr(each.info, "fields", ["*"]))
    if any(map(config.get, _STRING_SETTINGS)) or getattr(cls, "__pydantic_custom_init__", False):
        validated.add("*")
    return validated, early


_KINDS: list[tuple[Callable[[type], bool], Callable[[Any, dict[str, Field]], Record]]] = [
    (lambda cls: issubclass(cls, msgspec.Struct), _struct_record),
    (is_typed_dict, _typed_dict_record),
    (dataclasses.is_dataclass, _constructor_record),
    (lambda cls: hasattr(cls, "__attrs_attrs__"), _constructor_record),
    (lambda cls: issubclass(cls, tuple) and hasattr(cls, "_fields"), _constructor_record),
]
