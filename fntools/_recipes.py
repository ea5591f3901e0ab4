"""What each way of making a tool comes down to: a recipe."""

from __future__ import annotations

import contextlib
import functools
import inspect
from collections.abc import Iterator, Mapping
from typing import Annotated, Any

from msgspec.structs import asdict, replace

from fntools import _options
from fntools._define import blueprint as blueprints
from fntools._define import make_plan, record_docstring
from fntools._define.blueprint import Blueprint, docstrings_of, layers, name_of
from fntools._define.calling import bind, by_name, filled, remaining_signature
from fntools._define.docstrings import read_docstring
from fntools._pipeline import Pipeline, Recipe
from fntools._schema.given import SCHEMA_KEYS, adopt
from fntools._values import ToolSpec
from fntools.errors import DefinitionError

FROM_ANNOTATION = object()
"""In place of a schema: the annotation of the function's parameter."""


@contextlib.contextmanager
def defining(name: object) -> Iterator[None]:
    """Put the tool's name on a `DefinitionError`."""
    try:
        yield
    except DefinitionError as error:
        raise DefinitionError(f"Tool {name!r}: {error}") from None


def _with_schema(blueprint: Blueprint, schema: object) -> Blueprint:
    given, wrapped = adopt(schema)
    return replace(blueprint, given=given, wrapped=wrapped)


def _start(function: Any, *, named: bool) -> tuple[Blueprint, Recipe | None]:
    """The blueprint of `function`, and the recipe of the tool that it wraps, if it wraps one."""
    outer: list[Any] = []
    for layer in layers(function):
        pipeline = getattr(type(layer), "_pipeline", None) and layer._pipeline
        if isinstance(pipeline, Pipeline):
            blueprint = (
                _through(pipeline, outer) if named else blueprints.read(function, named=False)
            )
            return blueprint, pipeline.recipe
        outer.append(layer)
    return blueprints.read(function, named=named), None


def _through(pipeline: Pipeline, wrappers: list[Any]) -> Blueprint:
    """The blueprint of a tool as its `wrappers`, the outermost first, present it."""
    blueprint, plan = pipeline.recipe.blueprint, pipeline.plan
    for wrapper in reversed(wrappers):
        if isinstance(wrapper, functools.partial) or inspect.ismethod(wrapper):
            args = (wrapper.__self__,) if inspect.ismethod(wrapper) else wrapper.args
            kwargs = {} if inspect.ismethod(wrapper) else wrapper.keywords
            values, _ = by_name(remaining_signature(blueprint, plan), args, kwargs)
            blueprint = bind(blueprint, plan, values)
            plan = make_plan(blueprint)
        else:
            blueprint = replace(
                blueprint, function=wrapper, supplied=tuple(filled(blueprint, plan))
            )
    return blueprint


def _options_for(inherited: Recipe | None, options: Mapping[str, Any]) -> _options.Options:
    return _options.change(inherited.options if inherited else _options.DEFAULTS, options)


def from_signature(
    function: Any,
    name: str | None,
    description: str | None,
    parameters: object,
    options: Mapping[str, Any],
) -> Pipeline:
    """A tool whose function takes its arguments by name."""
    if isinstance(function, staticmethod | classmethod):
        function = function.__func__
    with defining(name or getattr(function, "__name__", type(function).__name__)):
        blueprint, inherited = _start(function, named=True)
        if inherited is None:
            docstrings = list(map(read_docstring, docstrings_of(function)))
            summary = next(filter(None, (each.description for each in docstrings)), "")
            entries = {k: v for each in reversed(docstrings) for k, v in each.parameters.items()}
            summary = summary or record_docstring(blueprint)
            blueprint = replace(blueprint, description=summary, descriptions=entries)
        if parameters is not None:
            blueprint = _with_schema(blueprint, parameters)
        if name is None:
            name = inherited.name if inherited else name_of(function)
        if description is None:
            description = inherited.description if inherited else blueprint.description
        return Pipeline(Recipe(name, description, _options_for(inherited, options), blueprint))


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
    """A tool whose function takes its whole input as one value.

    `positional` says that this is certain, even if its parameter is named like a property.
    """
    with defining(name):
        blueprint, inherited = _start(function, named=False)
        blueprint = replace(
            blueprint, style="whole", input_type=input_type, description=description
        )
        if positional:
            kinds = [
                replace(p, kind="positional") if p.kind == "either" else p
                for p in blueprint.parameters
            ]
            blueprint = replace(blueprint, parameters=tuple(kinds))
        if isinstance(schema, Mapping):
            blueprint = _with_schema(blueprint, schema)
        elif schema is FROM_ANNOTATION:
            if all(p.annotation is Any for p in blueprint.parameters):
                raise DefinitionError("It needs a schema, or an annotation on its parameter.")
        elif schema is None or isinstance(schema, str | bytes):
            raise DefinitionError(f"The schema must be a type or a mapping, not {schema!r:.60}.")
        elif input_type is not None and input_type != schema:
            raise DefinitionError("input_type goes with a JSON Schema, but the schema is a type.")
        else:
            blueprint = replace(blueprint, input_type=schema)
        return Pipeline(Recipe(name, description, _options_for(inherited, options), blueprint))


