"""The plan for a function that takes its arguments by name."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, get_args, get_origin

import msgspec
from msgspec import UNSET
from msgspec.structs import astuple, replace

from fntools._define.binding.bound_input import BoundInput, shown
from fntools._define.binding.definition import InputDefinition
from fntools._define.binding.plan import Plan, contract_of, with_fixed
from fntools._define.signature.reader import Parameter
from fntools._define.signature.scope import Scope
from fntools._define.types import containers
from fntools._define.types.annotations import split_metadata
from fntools._define.types.compiler import Compiler
from fntools._define.types.fields import (
    Field,
    Record,
    record_of,
    with_default,
    with_field_info,
)
from fntools._define.types.metadata import is_field_info
from fntools._define.types.mirror import IMMUTABLE, attribute_of, opened
from fntools._define.types.unsendable import Unsendable
from fntools._schema.shape import Shape
from fntools._schema.walk import declared
from fntools._support.compat import NO_DEFAULT
from fntools._support.json_data import is_data
from fntools.errors import DefinitionError


def _field(parameter: Parameter, scope: Scope) -> Field:
    field = Field(parameter.name, parameter.name, parameter.annotation, scope)
    for info in filter(is_field_info, split_metadata(parameter.annotation, scope)[1]):
        field = with_field_info(field, info)
    return field if parameter.default is NO_DEFAULT else with_default(field, parameter.default)


def _can_be_sent(field: Field, *, unresolved: bool) -> bool:
    """Tell whether `field` has a JSON form. `unresolved` is the answer for an undefined name."""
    try:
        Compiler(field.scope.evaluated, has_user_schema=unresolved).field(field, {})
    except DefinitionError as error:
        return unresolved and not isinstance(error, Unsendable)
    return True


def _named_fields(
    definition: InputDefinition, visible: list[Parameter], scope: Scope
) -> tuple[list[Field], Parameter | None]:
    """The fields for a function that takes arguments by name, and its open `**kwargs`, if any."""
    fields = [_field(each, scope) for each in visible if each.kind != "**"]
    rest = next((each for each in visible if each.kind == "**"), None)
    unpacked = scope.resolve(rest.annotation) if rest else None
    if getattr(get_origin(unpacked), "_name", None) == "Unpack":
        record = record_of(scope.resolve(get_args(unpacked)[0]), scope.evaluated)
        if record is not None:
            fields, rest = fields + record.fields, None
    if rest is not None and not _can_be_sent(_field(rest, scope), unresolved=True):
        rest = None
    keys = {field.key for field in fields}
    if rest is not None:  # A bound argument that only the given schema declares.
        fields += [
            Field(key, key, Any, scope)
            for key in definition.bindings.bound_arguments
            if key not in keys
        ]
    if definition.user_schema is not None:
        fields = _held_against_schema(definition, fields, takes_any=rest is not None)
    return with_fixed(fields, definition.bindings.bound_arguments), rest


def _held_against_schema(
    definition: InputDefinition, fields: list[Field], takes_any: bool
) -> list[Field]:
    names, keys = declared(definition.user_schema or {}), {field.key for field in fields}
    for name in names:
        if name not in keys and (not takes_any or name in _off_limits(definition)):
            raise DefinitionError(
                f"The schema declares {name!r}, but the function takes no such argument from the "
                "model. Add the parameter, or remove the property."
            )
    lacking = [
        f for f in fields if f.key not in names and f.key not in definition.bindings.bound_arguments
    ]
    for field in lacking:
        if not field.has_default():
            raise DefinitionError(
                f"The function needs {field.name!r}, which the schema lacks. Add the property, "
                "give the parameter a default, or mark it Hidden[...]."
            )
    closed = [f.key for f in lacking if not (takes_any and _can_be_sent(f, unresolved=False))]
    return [replace(field, fixed=True) if field.key in closed else field for field in fields]


def _off_limits(definition: InputDefinition) -> tuple[str, ...]:
    """The names that the model must not set, through `**kwargs` or otherwise."""
    hidden = (each.name for each in definition.signature.parameters if each.role != "argument")
    return (*definition.signature.already_filled, *hidden, *definition.bindings.bound_arguments)


def _arguments_shape(
    definition: InputDefinition, fields: list[Field], rest: Parameter | None, scope: Scope
) -> tuple[Shape, tuple[str, ...]]:
    """Compile the arguments as one record, and list the names that the model must not set."""
    user_schema, descriptions = definition.user_schema, definition.signature.descriptions
    compiler = Compiler(scope.evaluated, has_user_schema=user_schema is not None)
    holder = [Field(rest.name, rest.name, Any, scope, factory=dict, fixed=True)] if rest else []
    shape = compiler.record("Arguments", Record(fields + holder, None), descriptions)
    withheld = [field for field in fields if field.key not in shape.schema["properties"]]
    left_out = [field for field in withheld if not field.fixed]
    for field in left_out:
        if field.key in declared(user_schema or {}):
            compiler.field(field, {})  # The schema promises it, so raise why it cannot be sent.
    off_limits = (*_off_limits(definition), *(field.name for field in left_out))
    if rest is None:
        return compiler.root(shape), off_limits
    value = compiler.field(_field(rest, scope), descriptions)
    extra = containers.mapping(compiler.shape(str, scope), value, dict)
    off_limits += tuple(field.name for field in withheld)
    refused = (*off_limits, *(field.name for field in fields if field.name != field.key))
    shape = opened(shape, extra, attribute_of(holder[0], len(fields)), refused)
    return compiler.root(shape), off_limits


def named_plan(definition: InputDefinition, visible: list[Parameter], scope: Scope) -> Plan:
    fields, rest = _named_fields(definition, visible, scope)
    shape, off_limits = _arguments_shape(definition, fields, rest, scope)
    names = [field.name for field in fields]
    aliased = {field.key: field.name for field in fields if field.key != field.name}
    attributes = [attribute_of(field, index) for index, field in enumerate(fields)]
    if rest is not None:
        attributes.append(attribute_of(_field(rest, scope), len(fields)))
    bound_arguments = definition.bindings.bound_arguments
    bound = BoundInput(
        {aliased.get(key, key): value for key, value in bound_arguments.items()},
        off_limits,
        by_name=True,
    )

    # The function applies these itself: a sentinel that has been pickled is no longer the same.
    own = {
        p.name: p.default
        for p in visible
        if p.default is not NO_DEFAULT
        and type(p.default) not in IMMUTABLE
        and not is_field_info(p.default)
    }

    def values(input: Any) -> dict[str, Any]:
        if isinstance(input, Mapping):  # From a replaced `parse`, or given to `run` by hand.
            return bound.without_forbidden(input) | bound.values
        found = [getattr(input, attribute) for attribute in attributes]
        named = {
            name: value for name, value in zip(names, found, strict=False) if value is not UNSET
        }
        if rest is not None:
            named = bound.without_forbidden(found[-1]) | named
        return named | bound.values

    def passed(input: Any) -> dict[str, Any]:
        return {k: v for k, v in values(input).items() if k not in own or v is not own[k]}

    def show(input: Any) -> dict[str, Any]:
        if not isinstance(input, msgspec.Struct | Mapping):
            return bound.show(input)
        arguments = values(input)
        for field in [field for field in fields if field.name in arguments]:
            value = arguments.pop(field.name)
            # A sentinel default is left out, so that the same arguments can be sent again.
            is_offered = not field.fixed and field.name not in off_limits
            if is_offered and (value is not field.default or is_data(value)):
                arguments[field.key] = value
        return shown(arguments)

    is_fixed_set = not own and all(each.kind != "**" for each in visible)
    return Plan(
        contract_of(definition, shape, (*off_limits, *aliased.values()) if rest else ()),
        values=passed if own else values,
        show=show,
        by_name=True,
        names=aliased,
        spread=astuple,
        spread_names=tuple(names) if is_fixed_set else None,
        enforce_bindings=bound.enforce,
    )
