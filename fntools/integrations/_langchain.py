"""LangChain and LangGraph."""

from collections.abc import Hashable
from typing import Any

from fntools._support.extras import require
from fntools._tool.tool_lists import Tools
from fntools.integrations._hosted import Outcome, hosted_tools, text_and_pictures


def to_langchain(tools: Tools) -> list[Any]:
    """Make LangChain `BaseTool`s, for `invoke`, `ainvoke`, agents and LangGraph's `ToolNode`.

    LangGraph's `interrupt` works inside a function, a hook or a `confirm`. A `Command` or a
    `ToolMessage` that a function returns reaches the host, unless a hook replaced the result.

    Args:
        tools: A list of tools, or a registry, which keeps its settings and hooks.

    Raises:
        DefinitionError: If two tools have one name, or a hidden parameter has no value.
        ImportError: If the extra `langchain` is not installed.
    """
    host = require("langchain_core.tools", "langchain-core", "langchain")

    def output(outcome: Outcome) -> Any:
        result, value = outcome
        if _is_hosts_own_output(value):
            return value
        if result.is_error:
            raise host.ToolException(result.text)
        text, images = text_and_pictures(result)
        pictures = [
            {"type": "image", "base64": image._base64(), "mime_type": image.media_type}
            for image in images
        ]
        return [{"type": "text", "text": text}, *pictures] if pictures else text

    # Not a StructuredTool: that drops arguments named config or run_manager.
    class FntoolsTool(host.BaseTool):  # type: ignore[misc,name-defined]
        hosted: Any

        def _to_args_and_kwargs(self, tool_input: Any, tool_call_id: str | None) -> Any:
            return (tool_input, tool_call_id), {}

        def _run(self, arguments: Any, call_id: str | None, run_manager: Any = None) -> Any:
            return output(self.hosted.call(arguments, call_id, _turn(run_manager)))

        async def _arun(self, arguments: Any, call_id: str | None, run_manager: Any = None) -> Any:
            return output(await self.hosted.acall(arguments, call_id, _turn(run_manager)))

    return [
        FntoolsTool(
            name=each.name,
            description=each.description,
            args_schema=each.schema,
            handle_tool_error=True,
            hosted=each,
        )
        for each in hosted_tools(tools, *_control_flow())
    ]


def _turn(run_manager: Any) -> Hashable:
    """Find what the calls of one turn share: a graph's step, or else the run that makes them."""
    from langchain_core.runnables import ensure_config

    checkpoints = ensure_config()["configurable"].get("checkpoint_map", {})
    if checkpoints:
        return tuple(checkpoints.values())
    return getattr(run_manager, "parent_run_id", None)


def _is_hosts_own_output(value: Any) -> bool:
    """Tell whether `value` is a `Command`, a `ToolMessage`, or a list of those."""
    from langchain_core.messages.tool import ToolOutputMixin

    if isinstance(value, list) and value:
        return all(isinstance(item, ToolOutputMixin) for item in value)
    return isinstance(value, ToolOutputMixin)


def _control_flow() -> tuple[type[BaseException], ...]:
    try:
        from langgraph.errors import GraphBubbleUp
    except ImportError:  # LangChain's tools also work without LangGraph.
        return ()
    return (GraphBubbleUp,)
