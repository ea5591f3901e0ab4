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


class HiddenDefault:
    """The base of a default that hides its parameter, and that stays its default."""


UNIONS = (typing.Union, types.UnionType)

_INJECTED = {
    "RunContextWrapper": ("agents",),
    "RunContext": ("pydantic_ai",),
    "InjectedToolArg": ("langchain_core",),
    "_DirectlyInjectedToolArg": ("langchain_core",),
    "RunnableConfig": ("langchain_core",),
    "ToolRuntime": ("langchain", "langgraph"),
    "Runtime": ("langgraph",),
    "Context": ("mcp", "fastmcp"),
    "ServerRequestContext": ("mcp",),
    "Resolve": ("mcp",),
    "Depends": ("fastapi",),
}
"""The classes by which frameworks know a parameter that they fill in, and their packages."""


def is_injected(marker: Any) -> bool:
    """Tell whether this class or instance asks a framework, and not the model, for a value."""
    if isinstance(marker, HiddenDefault):
        return True
    for cls in (marker if isinstance(marker, type) else type(marker)).__mro__:
        if cls.__name__ in _INJECTED and cls.__module__.split(".")[0] in _INJECTED[cls.__name__]:
            return True
    return False


def skips_schema(marker: Any) -> bool:
    """Tell whether `marker` is pydantic's `SkipJsonSchema`, or its `WithJsonSchema(None)`."""
    if type(marker).__name__ == "WithJsonSchema":
        return marker.json_schema is None and marker.mode != "serialization"
    return (marker if isinstance(marker, type) else type(marker)).__name__ == "SkipJsonSchema"


def is_alias(value: Any) -> bool:
    """Tell whether `value` was made by a `type` statement, or by its backport."""
    return type(value).__name__ == "TypeAliasType"


def is_hidden(annotation: Any, scope: Scope, depth: int = 0) -> bool:
    """Tell whether a parameter with this annotation gets its value from the application."""
    if type(annotation) is type:
        return is_injected(annotation)
    annotation = scope.resolve(annotation)
    origin, inner = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is Annotated:
        is_marked = any(mark is HiddenMark or is_injected(mark) for mark in inner[1:])
        # On a member of a union, skipping the schema only takes that member out of it.
        if is_marked or (depth == 0 and any(map(skips_schema, inner[1:]))):
            return True
        inner = inner[:1]
    elif is_alias(origin or annotation):
        inner = ((origin or annotation).__value__,)
    elif origin not in UNIONS:
        return is_injected(origin or annotation)
    return depth < 10 and any(is_hidden(member, scope, depth + 1) for member in inner)
