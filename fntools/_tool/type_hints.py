"""What lets a type checker follow a value through a tool.

A tool's value is not always what its function returns, so each way to make a tool has an overload
for each of these, in this order:

1. `Never`. It catches a function that returns `Any`, which pyright would else take for async.
2. `Async[T]`, whose value is `T`.
3. `Items[T]`, whose value is a list.
4. Any other.
"""

from collections.abc import AsyncIterator, Callable, Coroutine, Iterator, Mapping
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TypeAlias, TypeVar

from fntools._records import ToolSpec
from fntools._tool.options import OptionKeywords

if TYPE_CHECKING:
    from fntools._tool.function_tool import FunctionTool

P = ParamSpec("P")
Q = ParamSpec("Q")
J = TypeVar("J")
S = TypeVar("S")
T = TypeVar("T")
W = TypeVar("W")
AnyTool = TypeVar("AnyTool", bound="FunctionTool")

Async: TypeAlias = Coroutine[Any, Any, T]
Items: TypeAlias = Iterator[T] | AsyncIterator[T]
Taking: TypeAlias = Callable[Concatenate[S, Q], T]
"""A function whose first parameter takes the input."""
JsonSchema: TypeAlias = Mapping[str, Any]
Spec: TypeAlias = ToolSpec | Mapping[str, Any]


class Changes(OptionKeywords, total=False):
    """The keywords of `replace` that leave the types of the input and the value as they are."""

    name: str
    description: str
    descriptions: Mapping[str, str]
    stringify: Callable[[Any], object]


class Unknown(Any):  # type: ignore[misc]
    """The input of a tool that is made from a signature. With `Any`, mypy loses a method's type."""
