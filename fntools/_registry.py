"""`ToolRegistry`: many tools by name, and the calls of a model's turn answered."""

from __future__ import annotations

import builtins
import functools
import sys
import threading
from collections import ChainMap
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, ParamSpec, TypeVar, overload

from fntools._batch import Batch, Work
from fntools._catalogue import Catalogue
from fntools._decorator import ToolLike, tools_in
from fntools._log import log_exception
from fntools._run.confirm import OneAtATime
from fntools._run.waiting import AWAITING, BLOCKING, Waiter, drive, invoke
from fntools._text import did_you_mean
from fntools._tool import FunctionTool
from fntools._values import (
    Arguments,
    Confirm,
    Context,
    OnResult,
    Tool,
    ToolCall,
    ToolResult,
    ToolSpec,
    Turn,
)
from fntools.errors import DefinitionError, ToolError

P = ParamSpec("P")
R = TypeVar("R")


class ToolRegistry:
    """Tools by name. It is safe to share between threads and loops.

    >>> def add(a: int, b: int) -> int:
    ...     return a + b
    >>> ToolRegistry([add]).call("add", {"a": 1, "b": 2}).text
    '3'

    `context` and `confirm` serve every call, unless it brings its own. `on_result(call, result)`
    sees every result. `max_concurrency` bounds each batch, and None lifts the bound.
    """

    def __init__(
        self,
        tools: Iterable[ToolLike] = (),
        *,
        context: Context = None,
        confirm: Confirm | None = None,
        on_result: OnResult | None = None,
        max_concurrency: int | None = 32,
    ) -> None:
        if max_concurrency is not None and (
            type(max_concurrency) is not int or max_concurrency < 1
        ):
            raise DefinitionError(
                f"max_concurrency must be 1 or more, or None, not {max_concurrency!r}."
            )
        if context is not None and not isinstance(context, Mapping):
            raise DefinitionError(
                "context must be a mapping from hidden parameters' names to values."
            )
        for label, hook in (("confirm", confirm), ("on_result", on_result)):
            if hook is not None and not callable(hook):
                raise DefinitionError(f"{label} must be a function, not {hook!r}.")
        self._lock = threading.Lock()
        self._catalogue = Catalogue({}, {})
        self._context = context
        self._confirm = confirm
        self._observers: tuple[OnResult, ...] = () if on_result is None else (on_result,)
        self._max_concurrency = max_concurrency
        if isinstance(tools, ToolRegistry):
            self._inherit(tools)
        self.register_many(tools)

    def _inherit(self, other: ToolRegistry) -> None:
        self._context = other._context_with(self._context)
        self._confirm = self._confirm or other._confirm
        self._observers = (
            *other._observers,
            *(o for o in self._observers if o not in other._observers),
        )

    def _context_with(self, context: Context) -> Context:
        if context is None or self._context is None:
            return self._context if context is None else context
        return ChainMap(context, self._context)  # type: ignore[arg-type]

    def _check_context(self) -> None:
        """Raise now if a hidden value is missing, for hosts whose calls cannot bring one."""
        for each in self:
            each._pipeline.hidden_values(self._context)

    def _copy(self, tools: Iterable[FunctionTool], **settings: Any) -> ToolRegistry:
        """A registry of `tools` that has this one's settings beneath those that are given."""
        other = ToolRegistry(tools, max_concurrency=self._max_concurrency, **settings)
        other._inherit(self)
        return other

    @overload
    def register(self, t: Callable[P, R], *, replace: bool = False) -> FunctionTool[P, R]: ...
    @overload
    def register(self, t: Tool, *, replace: bool = False) -> FunctionTool: ...
    def register(self, t: Any, *, replace: bool = False) -> Any:
        """Add anything that `tool` takes, and give the tool. It works as a decorator."""
        (made,) = self._add(tools_in([t]), replace)
        return made

    def register_many(self, ts: Iterable[ToolLike]) -> None:
        """Add all of these, or if any is refused, none."""
        self._add(tools_in(ts), False)

    def register_fn(self, name: str, spec: Any, fn: Callable[..., R]) -> FunctionTool[..., R]:
        """Add `fn`, which takes its input as one value. `spec` is a definition or a schema."""
        named = isinstance(spec, Mapping) and ("name" in spec or "function" in spec)
        if named or isinstance(spec, ToolSpec):
            return self.register(FunctionTool.from_spec(spec, fn, name=name))
        return self.register(FunctionTool.new(name, "", spec, fn))

    def _add(
        self, tools: builtins.list[FunctionTool], replace: bool
    ) -> builtins.list[FunctionTool]:
        with self._lock:
            self._catalogue = self._catalogue.adding(tools, replace=replace)
        return tools

    def unregister(self, name: str) -> FunctionTool | None:
        """Remove a tool, and give it. None if there was none."""
        with self._lock:
            entry = self._catalogue.exactly(name)
            if entry is None:
                return None
            self._catalogue = self._catalogue.without(entry)
            return entry.tool

    def clear(self) -> None:
        with self._lock:
            self._catalogue = Catalogue({}, {})

    def resolve(self, name: str) -> FunctionTool | None:
        """The tool that a call to `name` would run, or None."""
        return self._catalogue.resolve(name)

    def list(self) -> builtins.list[str]:
        """The names, sorted."""
        return sorted(self._catalogue.by_name)

    def select(
        self, *, names: Iterable[str] | None = None, category: str | None = None
    ) -> ToolRegistry:
        """A new registry with those of these tools, and with the same settings."""
        tools = [each for each in self if category in (None, each.category)]
        if names is not None:
            try:
                wanted = {self[name] for name in ([names] if isinstance(names, str) else names)}
            except KeyError as error:
                raise DefinitionError(error.args[0]) from None
            tools = [each for each in tools if each in wanted]
        return self._copy(tools)

    def __iter__(self) -> Iterator[FunctionTool]:
        return (entry.tool for entry in self._catalogue.by_name.values())

    def __len__(self) -> int:
        return len(self._catalogue.by_name)

    def __contains__(self, name: object) -> bool:
        entry = self._catalogue.exactly(name.name if isinstance(name, FunctionTool) else name)
        return entry is not None and (isinstance(name, str) or entry.tool == name)

    def __getitem__(self, name: str) -> FunctionTool:
        entry = self._catalogue.exactly(name)
        if entry is None:
            raise KeyError(f"There is no tool {name!r}{did_you_mean(str(name), self.list())}.")
        return entry.tool

    def call(
        self,
        name: str,
        arguments: Arguments = None,
        *,
        context: Context = None,
        confirm: Confirm | None = None,
        call_id: str | None = None,
    ) -> ToolResult:
        """As on a tool. An unknown name is an `UnknownTool` result."""
        found, context = self._catalogue.resolve(name), self._context_with(context)
        if found is None:
            result = _refused(ToolCall(name, arguments, call_id), self._catalogue.unknown(name))
        else:
            confirm = confirm or self._confirm
            result = found.call(arguments, context=context, confirm=confirm, call_id=call_id)
        if self._observers:
            drive(self._report(BLOCKING, ToolCall(name, arguments, call_id), result))
        return result

    async def acall(
        self,
        name: str,
        arguments: Arguments = None,
        *,
        context: Context = None,
        confirm: Confirm | None = None,
        call_id: str | None = None,
    ) -> ToolResult:
        found, context = self._catalogue.resolve(name), self._context_with(context)
        if found is None:
            result = _refused(ToolCall(name, arguments, call_id), self._catalogue.unknown(name))
        else:
            confirm = confirm or self._confirm
            result = await found.acall(arguments, context=context, confirm=confirm, call_id=call_id)
        if self._observers:
            await self._report(AWAITING, ToolCall(name, arguments, call_id), result)
        return result

    def execute(
        self,
        name: str,
        arguments: Arguments = None,
        *,
        context: Context = None,
        confirm: Confirm | None = None,
        call_id: str | None = None,
    ) -> Any:
        """`call(...).unwrap()`: the value, or the `ToolError` raised."""
        return self.call(
            name, arguments, context=context, confirm=confirm, call_id=call_id
        ).unwrap()

    async def aexecute(
        self,
        name: str,
        arguments: Arguments = None,
        *,
        context: Context = None,
        confirm: Confirm | None = None,
        call_id: str | None = None,
    ) -> Any:
        result = await self.acall(
            name, arguments, context=context, confirm=confirm, call_id=call_id
        )
        return result.unwrap()

    def call_many(
        self, calls: Iterable[ToolCall], *, context: Context = None, confirm: Confirm | None = None
    ) -> builtins.list[ToolResult]:
        """One result per call, in order. Async functions overlap; sync ones run here, in turn."""
        return drive(self._call_many(BLOCKING, calls, context, confirm))

    async def acall_many(
        self, calls: Iterable[ToolCall], *, context: Context = None, confirm: Confirm | None = None
    ) -> builtins.list[ToolResult]:
        """One result per call, in order. All run concurrently, up to `max_concurrency`."""
        return await self._call_many(AWAITING, calls, context, confirm)

    def definitions(self, provider: str, *, strict: bool = False) -> Any:
        """What the provider's SDK takes as its tools argument."""
        from fntools.providers import _module

        return _module(provider).definitions(self, strict)

    def respond(
        self,
        response: Any,
        provider: str,
        *,
        context: Context = None,
        confirm: Confirm | None = None,
    ) -> Turn:
        """Run the calls in a model's response, which is an SDK object or a dict."""
        return drive(self._respond(BLOCKING, response, provider, context, confirm))

    async def arespond(
        self,
        response: Any,
        provider: str,
        *,
        context: Context = None,
        confirm: Confirm | None = None,
    ) -> Turn:
        return await self._respond(AWAITING, response, provider, context, confirm)

    async def _call_many(
        self, waiter: Waiter, calls: Iterable[ToolCall], context: Context, confirm: Confirm | None
    ) -> builtins.list[ToolResult]:
        calls, catalogue, context = [*calls], self._catalogue, self._context_with(context)
        if not all(isinstance(call, ToolCall) for call in calls):
            raise DefinitionError("A batch is made of ToolCall(name, arguments, id=None) values.")
        confirm = confirm or self._confirm
        queue = None if confirm is None else OneAtATime(confirm)
        works = [_work(index, call, catalogue, context, queue) for index, call in enumerate(calls)]
        limit = self._max_concurrency or sys.maxsize
        batch = Batch(
            waiter, limit, lambda index, result: self._report(waiter, calls[index], result)
        )
        return await batch.run(works)

    async def _respond(
        self,
        waiter: Waiter,
        response: Any,
        provider: str,
        context: Context,
        confirm: Confirm | None,
    ) -> Turn:
        from fntools.providers import _module

        module = _module(provider, conversing=True)
        reply = module.read(response)
        if reply.stopped is None:
            results = await self._call_many(waiter, reply.calls, context, confirm)
        else:
            reason = (
                f"The call was not run: the response was cut off or refused ({reply.stopped}). "
                "If it is still needed, send it again, and keep it short."
            )
            results = [_refused(call, ToolError(reason)) for call in reply.calls]
            for call, result in zip(reply.calls, results, strict=True):
                await self._report(waiter, call, result)
        messages = [*reply.turn, *module.messages(results, reply)]
        return Turn(messages, results, reply.text, not results and not reply.paused, reply.stopped)

    async def _report(self, waiter: Waiter, call: ToolCall, result: ToolResult) -> None:
        for observer in self._observers:
            try:
                await invoke(waiter, observer, call, result)
            except Exception as error:  # The call has run, and its result must not be lost.
                log_exception(f"on_result failed on a call of {result.name!r}.", error)

    def __reduce__(self) -> tuple[Any, ...]:
        state = {k: v for k, v in vars(self).items() if k not in ("_lock", "_catalogue")}
        return type(self), ([*self],), state

    def __repr__(self) -> str:
        from fntools import _display

        return _display.registry_repr(self)

    def _repr_html_(self) -> str:
        from fntools import _display

        return _display.registry(self)


