"""Passing values to a function as its signature wants them, and binding some of them."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Mapping
from typing import Any, TypeVar

from msgspec.structs import replace

from fntools._define.binding.input_definition import InputDefinition
from fntools._define.binding.plan import Plan
from fntools._schema.walk import declared
from fntools._support.compat import NO_DEFAULT, signature_of
from fntools._support.text import did_you_mean
from fntools.errors import DefinitionError

Definition = TypeVar("Definition", bound=InputDefinition)


def prepare_call(
    definition: InputDefinition, values: dict[str, Any], star_args: tuple[Any, ...] = ()
) -> functools.partial[Any]:
    """Give the function `values` by name, or by position where it needs that, and `star_args`."""
    filled_by_wrapper = definition.bindings.filled_by_wrapper
    for name in filled_by_wrapper:
        values.pop(name, None)
    args, takes_one_value = [], definition.style != "named"
    for index, each in enumerate(definition.signature.parameters):
        if each.kind == "*" and takes_one_value and each.name in values:
            star_args = (values.pop(each.name),)
        prefers_position = bool(star_args) or (takes_one_value and index == 0)
        by_position = each.kind == "positional" or (each.kind == "either" and prefers_position)
        if by_position and each.name not in filled_by_wrapper:
            if each.name not in values and each.default is NO_DEFAULT:
                break
            args.append(values.pop(each.name, each.default))
    return functools.partial(definition.signature.function, *args, *star_args, **values)


def bound_parameters(definition: InputDefinition, plan: Plan) -> dict[str, Any]:
    """Collect the values that `bind` has given to parameters of the function."""
    bindings = definition.bindings
    if not plan.by_name:
        return bindings.bound_hidden
    arguments = {plan.names.get(key, key): value for key, value in bindings.bound_arguments.items()}
    return bindings.bound_hidden | arguments


def remaining_signature(definition: InputDefinition, plan: Plan) -> inspect.Signature:
    """Read the function's signature, without the parameters that are bound."""
    signature = signature_of(definition.signature.function)
    bound = bound_parameters(definition, plan)
    remaining = [each for each in signature.parameters.values() if each.name not in bound]
    return signature.replace(parameters=remaining)


def name_arguments(
    signature: inspect.Signature, args: Any, kwargs: Any
) -> tuple[dict[str, Any], tuple[Any, ...]]:
    """Split the arguments of a Python call into those with names, and those for `*args`."""
    values = signature.bind_partial(*args).arguments
    star_args = ()
    for name, parameter in signature.parameters.items():
        if parameter.kind is parameter.VAR_POSITIONAL:
            star_args = values.pop(name, ())
    twice = values.keys() & kwargs.keys()
    if twice:
        raise TypeError(f"multiple values for argument {min(twice)!r}")
    return {**values, **kwargs}, star_args


def bind(definition: Definition, plan: Plan, values: Mapping[str, Any]) -> Definition:
    """Copy `definition`, with these hidden parameters or top-level arguments bound."""
    bindings = definition.bindings
    bound_hidden, bound_arguments = dict(bindings.bound_hidden), dict(bindings.bound_arguments)
    parameters = definition.signature.hidden_parameters()
    hidden = [each.name for each in parameters if each.name not in bound_hidden]
    keys = {name: key for key, name in plan.names.items()}
    arguments = declared(plan.contract.advertised)
    for name, value in values.items():
        if name in hidden:
            bound_hidden[name] = value
        elif name in arguments:
            bound_arguments[name] = value
        elif keys.get(name) in arguments:
            bound_arguments[keys[name]] = value
        else:
            names = [*hidden, *arguments]
            raise DefinitionError(
                f"There is no {name!r} to bind{did_you_mean(name, names)}. "
                f"What can be bound: {', '.join(names) or 'nothing'}."
            )
    bindings = replace(bindings, bound_hidden=bound_hidden, bound_arguments=bound_arguments)
    return replace(definition, bindings=bindings)


def apply_partial(definition: Definition, plan: Plan, args: Any, kwargs: Any) -> Definition:
    """Bind a partial's values where that is possible, and give the rest to the function."""
    values, _ = name_arguments(remaining_signature(definition, plan), args, kwargs)
    signature = definition.signature
    bindable = [each.name for each in signature.hidden_parameters()]
    if plan.by_name:
        bindable += [plan.names.get(key, key) for key in declared(plan.contract.advertised)]
    others = {name: values.pop(name) for name in list(values) if name not in bindable}
    if others:
        signature = replace(
            signature,
            function=functools.partial(signature.function, **others),
            parameters=tuple(each for each in signature.parameters if each.name not in others),
            already_filled=(*signature.already_filled, *others),
        )
    return bind(replace(definition, signature=signature), plan, values)
