"""What each way of making a tool comes down to: a recipe."""

from __future__ import annotations

import contextlib
import functools
import inspect
from collections.abc import Iterator, Mapping
from typing import Annotated, Any

from msgspec.structs import asdict, replace

from fntools._define.binding.calling import apply_partial, bind, filled
from fntools._define.binding.planner import record_docstring
from fntools._define.signature import reader as blueprints
from fntools._define.signature.docstrings import read_docstring
from fntools._define.signature.reader import Blueprint, docstrings_of, innermost, layers, name_of
from fntools._schema.user_schema import SCHEMA_KEYS, adopt
from fntools._tool import options as _options
from fntools._tool.pipeline import Pipeline, Recipe
from fntools._types import ToolSpec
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
    user_schema, wrapped = adopt(schema)
    return replace(blueprint, user_schema=user_schema, wrapped=wrapped)


def _inner_tool(function: Any) -> tuple[Pipeline | None, list[Any]]:
    """The tool that `function` is or wraps, if any, and the wrappers from the inside out."""
    wrappers: list[Any] = []
    for layer in layers(function):
        if hasattr(type(layer), "_pipeline") and isinstance(layer._pipeline, Pipeline):
            return layer._pipeline, wrappers
        wrappers.insert(0, layer)
    return None, []


def _through(inner: Pipeline, wrappers: list[Any]) -> Recipe:
    """The recipe of a tool as its `wrappers` present it."""
    for wrapper in wrappers:
        recipe, plan = inner.recipe, inner.plan
        if inspect.ismethod(wrapper):
            inner = _rebound(inner, apply_partial(recipe.blueprint, plan, [wrapper.__self__], {}))
        elif isinstance(wrapper, functools.partial):
            inner = _rebound(
                inner, apply_partial(recipe.blueprint, plan, wrapper.args, wrapper.keywords)
            )
        else:  # It calls the tool as a plain function, so no stage of the tool's applies.
            supplied = tuple(filled(recipe.blueprint, plan))
            blueprint = replace(recipe.blueprint, function=wrapper, supplied=supplied)
            inner = Pipeline(Recipe(recipe.name, recipe.description, recipe.options, blueprint))
    return inner.recipe


def _from_docstrings(function: Any, name: str | None) -> Recipe:
    blueprint = blueprints.read(function, named=True)
    docstrings = list(map(read_docstring, docstrings_of(function)))
    summary = next(filter(None, (each.description for each in docstrings)), "")
    summary = summary or record_docstring(blueprint)
    entries = {k: v for each in reversed(docstrings) for k, v in each.parameters.items()}
    blueprint = replace(blueprint, description=summary, descriptions=entries)
    return Recipe(
        name_of(function) if name is None else name, summary, _options.DEFAULTS, blueprint
    )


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
    inner, wrappers = _inner_tool(function)
    label = inner.recipe.name if inner else getattr(innermost(function), "__name__", function)
    with defining(name or label):
        recipe = _through(inner, wrappers) if inner else _from_docstrings(function, name)
        if parameters is not None:
            recipe = replace(recipe, blueprint=_with_schema(recipe.blueprint, parameters))
        return Pipeline(
            replace(
                recipe,
                name=recipe.name if name is None else name,
                description=recipe.description if description is None else description,
                options=_options.change(recipe.options, options),
            )
        )


def _taking_one_value(
    name: str, description: str, blueprint: Blueprint, options: Mapping[str, Any]
) -> Pipeline:
    inner, _ = _inner_tool(blueprint.function)
    inherited = inner.recipe.options if inner else _options.DEFAULTS
    return Pipeline(Recipe(name, description, _options.change(inherited, options), blueprint))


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
        blueprint = blueprints.read(function, named=False)
        blueprint = replace(
            blueprint, style="whole", input_type=input_type, description=description
        )
        if positional:
            blueprint = replace(blueprint, parameters=blueprints.by_position(blueprint.parameters))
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
        return _taking_one_value(name, description, blueprint, options)


def from_text(name: str, description: str, function: Any, options: Mapping[str, Any]) -> Pipeline:
    with defining(name):
        blueprint = blueprints.read(function, named=False)
        text = Annotated[str, description] if description and isinstance(description, str) else str
        blueprint = replace(blueprint, style="text", input_type=text)
        return _taking_one_value(name, description, blueprint, options)


def is_definition(value: object) -> bool:
    """Whether `value` is a tool's whole definition, and not only its schema."""
    if isinstance(value, Mapping):
        return isinstance(value.get("name"), str) or "function" in value
    return isinstance(value, ToolSpec)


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
    with defining(pipeline.recipe.name):
        return _rebound(pipeline, bind(pipeline.recipe.blueprint, pipeline.plan, values))


def _rebound(pipeline: Pipeline, blueprint: Blueprint) -> Pipeline:
    recipe, before = pipeline.recipe, pipeline.recipe.blueprint
    same_plan = (
        blueprint.fixed.keys() == before.fixed.keys() and blueprint.function is before.function
    )
    if not same_plan and (recipe.parse or recipe.run):
        raise DefinitionError(
            "An argument cannot be bound once parse or run was replaced, as they expect it. "
            "Bind first, then replace."
        )
    return Pipeline(replace(recipe, blueprint=blueprint), pipeline.plan if same_plan else None)