def as_registry(tools: Iterable[ToolLike], **settings: Any) -> ToolRegistry:
    """`tools` if it is a registry and no setting is given, and otherwise a registry made of it."""
    if not isinstance(tools, ToolRegistry):
        return ToolRegistry(tools, **settings)
    return (
        tools._copy([*tools], **settings)
        if any(v is not None for v in settings.values())
        else tools
    )


def join(first: ToolRegistry, second: ToolRegistry) -> ToolRegistry:
    """The tools and settings of both. Neither's `confirm` or `context` may replace the other's."""
    ours, theirs = first._context or {}, second._context or {}
    clashes = [
        f"context[{key!r}]" for key in ours if key in theirs and ours[key] is not theirs[key]
    ]
    if first._confirm and second._confirm and first._confirm != second._confirm:
        clashes.append("confirm")
    if clashes:
        raise DefinitionError(
            f"Two registries cannot be joined: they differ in {', '.join(clashes)}."
        )
    joined = (first if len(first) else second)._copy([*first, *second])
    joined._inherit(second if len(first) else first)
    return joined


def _refused(call: ToolCall, error: ToolError) -> ToolResult:
    return ToolResult(str(error), None, call.name, call.id, error=error)


def _work(
    position: int,
    call: ToolCall,
    catalogue: Catalogue,
    context: Context,
    confirm: OneAtATime | None,
) -> Work:
    found = catalogue.resolve(call.name)
    if found is None:

        async def refuse(_: Waiter) -> ToolResult:
            return _refused(call, catalogue.unknown(call.name))

        return Work(position, refuse)
    pipeline = found._pipeline
    pipeline.hidden_values(context)  # One that is missing raises now, before anything runs.
    perform = functools.partial(
        pipeline.perform,
        arguments=call.arguments,
        context=context,
        confirm=confirm,
        call_id=call.id,
    )
    failed = functools.partial(pipeline.failed, call_id=call.id, repairs=(), running=True)
    return Work(position, perform, pipeline.is_async, found.sequential, failed)
