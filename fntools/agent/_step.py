"""`Step`: the next request of a run, as `prepare` sees it and may change it."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping
from typing import Any, Self, TypeAlias, TypedDict, Unpack

from msgspec import Struct, structs

from fntools._records import ToolResult, Usage
from fntools.agent._copies import CopiedOnRead, copy_of_settings
from fntools.errors import DefinitionError

_CHANGEABLE: dict[str, Any] = {
    "system_prompt": str,
    "messages": list | tuple,
    "tools": list | tuple,
    "settings": Mapping,
}


class _Changes(TypedDict, total=False):
    system_prompt: str
    messages: list[Any]
    tools: list[str]
    settings: dict[str, Any]


class Step(Struct, frozen=True):
    """The request that an agent is about to make, and its run so far.

    Attributes:
        number: How many requests this `run` or `resume` has made.
        system_prompt: The system prompt.
        messages: A copy of the conversation, in the provider's format.
        tools: The names of the tools that the model is offered.
        settings: The keywords for the SDK.
        results: Those of the run's calls so far.
        usage: The run's tokens so far, or None if there are no counts.
    """

    number: int
    system_prompt: str
    messages: list[Any]
    tools: list[str]
    settings: dict[str, Any]
    results: list[ToolResult]
    usage: Usage | None

    def replace(self, **changes: Unpack[_Changes]) -> Self:
        """Give a step with another `system_prompt`, `messages`, `tools` or `settings`.

        Raises:
            DefinitionError: If a keyword is none of those, or its value is of another kind.
        """
        for key, value in changes.items():
            if not isinstance(value, _CHANGEABLE.get(key, ())):
                raise DefinitionError(
                    f"A step cannot take {key}={value!r:.60}. Write step.replace(system_prompt="
                    '"...", messages=[...], tools=["name"], settings={...}), with any of these.'
                )
        return structs.replace(self, **changes)


Prepare: TypeAlias = Callable[[Step], Step | str | Awaitable[Step | str | None] | None]


def detached(step: Step) -> Step:
    """Give a step through which nothing of the run can be changed."""
    return structs.replace(
        step,
        messages=CopiedOnRead(step.messages),
        tools=list(step.tools),
        settings=copy_of_settings(step.settings),
        results=list(step.results),
    )
