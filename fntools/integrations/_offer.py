"""A tool as any host needs it."""

import functools
from collections.abc import Awaitable, Callable, Iterable
from typing import NamedTuple

from fntools._registry.registry import as_registry
from fntools._schema.walk import Schema
from fntools._tool.decorator import ToolLike
from fntools._types import ToolResult
from fntools.providers._dialects import OPENAI
from fntools.providers._export import export


class Offer(NamedTuple):
    name: str
    description: str
    schema: Schema
    sequential: bool
    call: Callable[..., ToolResult]
    acall: Callable[..., Awaitable[ToolResult]]


def offers(tools: Iterable[ToolLike]) -> list[Offer]:
    registry = as_registry(tools)
    registry._dispatcher().check_hidden_values()
    # Hosts pass a schema on as it is, so it gets the plain root that every provider wants.
    return [
        Offer(
            each.name,
            each.description,
            each.schema,
            registry[each.name].sequential,
            functools.partial(registry.call, each.name),
            functools.partial(registry.acall, each.name),
        )
        for each in export(registry, OPENAI)
    ]
