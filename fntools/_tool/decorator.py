"""`@tool`, and making a tool of whatever a list of tools may hold."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Mapping
from typing import Any, ParamSpec, Protocol, TypeAlias, TypeVar, Unpack, overload

from fntools._tool import constructors
from fntools._tool.function_tool import FunctionTool
from fntools._tool.methods import ClassMethod
from fntools._tool.options import OptionKeywords
from fntools._tool.specs import read_spec
from fntools._types import Tool
from fntools.errors import DefinitionError

P = ParamSpec("P")
R = TypeVar("R")

ToolLike: TypeAlias = Callable[..., Any] | Tool


class ToolKeywords(OptionKeywords, total=False):
    name: str | None
    description: str | None
    parameters: Mapping[str, Any] | None


class Decorator(Protocol):
    def __call__(self, fn: Callable[P, R], /) -> FunctionTool[P, R]: ...


@overload
def tool(fn: Callable[P, R], /, **options: Unpack[ToolKeywords]) -> FunctionTool[P, R]: ...
@overload
def tool(fn: Tool, /, **options: Unpack[ToolKeywords]) -> FunctionTool[..., Any]: ...
@overload
def tool(fn: str = ..., /, **options: Unpack[ToolKeywords]) -> Decorator: ...
def tool(fn: Any = ..., /, **options: Any) -> Any:
    """Make a tool from a function's signature and docstring.

    >>> @tool(cacheable=True)
    ... def add(a: int, b: int = 1) -> int:
    ...     "Add two integers."
    ...     return a + b
    >>> add.call('{"a": 2}').text
    '3'

    `name=`, `description=` and `parameters=` (a JSON Schema) replace what would be inferred, and
    `@tool("text")` sets the description. It also takes a tool, and any object that fits `Tool`.
    """
    if fn is ... or isinstance(fn, str):
        return functools.partial(tool, **({} if fn is ... else {"description": fn}), **options)
    name, description = options.pop("name", None), options.pop("description", None)
    parameters = options.pop("parameters", None)
    labels = {k: v for k, v in (("name", name), ("description", description)) if v is not None}
    if isinstance(fn, FunctionTool) and parameters is None:
        return fn.replace(**labels, **options) if labels or options else fn
    if isinstance(fn, Tool) and not isinstance(fn, FunctionTool | type):
        return _from_protocol(fn, parameters, labels | options)
    if not callable(fn) and not isinstance(fn, classmethod):
        raise DefinitionError(
            f"A {type(fn).__name__} is not a tool. Give a function, a FunctionTool, or an object "
            "with name, spec() and execute(args)."
        )
    made = FunctionTool._of(constructors.from_signature(fn, name, description, parameters, options))
    if isinstance(fn, classmethod):
        return ClassMethod(made)
    return staticmethod(made) if isinstance(fn, staticmethod) else made


def _from_protocol(
    source: Tool, parameters: Any, options: dict[str, Any]
) -> FunctionTool[..., Any]:
    name = source.name() if callable(source.name) else source.name
    spec = read_spec(source.spec())
    definition: dict[str, Any] = {
        "name": name,
        "description": spec.description,
        "strict": spec.strict,
    }
    definition["parameters"] = spec.parameters if parameters is None else parameters
    return FunctionTool._of(
        constructors.from_spec(definition, source.execute, options, positional=True)
    )


def create_tool_from_function(
    func: Callable[P, R],
    description: str | None = None,
    parameters: Mapping[str, Any] | None = None,
    **options: Any,
) -> FunctionTool[P, R]:
    """The same as `tool`, as a plain call."""
    return tool(func, description=description, parameters=parameters, **options)


def tools_in(items: Iterable[ToolLike]) -> list[FunctionTool]:
    """A tool of each of `items`."""
    if isinstance(items, str | Mapping) or not isinstance(items, Iterable):
        raise DefinitionError(f"Give a list of tools, not a {type(items).__name__}.")
    items = list(items)
    if names := [each for each in items if isinstance(each, str)]:
        raise DefinitionError(f"{names[0]!r} is not a tool. Give the function, not its name.")
    return [tool(each) for each in items]
