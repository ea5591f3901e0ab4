"""`ToolDefinition`: all that a user has declared about a tool."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Mapping
from typing import Any

from fntools._define.binding.calling import bound_parameters, remaining_signature
from fntools._define.binding.definition import InputDefinition
from fntools._define.binding.plan import Plan
from fntools._run.steps import Steps
from fntools._tool.options import DEFAULTS, Options
from fntools._types import Hook


class ToolDefinition(InputDefinition, frozen=True, kw_only=True):
    """Plain data that can be pickled. To derive a tool, change this and compile it again."""

    name: str
    options: Options = DEFAULTS
    parse: Callable[[str], Any] | None = None
    run: Callable[..., Any] | None = None
    steps: Steps = ()
    """The functions that `then` has added."""
    stringify: Callable[[Any], object] | None = None
    hooks: tuple[Hook, ...] = ()
    """The outermost first."""


def with_bound_entries(plan: Plan, input: Any) -> Any:
    """Put the bound arguments into an input that reaches the function without being parsed.

    Such an input may still be the model's: the value of the step before, say. Arguments that are
    passed by name get their bound values later, whatever object holds them.
    """
    if plan.by_name and not isinstance(input, Mapping):
        return input
    return plan.enforce_bindings(input)


def with_bound_input(definition: ToolDefinition, plan: Plan, args: tuple[Any, ...]) -> Any:
    """Do as `with_bound_entries` for the one of a Python call's `args` that is the whole input."""
    bound = definition.bindings.bound_hidden
    names = [each.name for each in definition.signature.parameters if each.name not in bound]
    changed = list(args)
    for index, name in enumerate(names[: len(args)]):
        if plan.spread_names == (name,):
            changed[index] = with_bound_entries(plan, args[index])
    return tuple(changed)


def python_attributes(definition: ToolDefinition, plan: Plan) -> dict[str, Any]:
    """Collect the attributes that make a tool pass for its function, as `functools.wraps` does."""
    function = definition.signature.function
    attributes = {
        "__name__": getattr(function, "__name__", definition.name),
        "__qualname__": getattr(function, "__qualname__", definition.name),
        "__module__": getattr(function, "__module__", None),
        "__doc__": function.__doc__,
        "__wrapped__": function,
    }
    with contextlib.suppress(NameError):  # Python 3.14 evaluates the annotations on access.
        attributes["__annotations__"] = getattr(function, "__annotations__", {})
    if bound_parameters(definition, plan):
        attributes["__signature__"] = remaining_signature(definition, plan)
    return attributes
