"""Deciding whether an exception becomes a result for the model, or propagates to the caller."""

import contextlib
import contextvars
import sys
from collections.abc import Iterator
from typing import Any, Literal, TypeAlias

from fntools._concurrency.loops import running_backend
from fntools._support.log import log_exception
from fntools._support.text import safe_str
from fntools.errors import ToolError, ToolFailed

OnError: TypeAlias = (
    Literal["mask", "report", "raise"] | type[Exception] | tuple[type[Exception], ...]
)

MAY_HAVE_RUN = "The tool may have taken effect."
DID_RUN = "The tool did run, but its result cannot be shown."

_MASK_HINT = (
    " The model is told only the exception's type. To let it see the message, raise ToolError. "
    "For the function's own exceptions, you can also name their class in the tool's on_error."
)
_THREAD_HINT = (
    " If it uses an object that is tied to one thread, such as a sqlite connection, give it "
    """executor="inline" and no timeout, so that it runs on the caller's thread."""
)

_passed_through: contextvars.ContextVar[tuple[type[BaseException], ...]] = contextvars.ContextVar(
    "fntools.passed_through", default=()
)


@contextlib.contextmanager
def passing_through(*exception_types: type[BaseException]) -> Iterator[None]:
    """Let these exceptions propagate from the calls made in the block, whatever their `on_error`.

    A framework raises them to steer its own run: to interrupt it, say, or to ask for approval.
    One that a task group has wrapped leaves the block unwrapped, so that the framework knows it.
    """
    token = _passed_through.set((*_passed_through.get(), *exception_types))
    try:
        yield
    except BaseExceptionGroup as group:
        if must_propagate(group):
            member = only_member(group)
            raise member from member.__cause__
        raise
    finally:
        _passed_through.reset(token)


def must_propagate(error: BaseException) -> bool:
    """Tell whether an enclosing `passing_through` block names `error`, or its only member."""
    return isinstance(only_member(error), _passed_through.get())


def may_tell(on_error: OnError, error: BaseException | None) -> bool:
    """Tell whether the option `on_error` lets the model see the message of `error`."""
    if isinstance(on_error, str):
        return on_error == "report"
    return isinstance(error, on_error)


def as_tool_error(
    error: BaseException, name: str, on_error: OnError, *, running: bool
) -> ToolError | None:
    """Return the error to put in the result, or None if `error` must propagate.

    Args:
        error: What was raised.
        name: The tool's name.
        on_error: The tool's option.
        running: Whether `error` came from the run stage, and not from a step before it.
    """
    if must_propagate(error):
        return None
    if isinstance(error, Exception):
        error = only_member(error)
    elif not is_own_cancellation(error):
        return None
    if type(error) is RuntimeError and isinstance(error.__cause__, StopIteration):
        error = error.__cause__  # Python wraps a StopIteration that passes through a coroutine.
    told = _as_told(error, on_error, running=running)
    if told is not None or on_error == "raise":
        return told
    hint = _THREAD_HINT if "thread" in safe_str(error).lower() else ""
    summary = _log_and_summarise(error, on_error, f"The tool {name!r} failed.{hint}")
    failure = ToolFailed(f'"{name}" failed with {summary}')
    failure.__cause__ = error
    return failure._mark_as_refusal() if may_tell(on_error, error) else failure


def text_in_value(name: str, on_error: OnError, error: BaseException) -> str:
    """Return what the model is told of an exception that the function returned, and log it."""
    error = only_member(error)
    told = _as_told(error, on_error, running=True)
    if told is not None:
        return safe_str(told)
    summary = _log_and_summarise(error, on_error, f"The tool {name!r} returned an exception.")
    return f"[Failed with {summary}]"


def _as_told(error: BaseException, on_error: OnError, *, running: bool) -> ToolError | None:
    """Return `error` as a `ToolError` if its message is meant for this tool's model."""
    if not isinstance(error, ToolError):
        from fntools._values.exceptions import is_meant_for_model  # Only a failure loads it.

        if not is_meant_for_model(error):
            return None
        told = ToolError(safe_str(error))
        told.__cause__ = error
        return told
    if not error._is_refusal:
        return error
    if isinstance(error, ToolFailed):  # Another tool's, which has told its message.
        may_repeat = on_error == "raise" or may_tell(on_error, error.__cause__)
        return error if may_repeat else None
    return None if running else error


def _log_and_summarise(error: BaseException, on_error: OnError, heading: str) -> str:
    """Log an unexpected exception. Return its type, and its message if that may be told."""
    from fntools._values.exceptions import error_name

    is_told = may_tell(on_error, error)
    log_exception(heading if is_told else heading + _MASK_HINT, error)
    message = safe_str(error) if is_told else ""
    return f"{error_name(error)}: {message}" if message else f"{error_name(error)}."


def as_masked_error(error: Exception, name: str, on_error: OnError, outcome: str) -> ToolError:
    """Do as `as_tool_error` for code whose exception may quote a result that it exists to hide.

    `outcome` tells the model what became of the work. What must propagate is raised.
    """
    reported = as_tool_error(error, name, "raise" if on_error == "raise" else "mask", running=True)
    if reported is None:
        raise error
    if reported is only_member(error) or not isinstance(reported, ToolFailed):
        return reported
    return reported._with_message(f"{reported} {outcome}".rstrip())


def only_member(error: BaseException) -> BaseException:
    """Remove the one-member exception groups that task groups put around `error`."""
    while isinstance(error, BaseExceptionGroup) and len(error.exceptions) == 1:
        error = error.exceptions[0]
    return error


def is_own_cancellation(error: BaseException) -> bool:
    """Tell whether the function raised a `CancelledError` although its caller was not cancelled."""
    asyncio: Any = sys.modules.get("asyncio")
    if not isinstance(error, getattr(asyncio, "CancelledError", ())):
        return False
    task = asyncio.current_task() if running_backend() == "asyncio" else None
    return task is None or not task.cancelling()
