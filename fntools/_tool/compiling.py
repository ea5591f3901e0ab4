"""From a `ToolDefinition` to its `Pipeline`: all that is worked out before the first call."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, get_args

from msgspec.structs import replace

from fntools._define.binding.ordered_call import compile_ordered_call
from fntools._define.binding.plan import Plan
from fntools._define.binding.planner import make_plan
from fntools._define.signature.reader import Parameter, is_async, layers
from fntools._stringify.rendered import RenderingFunction
from fntools._support.names import check_name
from fntools._tool.definition import ToolDefinition
from fntools._tool.guarded_parser import make_parser
from fntools._tool.guarded_stringifier import make_stringifier
from fntools._tool.invocation import Attachment
from fntools._tool.options import Options
from fntools._tool.pipeline import Overlap, Pipeline
from fntools._tool.settings import NO_SETTINGS
from fntools.errors import DefinitionError

if TYPE_CHECKING:
    from fntools._run.cache.store import Cache


def compile_pipeline(definition: ToolDefinition, plan: Plan | None = None) -> Pipeline:
    """Check and compile `definition`. Pass a `plan` if its input has not changed."""
    name, options, signature = definition.name, definition.options, definition.signature
    check_name(name)
    if not isinstance(definition.description, str):
        raise DefinitionError(f"The description must be a string, not {definition.description!r}.")
    plan = plan or make_plan(definition)
    runs_async = is_async(signature.function if definition.run is None else definition.run)
    if options.timeout and options.executor == "inline" and not runs_async:
        raise DefinitionError(
            "A sync function cannot time out on the caller's own thread. "
            'Drop timeout, or executor="inline".'
        )
    hidden = signature.hidden_parameters()
    delegates = any(
        isinstance(layer, RenderingFunction)
        for function in filter(None, (signature.function, definition.run, *definition.steps))
        for layer in layers(function)
    )
    inner_tools = (
        find_inner_tool(each)[0] for each in filter(None, (definition.run, *definition.steps))
    )
    overlaps = [
        _overlap(options, yields_to_others=runs_async and not delegates),
        *(each.overlap for each in inner_tools if each),
    ]
    ordered = _ordered_call(definition, plan)
    has_policy = options.requires_confirmation is not False or options.cacheable or options.timeout
    quick = None if has_policy or definition.hooks or delegates else ordered
    return Pipeline(
        definition=replace(definition, settings=NO_SETTINGS),
        options=options,
        plan=plan,
        parser=make_parser(definition, plan),
        steps=definition.steps,
        hooks=tuple(map(Attachment, definition.hooks)),
        stringifier=make_stringifier(definition),
        uncut_stringifier=make_stringifier(definition, cuts=False),
        cache=_make_cache(options.cache_ttl) if options.cacheable else None,
        is_async=runs_async,
        hidden=hidden,
        bound_hidden=values_if_all_bound(hidden, definition.bindings.bound_hidden),
        ordered=ordered,
        quick=quick,
        quick_async=quick if inspect.iscoroutinefunction(signature.function) else None,
        identity=object(),
        delegates=delegates,
        overlap=min(overlaps, key=get_args(Overlap).index),
    ).served_by(definition.settings)


def find_inner_tool(function: Any) -> tuple[Pipeline | None, list[Any]]:
    """Find the tool that `function` is or wraps, if any, and its wrappers from the inside out."""
    wrappers: list[Any] = []
    for layer in layers(function):
        if hasattr(type(layer), "_pipeline") and isinstance(layer._pipeline, Pipeline):
            return layer._pipeline, wrappers
        wrappers.insert(0, layer)
    return None, []


def _overlap(options: Options, *, yields_to_others: bool) -> Overlap:
    """Let a function overlap only if it says so, or was written to share a loop with others."""
    if options.sequential is not None:
        return "alone" if options.sequential else "free"
    if yields_to_others or options.executor not in (None, "inline"):
        return "free"
    return "reader" if options.annotations.get("readOnlyHint") else "in turn"


def values_if_all_bound(
    hidden: tuple[Parameter, ...], bound: dict[str, Any]
) -> tuple[Any, ...] | None:
    return tuple([bound[each.name] for each in hidden]) if len(bound) == len(hidden) else None


def _make_cache(seconds: float | None) -> Cache:
    from fntools._run.cache.store import Cache

    return Cache(seconds)


def _ordered_call(definition: ToolDefinition, plan: Plan) -> Callable[..., Any] | None:
    """Work out the order of the function's arguments now, unless that must wait for each call."""
    is_local = definition.options.executor in (None, "inline")  # Else the call may be pickled.
    if definition.parse is not None or definition.run is not None or not is_local:
        return None
    return compile_ordered_call(definition, plan)
