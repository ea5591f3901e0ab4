"""The plan for a function that takes its arguments by name."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, get_args

from msgspec import UNSET
from msgspec.structs import astuple, replace

from fntools._define.binding.bound_input import BoundInput
from fntools._define.binding.input_definition import InputDefinition
from fntools._define.binding.plan import Plan, contract_of, with_bound_values
from fntools._define.signature.hidden import is_field_info
from fntools._define.signature.reader import Parameter, is_plain
from fntools._define.signature.scope import Scope
from fntools._define.types import containers
from fntools._define.types.annotations import Unsendable, special_form, split_metadata
from fntools._define.types.compiler import Compiler
from fntools._define.types.fields import Field, Record, record_of, with_default, with_field_info
from fntools._define.types.mirror import IMMUTABLE, attribute_of, with_extra_keys
from fntools._schema.shape import Shape
from fntools._schema.walk import declared
from fntools._support.compat import NO_DEFAULT
from fntools.errors import DefinitionError


def _field(parameter: Parameter, scope: Scope) -> Field:
    field = Field(parameter.name, parameter.name, parameter.annotation, scope)
    for info in filter(is_field_info, split_metadata(parameter.annotation, scope)[1]):
        field = with_field_info(field, info)
    return field if parameter.default is NO_DEFAULT else with_default(field, parameter.default)


def _why_not_compiled(field: Field) -> DefinitionError | None:
    """Compile `field` on its own, and give the error, if there is one."""
    try:
        Compiler(field.scope.evaluated).field(field, {})
    except DefinitionError as error:
        return error
    return None


def _named_fields(
    definition: InputDefinition, visible: list[Parameter], scope: Scope
) -> tuple[list[Field], Field | None]:
    """List the function's parameters as fields, and give its open `**kwargs`, if any."""
    fields = [_field(each, scope) for each in visible if each.kind != "**"]
    rest = next((_field(each, scope) for each in visible if each.kind == "**"), None)
    unpacked = scope.resolve(rest.annotation) if rest else None
    if special_form(unpacked) == "Unpack":
        record = record_of(scope.resolve(get_args(unpacked)[0]), scope.evaluated)
        if record is not None:
            fields, rest = fields + record.fields, None
    if rest is not None and isinstance(_why_not_compiled(rest), Unsendable):
        rest = None
    keys = {field.key for field in fields}
    if rest is not None:  # A bound argument that only the given schema declares.
        fields += [
            Field(key, key, Any, scope)
            for key in definition.bindings.bound_arguments
            if key not in keys
        ]
    if definition.user_schema is not None:
        fields = _match_user_schema(definition, fields, takes_any=rest is not None)
    return with_bound_values(fields, definition.bindings.bound_arguments), rest


def _match_user_schema(
    definition: InputDefinition, fields: list[Field], takes_any: bool
) -> list[Field]:
    """Check that the given schema and the fields agree, and withhold those that it lacks."""
    names, keys = declared(definition.user_schema or {}), {field.key for field in fields}
    for name in names:
        if name not in keys and (not takes_any or name in _forbidden_keys(definition)):
            raise DefinitionError(
                f"The schema declares {name!r}, but the function takes no such argument from the "
                "model. Add the parameter, or remove the property."
            )
    supplied = {*names, *definition.bindings.bound_arguments}
    lacking = [field for field in fields if field.key not in supplied]
    for field in lacking:
        if not field.has_default():
            raise DefinitionError(
                f"The function needs {field.name!r}, which the schema lacks. Add the property, "
                "give the parameter a default, or mark it Hidden[...]."
            )
    closed = [field.key for field in lacking if not takes_any or _why_not_compiled(field)]
    return [replace(field, withheld=True) if field.key in closed else field for field in fields]


def _forbidden_keys(definition: InputDefinition) -> tuple[str, ...]:
    """List the names that the model must not set, through `**kwargs` or otherwise."""
    hidden = (each.name for each in definition.signature.hidden_parameters())
    return (*definition.signature.already_filled, *hidden, *definition.bindings.bound_arguments)


