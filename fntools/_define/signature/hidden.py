"""`Hidden[T]`: a parameter that the model neither sees nor sets."""

import types
import typing
from collections.abc import Iterator
from typing import Annotated, Any, TypeAlias, TypeVar

from fntools._define.signature.scope import Scope
from fntools._support.compat import NO_DEFAULT

_T = TypeVar("_T")


class HiddenMark:
    """The metadata that `Hidden` puts on a type."""


Hidden: TypeAlias = Annotated[_T, HiddenMark]
"""Marks a parameter whose value comes from `bind`, the call's `context`, or its default."""


class HiddenDefault:
    """The base of a default that hides its parameter, and that stays its default."""


UNIONS = (typing.Union, types.UnionType)
MAX_ALIAS_DEPTH = 10
"""How far to follow an alias, which may hold itself."""

_INJECTED = {
    "RunContextWrapper": ("agents.",),
    "RunContext": ("pydantic_ai.", "agno."),
    "InjectedToolArg": ("langchain_core.",),
    "_DirectlyInjectedToolArg": ("langchain_core.",),
    "RunnableConfig": ("langchain_core.",),
    "ToolRuntime": ("langchain.", "langgraph."),
    "Runtime": ("langgraph.",),
    "Context": ("mcp.", "fastmcp."),
    "ServerRequestContext": ("mcp.",),
    "Resolve": ("mcp.",),
    "Dependency": ("uncalled_for.",),
    "_Provided": ("uncalled_for.",),
    "Header": ("fastapi.",),
    "Cookie": ("fastapi.",),
    "ToolContext": ("strands.", "google.adk."),
    "ReadonlyContext": ("google.adk.",),
}
"""The classes by which frameworks know a parameter that they fill in, and their packages."""


def _class_of(value: Any) -> type:
    return value if isinstance(value, type) else type(value)


def is_injected(value: Any) -> bool:
    """Tell whether this class or instance is one by which a framework knows what to fill in."""
    for cls in _class_of(value).__mro__:
        if cls.__name__ in _INJECTED and f"{cls.__module__}.".startswith(_INJECTED[cls.__name__]):
            return True
    return False


def is_marker(value: Any) -> bool:
    """Tell whether this default or metadata asks the application, and not the model, for a value.

    Many libraries have a `Depends`. As a parameter's type, a class of that name is no marker.
    """
    if value is NO_DEFAULT:
        return False
    if isinstance(value, HiddenDefault) or is_injected(value):
        return True
    return any(cls.__name__ == "Depends" for cls in _class_of(value).__mro__)


def is_field_info(value: object) -> bool:
    """Tell whether `value` comes from pydantic's `Field(...)`."""
    return any(cls.__name__ == "FieldInfo" for cls in type(value).__mro__)


def default_of(marker: Any) -> Any:
    """Give the default that a marker states, as `Header("en")` does, or else `NO_DEFAULT`."""
    if isinstance(marker, HiddenDefault):
        return marker
    default = getattr(marker, "default", NO_DEFAULT)
    is_unset = default is ... or type(default).__name__ == "PydanticUndefinedType"
    return NO_DEFAULT if is_unset else default


def skips_schema(marker: Any) -> bool:
    """Tell whether `marker` is pydantic's `SkipJsonSchema`, or its `WithJsonSchema(None)`."""
    if type(marker).__name__ == "WithJsonSchema":
        return marker.json_schema is None and marker.mode != "serialization"
    return _class_of(marker).__name__ == "SkipJsonSchema"


def is_alias(value: Any) -> bool:
    """Tell whether `value` was made by a `type` statement, or by its backport."""
    return type(value).__name__ == "TypeAliasType"


def reasons_to_hide(annotation: Any, scope: Scope, depth: int = 0) -> Iterator[Any]:
    """Yield the markers and classes in `annotation` that hide its parameter, from the outside."""
    if type(annotation) is type and not is_injected(annotation):  # The usual case, quickly.
        return
    annotation = scope.resolve(annotation)
    origin = typing.get_origin(annotation) or annotation
    if origin is Annotated:
        inner, *metadata = typing.get_args(annotation)
        for item in metadata:
            # On a member of a union, skipping the schema only takes that member out of it.
            if item is HiddenMark or is_marker(item) or (depth == 0 and skips_schema(item)):
                yield item
        members = [inner]
    elif is_alias(origin):
        members = [origin.__value__]
    elif origin in UNIONS:
        members = list(typing.get_args(annotation))
    else:
        members = []
        if is_injected(origin):
            yield origin
    if depth < MAX_ALIAS_DEPTH:
        for member in members:
            yield from reasons_to_hide(member, scope, depth + 1)
