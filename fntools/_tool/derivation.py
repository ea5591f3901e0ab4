"""Making a tool from another one: `replace`, `then`, `bind`, and functions that wrap a tool."""

from __future__ import annotations

import contextlib
import functools
import inspect
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from msgspec.structs import replace

from fntools._define.binding.calling import apply_partial, bind, bound_parameters
from fntools._define.signature.reader import is_async, layers
from fntools._tool.definition import ToolDefinition
from fntools._tool.options import change_options
from fntools._tool.pipeline import Pipeline, compile_pipeline
from fntools.errors import DefinitionError

_STAGES = ("parse", "run", "stringify")


@contextlib.contextmanager
def defining(name: object) -> Iterator[None]:
    """Put the tool's name on a `DefinitionError`."""
    try:
        yield
    except DefinitionError as error:
        raise DefinitionError(f"Tool {name!r}: {error}") from None


def with_changes(pipeline: Pipeline, changes: Mapping[str, Any]) -> Pipeline:
    """Give the tool another name, description, option or stage."""
    definition, options = pipeline.definition, dict(changes)
    own = {key: options.pop(key) for key in changes if key in ("name", "description", *_STAGES)}
    with defining(definition.name):
        for stage in own.keys() & _STAGES:
            _check_stage(stage, own[stage])
        if "run" in own:
            bindings = definition.bindings
            own["bindings"] = replace(bindings, bound_before_run_replaced=(*bindings.bound_hidden,))
            own["steps"] = ()
        changed = replace(definition, options=change_options(definition.options, options), **own)
        return compile_pipeline(changed, pipeline.plan)


def _check_stage(stage: str, function: Any) -> None:
    if not callable(function):
        raise DefinitionError(f"{stage} must be a function, not {function!r}.")
    if stage != "run" and is_async(function):
        raise DefinitionError(f"{stage} must be a sync function, not {function!r}.")


def with_step(pipeline: Pipeline, step: Callable[[Any], object]) -> Pipeline:
    """Add a function to the end of the run stage."""
    definition = pipeline.definition
    with defining(definition.name):
        if not callable(step):
            raise DefinitionError(f"then takes a function, not {step!r}.")
        return compile_pipeline(replace(definition, steps=(*definition.steps, step)), pipeline.plan)


def with_bound(pipeline: Pipeline, values: Mapping[str, Any]) -> Pipeline:
    """Bind hidden parameters or top-level arguments."""
    with defining(pipeline.definition.name):
        return _compile_bound(pipeline, bind(pipeline.definition, pipeline.plan, values))


def _compile_bound(pipeline: Pipeline, bound: ToolDefinition) -> Pipeline:
    before = pipeline.definition
    has_same_input = (
        bound.bindings.bound_arguments.keys() == before.bindings.bound_arguments.keys()
        and bound.signature.function is before.signature.function
    )
    if not has_same_input and (before.parse is not None or before.run is not None):
        raise DefinitionError(
            "An argument cannot be bound once parse or run was replaced, as they expect it. "
            "Bind first, then replace."
        )
    return compile_pipeline(bound, pipeline.plan if has_same_input else None)


def find_inner_tool(function: Any) -> tuple[Pipeline | None, list[Any]]:
    """Find the tool that `function` is or wraps, if any, and its wrappers from the inside out."""
    wrappers: list[Any] = []
    for layer in layers(function):
        if hasattr(type(layer), "_pipeline") and isinstance(layer._pipeline, Pipeline):
            return layer._pipeline, wrappers
        wrappers.insert(0, layer)
    return None, []


def through_wrappers(inner: Pipeline, wrappers: list[Any]) -> ToolDefinition:
    """Define the tool `inner` as its `wrappers` present it."""
    for wrapper in wrappers:
        definition, plan = inner.definition, inner.plan
        if inspect.ismethod(wrapper):
            inner = _compile_bound(inner, apply_partial(definition, plan, [wrapper.__self__], {}))
        elif isinstance(wrapper, functools.partial):
            bound = apply_partial(definition, plan, wrapper.args, wrapper.keywords)
            inner = _compile_bound(inner, bound)
        else:
            inner = compile_pipeline(_calling_through(inner, wrapper))
    return inner.definition


def _calling_through(inner: Pipeline, wrapper: Callable[..., Any]) -> ToolDefinition:
    """Define a tool for a wrapper that calls `inner` as a plain function, without its stages."""
    definition = inner.definition
    filled = tuple(bound_parameters(definition, inner.plan))
    return replace(
        definition,
        signature=replace(definition.signature, function=wrapper),
        bindings=replace(
            definition.bindings, filled_by_wrapper=filled, bound_before_run_replaced=()
        ),
        parse=None,
        run=None,
        steps=(),
        stringify=None,
    )
