"""Telling pydantic which fields to leave out of a dump, by the class of each object in it.

pydantic's `exclude` is a tree that follows the value, such as `{"staff": {"__all__": {"pin":
True}}}`. It is built here a column at a time, so the work for a class is done once.
"""

from collections import deque
from collections.abc import Mapping, Set
from itertools import chain
from typing import Any, TypeAlias

from fntools._stringify.serializers import WHOLE_MODEL, plain_serializers
from fntools._values.nested import (
    allows_extra,
    computed_names,
    field_names,
    hidden_names,
    is_pydantic_model,
    shown_names,
)
from fntools._values.survey import group_by_type

Exclusions: TypeAlias = dict[Any, Any]


class _Unalike(Exception):
    """No one tree fits all the values."""


def exclusions(value: Any) -> Exclusions:
    """Return the `exclude` that hides the hidden fields in `value`, which must not hold itself.

    Raises:
        TypeError: If there is one where `exclude` does not reach.
    """
    return _for_all([value])


def _for_all(values: list[Any]) -> Exclusions:
    """Return the one tree that fits each of `values`. For a single value there always is one."""
    trees = {kind: _for_class(kind, group) for kind, group in group_by_type(values).items()}
    merged: Exclusions = {}
    for tree in trees.values():
        merged |= tree
    if any(tree != _as_applied_to(kind, merged) for kind, tree in trees.items()):
        raise _Unalike
    return merged


def _as_applied_to(kind: Any, tree: Exclusions) -> Exclusions:
    """Leave out of `tree` the names that no instance of `kind` has."""
    if not is_pydantic_model(kind) or kind.__pydantic_root_model__ or allows_extra(kind):
        return tree
    own = {"__all__", *kind.__pydantic_fields__, *kind.__pydantic_decorators__.computed_fields}
    return {name: inner for name, inner in tree.items() if name in own}


def _for_class(kind: Any, values: list[Any]) -> Exclusions:
    if issubclass(kind, BaseException):  # If it is a dataclass, pydantic would write its message.
        return dict.fromkeys(field_names(kind) or (), True)
    if is_pydantic_model(kind):
        return _for_models(kind, values)
    if hasattr(kind, "__dataclass_fields__"):
        return _in_fields(kind, values) | dict.fromkeys(hidden_names(kind), True)
    if issubclass(kind, Set) and any(map(exclusions, chain.from_iterable(values))):
        raise TypeError("nothing can be excluded inside a set")
    if issubclass(kind, Mapping | list | tuple | deque):
        return _for_containers(kind, values)
    return {}  # It is a scalar to pydantic, or is left in the dump as it is.


def _for_models(kind: Any, models: list[Any]) -> Exclusions:
    trees = _in_fields(kind, models)
    if trees and plain_serializers(kind).keys() & {WHOLE_MODEL, *trees}:
        raise TypeError("nothing can be excluded from what a plain serializer returns")
    if not kind.__pydantic_root_model__:
        return trees | dict.fromkeys(hidden_names(kind), True)
    if "root" in hidden_names(kind):
        raise TypeError("a model's root cannot be excluded")
    return trees.get("root") or {}


def _in_fields(kind: Any, records: list[Any]) -> Exclusions:
    """Return the trees of those fields that are shown, and hold something hidden."""
    columns = {}
    for name in (*shown_names(kind), *computed_names(kind)):
        columns[name] = [getattr(record, name, None) for record in records]
    if allows_extra(kind):
        for record in records:
            for name, value in (record.__pydantic_extra__ or {}).items():
                columns.setdefault(name, []).append(value)
    return without_empty({name: _for_all(column) for name, column in columns.items()})


def _for_containers(kind: Any, containers: list[Any]) -> Exclusions:
    is_mapping = issubclass(kind, Mapping)
    members = list(chain.from_iterable(map(kind.values, containers) if is_mapping else containers))
    try:
        return without_empty({"__all__": _for_all(members)})
    except _Unalike:
        if len(containers) > 1:
            raise
    keys = containers[0] if is_mapping else range(len(members))
    return without_empty(dict(zip(keys, _for_each(members), strict=True)))


def _for_each(values: list[Any]) -> list[Exclusions]:
    """Return a tree for each of `values`. Those of one class share it, if they can."""
    try:
        by_class = {kind: _for_class(kind, group) for kind, group in group_by_type(values).items()}
    except _Unalike:
        return list(map(exclusions, values))
    return [by_class.get(type(value), {}) for value in values]


def without_empty(trees: Exclusions) -> Exclusions:
    return {key: tree for key, tree in trees.items() if tree}
