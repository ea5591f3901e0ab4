"""What a callable takes, read once from its signature, and kept as plain data."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Iterable, Iterator
from itertools import takewhile
from typing import Any, Literal

import msgspec
from msgspec.structs import replace

from fntools._define.signature.docstrings import class_docstring, without_signature
from fntools._define.signature.hidden import (
    default_of,
    is_field_info,
    is_injected,
    is_marker,
    reasons_to_hide,
)
from fntools._define.signature.scope import Evaluated, Scope
from fntools._support.compat import NO_DEFAULT, signature_of
from fntools.errors import DefinitionError

_ONE_VALUE = inspect.Signature([inspect.Parameter("input", inspect.Parameter.POSITIONAL_ONLY)])


class Parameter(msgspec.Struct, frozen=True):
    """A parameter of the function. The kind "either" takes a position or a keyword."""

    name: str
    kind: Literal["positional", "either", "keyword", "*", "**"]
    annotation: Any = Any
    default: Any = NO_DEFAULT
    role: Literal["argument", "hidden", "receiver"] = "argument"
    """Who gives its value: the model, the application, or a method's instance."""
    factory: Callable[[], Any] | None = None
    """What makes a hidden parameter's default for each call, if its marker has that."""
    framework_class: type | None = None
    """The framework's class, such as `RunContext`, that a hidden parameter is annotated with."""


_KINDS: tuple[Any, ...] = ("positional", "either", "*", "keyword", "**")


class Signature(msgspec.Struct, frozen=True):
    """A function's parameters and docstring, as plain data that can be pickled."""

    function: Callable[..., Any]
    parameters: tuple[Parameter, ...]
    evaluated: Evaluated
    already_filled: tuple[str, ...] = ()
    """Parameters that a partial or a bound method fills itself."""
    summary: str = ""
    """The description in its docstring."""
    descriptions: dict[str, str] = {}
    """Its parameters' descriptions in its docstring."""

    def scope(self) -> Scope:
        return Scope(innermost(self.function), self.evaluated)

    def hidden_parameters(self) -> tuple[Parameter, ...]:
        """List the parameters that the model does not set, a method's instance included."""
        return tuple(each for each in self.parameters if each.role != "argument")

    def receiver(self) -> str | None:
        """Name the parameter that takes a method's instance, if there is one."""
        return next((each.name for each in self.parameters if each.role == "receiver"), None)


def layers(function: Any) -> Iterator[Any]:
    """Yield `function`, then what it wraps, and so on inwards."""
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
    """Find the function inside any wrappers, partials and bound methods."""
    return list(layers(function))[-1]


def is_async(function: Any) -> bool:
    """Tell whether `function` is known to return at once, with something to await."""
    for layer in layers(function):
        if inspect.iscoroutinefunction(layer) or inspect.isasyncgenfunction(layer):
            return True
        if inspect.isfunction(layer):  # A sync wrapper may block, whatever it wraps.
            break
    return False


def name_of(function: Any) -> str:
    """Find the name for a tool that is made from `function`."""
    while isinstance(function, functools.partial) and not hasattr(function, "__name__"):
        function = function.func
    name = getattr(function, "__name__", None)
    if name == "<lambda>":
        raise DefinitionError("A lambda has no name. Give it one: tool(fn, name=...).")
    return name if isinstance(name, str) else type(function).__name__


def docstrings_of(function: Any) -> Iterator[str]:
    """Yield the docstrings that concern `function`, the most specific first."""
    of_classes = []
    for layer in layers(function):
        if isinstance(layer, type):
            text = class_docstring(layer)
        elif inspect.isroutine(layer) and not isinstance(layer, functools.partial):
            text = _routine_docstring(layer)
        else:
            # An object written in C, such as a ufunc, may keep its docstring outside `__dict__`.
            text = None if layer.__doc__ == type(layer).__doc__ else layer.__doc__
            if not isinstance(layer, functools.partial) and not hasattr(layer, "__wrapped__"):
                of_classes.append(class_docstring(type(layer)))
        if isinstance(text, str) and text:
            yield text if inspect.isfunction(layer) else without_signature(text, layer)
    yield from filter(None, of_classes)


def _routine_docstring(routine: Any) -> str | None:
    """Give the docstring of a function or method, or else one that it inherits and that fits."""
    is_init = getattr(routine, "__name__", "") == "__init__"  # Its base's is about another class.
    inherited = None if is_init else inspect.getdoc(routine)
    if inherited == "Call self as a function.":  # Python's own, of any `__call__`.
        return None
    return routine.__doc__ or inherited


def read_signature(function: Any, *, named: bool) -> Signature:
    """Read the parameters of `function`. `named` says that it takes its arguments by name."""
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
    filled = keywords_of_partials(layers(function))
    own = _wrappers_own_parameters(function, signature) if named else None
    written = signature.parameters.values() if own is None else own
    parameters = [_parameter(each, scope) for each in written if each.name not in filled]
    if named and own is None and inspect.isfunction(function) and not is_plain(function):
        parameters = _through_open_wrapper(function, parameters)
    code = getattr(inner, "__code__", None)
    if code is not None:
        filled.update(code.co_varnames[code.co_posonlyargcount : code.co_argcount])
        first = parameters[0].name if parameters and code.co_argcount else ""
        looks_like_receiver = first in ("self", "cls") and first == code.co_varnames[0]
        if named and looks_like_receiver and _class_around(inner):
            parameters[0] = Parameter(first, "positional", role="receiver")
    already_filled = tuple(filled.difference(each.name for each in parameters))
    return Signature(function, tuple(parameters), scope.evaluated, already_filled)


