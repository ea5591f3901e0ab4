"""Hooks: generator functions that surround a whole call, under `call` and `acall` alike."""

from __future__ import annotations

import contextlib
import functools
import inspect
import types
from collections.abc import Awaitable, Callable, Generator, Iterable
from typing import Any

import msgspec
from msgspec.structs import replace

from fntools._concurrency.fibers import in_own_context
from fntools._concurrency.waiting import await_with_timeout
from fntools._records import ToolCall, ToolResult
from fntools._run.failures import (
    OnError,
    as_masked_error,
    is_own_cancellation,
    must_propagate,
    only_member,
)
from fntools._support.compat import signature_of
from fntools._support.log import log_exception
from fntools._support.text import encodable, safe_str
from fntools._tool.invocation import Invocation
from fntools._tool.settings import Attachment
from fntools.errors import DefinitionError, ToolError


class Hooked(msgspec.Struct, frozen=True):
    """What some hooks are around."""

    attempt: Callable[[Invocation], Awaitable[ToolResult]]
    """Makes the call that the innermost hook has yielded."""
    refusal: Callable[[Invocation], ToolResult | None]
    """Gives the refusal that a call would get, without making it. None if it is valid."""
    repair: Callable[[Invocation], Invocation]
    """Prepares a call for the next hook."""
    on_error: OnError = "mask"


_FORM = """
    def hook(call, context):
        result = yield call  # To wait, yield an awaitable.
        return result        # Or another ToolResult."""


def check_hook(hook: Any) -> None:
    """Raise a `DefinitionError` unless `hook` is a generator function of a call and a context."""
    functions = (hook, type(hook).__call__) if callable(hook) else ()
    if not any(map(inspect.isgeneratorfunction, functions)):
        raise DefinitionError(
            f"A hook is a generator function that is not async, and {_name(hook)} is none. "
            f"Write:{_FORM}"
        )
    try:
        signature_of(hook, follow_wrapped=False).bind("call", "context")
    except TypeError:
        raise DefinitionError(
            f"The hook {_name(hook)} must take a call and a context. Write:{_FORM}"
        ) from None


def run_hooks(
    hooks: tuple[Attachment, ...], invocation: Invocation, hooked: Hooked
) -> Awaitable[ToolResult]:
    """Take a call through `hooks`, the outermost first, to what they are around."""
    return in_own_context(_HookRun(hooks, invocation, hooked).run())


