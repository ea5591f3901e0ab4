"""An agent, put together a step at a time."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from fntools._registry.registry import ToolRegistry, as_registry, joined
from fntools._tool.decorator import ToolLike
from fntools.agent._loop import Agent
from fntools.agent._models import Model
from fntools.errors import DefinitionError


class AgentBuilder:
    """Each step gives a new builder, so one can be the start of several agents.

    >>> AgentBuilder("helper").system_prompt("Be brief.").model("ollama/qwen3")
    <AgentBuilder 'helper'>
    """

    __slots__ = ("_groups", "_keywords")

    def __init__(self, name: str = "agent") -> None:
        self._keywords: dict[str, Any] = {"name": name}
        self._groups: tuple[ToolRegistry, ...] = ()

    def _with(self, *groups: ToolRegistry, **keywords: Any) -> AgentBuilder:
        other = AgentBuilder()
        other._keywords = self._keywords | keywords
        other._groups = (*self._groups, *groups)
        return other

    def model(self, model: str | Model) -> AgentBuilder:
        return self._with(model=model)

    def system_prompt(self, prompt: str) -> AgentBuilder:
        return self._with(system_prompt=prompt)

    def tool(self, t: ToolLike) -> AgentBuilder:
        return self.with_tools([t])

    with_tool = tool

    def with_tools(self, tools: Iterable[ToolLike]) -> AgentBuilder:
        """Add tools. A registry brings its settings; its `confirm` serves only its tools."""
        return self._with(as_registry(tools).select())

    def build(self, **options: Any) -> Agent:
        """The agent. `options` are the other keywords of `Agent`."""
        keywords = self._keywords | options
        if "model" not in keywords:
            raise DefinitionError(
                'The agent has no model. Add .model("provider/name") before .build().'
            )
        return Agent(tools=joined(self._groups), **keywords)

    def __repr__(self) -> str:
        return f"<AgentBuilder {self._keywords['name']!r}>"
