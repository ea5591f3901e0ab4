"""The `llm` library and command."""

import asyncio
import contextlib
import contextvars
from collections.abc import Hashable, Iterator
from typing import Any

from fntools._run.failures import as_tool_error
from fntools._support.extras import require
from fntools._tool.tool_lists import Tools
from fntools.errors import ToolError
from fntools.integrations._hosted import (
    HostCall,
    HostedTool,
    Outcome,
    hosted_tools,
    text_and_pictures,
)

_readers = contextvars.ContextVar[tuple[int | None, int | None]](
    "fntools.llm", default=(None, None)
)
"""The last two tasks that have read a tool's `implementation`, by id.

The host does not tell a call its chain. But the chain's task reads that attribute before it starts
a task for each call, which inherits this variable, and reads the attribute again.
"""


def to_llm(tools: Tools, *, asynchronous: bool = False) -> list[Any]:
    """Make `llm.Tool`s, for `model.chain(..., tools=...)`.

    `llm.PauseChain` reaches the chain when a function, a hook or a `confirm` raises it.

    Args:
        tools: A list of tools, or a registry, which keeps its settings and hooks.
        asynchronous: Set this for an `AsyncModel`. Both kinds of tool work with both kinds of
            model, but an async model runs a sync tool on its loop, and a sync model starts a loop
            for an async tool, which fails in a notebook.

    Raises:
        DefinitionError: If two tools have one name, or a hidden parameter has no value.
        ImportError: If the extra `llm` is not installed.
    """
    host = require("llm", "llm", "llm")

    class FntoolsTool(host.Tool):  # type: ignore[misc,name-defined]
        def __getattribute__(self, name: str) -> Any:
            if name == "implementation":
                _note_reader()
            return super().__getattribute__(name)

    def output(outcome: Outcome) -> Any:
        result, _ = outcome
        if result.error is not None:
            raise ToolError(result.text) from result.error
        text, images = text_and_pictures(result)
        pictures = [host.Attachment(type=image.media_type, content=image.data) for image in images]
        return host.ToolOutput(text, attachments=pictures) if pictures else text

    @contextlib.contextmanager
    def masking(name: str) -> Iterator[None]:
        """Mask what a call raises, since the host would give the model its message."""
        try:
            yield
        except host.PauseChain:
            raise
        except Exception as error:
            masked = as_tool_error(error, name, "mask", running=True)
            if masked is None:
                raise
            raise masked  # noqa: B904

    def convert(hosted: HostedTool) -> Any:
        def call(llm_tool_call: Any = None, **arguments: Any) -> Any:
            with masking(hosted.name):
                return output(hosted.call(HostCall(*_arguments_and_id(llm_tool_call, arguments))))

        async def acall(llm_tool_call: Any = None, **arguments: Any) -> Any:
            sent, call_id = _arguments_and_id(llm_tool_call, arguments)
            with masking(hosted.name):
                return output(await hosted.acall(HostCall(sent, call_id, _turn())))

        return FntoolsTool(
            hosted.name, hosted.description, hosted.schema, acall if asynchronous else call
        )

    return list(map(convert, hosted_tools(tools, host.PauseChain)))


def _note_reader() -> None:
    with contextlib.suppress(RuntimeError):  # No loop is running.
        task_id = id(asyncio.current_task())
        _, last = _readers.get()
        if task_id != last:
            _readers.set((last, task_id))


def _turn() -> Hashable:
    """Find the chain's task. Calls that were not started in the host's way share their loop."""
    chain, last = _readers.get()
    is_hosts_way = chain is not None and last == id(asyncio.current_task())
    return chain if is_hosts_way else asyncio.get_running_loop()


def _arguments_and_id(tool_call: Any, keywords: dict[str, Any]) -> tuple[Any, str | None]:
    """Read the host's `ToolCall`. There is none if the implementation is called directly."""
    if tool_call is None:
        return keywords, None
    return tool_call.arguments, tool_call.tool_call_id
