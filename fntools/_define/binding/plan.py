"""A plan: what the arguments must fit, and how they reach the function."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import msgspec

from fntools._define.binding.definition import InputDefinition
from fntools._define.types.fields import (
    Field,
)
from fntools._schema.shape import Contract, Shape
from fntools._schema.user_schema import validator, without
from fntools._support.json_data import to_data

Values: TypeAlias = Callable[[Any], dict[str, Any]]


class Plan(msgspec.Struct, frozen=True):
    contract: Contract
    values: Values
    """From the input to the function's arguments, by name."""
    show: Values
    """From the input that a replaced `parse` gave to what a person is asked to confirm."""
    by_name: bool
    """Whether each argument is a parameter of its own."""
    names: dict[str, str]
    """The Python names of the arguments whose keys are aliases."""
    spread: Callable[[Any], tuple[Any, ...]]
    """From the input to the values of `spread_names`: a quicker way than `values`."""
    spread_names: tuple[str, ...] | None
    """None if the parameters that get a value vary from call to call."""
    enforce_bindings: Callable[[Any], Any] = lambda input: input
    """Puts the bound arguments into an input that a replaced `parse` has made."""


def contract_of(
    definition: InputDefinition, shape: Shape, forbidden_keys: tuple[str, ...]
) -> Contract:
    user_schema = definition.user_schema
    if user_schema is None:
        return Contract(
            shape,
            None,
            None,
            forbidden_keys,
            definition.style == "text" and not definition.bindings.bound_arguments,
        )
    user_schema = (
        without(user_schema, definition.bindings.bound_arguments)
        if definition.bindings.bound_arguments
        else user_schema
    )
    return Contract(shape, user_schema, validator(user_schema), forbidden_keys)


def with_fixed(fields: list[Field], fixed: Mapping[str, Any]) -> list[Field]:
    return [
        Field(f.name, f.key, Any, f.scope, fixed[f.key], fixed=True) if f.key in fixed else f
        for f in fields
    ]


def shown(input: Any, wrapped: bool = False) -> dict[str, Any]:
    data = to_data(input, str)
    return data if isinstance(data, dict) and not wrapped else {"input": data}