def from_text(name: str, description: str, function: Any, options: Mapping[str, Any]) -> Pipeline:
    with defining(name):
        blueprint, inherited = _start(function, named=False)
        text = Annotated[str, description] if description and isinstance(description, str) else str
        blueprint = replace(blueprint, style="text", input_type=text)
        return Pipeline(Recipe(name, description, _options_for(inherited, options), blueprint))


def read_spec(spec: Any) -> ToolSpec:
    """A tool's definition as OpenAI, Anthropic or MCP writes it."""
    if isinstance(spec, ToolSpec):
        spec = asdict(spec)
    elif hasattr(spec, "model_dump"):
        spec = spec.model_dump(by_alias=True, exclude_none=True)
    if isinstance(spec, Mapping) and isinstance(spec.get("function"), Mapping):
        spec = spec["function"]
    if not isinstance(spec, Mapping) or "name" not in spec:
        raise DefinitionError(
            "A tool's definition is a ToolSpec, or a mapping with a name. For a bare JSON Schema, "
            "use FunctionTool.new."
        )
    schema = next((spec[key] for key in SCHEMA_KEYS if spec.get(key) is not None), None)
    if schema is None and spec.keys() & {"schema", "properties", "parametersJsonSchema", "params"}:
        raise DefinitionError(f'Tool {spec["name"]!r}: put its schema under "parameters".')
    if schema is not None and not isinstance(schema, Mapping):
        raise DefinitionError(f"Tool {spec['name']!r}: its schema must be a mapping.")
    found = ToolSpec(spec["name"], spec.get("description") or "", strict=spec.get("strict"))
    return found if schema is None else replace(found, parameters=dict(schema))


def from_spec(
    spec: Any, function: Any, options: Mapping[str, Any], *, positional: bool = False
) -> Pipeline:
    spec, rest = read_spec(spec), dict(options)
    if spec.strict is not None:
        rest.setdefault("strict", spec.strict)
    name, description = rest.pop("name", spec.name), rest.pop("description", spec.description)
    return from_schema(
        name,
        description,
        spec.parameters,
        function,
        rest.pop("input_type", None),
        rest,
        positional=positional,
    )


def derive(pipeline: Pipeline, changes: Mapping[str, Any]) -> Pipeline:
    """`pipeline` with another name, description, option or stage."""
    recipe, options = pipeline.recipe, dict(changes)
    own = {key: options.pop(key) for key in changes if key in _REPLACEABLE}
    with defining(recipe.name):
        for stage in own.keys() & {"parse", "run", "stringify"}:
            if not callable(own[stage]) or (stage != "run" and blueprints.is_async(own[stage])):
                kind = "a function" if stage == "run" else "a sync function"
                raise DefinitionError(f"{stage} must be {kind}, not {own[stage]!r}.")
        if "run" in own:
            own |= {"steps": (), "baked": tuple(recipe.blueprint.bound)}
        changed = replace(recipe, options=_options.change(recipe.options, options), **own)
        return Pipeline(changed, pipeline.plan)


_REPLACEABLE = ("name", "description", "parse", "run", "stringify")


def with_bound(pipeline: Pipeline, values: Mapping[str, Any]) -> Pipeline:
    recipe = pipeline.recipe
    with defining(recipe.name):
        blueprint = bind(recipe.blueprint, pipeline.plan, values)
        same_schema = blueprint.fixed is recipe.blueprint.fixed
        if not same_schema and (recipe.parse or recipe.run):
            raise DefinitionError(
                "An argument cannot be bound once parse or run was replaced, as they expect it. "
                "Bind first, then replace."
            )
        return Pipeline(
            replace(recipe, blueprint=blueprint), pipeline.plan if same_schema else None
        )
