"""`per_call`: a hidden value that is opened for one call, and closed after it."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from fntools._define.signature.hidden import HiddenDefault
from fntools._define.signature.reader import innermost
from fntools.errors import DefinitionError

ASYNC_FOR_SYNC = "is async, and the function is sync. Make both async, or both sync."


class UnusableResource(DefinitionError):
    """A `per_call` cannot serve its tool. That is the programmer's mistake, so it is no result."""


class WithResources(tuple[Any, ...]):
    """The hidden values of a call, of which some are `PerCall`s. The type alone tells that."""


class PerCall(HiddenDefault):
    """Stands for the resource that `factory` gives, until a call enters it."""

    def __init__(self, factory: Callable[[], Any]) -> None:
        self.factory = factory

    def is_known_async(self) -> bool:
        """Tell whether it needs an event loop, as far as that shows without calling the factory."""
        if isinstance(self.factory, type):
            return hasattr(self.factory, "__aenter__") and not hasattr(self.factory, "__enter__")
        return inspect.isasyncgenfunction(innermost(self.factory))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, PerCall) and self.factory == other.factory

    def __hash__(self) -> int:
        return hash(self.factory)

    def __repr__(self) -> str:
        return f"per_call({getattr(self.factory, '__name__', '...')})"


def has_resource(args: Iterable[Any], keywords: Mapping[str, Any]) -> bool:
    """Tell whether a `PerCall` is among the arguments of a Python call."""
    return PerCall in map(type, (*args, *keywords.values()))


def per_call(factory: Callable[[], Any]) -> Any:
    """Make a hidden value that is entered for each call, and left after it.

    Put it in a context, in `bind`, or as a parameter's default. If the function raises, the
    resource gets that exception, so a transaction is rolled back.

    >>> import io
    >>> from fntools import tool
    >>> @tool
    ... def write(text: str, file: io.StringIO = per_call(io.StringIO)) -> int:
    ...     return file.write(text)
    >>> write.call({"text": "tea"}).text
    '3'

    Args:
        factory: A function that gives a context manager, sync or async. Or a generator function
            that yields the value once.

    Raises:
        DefinitionError: If `factory` is neither.
    """
    if not callable(factory) or inspect.iscoroutinefunction(factory):
        raise DefinitionError(
            "per_call takes a function that gives a context manager, or one that yields once. "
            "Write per_call(Session.begin), and not per_call(Session.begin())."
        )
    return PerCall(factory)
