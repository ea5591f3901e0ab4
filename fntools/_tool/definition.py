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
    """Put the bound arguments into a mapping that reaches the function without being parsed.

    Such a mapping may still be the model's: the value of the step before, say.
    """
    return plan.enforce_bindings(input) if isinstance(input, Mapping) else input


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
