"""Taking an annotation apart: its metadata, its aliases and its members; or refusing it."""

from __future__ import annotations

import dataclasses
import typing
from typing import Annotated, Any, TypeVar, get_args, get_origin

from fntools._define.signature.hidden import MAX_ALIAS_DEPTH, UNIONS, is_alias
from fntools._define.signature.scope import Scope
from fntools.errors import DefinitionError

_QUALIFIERS = ("Final", "Required", "NotRequired", "ReadOnly")


def special_form(annotation: Any) -> str | None:
    """Name the form of typing, or of its backport, that is around a type, such as "Required"."""
    return getattr(get_origin(annotation), "_name", None)


def split_metadata(annotation: Any, scope: Scope) -> tuple[Any, list[Any]]:
    """Split `annotation` into its type and the metadata that `Annotated` put around that."""
    metadata: list[Any] = []
    while type(annotation) is not type:
        annotation = scope.resolve(annotation)
        if get_origin(annotation) is Annotated:
            annotation, *more = get_args(annotation)
            metadata = more + metadata
        elif special_form(annotation) in _QUALIFIERS:
            annotation = get_args(annotation)[0]
        elif isinstance(annotation, dataclasses.InitVar):
            annotation = annotation.type
        elif isinstance(annotation, typing.NewType):
            annotation = annotation.__supertype__
        elif isinstance(annotation, TypeVar):
            choices = annotation.__constraints__ or (annotation.__bound__ or Any,)
            annotation = typing.Union[choices]  # noqa: UP007
        else:
            break
    return annotation, metadata


def alias_value(annotation: Any, scope: Scope) -> tuple[Any, Scope]:
    """Give what a `type` alias stands for, and the scope in which to read that."""
    alias = get_origin(annotation) or annotation
    typevars = dict(zip(alias.__type_params__, get_args(annotation), strict=False))
    return alias.__value__, Scope(alias, scope.evaluated, typevars, pydantic=scope.pydantic)


def is_optional(annotation: Any, scope: Scope, depth: int = 0) -> bool:
    """Tell whether `annotation` is written `X | None`."""
    annotation = split_metadata(annotation, scope)[0]
    if depth >= MAX_ALIAS_DEPTH:
        return False
    if is_alias(get_origin(annotation) or annotation):
        return is_optional(*alias_value(annotation, scope), depth + 1)
    if get_origin(annotation) not in UNIONS:
        return False
    members = get_args(annotation)
    return type(None) in members or any(is_optional(each, scope, depth + 1) for each in members)


def type_key(annotation: Any) -> Any:
    """Make a hashable key for a type, whose metadata may be unhashable."""
    arguments = get_args(annotation)
    if arguments:
        return get_origin(annotation), *map(type_key, arguments)
    if isinstance(annotation, type) or is_alias(annotation):
        return annotation
    return repr(annotation)


class Unsendable(DefinitionError):
    """A model cannot give a value of this type. A union or a default may get around that."""


def no_json_form(annotation: Any) -> Unsendable:
    """Make the error for a type that JSON cannot express."""
    name = annotation.__qualname__ if isinstance(annotation, type) else repr(annotation)
    return Unsendable(
        f"a model cannot send {name} as JSON. Use a JSON type or a record such as a dataclass, "
        "or mark the parameter Hidden[...] and supply it with bind() or context=."
    )


def supplied_by_application(marker: Any) -> Unsendable:
    """Make the error for a framework's marker or context class inside a record or container."""
    name = marker.__name__ if isinstance(marker, type) else type(marker).__name__
    return Unsendable(
        f"{name} says that the model must not set this value. Give it a default, or make it a "
        "parameter of its own, mark that Hidden[...] and supply it with bind() or context=."
    )
