"""`Hidden[T]`: a parameter that the model neither sees nor sets."""

import types
import typing
from typing import Annotated, Any, TypeAlias, TypeVar

from fntools._define.signature.scope import Scope

_T = TypeVar("_T")


class HiddenMark:
    """The metadata that `Hidden` puts on a type."""


Hidden: TypeAlias = Annotated[_T, HiddenMark]
"""Marks a parameter whose value comes from `bind`, the call's `context`, or its default."""

UNIONS = (typing.Union, types.UnionType)


def is_alias(value: Any) -> bool:
    """Whether `value` was made by a `type` statement, or by its backport."""
    return type(value).__name__ == "TypeAliasType"


def is_hidden(annotation: Any, scope: Scope, depth: int = 0) -> bool:
    annotation = scope.resolve(annotation)
    origin, inner = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is Annotated:
        if any(mark is HiddenMark for mark in inner[1:]):
            return True
        inner = inner[:1]
    elif is_alias(origin or annotation):
        inner = ((origin or annotation).__value__,)
    elif origin not in UNIONS:
        return False
    return depth < 10 and any(is_hidden(member, scope, depth + 1) for member in inner)
