"""LangChain and LangGraph."""

import functools
from collections.abc import Callable, Hashable
from typing import Any

from fntools._registry.registry import ToolRegistry, as_registry
from fntools._registry.serving import ContextOption
from fntools._support.extras import require
from fntools._tool.tool_lists import Tools
from fntools.integrations._hosted import (
    HostCall,
    Outcome,
    hosted_tools,
    is_within_call,
    text_and_pictures,
)
from fntools.integrations._langgraph import ask_by_interrupt, is_hosts_own_output

_RUNTIME = "fntools_runtime"
"""The key under which `ToolNode` puts its `ToolRuntime` among the arguments."""


def to_langchain(tools: Tools, *, context: ContextOption = None, pause: bool = False) -> list[Any]:
    """Make LangChain `BaseTool`s, for `invoke`, `ainvoke`, agents and LangGraph's `ToolNode`.

    LangGraph's `interrupt` works inside a function, a hook or a `confirm`. A `Command` or a
    `ToolMessage` that a function returns reaches the host, unless a hook replaced the result.

    Args:
        tools: A list of tools, or a registry, which keeps its settings and hooks.
        context: A function, sync or async, that makes each call's hidden values from the
            `RunnableConfig`. A parameter annotated with that or `ToolRuntime` needs none.
        pause: Interrupt the graph for a call that needs approval, and has no `confirm`. Resume
            with True, False or a reason to deny. This takes a checkpointer, and a call that is
            alone in its task, as under `create_agent`. Any other is refused.

    Raises:
        DefinitionError: If two tools have one name, or a hidden parameter has no value. With a
            `context` function, the call raises the latter.
        ImportError: If the extra `langchain` is not installed.
    """
    host = require("langchain_core.tools", "langchain-core", "langchain")
    from langchain_core.runnables import RunnableConfig, ensure_config

    registry = as_registry(tools)
    runtime_class = _runtime_class(registry)
    host_classes = [RunnableConfig] if runtime_class is None else [RunnableConfig, runtime_class]

    def host_call(arguments: Any, call_id: str | None, run_manager: Any) -> HostCall:
        config = ensure_config()
        objects: dict[type, Any] = {RunnableConfig: config}
        # Outside a `ToolNode`, the model could have sent that key. It is then refused as unknown.
        runtime = arguments.get(_RUNTIME) if isinstance(arguments, dict) else None
        if runtime_class is not None and isinstance(runtime, runtime_class):
            objects[runtime_class] = runtime
            arguments = {key: value for key, value in arguments.items() if key != _RUNTIME}
        approve = functools.partial(ask_by_interrupt, config, is_within_call()) if pause else None
        return HostCall(arguments, call_id, _turn(config, run_manager), objects, approve)

    def output(outcome: Outcome) -> Any:
        result, value = outcome
        if is_hosts_own_output(value):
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
        func: Any

        @property
        def _injected_args_keys(self) -> frozenset[str]:  # Callbacks and traces leave these out.
            return frozenset([_RUNTIME])

        def _to_args_and_kwargs(self, tool_input: Any, tool_call_id: str | None) -> Any:
            return (tool_input, tool_call_id), {}

        def _run(self, arguments: Any, call_id: str | None, run_manager: Any = None) -> Any:
            return output(self.hosted.call(host_call(arguments, call_id, run_manager)))

        async def _arun(self, arguments: Any, call_id: str | None, run_manager: Any = None) -> Any:
            return output(await self.hosted.acall(host_call(arguments, call_id, run_manager)))

    return [
        FntoolsTool(
            name=each.name,
            description=each.description,
            args_schema=each.schema,
            handle_tool_error=True,
            hosted=each,
            func=None if runtime_class is None else _asking_for(runtime_class),
        )
        for each in hosted_tools(
            registry, *_control_flow(), context=context, host_classes=host_classes
        )
    ]


def _runtime_class(registry: ToolRegistry) -> type | None:
    """Give LangGraph's `ToolRuntime`, if a tool asks for it."""
    for entry in registry._dispatcher().index.entries():
        for parameter in entry.pipeline.hidden:
            if getattr(parameter.framework_class, "__name__", None) == "ToolRuntime":
                return parameter.framework_class
    return None


def _asking_for(runtime_class: type) -> Callable[[], None]:
    """Make a `func` for a tool. `ToolNode` only reads its annotations, to learn what to inject."""

    def func() -> None: ...

    func.__annotations__ = {_RUNTIME: runtime_class}
    return func


def _turn(config: Any, run_manager: Any) -> Hashable:
    """Find what the calls of one turn share: a graph's step, or else the run that makes them."""
    checkpoints = config["configurable"].get("checkpoint_map", {})
    if checkpoints:
        return tuple(checkpoints.values())
    return getattr(run_manager, "parent_run_id", None)


def _control_flow() -> tuple[type[BaseException], ...]:
    try:
        from langgraph.errors import GraphBubbleUp
    except ImportError:  # LangChain's tools also work without LangGraph.
        return ()
    return (GraphBubbleUp,)
