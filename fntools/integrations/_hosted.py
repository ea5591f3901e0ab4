"""A tool as any host framework needs it."""

from typing import Any, NamedTuple

from fntools._registry.registry import ToolRegistry, as_registry
from fntools._run.failures import passing_through
from fntools._schema.walk import Schema
from fntools._tool.decorator import Tools
from fntools._types import Image, ToolResult
from fntools.providers._content import content
from fntools.providers._dialects import OPENAI, OPENAI_STRICT
from fntools.providers._export import export


class HostedTool(NamedTuple):
    """A tool's definition, and the way to call it through its registry."""

    name: str
    description: str
    schema: Schema
    strict: bool | None
    sequential: bool
    registry: ToolRegistry
    control_flow: tuple[type[BaseException], ...]
    """The exceptions that steer the host's run, which must reach the host as they are."""

    def call(self, arguments: Any, call_id: str | None) -> ToolResult:
        with passing_through(*self.control_flow):
            return self.registry.call(self.name, arguments, call_id=call_id)

    async def acall(self, arguments: Any, call_id: str | None) -> ToolResult:
        with passing_through(*self.control_flow):
            return await self.registry.acall(self.name, arguments, call_id=call_id)


def hosted_tools(
    tools: Tools, *control_flow: type[BaseException], has_strict_mode: bool = False
) -> list[HostedTool]:
    """Prepare the tools that a registry or a list advertises for a host."""
    registry = as_registry(tools)
    registry._dispatcher().check_hidden_values()
    # Hosts pass a schema on as it is, so it gets the plain root that every provider wants.
    exported = export(registry, OPENAI, OPENAI_STRICT if has_strict_mode else None)
    return [
        HostedTool(
            each.name,
            each.description,
            each.schema,
            registry[each.name].strict,
            registry[each.name].sequential,
            registry,
            control_flow,
        )
        for each in exported
    ]


def text_and_pictures(result: ToolResult) -> tuple[str, list[Image]]:
    """Give what the model is shown. A picture that providers refuse becomes a note in the text."""
    return content(result, marks_errors=False)
