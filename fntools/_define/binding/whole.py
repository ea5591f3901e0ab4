"""The plan for a function that takes its whole input as one value."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Annotated, Any, get_origin

from msgspec.structs import replace

from fntools._define.binding.bound_input import BoundInput
from fntools._define.binding.definition import InputDefinition
from fntools._define.binding.plan import Plan, contract_of, with_fixed
from fntools._define.binding.redaction import redacting
from fntools._define.signature.reader import Parameter
from fntools._define.signature.scope import Scope, Unresolved
from fntools._define.types.annotations import split_metadata
from fntools._define.types.compiler import MAPPINGS, Compiler
from fntools._define.types.constraints import followed_by
from fntools._define.types.fields import (
    Field,
    Record,
    record_of,
)
from fntools._schema.shape import UNBOUNDED, Shape, ValidationFailure
from fntools._schema.walk import declared
from fntools._support.compat import NO_DEFAULT
from fntools.errors import DefinitionError


def object_record(annotation: Any, scope: Scope) -> Record | None:
    """The fields of `annotation`, if it is a record that travels as a JSON object."""
    bare = split_metadata(annotation, scope)[0]
    record = record_of(bare, scope.evaluated)
    usable = record and not record.as_array and not getattr(bare, "__pydantic_root_model__", False)
    return record if usable else None


def _is_mapping(annotation: Any, scope: Scope) -> bool:
    bare = split_metadata(annotation, scope)[0]
    return isinstance(get_origin(bare) or bare, type) and (get_origin(bare) or bare) in MAPPINGS


def input_parameter(
    definition: InputDefinition, visible: list[Parameter], scope: Scope
) -> Parameter | None:
    """The parameter that takes the whole input, for the constructors that pass it as one value."""
    required = [p for p in visible if p.default is NO_DEFAULT and p.kind not in ("*", "**")]
    taker = (*required, *visible, None)[0]
    if taker is None:
        return None
    by_name = len(required) > 1 or taker.kind == "**"
    if definition.user_schema and not definition.wrapped and taker.kind in ("either", "keyword"):
        whole = _is_mapping(taker.annotation, scope) or object_record(taker.annotation, scope)
        by_name |= not whole and taker.name in declared(definition.user_schema)
    if by_name:
        advice = "tool(fn, parameters=schema)" if definition.user_schema else "tool(fn)"
        raise DefinitionError(
            "The function is given its whole input as one value, but "
            f"({', '.join(p.name for p in visible)}) "
            f"looks as if it wants arguments by name. Use {advice}, or take one parameter."
        )
    return taker


def whole_plan(
    definition: InputDefinition, taker: Parameter | None, scope: Scope, *, masked: bool = False
) -> Plan:
    annotation = definition.input_type
    if definition.style == "text":
        annotation = Annotated[str, definition.description] if definition.description else str
    elif annotation is None:
        annotation = taker.annotation if taker and taker.kind != "*" else Any
    name = taker.name if taker else ""
    record = None if definition.wrapped else object_record(annotation, scope)
    aliased = {f.key: f.name for f in record.fields if f.key != f.name} if record else {}
    bound = BoundInput(definition.bindings.bound_arguments, (), aliased, masked)
    shape, wrapped = _whole_shape(definition, annotation, record, bound, scope, name or "input")
    if record is not None:
        offered = shape.schema.get("properties", ())
        left_out = (n for f in record.fields if f.key not in offered for n in (f.key, f.name))
        bound = replace(bound, forbidden=tuple(left_out))
    sees_bound = record is not None and bound.values and not masked
    return Plan(
        contract_of(definition, shape, tuple(bound.values)),
        values=lambda input: {name: input} if name else {},
        show=bound.show_wrapped if wrapped else bound.show,
        by_name=False,
        names=aliased,
        spread=lambda input: (input,) if name else (),
        spread_names=(name,) if name else (),
        enforce_bindings=bound.enforce_wrapped if wrapped else bound.enforce,
        masked=whole_plan(definition, taker, scope, masked=True) if sees_bound else None,
    )


def _whole_shape(
    definition: InputDefinition,
    annotation: Any,
    record: Record | None,
    bound: BoundInput,
    scope: Scope,
    name: str,
) -> tuple[Shape, bool]:
    """The shape of an input that is passed as one value, and whether it goes under `input`."""
    compiler = Compiler(scope.evaluated, has_user_schema=definition.user_schema is not None)
    fixed = bound.values
    bare, descriptions = split_metadata(annotation, scope)[0], definition.signature.descriptions
    if record is not None and (fixed or descriptions):
        shape = _record_shape(compiler, annotation, record, bound, scope, descriptions)
    elif (
        definition.user_schema is not None
        and not definition.wrapped
        and (bare in (Any, dict, dict[str, Any]) or isinstance(bare, Unresolved))
    ):
        return _with_entries(Shape({}, dict, None, UNBOUNDED), fixed), False
    else:
        shape = compiler.field(Field(name, name, annotation, scope), {})
    is_object = compiler.root(shape).schema.get("type") == "object"
    wrapped = definition.wrapped if definition.user_schema is not None else not is_object
    if wrapped:
        fields = with_fixed([Field("input", "input", annotation, scope)], fixed)
        record = Record(fields, lambda value: value)
        shape = compiler.record("Arguments", record, definition.signature.descriptions)
    elif record is None:
        shape = _with_entries(shape, fixed)
    shape = compiler.root(shape)
    said = definition.signature.summary if definition.style == "named" else definition.description
    if shape.schema.get("description") == said:
        shape.schema.pop("description")
    return shape, wrapped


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
    if bound.values and record.make:
        make = redacting(record.make, bound.values, masked=bound.masked)
        record = Record(with_fixed(record.fields, bound.values), make)
    shape = compiler.documented(get_origin(bare) or bare, record, descriptions)
    annotated = compiler.annotate([shape], bare, extras, scope)
    if not bound.values:
        return annotated
    if annotated.build and annotated.build is not shape.build:  # It has validators around it.
        build = redacting(annotated.build, bound.values, masked=bound.masked)
        annotated = replace(annotated, build=build)
    return followed_by(annotated, bound.track)


def _with_entries(shape: Shape, fixed: Mapping[str, Any]) -> Shape:
    """A mapping's shape, with the entries that `bind` has fixed."""

    def add(entries: dict[str, Any]) -> dict[str, Any]:
        if sent := fixed.keys() & entries.keys():
            raise ValidationFailure("unknown key").under(min(sent))
        return entries | dict(fixed)

    return followed_by(shape, add) if fixed else shape
