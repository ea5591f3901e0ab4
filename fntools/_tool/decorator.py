"""`@tool`: making a tool of a function."""

from __future__ import annotations

import functools
from collections.abc import (
    AsyncGenerator,
    AsyncIterator,
    Callable,
    Generator,
    Iterator,
    Mapping,
)
from typing import (
    TYPE_CHECKING,
    Any,
    Never,
    Protocol,
    Unpack,
    overload,
)

from fntools._records import Tool, ToolSpec
from fntools._tool import constructors
from fntools._tool.function_tool import FunctionTool
from fntools._tool.options import OptionKeywords
from fntools.errors import DefinitionError

if TYPE_CHECKING:
    from fntools._tool.type_hints import AnyTool, Async, Items, JsonSchema, P, S, T, Unknown, W


class ToolKeywords(OptionKeywords, total=False):
    name: str | None
    description: str | None
    parameters: Mapping[str, Any] | None


class Decorator(Protocol):
    @overload
    def __call__(self, fn: Callable[P, Never], /) -> FunctionTool[P, Any, Unknown, Any]: ...
    @overload
    def __call__(self, fn: Callable[P, Async[T]], /) -> FunctionTool[P, Async[T], Unknown, T]: ...
    @overload
    def __call__(
        self, fn: Callable[P, Generator[T, S, W]], /
    ) -> FunctionTool[P, Generator[T, S, W], Unknown, list[T]]: ...
    @overload
    def __call__(
        self, fn: Callable[P, AsyncGenerator[T, S]], /
    ) -> FunctionTool[P, AsyncGenerator[T, S], Unknown, list[T]]: ...
    @overload
    def __call__(
        self, fn: Callable[P, Iterator[T]], /
    ) -> FunctionTool[P, Iterator[T], Unknown, list[T]]: ...
    @overload
    def __call__(
        self, fn: Callable[P, AsyncIterator[T]], /
    ) -> FunctionTool[P, AsyncIterator[T], Unknown, list[T]]: ...
    @overload
    def __call__(self, fn: Callable[P, T], /) -> FunctionTool[P, T, Unknown, T]: ...


