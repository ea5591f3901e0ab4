"""`ToolRegistry`: many tools by name, and the calls of a model's turn answered."""

from __future__ import annotations

import builtins
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, ParamSpec, TypeVar, overload

from msgspec import structs

from fntools._concurrency.waiting import AWAITING, BLOCKING, run_blocking
from fntools._registry.batch import Batch, answer
from fntools._registry.index import ToolIndex
from fntools._registry.settings import Settings
from fntools._support.text import did_you_mean
from fntools._tool.decorator import ToolLike, tools_in
from fntools._tool.function_tool import FunctionTool
from fntools._tool.specs import is_spec
from fntools._types import (
    Arguments,
    Confirm,
    ConfirmationRequest,
    Context,
    OnResult,
    Tool,
    ToolCall,
    ToolResult,
    Turn,
)
from fntools.errors import DefinitionError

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
        settings = Settings.of(context, confirm, on_result, max_concurrency)
        self._settings: Settings = (
            tools._settings.beneath(settings) if isinstance(tools, ToolRegistry) else settings
        )
        self._lock = threading.Lock()
        self._catalogue = ToolIndex({}, {})
        self.register_many(tools)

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
        if is_spec(spec):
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
            self._catalogue = ToolIndex({}, {})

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
        return registry_of(tools, self._settings)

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
        found, settings = self._catalogue.resolve(name), self._settings
        if found is None:
            result = self._catalogue.unknown(ToolCall(name, arguments, call_id))
        else:
            context, confirm = settings.context_with(context), confirm or settings.confirm
            result = found.call(arguments, context=context, confirm=confirm, call_id=call_id)
        if settings.observers:
            run_blocking(settings.report(BLOCKING, ToolCall(name, arguments, call_id), result))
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
        found, settings = self._catalogue.resolve(name), self._settings
        if found is None:
            result = self._catalogue.unknown(ToolCall(name, arguments, call_id))
        else:
            context, confirm = settings.context_with(context), confirm or settings.confirm
            result = await found.acall(arguments, context=context, confirm=confirm, call_id=call_id)
        if settings.observers:
            await settings.report(AWAITING, ToolCall(name, arguments, call_id), result)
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
        result = self.call(name, arguments, context=context, confirm=confirm, call_id=call_id)
        return result.unwrap()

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
        return run_blocking(
            Batch(BLOCKING, self._catalogue, self._for_call(context, confirm), calls).run()
        )

    async def acall_many(
        self, calls: Iterable[ToolCall], *, context: Context = None, confirm: Confirm | None = None
    ) -> builtins.list[ToolResult]:
        """One result per call, in order. All run concurrently, up to `max_concurrency`."""
        return await Batch(AWAITING, self._catalogue, self._for_call(context, confirm), calls).run()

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
        settings = self._for_call(context, confirm)
        return run_blocking(answer(BLOCKING, self._catalogue, settings, response, provider))

    async def arespond(
        self,
        response: Any,
        provider: str,
        *,
        context: Context = None,
        confirm: Confirm | None = None,
    ) -> Turn:
        settings = self._for_call(context, confirm)
        return await answer(AWAITING, self._catalogue, settings, response, provider)

    def _for_call(self, context: Context, confirm: Confirm | None) -> Settings:
        return self._settings.beneath(Settings(context, confirm))

    def __reduce__(self) -> tuple[Any, ...]:
        return registry_of, ([*self], self._settings)

    def __repr__(self) -> str:
        from fntools import _display

        return _display.registry_repr(self)

    def _repr_html_(self) -> str:
        from fntools import _display

        return _display.registry(self)


def registry_of(tools: Iterable[ToolLike], settings: Settings) -> ToolRegistry:
    registry = ToolRegistry(tools)
    registry._settings = settings
    return registry


def as_registry(tools: Iterable[ToolLike]) -> ToolRegistry:
    return tools if isinstance(tools, ToolRegistry) else ToolRegistry(tools)


def hosted(tools: Iterable[ToolLike], settings: Settings) -> ToolRegistry:
    """`tools` for a server or a framework. Its calls bring no context, so none may be missing."""
    registry = as_registry(tools)
    if settings != Settings():
        registry = registry_of(registry, registry._settings.beneath(settings))
    for each in registry:
        each._pipeline.hidden_values(registry._settings.context)
    return registry


def joined(groups: Sequence[ToolRegistry]) -> ToolRegistry:
    """All their tools and settings. Each one's `confirm` still serves only its own tools."""
    settings = Settings()
    confirms: dict[str, Confirm] = {}
    for group in groups:
        known, own = settings.context or {}, group._settings
        for key, value in (own.context or {}).items():
            if known.get(key, value) not in [value]:  # The same object, or an equal one.
                raise DefinitionError(f"Two registries differ in context[{key!r}]. Use bind().")
        settings = settings.beneath(own)
        confirms |= {each.name: own.confirm for each in group if own.confirm}

    def confirm(request: ConfirmationRequest) -> Any:
        return request.name in confirms and confirms[request.name](request)

    tools = [each for group in groups for each in group]
    return registry_of(tools, structs.replace(settings, confirm=confirm if confirms else None))
