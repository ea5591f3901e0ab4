"""Each way of making a tool, as a `ToolDefinition` that is then compiled."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from fntools._define.binding.input_definition import Bindings
from fntools._define.binding.planner import record_docstring
from fntools._define.signature.docstrings import read_docstring
from fntools._define.signature.reader import (
    Signature,
    by_position,
    docstrings_of,
    innermost,
    is_plain,
    layers,
    name_of,
    read_signature,
)
from fntools._schema.walk import declared
from fntools._support.warn import warn
from fntools._tool.compiling import compile_pipeline, find_inner_tool
from fntools._tool.definition import ToolDefinition
from fntools._tool.derivation import (
    check_inner_tool,
    defining,
    through_wrappers,
    with_options,
)
from fntools._tool.options import known_annotations
from fntools._tool.pipeline import Pipeline
from fntools.errors import DefinitionError

FROM_ANNOTATION = object()
"""Stands for a schema that is to be read from the annotation of the function's parameter."""


def from_signature(
    function: Any,
    name: str | None,
    description: str | None,
    parameters: object,
    options: Mapping[str, Any],
) -> Pipeline:
    """Make a tool whose function takes its arguments by name."""
    if isinstance(function, staticmethod | classmethod):
        function = function.__func__
    inner, wrappers = find_inner_tool(function)
    label = inner.definition.name if inner else getattr(innermost(function), "__name__", function)
    with defining(name or label):
        definition = through_wrappers(inner, wrappers) if inner else _read_function(function, name)
        if name is not None:
            definition = definition.renamed(name)
        if description is not None:
            definition = replace(definition, description=description)
        elif sys.flags.optimize >= 2 and not definition.description:
            warn(
                f"The tool {definition.name!r} has no description, as python -OO removes "
                "docstrings. Run Python without -OO, or give description=."
            )
        if parameters is not None:
            definition = _with_schema(definition, parameters)
        return compile_pipeline(with_options(definition, options))


def _read_function(function: Any, name: str | None) -> ToolDefinition:
    signature = read_signature(function, named=True)
    _refuse_unsafe(function, signature, named=True)
    name = name_of(function) if name is None else name
    definition = ToolDefinition(name=name, description="", signature=signature)
    names = [each.name for each in signature.parameters] + list(signature.already_filled)
    docstrings = [
        read_docstring(text, names, of_class=not is_plain(function))
        for text in docstrings_of(function)
    ]
    summary = next(filter(None, (each.description for each in docstrings)), "")
    summary = summary or record_docstring(definition)
    entries: dict[str, str] = {}
    for docstring in reversed(docstrings):  # So that the most specific one wins.
        entries.update(docstring.parameters)
    signature = replace(signature, summary=summary, descriptions=entries)
    return replace(definition, description=summary, signature=signature)


def from_schema(
    name: str,
    description: str,
    schema: Any,
    function: Any,
    input_type: Any,
    options: Mapping[str, Any],
    *,
    positional: bool = False,
) -> Pipeline:
    """Make a tool whose function takes its whole input as one value.

    `positional` says that this is certain, even if its parameter is named like a property.
    """
    with defining(name):
        definition = replace(_taking_one_value(name, description, function), input_type=input_type)
        signature = definition.signature
        if positional:
            signature = replace(signature, parameters=by_position(signature.parameters))
            definition = replace(definition, signature=signature)
        if isinstance(schema, Mapping):
            definition = _with_schema(definition, schema)
        elif schema is FROM_ANNOTATION:
            if all(each.annotation is Any for each in signature.parameters):
                raise DefinitionError("It needs a schema, or an annotation on its parameter.")
        elif schema is None or isinstance(schema, str | bytes):
            raise DefinitionError(f"The schema must be a type or a mapping, not {schema!r:.60}.")
        elif input_type is not None and input_type != schema:
            raise DefinitionError("input_type goes with a JSON Schema, but the schema is a type.")
        else:
            definition = replace(definition, input_type=schema)
        return _compile_taking_one_value(definition, options)


