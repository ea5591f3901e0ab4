"""What an exception's class and origin say about who it is meant for."""

import traceback

from fntools._support.classes import derives_from, package_of

_MEANT_FOR_MODEL = (
    "mcp.ToolError",
    "fastmcp.ToolError",
    "langchain_core.ToolException",
    "pydantic_ai.ModelRetry",
    "pydantic_ai.ToolFailed",
)
_LIBRARIES = ("mcp", "fastmcp", "langchain", "langchain_core", "langgraph", "pydantic_ai")
_VERDICT = "_fntools_is_meant_for_model"


def error_name(error: BaseException) -> str:
    """Name the class of `error`, with its module if the name alone says nothing: `re.error`."""
    kind = type(error)
    if kind.__name__.lower() not in ("error", "exception") or kind.__module__ == "builtins":
        return kind.__name__
    module = "" if kind.__module__ == "__main__" else f"{kind.__module__.lstrip('_')}."
    return module + kind.__name__


def is_meant_for_model(error: BaseException) -> bool:
    """Tell whether `error` is another library's kind of `ToolError`, raised by the user's code.

    One that the library raised itself may quote a crash.
    """
    if not derives_from(type(error), _MEANT_FOR_MODEL):
        return False
    if _VERDICT in vars(error):
        return bool(vars(error)[_VERDICT])
    raised_in = ""
    for frame, _ in traceback.walk_tb(error.__traceback__):
        raised_in = frame.f_globals.get("__name__", "")
    return package_of(raised_in) not in _LIBRARIES


def keep_verdict(error: BaseException) -> None:
    """Let `is_meant_for_model` give the same after pickling, which drops the traceback."""
    if derives_from(type(error), _MEANT_FOR_MODEL):
        vars(error)[_VERDICT] = is_meant_for_model(error)
