"""A tool as a plain Python function: `t(...)` and `t.run`, which no policy or hook applies to."""

from __future__ import annotations

import contextlib
import functools
import inspect
import types
from collections.abc import AsyncIterator, Awaitable, Mapping
from typing import Any

from fntools._concurrency.waiting import AWAITING, BLOCKING, Waiter, run_blocking
from fntools._define.binding.calling import (
    bound_parameters,
    name_arguments,
    prepare_call,
    remaining_signature,
)
from fntools._define.binding.plan import Plan
from fntools._run.steps import Steps, apply_steps, apply_sync_steps, is_pending
from fntools._tool.definition import ToolDefinition
from fntools._tool.per_call import PerCall, has_resource
from fntools._tool.pipeline import Pipeline


def call_plainly(
    pipeline: Pipeline, signature: inspect.Signature | None, args: Any, kwargs: dict[str, Any]
) -> Any:
    """Take Python's arguments through the run stage. `signature` is set if some are bound."""
    definition, plan = pipeline.definition, pipeline.plan
    if definition.run is not None:
        return run_stage(pipeline, *_as_input(pipeline, args, kwargs))
    if definition.bindings.bound_arguments and not plan.by_name and args:
        args = _with_bound_input(definition, plan, args)
    given = _hidden_for_plain_call(pipeline)
    if signature is None and not given and not has_resource(args, kwargs):
        value = definition.signature.function(*args, **kwargs)
        return _take_steps(value, pipeline.steps) if pipeline.steps else value
    signature = signature or remaining_signature(definition, plan)
    values, star_args = name_arguments(signature, args, kwargs)
    call = prepare_call(definition, given | bound_parameters(definition, plan) | values, star_args)
    if not has_resource(call.args, call.keywords):
        return _take_steps(call(), pipeline.steps) if pipeline.steps else call()
    value = _call_with_resources(pipeline, call)
    if inspect.isasyncgenfunction(call.func) and not pipeline.steps:
        return _one_by_one(value)
    return value


async def _one_by_one(items: Awaitable[list[Any]]) -> AsyncIterator[Any]:
    for item in await items:
        yield item


def _hidden_for_plain_call(pipeline: Pipeline) -> dict[str, Any]:
    """Collect what the tool's registry gives to hidden parameters, and their `per_call`s."""
    context = pipeline.definition.settings.context() or {}
    given = {}
    for each in pipeline.hidden:
        if each.name in context:
            given[each.name] = context[each.name]
        elif isinstance(each.default, PerCall):
            given[each.name] = each.default
    return given


def run_stage(pipeline: Pipeline, input: Any, hidden: Mapping[str, Any]) -> Any:
    """Give the value for `input`, or an awaitable of it if the function or a step is async."""
    input = _with_bound_entries(pipeline.plan, input)
    context = pipeline.definition.settings.context(hidden)
    call = pipeline.prepare(input, pipeline.hidden_values(context))
    if has_resource(call.args, call.keywords):
        return _call_with_resources(pipeline, call)
    return _take_steps(call(), pipeline.steps)


def _call_with_resources(pipeline: Pipeline, call: functools.partial[Any]) -> Any:
    from fntools._run.clock import Clock
    from fntools._tool.resource_job import ResourceJob

    async def as_it_is(_: Waiter, value: Any) -> Any:
        return value

    no_timeout = Clock(pipeline.definition.name, None)
    job = ResourceJob(call, pipeline.steps, pipeline.is_async, no_timeout, as_it_is)
    if pipeline.gives_awaitable():
        return job.run(AWAITING, is_inline=True)
    return run_blocking(job.run(BLOCKING, is_inline=True))


def _take_steps(value: Any, steps: Steps) -> Any:
    value, steps = apply_sync_steps(value, steps)
    return apply_steps(value, steps) if is_pending(value) else value


def _as_input(pipeline: Pipeline, args: Any, kwargs: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    """Make the input and the hidden values that a replaced `run` takes."""
    definition, plan = pipeline.definition, pipeline.plan
    if not plan.by_name and len(args) == 1 and not kwargs:  # A builtin may have no signature.
        return args[0], {}
    given = remaining_signature(definition, plan).bind(*args, **kwargs)
    given.apply_defaults()
    values = given.arguments | bound_parameters(definition, plan)
    hidden = {each.name: values.pop(each.name) for each in pipeline.hidden}
    if plan.by_name:
        return types.SimpleNamespace(**values), hidden
    if not plan.spread_names:  # The function takes no input.
        return None, hidden
    return values[plan.spread_names[0]], hidden


def _with_bound_entries(plan: Plan, input: Any) -> Any:
    """Put the bound arguments into an input that reaches the function without being parsed.

    Such an input may still be the model's: the value of the step before, say. Arguments that are
    passed by name get their bound values later, whatever object holds them.
    """
    if plan.by_name and not isinstance(input, Mapping):
        return input
    return plan.enforce_bindings(input)


def _with_bound_input(definition: ToolDefinition, plan: Plan, args: tuple[Any, ...]) -> Any:
    """Do as `_with_bound_entries` for the one of a Python call's `args` that is the whole input."""
    bound = definition.bindings.bound_hidden
    names = [each.name for each in definition.signature.parameters if each.name not in bound]
    changed = list(args)
    for index, name in enumerate(names[: len(args)]):
        if plan.spread_names == (name,):
            changed[index] = _with_bound_entries(plan, args[index])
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
