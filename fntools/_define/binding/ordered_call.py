"""A call by position: the order of a function's arguments is worked out when the tool is made."""

from __future__ import annotations

from collections.abc import Callable
from itertools import takewhile
from operator import itemgetter
from typing import Any

from fntools._define.binding.input_definition import InputDefinition
from fntools._define.binding.plan import Plan
from fntools._define.signature.reader import is_plain


def compile_ordered_call(definition: InputDefinition, plan: Plan) -> Callable[..., Any] | None:
    """Make a function that takes `*plan.spread(input)` and then the hidden values, in order.

    Returns None if the arguments have to be arranged for each call, by `prepare_call`.
    """
    signature = definition.signature
    function, parameters = signature.function, signature.parameters
    if plan.spread_names is None or definition.bindings.filled_by_wrapper:
        return None
    names = [*plan.spread_names, *(each.name for each in signature.hidden_parameters())]
    leading = takewhile(lambda each: each.name in names and each.kind != "keyword", parameters)
    by_position = [each.name for each in leading]
    takes_one_value = definition.style != "named" and not signature.hidden_parameters()
    if names == by_position and (takes_one_value or is_plain(function)):
        return function
    by_keyword = [each for each in parameters[len(by_position) :] if each.name in names]
    if not is_plain(function) or any(each.kind not in ("either", "keyword") for each in by_keyword):
        return None

    positional = _picker([names.index(name) for name in by_position])
    keywords = [(each.name, names.index(each.name)) for each in by_keyword]
    if not keywords:
        return lambda *values: function(*positional(values))
    return lambda *values: function(
        *positional(values), **{name: values[index] for name, index in keywords}
    )


def _picker(indices: list[int]) -> Callable[[tuple[Any, ...]], Any]:
    """Make a function that gives the items at `indices` as a tuple, however few they are."""
    if len(indices) > 1:
        return itemgetter(*indices)
    if not indices:
        return itemgetter(slice(0))
    (index,) = indices  # For one index, `itemgetter` would give the item and no tuple.
    return itemgetter(slice(index, index + 1))