def _arguments_shape(
    compiler: Compiler,
    definition: InputDefinition,
    fields: list[Field],
    rest: Field | None,
) -> tuple[Shape, tuple[str, ...]]:
    """Compile the arguments as one record, and list the names that the model must not set."""
    user_schema, descriptions = definition.user_schema, definition.signature.descriptions
    holder = [replace(rest, factory=dict, withheld=True)] if rest else []
    shape = compiler.record("Arguments", Record(fields + holder, None), descriptions)
    withheld = [field for field in fields if field.key not in shape.schema["properties"]]
    left_out = [field for field in withheld if not field.withheld]
    for field in left_out:
        if field.key in declared(user_schema or {}):
            compiler.field(field, {})  # The schema promises it, so raise why it cannot be sent.
    forbidden_keys = (*_forbidden_keys(definition), *(field.name for field in left_out))
    if rest is None:
        return shape, forbidden_keys
    keys, values = compiler.shape(str, rest.scope), compiler.field(rest, descriptions)
    extra = containers.mapping(keys, values, dict)
    forbidden_keys += tuple(field.name for field in withheld)
    refused = (*forbidden_keys, *(field.name for field in fields if field.name != field.key))
    return with_extra_keys(shape, extra, attribute_of(rest, len(fields)), refused), forbidden_keys


def _defaults_to_leave_to_function(function: Any, parameters: list[Parameter]) -> dict[str, Any]:
    """Collect the defaults that are not passed, as a pickled sentinel is not the same object."""
    if not is_plain(function) and any(each.kind == "positional" for each in parameters):
        return {}  # An argument that a wrapper adds must find no free place, and so fail.
    defaults = {}
    for each in parameters:
        if each.default is NO_DEFAULT or is_field_info(each.default):
            continue
        if type(each.default) not in IMMUTABLE:
            defaults[each.name] = each.default
    return defaults


def _argument_reader(
    fields: list[Field], rest: Field | None, bound: BoundInput, own_defaults: dict[str, Any]
) -> Callable[[Any], dict[str, Any]]:
    """Make a function that reads the arguments from an input, by name."""
    attributes = [(field.name, attribute_of(field, index)) for index, field in enumerate(fields)]

    def read(input: Any) -> dict[str, Any]:
        if isinstance(input, Mapping):  # From a replaced `parse`, or given to `run` by hand.
            return bound.in_entries(input)
        named = {name: getattr(input, attribute) for name, attribute in attributes}
        if rest is not None:
            named = bound.in_entries(getattr(input, attribute_of(rest, len(fields)))) | named
        return {name: value for name, value in named.items() if value is not UNSET} | bound.values

    def read_without_own_defaults(input: Any) -> dict[str, Any]:
        arguments = read(input)
        for name, default in own_defaults.items():
            if name in arguments and arguments[name] is default:
                del arguments[name]
        return arguments

    return read_without_own_defaults if own_defaults else read


def named_plan(definition: InputDefinition, visible: list[Parameter], scope: Scope) -> Plan:
    """Make the plan for a function that takes the parameters `visible` by name."""
    fields, rest = _named_fields(definition, visible, scope)
    compiler = Compiler(scope.evaluated, has_user_schema=definition.user_schema is not None)
    shape, forbidden_keys = _arguments_shape(compiler, definition, fields, rest)
    aliased = {field.key: field.name for field in fields if field.key != field.name}
    bound_arguments = definition.bindings.bound_arguments
    bound_values = {aliased.get(key, key): value for key, value in bound_arguments.items()}
    bound = BoundInput(bound_values, forbidden_keys, by_name=True)
    own_defaults = _defaults_to_leave_to_function(definition.signature.function, visible)
    always_passes_all = not own_defaults and all(each.kind != "**" for each in visible)
    # Without `**kwargs` the schema is closed, and so refuses these itself.
    refused = (*forbidden_keys, *aliased.values()) if rest else ()
    return Plan(
        contract_of(definition, compiler.root(shape), refused),
        values=_argument_reader(fields, rest, bound, own_defaults),
        by_name=True,
        names=aliased,
        spread=astuple,
        spread_names=tuple(field.name for field in fields) if always_passes_all else None,
        enforce_bindings=bound.enforce,
        left_out=compiler.left_out,
    )
