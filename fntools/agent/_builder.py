"""An agent, put together a step at a time."""

from __future__ import annotations

from typing import Any

from fntools._registry.registry import ToolRegistry, as_registry
from fntools._tool.tool_lists import ToolLike, Tools
from fntools.agent._agent import Agent
from fntools.agent._models import Model
from fntools.errors import DefinitionError


class AgentBuilder:
    """Each step gives a new builder, so one can be the start of several agents.

    >>> AgentBuilder("helper").system_prompt("Be brief.").model("ollama/qwen3")
    <AgentBuilder 'helper'>
    """

    __slots__ = ("_groups", "_keywords")

    def __init__(self, name: str = "agent") -> None:
        """Start an agent called `name`."""
        self._keywords: dict[str, Any] = {"name": name}
        self._groups: tuple[ToolRegistry, ...] = ()

    def _with(self, *groups: ToolRegistry, **keywords: Any) -> AgentBuilder:
        other = AgentBuilder()
        other._keywords = self._keywords | keywords
        other._groups = (*self._groups, *groups)
        return other

    def model(self, model: str | Model) -> AgentBuilder:
        """Set the model: "provider/name", or a `Model`."""
        return self._with(model=model)

    def system_prompt(self, prompt: str) -> AgentBuilder:
        """Set the system prompt."""
        return self._with(system_prompt=prompt)

    def tool(self, t: ToolLike) -> AgentBuilder:
        """Add `t`, which is anything that `tool` takes, or else raise `DefinitionError`."""
        return self.with_tools([t])

    with_tool = tool

    def with_tools(self, tools: Tools) -> AgentBuilder:
        """Add `tools`, which is a registry or anything that one takes.

        A registry's settings serve only its own tools, as in a list of registries.

        Raises:
            DefinitionError: If something cannot be a tool.
        """
        return self._with(as_registry(tools).select())

    def build(self, **options: Any) -> Agent:
        """Make the agent. `options` are the other keywords of `Agent`.

        Raises:
            DefinitionError: If there is no model, or two tools have one name.
        """
        keywords = self._keywords | options
        if "model" not in keywords:
            raise DefinitionError(
                'The agent has no model. Add .model("provider/name") before .build().'
            )
        # A lone registry stays whole, so that its hooks also see calls to unknown names.
        tools = self._groups[0].select() if len(self._groups) == 1 else self._groups
        return Agent(tools=tools, **keywords)

    def __repr__(self) -> str:
        return f"<AgentBuilder {self._keywords['name']!r}>"
