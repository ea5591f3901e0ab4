"""Any closure as an immutable tool for a language model."""

from typing import TYPE_CHECKING

from fntools._define.signature.hidden import Hidden
from fntools._records import (
    Answer,
    Confirm,
    ConfirmationRequest,
    Context,
    Event,
    Hook,
    Image,
    Pending,
    Run,
    Tool,
    ToolCall,
    ToolResult,
    ToolSpec,
    Turn,
    Usage,
)
from fntools._tool.decorator import create_tool_from_function, tool
from fntools._tool.function_tool import FunctionTool
from fntools._tool.per_call import per_call
from fntools._tool.tool_lists import Tools
from fntools.errors import (
    DefinitionError,
    HasRun,
    InvalidArguments,
    NotConfirmed,
    Problem,
    ToolError,
    ToolFailed,
    ToolTimeout,
    TurnLimit,
    UnknownTool,
)

__version__ = "0.1.0"

__all__ = [
    "Agent",
    "AgentBuilder",
    "Answer",
    "Confirm",
    "ConfirmationRequest",
    "Context",
    "DefinitionError",
    "Event",
    "FunctionTool",
    "HasRun",
    "Hidden",
    "Hook",
    "Image",
    "InvalidArguments",
    "Model",
    "NotConfirmed",
    "Pending",
    "Problem",
    "Run",
    "Step",
    "Tool",
    "ToolCall",
    "ToolError",
    "ToolFailed",
    "ToolRegistry",
    "ToolResult",
    "ToolSpec",
    "ToolTimeout",
    "Tools",
    "Turn",
    "TurnLimit",
    "UnknownTool",
    "Usage",
    "ask_user",
    "create_tool_from_function",
    "load_tools",
    "on_progress",
    "per_call",
    "report_progress",
    "tool",
    "tools_of",
]

_LAZY_HOMES = {
    "ToolRegistry": "_registry.registry",
    "ask_user": "_run.confirm",
    "on_progress": "_run.progress",
    "report_progress": "_run.progress",
    "load_tools": "_loaders.toml",
    "tools_of": "_registry.tools_of",
}

if TYPE_CHECKING:
    from fntools._loaders.toml import load_tools
    from fntools._registry.registry import ToolRegistry
    from fntools._registry.tools_of import tools_of
    from fntools._run.confirm import ask_user
    from fntools._run.progress import on_progress, report_progress
    from fntools.agent import Agent, AgentBuilder, Model, Step
else:

    def __getattr__(name):
        """Load the outer parts on first use, so that importing the package stays quick."""
        from importlib import import_module

        if name in ("agent", "integrations", "mcp", "providers", "testing"):
            return import_module(f"fntools.{name}")
        if name not in __all__:
            raise AttributeError(f"module 'fntools' has no attribute {name!r}")
        home = _LAZY_HOMES.get(name, "agent")
        return globals().setdefault(name, getattr(import_module(f"fntools.{home}"), name))

    def __dir__():
        return sorted({*globals(), *__all__})
