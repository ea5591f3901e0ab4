"""What an exception becomes: a result for the model, or the caller's to handle."""

import sys
from typing import Any

from fntools._concurrency.loops import running_backend
from fntools._support.log import log_exception
from fntools._support.text import safe_str
from fntools.errors import ToolError, ToolFailed

_THREAD_HINT = (
    " If it uses an object that is tied to one thread, such as a sqlite connection, give it "
    """executor="inline" and no timeout, so that it runs on the caller's thread."""
)


def as_tool_error(
    error: BaseException, name: str, on_error: str, *, running: bool
) -> ToolError | None:
    """The error to put in the result, or None if `error` must propagate.

    `running` says that it came out of the function, and not out of a step before it.
    """
    while isinstance(error, ExceptionGroup) and len(error.exceptions) == 1:  # From a task group.
        error = error.exceptions[0]
    if type(error) is RuntimeError and isinstance(error.__cause__, StopIteration):
        error = error.__cause__  # Python recasts one that passes through a coroutine.
    if isinstance(error, ToolError):
        is_another_tools = running and error._is_refusal
        would_leak = isinstance(error, ToolFailed) and on_error == "mask"
        if not is_another_tools and not would_leak:
            return error
    elif not isinstance(error, Exception) and not _is_own_cancellation(error):
        return None
    if on_error == "raise":
        return None
    message = safe_str(error)
    log_exception(
        f"The tool {name!r} failed." + _THREAD_HINT * ("thread" in message.lower()), error
    )
    detail = f": {message}" if message and on_error == "report" else "."
    failure = ToolFailed(f'"{name}" failed with {type(error).__name__}{detail}')
    failure.__cause__ = error
    return failure


def _is_own_cancellation(error: BaseException) -> bool:
    """Whether the function raised a `CancelledError` although its caller was not cancelled."""
    asyncio: Any = sys.modules.get("asyncio")
    if not isinstance(error, getattr(asyncio, "CancelledError", ())):
        return False
    task = asyncio.current_task() if running_backend() == "asyncio" else None
    return task is None or not task.cancelling()
