"""What a callable takes, read once from its signature, and kept as plain data."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Literal

import msgspec
from msgspec.structs import replace

from fntools._define.signature.docstrings import class_docstring
from fntools._define.signature.hidden import is_hidden
from fntools._define.signature.scope import Evaluated, Scope
from fntools._schema.walk import Schema
from fntools._support.compat import NO_DEFAULT, signature_of
from fntools.errors import DefinitionError

_ONE_VALUE = inspect.Signature([inspect.Parameter("input", inspect.Parameter.POSITIONAL_ONLY)])


class Parameter(msgspec.Struct, frozen=True):
    name: str
    kind: Literal["positional", "either", "keyword", "*", "**"]
    annotation: Any = Any
    default: Any = NO_DEFAULT
    role: Literal["argument", "hidden", "receiver"] = "argument"
    """Who gives its value: the model, the application, or a method's instance."""


_KINDS: tuple[Any, ...] = ("positional", "either", "*", "keyword", "**")


class Blueprint(msgspec.Struct, frozen=True):
    """All that a tool's schema and stages are compiled from. It can be pickled."""

    function: Callable[..., Any]
    parameters: tuple[Parameter, ...]
    evaluated: Evaluated
    reserved: tuple[str, ...] = ()
    """Parameters that a partial or a method has already filled."""
    style: Literal["named", "whole", "text"] = "named"
    """Whether the function takes its arguments by name, as one value, or as one string."""
    input_type: Any = None
    user_schema: Schema | None = None
    wrapped: bool = False
    """The given schema was no object, and moved under `input`."""
    description: str = ""
    descriptions: dict[str, str] = {}
    fixed: dict[str, Any] = {}
    """Top-level arguments that `bind` has fixed."""
    bound: dict[str, Any] = {}
    """Hidden parameters that `bind` has fixed, and a method's instance."""
    supplied: tuple[str, ...] = ()
    """Bound names that the function fills in itself, because it wraps a tool."""

    def scope(self) -> Scope:
        return Scope(innermost(self.function), self.evaluated)

    def receiver(self) -> str | None:
        return next((each.name for each in self.parameters if each.role == "receiver"), None)


def layers(function: Any) -> Iterator[Any]:
    """`function`, then what it wraps, and so on inwards."""
    for _ in range(100):
        yield function
        if isinstance(function, functools.partial):
            function = function.func
        elif inspect.ismethod(function):
            function = function.__func__
        elif hasattr(function, "__wrapped__"):
            function = function.__wrapped__
        elif isinstance(function, type) and inspect.isfunction(function.__init__):  # type: ignore[misc]
            function = function.__init__  # type: ignore[misc]
        elif inspect.isfunction(type(function).__call__):
            function = type(function).__call__
        else:
            return


def innermost(function: Any) -> Any:
    *_, last = layers(function)
    return last


def is_async(function: Any) -> bool:
    """Whether calling `function` is known to give something to await, and to return at once."""
    for layer in layers(function):
        if inspect.iscoroutinefunction(layer) or inspect.isasyncgenfunction(layer):
            return True
        if inspect.isfunction(layer):  # A sync wrapper may block, whatever it wraps.
            break
    return False


def name_of(function: Any) -> str:
    for layer in layers(function):
        name = getattr(layer, "__name__", None)
        if name == "<lambda>":
            raise DefinitionError("A lambda has no name. Give it one: tool(fn, name=...).")
        if isinstance(name, str):
            return name
        if not isinstance(layer, functools.partial):
            break
    return type(layer).__name__


def docstrings_of(function: Any) -> Iterator[str]:
    """The docstrings that concern `function`, the most telling first."""
    later = []
    for layer in layers(function):
        if isinstance(layer, type):
            text = class_docstring(layer)
        elif inspect.isroutine(layer) and not isinstance(layer, functools.partial):
            text = None if getattr(layer, "__name__", "") == "__init__" else inspect.getdoc(layer)
            text = None if text == "Call self as a function." else layer.__doc__ or text
        else:
            text = getattr(layer, "__dict__", {}).get("__doc__")
            if not isinstance(layer, functools.partial) and not hasattr(layer, "__wrapped__"):
                later.append(class_docstring(type(layer)))
        if text:
            yield text
    yield from filter(None, later)


def read(function: Any, *, named: bool) -> Blueprint:
    """The blueprint of `function`, as far as its signature tells."""
    if not callable(function):
        raise DefinitionError(f"A tool needs a function, not a {type(function).__name__}.")
    try:
        signature = signature_of(function)
    except (ValueError, TypeError):
        if named:
            raise DefinitionError(
                "Its signature cannot be read. Wrap it in a function with annotated parameters."
            ) from None
        signature = _ONE_VALUE
    inner = innermost(function)
    scope = Scope(inner, {})
    partials = [each for each in layers(function) if isinstance(each, functools.partial)]
    filled = {name for each in partials for name in each.keywords}
    parameters = [
        _parameter(each, scope) for each in signature.parameters.values() if each.name not in filled
    ]
    if named and _wants_positions(function):
        parameters = list(by_position(parameters))
    code = getattr(inner, "__code__", None)
    if code is not None:
        filled.update(code.co_varnames[code.co_posonlyargcount : code.co_argcount])
        first = parameters[0].name if parameters and code.co_argcount else ""
        if (
            named
            and first in ("self", "cls")
            and first == code.co_varnames[0]
            and _is_in_class(inner)
        ):
            parameters[0] = Parameter(first, "positional", role="receiver")
    reserved = tuple(filled.difference(each.name for each in parameters))
    return Blueprint(function, tuple(parameters), scope.evaluated, reserved)


def by_position(parameters: Iterable[Parameter]) -> tuple[Parameter, ...]:
    return tuple(replace(p, kind="positional") if p.kind == "either" else p for p in parameters)


def is_plain(function: Any) -> bool:
    """Whether it is sure not to mind if an argument comes by position or by name."""
    return inspect.isfunction(function) and not vars(function).keys() & {
        "__wrapped__",
        "__signature__",
    }


def _wants_positions(function: Any) -> bool:
    """Whether it is a wrapper that takes no keywords, or that dispatches on its first argument."""
    if not inspect.isfunction(function) or is_plain(function):
        return False
    return not function.__code__.co_flags & inspect.CO_VARKEYWORDS or hasattr(function, "dispatch")


def _is_in_class(function: Any) -> bool:
    """Whether `function` was defined directly in a class body."""
    place = getattr(function, "__qualname__", "").rpartition(".")[0]
    return bool(place) and not place.endswith("<locals>")


def _parameter(parameter: inspect.Parameter, scope: Scope) -> Parameter:
    name, kind = parameter.name, _KINDS[parameter.kind]
    annotation = Any if parameter.annotation is NO_DEFAULT else parameter.annotation
    try:
        hidden = is_hidden(annotation, scope)
    except DefinitionError as error:
        raise DefinitionError(f"parameter {name!r}: {error}") from None
    if hidden and kind in ("*", "**"):
        raise DefinitionError(
            f"parameter {name!r}: Hidden needs a parameter with a name of its own."
        )
    if hidden:
        return Parameter(name, kind, Any, parameter.default, "hidden")
    return Parameter(name, kind, annotation, parameter.default)