class _HookRun:
    """One run of the first of some hooks. Each call that it yields goes to the others."""

    def __init__(
        self, hooks: tuple[Attachment, ...], invocation: Invocation, hooked: Hooked
    ) -> None:
        self._hook, self._inner_hooks = hooks[0].function, hooks[1:]
        self._name = hooks[0].name_for(invocation.call.name)
        self._invocation = hooked.repair(invocation)
        self._hooked = hooked
        self._results: list[ToolResult] = []

    async def run(self) -> ToolResult:
        call, context = self._invocation.call, self._invocation.context
        read_only = types.MappingProxyType({} if context is None else context)
        generator = self._hook(replace(call, name=self._name), read_only)
        advance, value = generator.send, None
        while True:
            try:
                step = advance(value)
            except StopIteration as end:
                returned = end.value
                break
            except Exception as error:
                returned = self._error_result(error)
                break
            try:
                advance, value = generator.send, await self._take(step)
            except BaseException as error:
                if not _may_be_handled(error, step):
                    _unwind(generator, error)
                    raise
                advance, value = generator.throw, error
        return self._finished(self._checked(returned))

    def _finished(self, result: ToolResult) -> ToolResult:
        """Give the hook's result the call's name and id."""
        call = self._invocation.call
        result = replace(result, text=encodable(result.text), name=call.name, call_id=call.id)
        if result.error is None:
            return result
        original = self._result_with(result.error)
        if original is None or original.text == result.text:
            return result
        # The error gets the hook's text too, as `unwrap` would else undo a redaction.
        return replace(result, error=result.error._with_message(result.text))

    async def _take(self, step: object) -> Any:
        """Do what the hook has yielded, and give what is to be sent back to it."""
        cancellation = self._invocation.cancellation
        if cancellation is not None:
            _discard(step)
            raise cancellation
        if isinstance(step, ToolCall):
            self._results.append(replace(await self._make_call(step), name=self._name))
            return self._results[-1]
        if not inspect.isawaitable(step):
            raise self._misuse(f"yielded a {type(step).__name__}. Yield the call or an awaitable")
        try:
            return await self._invocation.wait_for(
                lambda waiter: await_with_timeout(waiter, lambda: step), needs_task=True
            )
        except BaseException as error:
            if is_own_cancellation(error) and self._invocation.cancellation is None:
                raise RuntimeError("What the hook awaited was cancelled.") from error
            raise

    async def _make_call(self, yielded: ToolCall) -> ToolResult:
        if yielded.name != self._name:
            raise self._misuse(
                f"yielded a call to {yielded.name!r} in a call to {self._name!r}. It may change "
                "only the arguments"
            )
        call = replace(self._invocation.call, arguments=yielded.arguments)
        invocation = replace(self._invocation, call=call)
        if not self._inner_hooks:
            return await self._hooked.attempt(invocation)
        return await _HookRun(self._inner_hooks, invocation, self._hooked).run()

    def _error_result(self, error: Exception) -> ToolResult:
        """Turn the hook's exception into a result. It is masked, as it may quote a raw result."""
        earlier = self._result_with(error)
        if earlier is not None:  # From `result.unwrap()`.
            return earlier
        name, outcome = self._invocation.call.name, self._invocation.trace.outcome
        if not outcome and not _is_deliberate(error):
            # It may have stumbled over the model's mistake, which the model can mend.
            refusal = self._hooked.refusal(self._invocation)
            if refusal is not None:
                return refusal
        reported = as_masked_error(error, name, self._hooked.on_error, outcome)
        return ToolResult(safe_str(reported) or f'"{name}" failed.', error=reported)

    def _result_with(self, error: BaseException) -> ToolResult | None:
        return next((each for each in self._results if each.error is error), None)

    def _checked(self, result: object) -> ToolResult:
        if result is None and not self._results:
            raise self._misuse(
                "ended with no result. Yield the call, return a ToolResult, or raise ToolError"
            )
        if result is None:
            result = self._results[-1]
        if not isinstance(result, ToolResult):
            raise self._misuse(
                f"returned a {type(result).__name__}. Return None, or a ToolResult such as "
                "result.replace(text=...)"
            )
        if not isinstance(result.text, str):
            raise self._misuse("returned a result whose text is not a string")
        return result

    def _misuse(self, what: str) -> DefinitionError:
        return DefinitionError(f"The hook {_name(self._hook)} {what}.")


def _is_deliberate(error: Exception) -> bool:
    """Tell whether a hook has raised `error` to refuse the call, or to steer its host."""
    error_alone = only_member(error)
    is_own_refusal = isinstance(error_alone, ToolError) and not error_alone._is_refusal
    return is_own_refusal or must_propagate(error)


def _may_be_handled(error: BaseException, step: object) -> bool:
    """Tell whether a hook may catch `error` and go on. A cancellation or a misuse must not end."""
    is_misuse = isinstance(error, DefinitionError) and not inspect.isawaitable(step)
    return isinstance(error, Exception) and not is_misuse and not must_propagate(error)


def _unwind(generator: Generator[Any, Any, Any], error: BaseException) -> None:
    """Throw `error` into a hook so that its `finally` and `with` blocks end, and close it."""
    try:
        with contextlib.suppress(StopIteration):
            _discard(generator.throw(error))
        generator.close()
    except BaseException as raised:
        if raised is not error:
            log_exception("A hook failed while its call was being ended.", raised)


def _discard(step: object) -> None:
    if inspect.iscoroutine(step):  # Or Python would warn that it was never awaited.
        step.close()


def hook_labels(hooks: Iterable[object]) -> list[str]:
    """Name each of `hooks`, for display."""
    return [f"around={_name(hook)}" for hook in hooks]


def _name(hook: object) -> str:
    function = hook.func if isinstance(hook, functools.partial) else hook
    return getattr(function, "__name__", type(function).__name__)