# `_tool/type_hints.py` explains the overloads. Here, a generator keeps its own return type.
@overload
def tool(fn: AnyTool, /, **options: Unpack[ToolKeywords]) -> AnyTool: ...
@overload
def tool(
    fn: Callable[P, Never], /, **options: Unpack[ToolKeywords]
) -> FunctionTool[P, Any, Unknown, Any]: ...
@overload
def tool(
    fn: Callable[P, Async[T]], /, **options: Unpack[ToolKeywords]
) -> FunctionTool[P, Async[T], Unknown, T]: ...
@overload
def tool(
    fn: Callable[P, Generator[T, S, W]], /, **options: Unpack[ToolKeywords]
) -> FunctionTool[P, Generator[T, S, W], Unknown, list[T]]: ...
@overload
def tool(
    fn: Callable[P, AsyncGenerator[T, S]], /, **options: Unpack[ToolKeywords]
) -> FunctionTool[P, AsyncGenerator[T, S], Unknown, list[T]]: ...
@overload
def tool(
    fn: Callable[P, Iterator[T]], /, **options: Unpack[ToolKeywords]
) -> FunctionTool[P, Iterator[T], Unknown, list[T]]: ...
@overload
def tool(
    fn: Callable[P, AsyncIterator[T]], /, **options: Unpack[ToolKeywords]
) -> FunctionTool[P, AsyncIterator[T], Unknown, list[T]]: ...
@overload
def tool(
    fn: Callable[P, T], /, **options: Unpack[ToolKeywords]
) -> FunctionTool[P, T, Unknown, T]: ...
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

    Args:
        fn: A function or any other callable, a tool, or an object that fits `Tool`. A string is
            taken as the description, as in `@tool("Adds.")`.
        name: What the model calls it. The default is the function's name.
        description: What the model is told. The default is the docstring.
        parameters: A JSON Schema to advertise and enforce in place of the inferred one.
        category: A label for `ToolRegistry.select`. The default is "general".
        requires_confirmation: True, or a predicate on the parsed input.
        cacheable: Whether to keep results, and to share one run between concurrent equal calls.
        cache_ttl: Seconds to keep a result. The default is 300, and None never expires.
        timeout: Seconds that the run stage may take.
        executor: Where a sync function runs: "inline", or a `concurrent.futures.Executor`.
        sequential: True to run alone in a batch, and False to overlap with the other calls. By
            default, sync functions run in turn and async ones overlap.
        repair: Whether to repair unambiguous mistakes in the arguments. The default is True.
        max_output: Characters of text for the model. The default is 50,000, and None lifts it.
        on_error: What becomes of an unexpected exception. "mask", the default, tells the model only
            its type, "report" its message too, and "raise" lets it propagate. An exception class,
            or a tuple of them, names those whose messages are told.
        strict: Whether to use providers' strict mode. None leaves that to the request.
        final: Whether a successful call ends an agent's run, with its value as the answer.
        annotations: MCP's `title`, `readOnlyHint`, `destructiveHint`, `idempotentHint` and
            `openWorldHint`.
        output_schema: What MCP clients are told of the value: a type, a JSON Schema, or True for
            the return annotation.
        provider_options: For each provider's name, keys to add to its definition of the tool.

    Returns:
        The tool, or without `fn` a decorator that makes one.

    Raises:
        DefinitionError: If an option is wrong, or a model cannot send a parameter as JSON.
    """
    if fn is ...:
        return functools.partial(tool, **options)
    if isinstance(fn, str):
        return functools.partial(tool, description=fn, **options)
    name, description = options.pop("name", None), options.pop("description", None)
    parameters = options.pop("parameters", None)
    labels = {"name": name, "description": description}
    labels = {key: value for key, value in labels.items() if value is not None}
    if isinstance(fn, FunctionTool) and parameters is None:
        return fn.replace(**labels, **options) if labels or options else fn
    # The first test is only to be quick: checking a protocol is slow.
    if hasattr(fn, "spec") and isinstance(fn, Tool) and not isinstance(fn, FunctionTool | type):
        return _from_protocol(fn, parameters, labels | options)
    if not callable(fn) and not isinstance(fn, classmethod):
        raise DefinitionError(
            f"This {type(fn).__name__} is not a tool. Give a function, a FunctionTool, an agent's "
            ".as_tool(description), or an object with name, spec() and execute(args)."
        )
    made = FunctionTool._of(constructors.from_signature(fn, name, description, parameters, options))
    if isinstance(fn, classmethod):
        from fntools._tool.methods import ClassMethod

        return ClassMethod(made)
    return staticmethod(made) if isinstance(fn, staticmethod) else made


def _from_protocol(
    source: Tool, parameters: Any, options: dict[str, Any]
) -> FunctionTool[..., Any]:
    from fntools._tool.specs import read_spec

    name = source.name() if callable(source.name) else source.name
    spec = read_spec(source.spec())
    schema = spec.parameters if parameters is None else parameters
    definition = ToolSpec(name, spec.description, schema, spec.strict)
    return FunctionTool._of(
        constructors.from_spec(definition, source.execute, options, positional=True)
    )


@overload
def create_tool_from_function(
    func: Callable[P, Never],
    description: str | None = None,
    parameters: JsonSchema | None = None,
    **options: Any,
) -> FunctionTool[P, Any, Any, Any]: ...
@overload
def create_tool_from_function(
    func: Callable[P, Async[T]],
    description: str | None = None,
    parameters: JsonSchema | None = None,
    **options: Any,
) -> FunctionTool[P, Async[T], Any, T]: ...
@overload
def create_tool_from_function(
    func: Callable[P, Items[T]],
    description: str | None = None,
    parameters: JsonSchema | None = None,
    **options: Any,
) -> FunctionTool[P, Any, Any, list[T]]: ...
@overload
def create_tool_from_function(
    func: Callable[P, T],
    description: str | None = None,
    parameters: JsonSchema | None = None,
    **options: Any,
) -> FunctionTool[P, T, Any, T]: ...
def create_tool_from_function(
    func: Callable[..., Any],
    description: str | None = None,
    parameters: Mapping[str, Any] | None = None,
    **options: Any,
) -> Any:
    """Do as `tool`, as a plain call.

    Args:
        func: The function.
        description: What the model is told. The default is the docstring.
        parameters: A JSON Schema to advertise and enforce in place of the inferred one.
        **options: `name`, and the options of `tool`.

    Raises:
        DefinitionError: As `tool` does.
    """
    return tool(func, description=description, parameters=parameters, **options)
