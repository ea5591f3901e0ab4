"""Making a tool from another one: `replace`, `then`, `bind`, and functions that wrap a tool."""

from __future__ import annotations

import contextlib
import functools
import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from msgspec.structs import replace

from fntools._define.binding.calling import apply_partial, bind, bound_parameters
from fntools._define.signature.reader import Parameter, is_async, keywords_of_partials
from fntools._records import Hook
from fntools._schema.walk import Schema
from fntools._support.json_data import copy, is_data
from fntools._tool.compiling import compile_pipeline, find_inner_tool
from fntools._tool.definition import ToolDefinition
from fntools._tool.options import change_options
from fntools._tool.pipeline import Pipeline
from fntools.errors import DefinitionError

_STAGES = ("parse", "run", "stringify")
_OWN_FIELDS = ("name", "description", "descriptions", *_STAGES)
"""The keywords of `replace` that are no options."""


@contextlib.contextmanager
def defining(name: object) -> Iterator[None]:
    """Put the tool's name on a `DefinitionError`."""
    try:
        yield
    except DefinitionError as error:
        raise DefinitionError(f"Tool {name!r}: {error}") from None


def with_changes(pipeline: Pipeline, changes: Mapping[str, Any]) -> Pipeline:
    """Give the tool another name, description, option or stage."""
    definition = pipeline.definition
    own = {key: value for key, value in changes.items() if key in _OWN_FIELDS}
    options = {key: value for key, value in changes.items() if key not in _OWN_FIELDS}
    with defining(definition.name):
        for stage in own.keys() & _STAGES:
            _check_stage(stage, own[stage])
            check_inner_tool(own[stage], pipeline.hidden if stage == "run" else ())
        if "descriptions" in own:
            from fntools._define.binding.descriptions import by_key

            given = by_key(own["descriptions"], pipeline.plan)
            own["descriptions"] = definition.descriptions | given
        if "run" in own:
            bindings = definition.bindings
            own["bindings"] = replace(bindings, bound_before_run_replaced=(*bindings.bound_hidden,))
            own["steps"] = ()
        if own.keys() & {"run", "stringify"}:
            options.setdefault("output_schema", None)
        # The schema of a tool that takes one value may hold the tool's description.
        changes_schema = "descriptions" in own or (
            "description" in own and definition.style != "named"
        )
        renamed = definition.renamed(own.get("name", definition.name))
        changed = with_options(replace(renamed, **own), options)
        return compile_pipeline(changed, None if changes_schema else pipeline.plan)


def _check_stage(stage: str, function: Any) -> None:
    if not callable(function):
        raise DefinitionError(f"{stage} must be a function, not {function!r}.")
    if stage != "run" and is_async(function):
        raise DefinitionError(f"{stage} must be a sync function, not {function!r}.")
    if stage == "parse" and _is_guarded(function):
        raise DefinitionError(
            "parse runs before anyone is asked, so it cannot be a tool that requires confirmation."
        )


def check_inner_tool(
    function: Any, given: Iterable[Parameter] = (), *, keeps_hooks: bool = False
) -> None:
    """Refuse a tool that would lose something as a plain function, given some hidden values."""
    inner, wrappers = find_inner_tool(function)
    if inner is None:
        return
    definition = inner.definition
    filled = keywords_of_partials(wrappers)
    filled.update(definition.bindings.bound_hidden, (each.name for each in given))
    lost = []
    if not keeps_hooks and (definition.hooks or definition.settings.hooks):
        lost.append("hooks")
    if any(each.role == "hidden" and each.name not in filled for each in inner.hidden):
        lost.append("hidden values (bind them first)")
    if definition.parse is not None:
        lost.append("replaced parse")
    if definition.stringify is not None:
        lost.append("replaced stringify")
    if lost:
        parts = " and ".join(lost)
        raise DefinitionError(
            f"The tool {definition.name!r} would be called as a plain function here, and lose its "
            f"{parts}. To keep all of it, use a function that returns its .execute(arguments), or "
            "the .text of its .call(arguments). Or use the plain tool, and add to the outer one."
        )


def with_options(definition: ToolDefinition, changes: Mapping[str, Any]) -> ToolDefinition:
    """Change options. A stage that is a guarded tool makes the whole require confirmation."""
    options = change_options(definition.options, changes)
    if changes.get("output_schema") is not None:
        schema = _read_output_schema(definition, changes["output_schema"])
        options = replace(options, output_schema=schema)
    stages = (definition.run, *definition.steps, definition.stringify)
    if any(_is_guarded(stage) for stage in stages if stage is not None):
        # Not that tool's predicate, as its input is not known until the run has begun.
        options = replace(options, requires_confirmation=True)
    return replace(definition, options=options)


def _is_guarded(function: Any) -> bool:
    inner, _ = find_inner_tool(function)
    return inner is not None and inner.options.requires_confirmation is not False


def _read_output_schema(definition: ToolDefinition, declared: Any) -> Schema:
    if not isinstance(declared, Mapping):
        from fntools._define.types.output import output_schema_of

        return output_schema_of(declared, last_function(definition))
    from fntools._schema.repeats import check_repeats
    from fntools._schema.user_schema import validator

    if not is_data(declared):
        raise DefinitionError("output_schema holds a value that is not JSON, or holds itself.")
    schema: Schema = copy(declared)
    validator(schema)
    check_repeats(schema)
    return schema


def last_function(definition: ToolDefinition) -> Any:
    """Find the function that gives the value, inside any tools that are steps."""
    if definition.steps:
        last = definition.steps[-1]
    elif definition.run is not None:
        last = definition.run
    else:
        last = definition.signature.function
    inner, _ = find_inner_tool(last)
    return last if inner is None else last_function(inner.definition)


def with_step(pipeline: Pipeline, step: Callable[[Any], object]) -> Pipeline:
    """Add a function to the end of the run stage."""
    definition = pipeline.definition
    with defining(definition.name):
        if not callable(step):
            raise DefinitionError(f"then takes a function, not {step!r}.")
        check_inner_tool(step)
        longer = replace(definition, steps=(*definition.steps, step))
        return compile_pipeline(with_options(longer, {"output_schema": None}), pipeline.plan)


def with_hook(pipeline: Pipeline, hook: Hook) -> Pipeline:
    """Put a hook around the tool's calls and its other hooks."""
    from fntools._tool.hooks import check_hook  # A program without hooks never loads them.

    definition = pipeline.definition
    with defining(definition.name):
        check_hook(hook)
        return compile_pipeline(replace(definition, hooks=(hook, *definition.hooks)), pipeline.plan)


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
    """Define a tool for a wrapper that calls `inner` as a plain function, which takes its steps."""
    check_inner_tool(wrapper, inner.hidden, keeps_hooks=True)
    definition = inner.definition
    filled = tuple(bound_parameters(definition, inner.plan))
    return replace(
        definition,
        signature=replace(definition.signature, function=wrapper),
        bindings=replace(
            definition.bindings, filled_by_wrapper=filled, bound_before_run_replaced=()
        ),
        run=None,
        steps=(),
    )