def keywords_of_partials(wrappers: Iterable[Any]) -> set[str]:
    """Collect the names that the partials among `wrappers` fill in."""
    names: set[str] = set()
    for wrapper in wrappers:
        if isinstance(wrapper, functools.partial):
            names.update(wrapper.keywords)
    return names


def as_method(signature: Signature, owner: type) -> Signature | None:
    """Make the first parameter the receiver, if the function was written in the body of `owner`."""
    place = _class_around(innermost(signature.function))
    is_method = inspect.isfunction(signature.function) and signature.parameters
    if not is_method or place not in [cls.__qualname__ for cls in owner.__mro__]:
        return None
    first, *others = signature.parameters
    receiver = replace(first, kind="positional", role="receiver")
    return replace(signature, parameters=(receiver, *others))


def by_position(parameters: Iterable[Parameter]) -> tuple[Parameter, ...]:
    """Mark the parameters that could be passed either way as passed by position."""
    return tuple(
        replace(each, kind="positional") if each.kind == "either" else each for each in parameters
    )


def is_plain(function: Any) -> bool:
    """Tell whether `function` is no wrapper, so that its signature can be relied on."""
    if inspect.ismethod(function):
        function = function.__func__
    marks = {"__wrapped__", "__signature__"}
    return inspect.isfunction(function) and marks.isdisjoint(vars(function))


def _wrappers_own_parameters(
    function: Any, claimed: inspect.Signature
) -> list[inspect.Parameter] | None:
    """List what a wrapper really takes, if `functools.wraps` has made it claim something else.

    A wrapper may supply an argument itself. Returns None if the claim can be relied on.
    """
    *outer, wrapped = layers(function)
    if not any(hasattr(layer, "__wrapped__") for layer in outer):
        return None
    try:
        wrapper = _first_with_fixed_parameters(outer)
        if wrapper is None:
            return None
        inner = signature_of(wrapped).parameters
        own = inspect.signature(wrapper, follow_wrapped=False).parameters
    except (ValueError, TypeError, NameError):
        return None
    only_adds = list(own)[: len(inner)] == list(inner)
    if only_adds or _only_renames(list(own), list(inner)):
        return None
    bound = inner.keys() - claimed.parameters.keys()  # By a method or a partial further out.
    parameters = []
    for name, parameter in own.items():
        if name in bound and not isinstance(wrapper, functools.partial):
            continue
        if parameter.default is NO_DEFAULT and name in inner:
            parameter = parameter.replace(default=inner[name].default)
        parameters.append(parameter)
    return parameters


def _first_with_fixed_parameters(wrappers: list[Any]) -> Any:
    """Find the outermost wrapper that names all its parameters, unless one states a signature."""
    for wrapper in takewhile(lambda each: not hasattr(each, "__signature__"), wrappers):
        if inspect.isfunction(wrapper) or isinstance(wrapper, functools.partial):
            own = inspect.signature(wrapper, follow_wrapped=False).parameters.values()
            if not any(each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD) for each in own):
                return wrapper
    return None


def _only_renames(own: list[str], inner: list[str]) -> bool:
    """Tell whether the parameters match by position: no name that both have has moved."""
    if len(own) != len(inner):
        return False
    return all(name == other or name not in inner for name, other in zip(own, inner, strict=True))


def _through_open_wrapper(function: Any, parameters: list[Parameter]) -> list[Parameter]:
    """Pass arguments by position to a wrapper that takes no keywords or dispatches by type."""
    takes_keywords = function.__code__.co_flags & inspect.CO_VARKEYWORDS
    if not takes_keywords or hasattr(function, "dispatch"):
        parameters = list(by_position(parameters))
    kinds = {each.kind for each in parameters}
    if hasattr(function, "__wrapped__") and "positional" in kinds and "*" in kinds:
        raise DefinitionError(
            "Its wrapper takes arguments by position, so one that it adds would push the model's "
            "into *args unnoticed. Wrap it in a function that names its parameters."
        )
    return parameters


def _class_around(function: Any) -> str | None:
    """Give the qualified name of the class in whose body `function` was defined, if any."""
    place = getattr(function, "__qualname__", "").rpartition(".")[0]
    return None if place.endswith("<locals>") else place


def _parameter(parameter: inspect.Parameter, scope: Scope) -> Parameter:
    name, kind = parameter.name, _KINDS[parameter.kind]
    annotation = Any if parameter.annotation is NO_DEFAULT else parameter.annotation
    try:
        reasons = list(reasons_to_hide(annotation, scope))
        if reasons and kind in ("*", "**"):
            raise DefinitionError("Hidden needs a parameter with a name of its own.")
    except DefinitionError as error:
        raise DefinitionError(f"parameter {name!r}: {error}") from None
    if reasons or is_marker(parameter.default):
        return _hidden_parameter(Parameter(name, kind, Any, parameter.default, "hidden"), reasons)
    return Parameter(name, kind, annotation, parameter.default)


def _hidden_parameter(parameter: Parameter, reasons: list[Any]) -> Parameter:
    """Fill in what the `reasons_to_hide` and the default of `parameter` say about its value."""
    markers = []
    for reason in reasons:
        if not isinstance(reason, type):
            markers.append(reason)
        elif is_injected(reason):
            parameter = replace(parameter, framework_class=reason)
    if is_marker(parameter.default) or is_field_info(parameter.default):
        markers.insert(0, parameter.default)
    elif parameter.default is not NO_DEFAULT:
        return parameter
    for marker in markers:  # A marker is no value to pass, but it may state one.
        default, factory = default_of(marker), getattr(marker, "default_factory", None)
        if default is not NO_DEFAULT or factory is not None:
            return replace(parameter, default=default, factory=factory)
    return replace(parameter, default=NO_DEFAULT)
