"""From a `ToolDefinition` to its `Pipeline`: all that is worked out before the first call."""

from __future__ import annotations

import functools
import inspect
import types
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from fntools._define.binding.ordered_call import compile_ordered_call
from fntools._define.binding.plan import Plan
from fntools._define.binding.planner import make_plan
from fntools._define.signature.reader import is_async, layers
from fntools._stringify.rendered import RenderingFunction
from fntools._support.names import check_name
from fntools._tool.definition import ToolDefinition
from fntools._tool.delegation import AgentFunction
from fntools._tool.guarded_parser import make_parser
from fntools._tool.guarded_stringifier import make_stringifier
from fntools._tool.per_call import PerCall, has_resource
from fntools._tool.pipeline import Pipeline, values_if_all_bound
from fntools._tool.quick_path import is_quick
from fntools._tool.settings import NO_SETTINGS, Attachment
from fntools.errors import DefinitionError

if TYPE_CHECKING:
    from fntools._run.cache.store import Cache


def compile_pipeline(definition: ToolDefinition, plan: Plan | None = None) -> Pipeline:
    """Check and compile `definition`. Pass a `plan` if its input has not changed."""
    _check(definition)
    options, signature = definition.options, definition.signature
    plan = plan or make_plan(definition)
    function = signature.function if definition.run is None else definition.run
    runs_async = is_async(function)
    if options.timeout and options.executor == "inline" and not runs_async:
        raise DefinitionError(
            "A sync function cannot time out on the caller's own thread. "
            'Drop timeout, or executor="inline".'
        )
    delegate, inner_tools = _find_delegate(signature.function), _inner_tools(definition)
    agent = delegate if isinstance(delegate, AgentFunction) else None
    involves_agent = agent is not None or any(each.involves_agent for each in inner_tools)
    ordered = _ordered_call(definition, plan)
    # A server gives more than a value, and an agent needs to know the call that it runs within.
    does_own_work = delegate is None and not involves_agent
    quick = ordered if does_own_work and is_quick(definition) else None
    hidden = signature.hidden_parameters()
    stringifier = make_stringifier(definition)
    pipeline = Pipeline(
        definition=replace(definition, settings=NO_SETTINGS),
        options=options,
        plan=plan,
        parser=make_parser(definition, plan),
        steps=definition.steps,
        hooks=tuple(map(Attachment, definition.hooks)),
        stringifier=stringifier,
        uncut_stringifier=stringifier.uncut(),
        cache=_make_cache(options.cache_ttl) if options.cacheable else None,
        is_async=runs_async,
        hidden=hidden,
        bound_hidden=values_if_all_bound(hidden, definition.bindings.bound_hidden),
        ordered=ordered,
        quick=quick,
        quick_async=quick if inspect.iscoroutinefunction(function) else None,
        identity=object(),
        is_remote=isinstance(delegate, RenderingFunction),
        agent=agent,
        involves_agent=involves_agent,
        inner_tools=inner_tools,
    )
    for each in hidden:
        value = definition.bindings.bound_hidden.get(each.name, each.default)
        if isinstance(value, PerCall):
            pipeline.check_resource(each.name, value)
    return pipeline.served_by(definition.settings)


def _check(definition: ToolDefinition) -> None:
    check_name(definition.name)
    if not isinstance(definition.description, str):
        raise DefinitionError(f"The description must be a string, not {definition.description!r}.")
    for key, value in definition.bindings.bound_arguments.items():
        if isinstance(value, PerCall):
            raise DefinitionError(
                f"per_call is for a hidden parameter, and {key!r} is an argument. Annotate it with "
                "Hidden[...]."
            )
    function = definition.signature.function
    if _partial_has_resource(function) or any(map(_has_stray_resource, definition.steps)):
        raise DefinitionError(
            "Only a tool enters a per_call, and a plain function or a partial would get the marker "
            "itself. Make it a tool first, and use .bind(...) or a default."
        )


def _has_stray_resource(step: Any) -> bool:
    if _is_bare(step):
        return has_resource(step.__defaults__ or (), step.__kwdefaults__ or {})
    return _partial_has_resource(step)


def _partial_has_resource(function: Any) -> bool:
    if not isinstance(function, functools.partial) or find_inner_tool(function)[0] is not None:
        return False
    return has_resource(function.args, function.keywords)


def _find_delegate(function: Any) -> RenderingFunction | AgentFunction | None:
    """Find the server's tool or the agent that does the work of `function`, if one does."""
    if _is_bare(function):
        return None
    for layer in layers(function):
        if isinstance(layer, RenderingFunction | AgentFunction):
            return layer
    return None


def _inner_tools(definition: ToolDefinition) -> tuple[Pipeline, ...]:
    """List the tools that run as steps, or in place of the function."""
    wrapped, _ = find_inner_tool(definition.signature.function)
    found = [] if wrapped is None else list(wrapped.inner_tools)
    for stage in filter(None, (definition.run, *definition.steps)):
        inner, _ = find_inner_tool(stage)
        if inner is not None:
            found.append(inner)
    return tuple(found)


def find_inner_tool(function: Any) -> tuple[Pipeline | None, list[Any]]:
    """Find the tool that `function` is or wraps, if any, and its wrappers from the inside out."""
    if _is_bare(function):
        return None, []
    wrappers: list[Any] = []
    for layer in layers(function):
        if hasattr(type(layer), "_pipeline") and isinstance(layer._pipeline, Pipeline):
            return layer._pipeline, wrappers
        wrappers.insert(0, layer)
    return None, []


def _is_bare(function: Any) -> bool:
    """Tell at once of the usual function that nothing can be inside it."""
    return type(function) is types.FunctionType and not hasattr(function, "__wrapped__")


def _make_cache(seconds: float | None) -> Cache:
    from fntools._run.cache.store import Cache

    return Cache(seconds)


def _ordered_call(definition: ToolDefinition, plan: Plan) -> Callable[..., Any] | None:
    """Work out the order of the function's arguments now, unless that must wait for each call."""
    is_local = definition.options.executor in (None, "inline")  # Else the call may be pickled.
    if definition.parse is not None or definition.run is not None or not is_local:
        return None
    return compile_ordered_call(definition, plan)
