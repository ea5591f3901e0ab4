"""A plan: what the arguments must fit, and how they reach the function."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import msgspec

from fntools._define.signature.reader import Blueprint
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
    """From the input to what a person is asked to confirm."""
    direct: Callable[[Any], Any] | None
    """The function, if the input is all that it needs: its fields in order if `by_name`."""
    by_name: bool
    names: dict[str, str] = {}
    """The Python names of the arguments whose keys are aliases."""


def contract_of(blueprint: Blueprint, shape: Shape, reserved: tuple[str, ...]) -> Contract:
    user_schema = blueprint.user_schema
    if user_schema is None:
        return Contract(
            shape, None, None, reserved, blueprint.style == "text" and not blueprint.fixed
        )
    user_schema = without(user_schema, blueprint.fixed) if blueprint.fixed else user_schema
    return Contract(shape, user_schema, validator(user_schema), reserved)


def with_fixed(fields: list[Field], fixed: Mapping[str, Any]) -> list[Field]:
    return [
        Field(f.name, f.key, Any, f.scope, fixed[f.key], fixed=True) if f.key in fixed else f
        for f in fields
    ]


def shown(input: Any, wrapped: bool = False) -> dict[str, Any]:
    data = to_data(input, str)
    return data if isinstance(data, dict) and not wrapped else {"input": data}
