"""Passing values to a function as its signature wants them, and fixing some of them."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from fntools._define.binding.plan import Plan
from fntools._define.signature.reader import Blueprint, innermost
from fntools._schema.walk import declared
from fntools._support.compat import NO_DEFAULT, signature_of
from fntools._support.text import did_you_mean
from fntools.errors import DefinitionError


def prepare(
    blueprint: Blueprint, values: dict[str, Any], rest: tuple[Any, ...] = ()
) -> functools.partial[Any]:
    """The function with `values`, by name, and `rest` for its `*args`."""
    for name in blueprint.supplied:
        values.pop(name, None)
    args, whole = [], blueprint.style != "named"
    for index, each in enumerate(blueprint.parameters):
        if each.kind == "*" and whole and each.name in values:
            rest = (values.pop(each.name),)
        in_place = each.kind == "positional" or (
            each.kind == "either" and (rest or (whole and not index))
        )
        if in_place and each.name not in blueprint.supplied:
            if each.name not in values and each.default is NO_DEFAULT:
                break
            args.append(values.pop(each.name, each.default))
    return functools.partial(blueprint.function, *args, *rest, **values)


def filled(blueprint: Blueprint, plan: Plan) -> dict[str, Any]:
    """The parameters of the function that `bind` has given values."""
    fixed = {plan.names.get(key, key): value for key, value in blueprint.fixed.items()}
    return blueprint.bound | fixed if plan.by_name else blueprint.bound


def remaining_signature(blueprint: Blueprint, plan: Plan) -> inspect.Signature:
    signature, gone = signature_of(blueprint.function), filled(blueprint, plan)
    return signature.replace(
        parameters=[p for p in signature.parameters.values() if p.name not in gone]
    )


def name_arguments(
    signature: inspect.Signature, args: Any, kwargs: Any
) -> tuple[dict[str, Any], tuple[Any, ...]]:
    """The arguments of a call by name, and those that go to `*args`."""
    values = signature.bind_partial(*args).arguments
    star = next((p.name for p in signature.parameters.values() if p.kind is p.VAR_POSITIONAL), "")
    rest = values.pop(star, ())
    if twice := values.keys() & kwargs.keys():
        raise TypeError(f"multiple values for argument {min(twice)!r}")
    return {**values, **kwargs}, rest


def bind(blueprint: Blueprint, plan: Plan, values: Mapping[str, Any]) -> Blueprint:
    """`blueprint` with these hidden parameters or top-level arguments fixed."""
    hidden = [
        p.name
        for p in blueprint.parameters
        if p.role != "argument" and p.name not in blueprint.bound
    ]
    keys = {name: key for key, name in plan.names.items()}
    arguments = declared(plan.contract.advertised)
    bound, fixed = dict(blueprint.bound), dict(blueprint.fixed)
    for name, value in values.items():
        if name in hidden:
            bound[name] = value
        elif name in arguments or keys.get(name) in arguments:
            fixed[name if name in arguments else keys[name]] = value
        else:
            names = [*hidden, *arguments]
            raise DefinitionError(
                f"There is no {name!r} to bind{did_you_mean(name, names)}. "
                f"What can be bound: {', '.join(names) or 'nothing'}."
            )
    return replace(blueprint, bound=bound, fixed=fixed)


def apply_partial(blueprint: Blueprint, plan: Plan, args: Any, kwargs: Any) -> Blueprint:
    """`blueprint` with a partial's values: bound if they can be, else given to the function."""
    values, _ = name_arguments(remaining_signature(blueprint, plan), args, kwargs)
    known = [p.name for p in blueprint.parameters if p.role != "argument"]
    known += [
        plan.names.get(key, key) for key in declared(plan.contract.advertised) if plan.by_name
    ]
    spare = {name: values.pop(name) for name in list(values) if name not in known}
    if spare:
        blueprint = replace(
            blueprint,
            function=functools.partial(blueprint.function, **spare),
            parameters=tuple(p for p in blueprint.parameters if p.name not in spare),
            reserved=(*blueprint.reserved, *spare),
        )
    return bind(blueprint, plan, values)


def as_method(blueprint: Blueprint, owner: type) -> Blueprint | None:
    """`blueprint` with a receiver, if its function was written in the body of `owner`."""
    place = getattr(innermost(blueprint.function), "__qualname__", "").rpartition(".")[0]
    is_method = inspect.isfunction(blueprint.function) and blueprint.parameters
    if not is_method or place not in [cls.__qualname__ for cls in owner.__mro__]:
        return None
    first, *others = blueprint.parameters
    return replace(
        blueprint, parameters=(replace(first, kind="positional", role="receiver"), *others)
    )