def from_text(name: str, description: str, function: Any, options: Mapping[str, Any]) -> Pipeline:
    """Make a tool whose function takes one string."""
    with defining(name):
        definition = _taking_one_value(name, description, function)
        return _compile_taking_one_value(replace(definition, style="text"), options)


def from_spec(
    spec: Any, function: Any, options: Mapping[str, Any], *, positional: bool = False
) -> Pipeline:
    """Do as `from_schema`, with the name, description and schema of a provider's definition."""
    from fntools._tool.specs import provider_options_in, read_spec, spec_fields

    found, options = read_spec(spec), dict(options)
    if found.strict is not None:
        options.setdefault("strict", found.strict)
    annotations = known_annotations(spec_fields(spec).get("annotations"))
    if annotations:
        options.setdefault("annotations", annotations)
    provider_options = provider_options_in(spec)
    if provider_options:
        options.setdefault("provider_options", provider_options)
    name = options.pop("name", found.name)
    description = options.pop("description", found.description)
    if provider_options.get("openai-responses", {}).get("type") == "custom":
        return from_text(name, description, function, options)
    input_type = options.pop("input_type", None)
    return from_schema(
        name, description, found.parameters, function, input_type, options, positional=positional
    )


def _taking_one_value(name: str, description: str, function: Any) -> ToolDefinition:
    signature = read_signature(function, named=False)
    _refuse_unsafe(function, signature, named=False)
    definition = ToolDefinition(
        name=name, description=description, signature=signature, style="whole"
    )
    inner, _ = find_inner_tool(function)
    if inner is None:
        return definition
    # A tool that takes one value has its bound arguments in that value, which is now built here.
    bound = {} if inner.plan.by_name else inner.definition.bindings.bound_arguments
    return replace(
        definition,
        options=inner.options,
        settings=inner.definition.renamed(name).settings,
        hooks=inner.definition.hooks,
        bindings=Bindings(bound_arguments=bound),
    )


def _compile_taking_one_value(definition: ToolDefinition, options: Mapping[str, Any]) -> Pipeline:
    """Compile. An inner tool's hooks guard the new one only if the arguments have the same keys."""
    pipeline = compile_pipeline(with_options(definition, options))
    function = definition.signature.function
    inner, _ = find_inner_tool(function)
    if inner is not None:
        keys = set(declared(pipeline.plan.contract.advertised))
        inner_keys = set(declared(inner.plan.contract.advertised))
        check_inner_tool(function, inner.hidden, keeps_hooks=keys == inner_keys)
    return pipeline


def _refuse_unsafe(function: Any, signature: Signature, *, named: bool) -> None:
    """Refuse the callables that look like ordinary functions, but would do harm as tools."""
    classes = [] if is_plain(function) else _library_classes(function)
    if any(library in ("click", "typer") for library, _ in classes):
        raise DefinitionError(
            "A command reads this program's own command line, and then exits. Use the function "
            "inside it, which click keeps as its .callback."
        )
    if named and ("smolagents", "Tool") in classes:
        raise DefinitionError(
            "A smolagents tool has no signature of its own. Use the function without smolagents' "
            "decorator, or for a subclass tool(t.forward, name=t.name, description=t.description)."
        )
    offers_context = named and any(each.name == "context" for each in signature.parameters)
    module = str(getattr(innermost(function), "__module__", ""))
    if offers_context and module.startswith("fntools."):
        raise DefinitionError(
            "It would let the model choose the context, and so the hidden values. For an agent, "
            "use agent.as_tool(description)."
        )


def _library_classes(function: Any) -> list[tuple[str, str]]:
    """List the package and the name of each class of `function`, and of what it wraps."""
    found = []
    for layer in layers(function):
        found += [(cls.__module__.partition(".")[0], cls.__name__) for cls in type(layer).__mro__]
    return found


def _with_schema(definition: ToolDefinition, schema: object) -> ToolDefinition:
    from fntools._schema.user_schema import normalize_schema

    user_schema, wrapped = normalize_schema(schema)
    return replace(definition, user_schema=user_schema, wrapped=wrapped, descriptions={})
