"""What a tool needs to know of a function that is an agent, whose work is done by other tools."""

from __future__ import annotations

import abc
import functools
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from fntools._concurrency.waiting import Waitable, Waiter
from fntools._records import Context, Run

if TYPE_CHECKING:
    from fntools._tool.pipeline import Pipeline


class AgentFunction(abc.ABC):
    """A function that runs an agent on a prompt. It can do so with or without an event loop."""

    @abc.abstractmethod
    async def __call__(self, prompt: Any, /) -> Run:
        """Run on the caller's event loop."""

    @abc.abstractmethod
    async def converse(self, prompt: Any, waiter: Waiter) -> Run:
        """Run, and wait as `waiter` does."""

    @abc.abstractmethod
    def tools(self, context: Context | None) -> Iterator[tuple[Pipeline, Context | None]]:
        """Yield each tool that the agent has now, with the context that a call to it would get."""


def agent_in(function: Any) -> AgentFunction | None:
    """Find the agent that `function` is, or that it runs as a tool with nothing added."""
    if isinstance(function, AgentFunction):
        return function
    if hasattr(type(function), "_pipeline") and not function._pipeline.steps:
        return agent_in(function._pipeline.function)
    return None


def kept_on_thread(function: Callable[..., Any]) -> Callable[..., Any]:
    """Let an agent give what a sync caller can wait for itself. Any other function is unchanged."""
    agent = agent_in(function)
    if agent is None:
        return function
    return lambda prompt: Waitable(functools.partial(agent.converse, prompt))
