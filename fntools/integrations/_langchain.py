"""LangChain and LangGraph."""

from collections.abc import Iterable
from typing import Any

from fntools._support.extras import require
from fntools._tool.decorator import ToolLike
from fntools._types import ToolResult
from fntools.integrations._offer import offers


def to_langchain(tools: Iterable[ToolLike]) -> list[Any]:
    """`BaseTool`s, for `call_user_function`, `ainvoke` and agents."""
    host = require("langchain_core.tools", "langchain-core", "langchain")

    def output(result: ToolResult) -> Any:
        if result.is_error:
            raise host.ToolException(result.text)
        pictures = [
            {"type": "image", "base64": i._base64(), "mime_type": i.media_type}
            for i in result.images
        ]
        return [{"type": "text", "text": result.text}, *pictures] if pictures else result.text

    # Not a StructuredTool: that drops arguments named config or run_manager.
    class FntoolsTool(host.BaseTool):  # type: ignore[misc,name-defined]
        offer: Any

        def _to_args_and_kwargs(self, tool_input: Any, tool_call_id: str | None) -> Any:
            return (tool_input, tool_call_id), {}

        def _run(self, arguments: Any, call_id: str | None) -> Any:
            return output(self.offer.call(arguments, call_id=call_id))

        async def _arun(self, arguments: Any, call_id: str | None) -> Any:
            return output(await self.offer.acall(arguments, call_id=call_id))

    return [
        FntoolsTool(
            name=o.name,
            description=o.description,
            args_schema=o.schema,
            handle_tool_error=True,
            offer=o,
        )
        for o in offers(tools)
    ]
