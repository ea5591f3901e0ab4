"""A plan: what the arguments must fit, and how they reach the function."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import msgspec

from fntools._define.binding.input_definition import InputDefinition
from fntools._define.types.fields import Field
from fntools._define.types.left_out import LeftOutFields
from fntools._schema.shape import Contract, Shape


class Plan(msgspec.Struct, frozen=True):
    """A compiled `InputDefinition`."""

    contract: Contract
    values: Callable[[Any], dict[str, Any]]
    """Gives the function's arguments for an input, by name."""
    by_name: bool
    """Whether each argument is a parameter of its own."""
    names: dict[str, str]
    """The Python names of the arguments whose keys are aliases."""
    spread: Callable[[Any], tuple[Any, ...]]
    """Gives the values of `spread_names` for an input, more quickly than `values`."""
    spread_names: tuple[str, ...] | None
    """None if the parameters that get a value vary from call to call."""
    enforce_bindings: Callable[[Any], Any]
    """Puts the bound arguments into an input that was not parsed here. It may raise ValueError."""
    left_out: LeftOutFields
    wraps_input: bool = False
    """Whether the input is no object, and so has moved under the key `input`."""


def contract_of(
    definition: InputDefinition, shape: Shape, forbidden_keys: tuple[str, ...]
) -> Contract:
    """Combine `shape` with the given schema, if there is one."""
    user_schema, bound_arguments = definition.user_schema, definition.bindings.bound_arguments
    if "$defs" in shape.schema:
        from fntools._schema.repeats import check_repeats

        check_repeats(shape.schema)
    if user_schema is None:
        takes_text = definition.style == "text" and not bound_arguments
        return Contract(shape, forbidden_keys=forbidden_keys, takes_text=takes_text)
    from fntools._schema.user_schema import validator, without

    if bound_arguments:
        user_schema = without(user_schema, bound_arguments)
    return Contract(shape, user_schema, validator(user_schema), forbidden_keys)


def with_bound_values(fields: list[Field], bound_arguments: Mapping[str, Any]) -> list[Field]:
    """Withhold the fields that are bound, with the bound values as their defaults."""
    changed = []
    for field in fields:
        if field.key in bound_arguments:
            value = bound_arguments[field.key]
            field = Field(field.name, field.key, Any, field.scope, value, withheld=True)
        changed.append(field)
    return changed
