"""The plan for a function that takes its whole input as one value."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Annotated, Any, get_origin

from msgspec.structs import replace

from fntools._define.binding.bound_input import BoundInput, is_init_only
from fntools._define.binding.input_definition import InputDefinition
from fntools._define.binding.plan import Plan, contract_of, with_bound_values
from fntools._define.binding.withholding import guarded_build, guarded_constructor
from fntools._define.signature.reader import Parameter
from fntools._define.signature.scope import Scope, Unresolved
from fntools._define.types.annotations import split_metadata
from fntools._define.types.compiler import MAPPINGS, Compiler
from fntools._define.types.constraints import with_conversion
from fntools._define.types.fields import Field, Record, object_record
from fntools._define.types.metadata import expects_json_data
from fntools._schema.shape import UNBOUNDED, Shape, ValidationFailure
from fntools._schema.walk import declared
from fntools._support.compat import NO_DEFAULT
from fntools.errors import DefinitionError


def _is_a_property(parameter: Parameter, definition: InputDefinition, scope: Scope) -> bool:
    """Tell whether `parameter` seems to want one property of the given schema, and not all."""
    if not definition.user_schema or definition.wrapped or parameter.kind in ("positional", "*"):
        return False
    bare = split_metadata(parameter.annotation, scope)[0]  # It may be unhashable.
    if (get_origin(bare) or bare) in list(MAPPINGS) or object_record(bare, scope):
        return False
    return parameter.name in declared(definition.user_schema)


def _input_parameter(
    definition: InputDefinition, visible: list[Parameter], scope: Scope
) -> Parameter:
    """Find the parameter that takes the whole input. Refuse a function that wants names."""
    named = [each for each in visible if each.kind not in ("*", "**")]
    required = [each for each in named if each.default is NO_DEFAULT]
    parameter = (required or visible)[0]
    if len(required) > 1 or parameter.kind == "**" or _is_a_property(parameter, definition, scope):
        advice = "tool(fn, parameters=schema)" if definition.user_schema else "tool(fn)"
        raise DefinitionError(
            "The function is given its whole input as one value, but "
            f"({', '.join(each.name for each in visible)}) "
            f"looks as if it wants arguments by name. Use {advice}, or take one parameter by "
            f"position alone: ({parameter.name}, /)."
        )
    return parameter


def _input_annotation(definition: InputDefinition, parameter: Parameter | None) -> Any:
    if definition.style == "text":
        return Annotated[str, definition.description] if definition.description else str
    if definition.input_type is not None:
        return definition.input_type
    if parameter is None or parameter.kind == "*":
        return Any
    return parameter.annotation


def whole_plan(definition: InputDefinition, visible: list[Parameter], scope: Scope) -> Plan:
    """Make the plan for a function that takes the whole input as one of `visible`."""
    parameter = _input_parameter(definition, visible, scope) if visible else None
    annotation = _input_annotation(definition, parameter)
    name = parameter.name if parameter else ""
    record = None if definition.wrapped else object_record(annotation, scope)
    fields = [] if record is None else record.fields
    aliased = {field.key: field.name for field in fields if field.key != field.name}
    values = definition.bindings.bound_arguments
    is_stored = not any(field.key in values and is_init_only(field) for field in fields)
    bound = BoundInput(values, (), aliased, is_stored=is_stored)
    compiler = Compiler(scope.evaluated, has_user_schema=definition.user_schema is not None)
    compiler.outer_names = name
    shape, wrapped = _whole_shape(
        compiler, definition, annotation, record, bound, scope, name or "input"
    )
    forbidden: list[str] = []
    for field in fields:
        if field.key not in shape.schema.get("properties", ()):
            forbidden += [field.key, field.name]
    bound = replace(bound, forbidden=tuple(forbidden))

    def enforce_bindings(input: Any) -> Any:
        return values.get("input", input) if wrapped else bound.enforce(input)

    return Plan(
        contract_of(definition, shape, tuple(bound.values)),
        values=lambda input: {name: input} if name else {},
        by_name=False,
        names=aliased,
        spread=lambda input: (input,) if name else (),
        spread_names=(name,) if name else (),
        enforce_bindings=enforce_bindings,
        left_out=compiler.left_out,
        wraps_input=wrapped,
    )


def _whole_shape(
    compiler: Compiler,
    definition: InputDefinition,
    annotation: Any,
    record: Record | None,
    bound: BoundInput,
    scope: Scope,
    name: str,
) -> tuple[Shape, bool]:
    """Compile an input that is passed as one value, and tell whether it goes under `input`."""
    bare, descriptions = split_metadata(annotation, scope)[0], definition.signature.descriptions
    has_object_schema = definition.user_schema is not None and not definition.wrapped
    if record is not None and (bound.values or descriptions):
        shape = _record_shape(compiler, annotation, record, bound, scope, descriptions)
    elif has_object_schema and _takes_plain_data(bare):
        return _with_bound_entries(Shape({}, dict, None, UNBOUNDED), bound.values), False
    else:
        shape = compiler.field(Field(name, name, annotation, scope), {})
    is_object = compiler.root(shape).schema.get("type") == "object"
    wrapped = definition.wrapped if definition.user_schema is not None else not is_object
    if wrapped:
        fields = with_bound_values([Field("input", "input", annotation, scope)], bound.values)
        shape = compiler.record("Arguments", Record(fields, lambda value: value), descriptions)
    elif record is None:
        shape = _with_bound_entries(shape, bound.values)
    shape = compiler.root(shape)
    summary = (
        definition.signature.summary if definition.style == "named" else definition.description
    )
    if shape.schema.get("description") == summary:  # The tool's own description says it already.
        shape.schema.pop("description")
    return shape, wrapped


def _takes_plain_data(annotation: Any) -> bool:
    return annotation in (Any, dict, dict[str, Any]) or isinstance(annotation, Unresolved)


def _record_shape(
    compiler: Compiler,
    annotation: Any,
    record: Record,
    bound: BoundInput,
    scope: Scope,
    descriptions: Mapping[str, str],
) -> Shape:
    """Compile a record that is the whole input, without the fields that are bound."""
    bare, extras = split_metadata(annotation, scope)
    cls = get_origin(bare) or bare
    if bound.values and any(map(expects_json_data, extras)):
        raise DefinitionError(
            "A field cannot be bound, as a validator around the record makes it from the JSON "
            "alone. Move that validator into the class, or use an AfterValidator."
        )
    if bound.values:
        make = guarded_constructor(cls, record, bound.values)
        record = Record(with_bound_values(record.fields, bound.values), make)
    shape = compiler.documented_record(cls, record, descriptions)
    annotated = compiler.annotate([shape], bare, extras, scope)
    build = annotated.build
    if build is None or not bound.values:
        return annotated
    if build is not shape.build:  # It has validators around it.
        build = guarded_build(build, [field.key for field in record.fields if not field.withheld])
    return replace(annotated, build=bound.tracking(build))


def _with_bound_entries(shape: Shape, bound_arguments: Mapping[str, Any]) -> Shape:
    """Add the bound arguments to each decoded mapping, and refuse one that sets them."""

    def add(entries: dict[str, Any]) -> dict[str, Any]:
        sent = bound_arguments.keys() & entries.keys()
        if sent:
            raise ValidationFailure("unknown key").under(min(sent))
        return entries | dict(bound_arguments)

    return with_conversion(shape, add) if bound_arguments else shape
