"""`ToolRegistry`: the public face of a set of tools."""

from __future__ import annotations

import builtins
import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Never, overload

from msgspec import structs

from fntools._concurrency.waiting import AWAITING, BLOCKING, run_blocking
from fntools._records import (
    Answer,
    Arguments,
    Confirm,
    Context,
    Hook,
    OnEvent,
    OnResult,
    OnText,
    Pending,
    Tool,
    ToolCall,
    ToolResult,
    Turn,
)
from fntools._registry.batch import run_calls
from fntools._registry.dispatch import Dispatcher
from fntools._registry.index import Entry
from fntools._registry.search.catalogue import check_limit
from fntools._registry.search.searcher import Rank, Searcher
from fntools._registry.sets import ToolSet
from fntools._support.text import shorten
from fntools._tool.function_tool import FunctionTool
from fntools._tool.hooks import check_hook
from fntools._tool.settings import NO_SETTINGS, Attachment, Settings
from fntools._tool.specs import is_spec
from fntools._tool.tool_lists import ToolCollection, ToolLike, Tools, items_of, tools_in
from fntools.errors import DefinitionError

if TYPE_CHECKING:
    from fntools._display import ToolView
    from fntools._tool.type_hints import AnyTool, Async, Items, P, T


class ToolRegistry:
    """Tools by name, with the settings that serve them. Threads and loops may share it.

    >>> def add(a: int, b: int) -> int:
    ...     return a + b
    >>> ToolRegistry([add]).call("add", {"a": 1, "b": 2}).text
    '3'

    Iterating, `len` and `list` cover the tools that a model is told of. `in`, `[name]` and
    `resolve` also see those that `searchable` has put behind a search. A tool that is taken out
    in one of these ways keeps the registry's hooks, `context` and `confirm`.
    """

    def __init__(
        self,
        tools: Tools = (),
        *,
        context: Context | None = None,
        confirm: Confirm | None = None,
        on_result: OnResult | None = None,
        max_concurrency: int | None = 32,
    ) -> None:
        """Make a registry.

        Args:
            tools: Anything that `tool` takes, and other registries. Those bring their settings
                for their own tools, and the settings given here are laid over them.
            context: Values for hidden parameters. The mapping is read on each call.
            confirm: A function of a `ConfirmationRequest`, sync or async. Only True approves.
            on_result: A function of each call and its final result, sync or async.
            max_concurrency: How many calls of a batch may run at once. None lifts the bound.

        Raises:
            DefinitionError: If something cannot be a tool, or two tools have one name.
        """
        limit = max_concurrency
        if limit is not None and (type(limit) is not int or limit < 1):
            raise DefinitionError(f"max_concurrency must be 1 or more, or None, not {limit!r}.")
        settings = Settings.of(context, confirm, on_result)
        self._lock = threading.Lock()
        """For changes. Reading takes no lock."""
        self._searcher: Searcher | None = None
        if isinstance(tools, ToolRegistry):
            self._tools: ToolSet = tools._tools.with_settings(settings).limited_to(limit)
        else:
            self._tools = ToolSet(settings=settings, max_concurrency=limit)
            self._add(tools, may_override=True)

    @classmethod
    def _of(cls, tools: ToolSet) -> ToolRegistry:
        registry = ToolRegistry()
        registry._tools = tools
        return registry

    # Changing it

    @overload
    def register(self, t: AnyTool, *, replace: bool = False) -> AnyTool: ...
    @overload
    def register(
        self, t: Callable[P, Never], *, replace: bool = False
    ) -> FunctionTool[P, Any, Any, Any]: ...
    @overload
    def register(
        self, t: Callable[P, Async[T]], *, replace: bool = False
    ) -> FunctionTool[P, Async[T], Any, T]: ...
    @overload
    def register(
        self, t: Callable[P, Items[T]], *, replace: bool = False
    ) -> FunctionTool[P, Any, Any, list[T]]: ...
    @overload
    def register(
        self, t: Callable[P, T], *, replace: bool = False
    ) -> FunctionTool[P, T, Any, T]: ...
    @overload
    def register(self, t: Tool, *, replace: bool = False) -> FunctionTool: ...
    def register(self, t: Any, *, replace: bool = False) -> Any:
        """Add `t`, which is anything that `tool` takes, and return the tool. It is a decorator too.

        Raises:
            DefinitionError: If `t` cannot be a tool, or its name is taken and `replace` is false.
                Or as for `register_many`, if it was taken out of another registry.
        """
        if isinstance(t, ToolRegistry):
            raise DefinitionError("register adds one tool. For a registry, use register_many.")
        (made,) = tools_in([t])
        self._add([made], replacing=replace)
        return made

    def register_many(self, ts: Tools) -> None:
        """Add all of `ts`, or none. It may be or hold a registry, whose tools keep its settings.

        Raises:
            DefinitionError: If one cannot be a tool, or its name is taken. Or if it has another
                `confirm` than this registry, or another value for a key of the context.
        """
        self._add(ts)

    def _add(self, ts: Tools, *, replacing: bool = False, may_override: bool = False) -> None:
        entries, limits = [], []
        items = [ts] if isinstance(ts, ToolRegistry) else items_of(ts)
        for item in items:
            if isinstance(item, ToolRegistry):
                entries += item._tools.index.entries()
                limits.append(item._tools.max_concurrency)
            else:
                entries += map(Entry.of, tools_in([item]))
        with self._lock:
            if not may_override:
                self._tools.check_no_conflict(entries)
            self._tools = self._tools.adding(entries, replacing=replacing).limited_to(*limits)

    def register_fn(self, name: str, spec: Any, fn: Callable[..., T]) -> FunctionTool[..., T]:
        """Add `fn` as `name`, and return the tool. `fn` takes its input as one value.

        `spec` is a definition as `FunctionTool.from_spec` takes it, a JSON Schema or a type.

        Raises:
            DefinitionError: If `spec` is invalid, or the name is taken.
        """
        if is_spec(spec):
            return self.register(FunctionTool.from_spec(spec, fn, name=name))
        return self.register(FunctionTool.new(name, "", spec, fn))

    def unregister(self, name: str) -> FunctionTool | None:
        """Remove the tool called `name`, and return it. Returns None if there is none."""
        with self._lock:
            index = self._tools.index
            entry = index.exactly(name)
            if entry is None:
                return None
            self._tools = structs.replace(self._tools, index=index.without([entry]))
            return entry.taken_out()

    def clear(self) -> None:
        """Remove all tools. A searchable registry keeps its two front tools."""
        with self._lock:
            self._tools = self._tools.cleared()

    # Deriving another, which keeps all settings

    def select(
        self,
        *,
        names: Iterable[str] | None = None,
        category: str | Collection[str] | None = None,
        where: Callable[[FunctionTool], object] | None = None,
    ) -> ToolRegistry:
        """Make a registry of the tools that pass all the filters given, behind a search too.

        Args:
            names: The tools to keep.
            category: A category, or a collection of them.
            where: A function of a tool that is true for those to keep.

        Raises:
            DefinitionError: If no tool has one of the `names`.
        """
        return self._of(self._tools.selected(names, category, where))

    def map(self, f: Callable[[FunctionTool], ToolLike]) -> ToolRegistry:
        """Make a registry of `f(tool)` for each tool, behind a search too.

        Raises:
            DefinitionError: If `f` gives no tool, or two with one name.
        """
        return self._of(self._tools.mapped(f))

    def prefixed(self, prefix: str) -> ToolRegistry:
        """Make a registry in which each tool is named `prefix_name`.

        The `confirm`, hooks and `on_result` that are attached so far go on seeing the old names.

        Raises:
            DefinitionError: If `prefix` is empty, or a name would be invalid.
        """
        return self._of(self._tools.prefixed(prefix))

    def around(self, hook: Hook) -> ToolRegistry:
        """Make a registry with `hook` around each call, and around all hooks that it has so far.

        The hook is written as for `FunctionTool.around`, and sees unknown names too.

        Raises:
            DefinitionError: If `hook` is not a generator function of a call and a context.
        """
        check_hook(hook)
        return self._of(self._tools.with_settings(Settings(hooks=(Attachment(hook),))))

    def searchable(
        self, *, keep: Iterable[str] = (), limit: int = 5, rank: Rank | None = None
    ) -> ToolRegistry:
        """Make a registry that advertises `search_tools` and `call_tool` in place of its tools.

        Args:
            keep: The names of tools to advertise as well.
            limit: How many tools one search gives at most.
            rank: As for `search`.

        Raises:
            DefinitionError: If no tool has a name in `keep`, or one has a front tool's name.
        """
        return self._of(self._tools.searchable(keep, limit, rank))

    # Finding tools

    def search(
        self, query: str, limit: int = 5, *, rank: Rank | None = None
    ) -> builtins.list[FunctionTool]:
        """Find the tools that match `query`, best first. An exact name comes first.

        Args:
            query: Any text.
            limit: How many tools to give at most.
            rank: A function that is called once with the list of tools, and gives a function from
                a query to names, best first. The default goes by keywords.

        Raises:
            DefinitionError: If `query` is no string, or `limit` is not positive.
        """
        check_limit(limit)
        if not isinstance(query, str):
            raise DefinitionError(f"A query is a string, not a {type(query).__name__}.")
        tools, searcher = self._tools, self._searcher
        if rank is None and tools.catalogue is not None:
            searcher = tools.catalogue.searcher
        elif searcher is None or searcher.rank != rank:
            searcher = self._searcher = Searcher(rank)
        found = tools.index.search(searcher, None).find(query, limit)
        entries = (tools.index.exactly(each.name) for each in found)
        return [entry.taken_out() for entry in entries if entry is not None]

    def resolve(self, name: str) -> FunctionTool | None:
        """Find the tool that a call to `name` would run. Returns None if there is none."""
        entry = self._tools.index.resolve(name)
        return None if entry is None else entry.taken_out()

    def list(self) -> builtins.list[str]:
        """List the names of the advertised tools, sorted."""
        return sorted(each.name for each in self._tools.index.advertised())

    def __iter__(self) -> Iterator[FunctionTool]:
        return (each.taken_out() for each in self._tools.index.entries() if each.is_advertised)

    def __len__(self) -> int:
        return len(self._tools.index.advertised())

    def __contains__(self, name: object) -> bool:
        entry = self._tools.index.exactly(name.name if isinstance(name, FunctionTool) else name)
        return entry is not None and (isinstance(name, str) or entry.tool == name)

    def __getitem__(self, name: str) -> FunctionTool:
        return self._tools.index.entry_named(name).taken_out()

    # Calling them

    def _dispatcher(self, overrides: Settings = NO_SETTINGS) -> Dispatcher:
        """Take the tools as they are now, for a caller who brings `overrides`."""
        tools = self._tools
        tools.index.is_frozen = True
        return Dispatcher(tools.index, tools.settings, tools.max_concurrency, overrides)

    def call(
        self,
        name: str,
        arguments: Arguments = None,
        *,
        context: Context | None = None,
        confirm: Confirm | None = None,
        call_id: str | None = None,
    ) -> ToolResult:
        """Call the tool that the model means by `name`. An unknown name is an `UnknownTool` result.

        Args:
            name: The tool's name or wire name.
            arguments: JSON text, bytes or a mapping.
            context: Hidden values, laid over the registry's.
            confirm: Replaces the registry's for this call.
            call_id: Passed on to the result.

        Raises:
            DefinitionError: If a hidden value is missing.
        """
        entry = self._tools.index.quick.get(name) if type(name) is str else None
        if entry is not None:
            context = entry.settings.context(context)
            return entry.tool.call(arguments, context=context, call_id=call_id)
        dispatcher = self._dispatcher(Settings.for_call(context, confirm))
        route = dispatcher.route(BLOCKING, ToolCall(name, arguments, call_id))
        return run_blocking(route.complete())

    async def acall(
        self,
        name: str,
        arguments: Arguments = None,
        *,
        context: Context | None = None,
        confirm: Confirm | None = None,
        call_id: str | None = None,
    ) -> ToolResult:
        """Do as `call`, on asyncio or trio."""
        entry = self._tools.index.quick.get(name) if type(name) is str else None
        if entry is not None:
            context = entry.settings.context(context)
            return await entry.tool.acall(arguments, context=context, call_id=call_id)
        dispatcher = self._dispatcher(Settings.for_call(context, confirm))
        return await dispatcher.route(AWAITING, ToolCall(name, arguments, call_id)).complete()

    def execute(
        self,
        name: str,
        arguments: Arguments = None,
        *,
        context: Context | None = None,
        confirm: Confirm | None = None,
        call_id: str | None = None,
    ) -> Any:
        """Do as `call`, but return the value, and raise the result's `ToolError` if it has one."""
        result = self.call(name, arguments, context=context, confirm=confirm, call_id=call_id)
        return result.unwrap()

    async def aexecute(
        self,
        name: str,
        arguments: Arguments = None,
        *,
        context: Context | None = None,
        confirm: Confirm | None = None,
        call_id: str | None = None,
    ) -> Any:
        """Do as `execute`, on asyncio or trio."""
        result = await self.acall(
            name, arguments, context=context, confirm=confirm, call_id=call_id
        )
        return result.unwrap()

    def call_many(
        self,
        calls: Iterable[ToolCall],
        *,
        context: Context | None = None,
        confirm: Confirm | None = None,
    ) -> builtins.list[ToolResult]:
        """Give one result for each of `calls`, in order. `context` and `confirm` are as for `call`.

        Async functions overlap. Sync ones run on this thread, in turn, unless they have
        `sequential=False` or an `Executor`.

        Raises:
            DefinitionError: If a hidden value is missing. Nothing has run then.
        """
        dispatcher = self._dispatcher(Settings.for_call(context, confirm))
        return run_blocking(run_calls(BLOCKING, dispatcher, calls))

    async def acall_many(
        self,
        calls: Iterable[ToolCall],
        *,
        context: Context | None = None,
        confirm: Confirm | None = None,
    ) -> builtins.list[ToolResult]:
        """Do as `call_many`, on asyncio or trio. Sync functions run in turn, on worker threads."""
        return await run_calls(
            AWAITING, self._dispatcher(Settings.for_call(context, confirm)), calls
        )

    # Conversing with a model

    def definitions(self, provider: str, *, strict: bool = False) -> Any:
        """Give what the SDK of `provider` takes as its tools. `strict` asks for its strict mode.

        Raises:
            DefinitionError: If the provider is unknown, or cannot take a tool's schema.
        """
        from fntools.providers._lookup import definitions_for

        return definitions_for(provider, self._tools.index.advertised(), strict)

    def respond(
        self,
        response: Any,
        provider: str,
        *,
        context: Context | None = None,
        confirm: Confirm | None = None,
        on_text: OnText | None = None,
        pause: bool = False,
        on_event: OnEvent | None = None,
        text_calls: bool = False,
    ) -> Turn:
        """Run the calls in a model's response, as `call_many` does, and write the answers.

        Args:
            response: An SDK's response or stream, or the same as dicts.
            provider: The name of its format, such as "openai" or "anthropic".
            context: As for `call`.
            confirm: As for `call`.
            on_text: A function, sync or async, that gets each piece of visible text as it comes.
            pause: If a call needs approval and there is no `confirm` to ask, run nothing, and give
                a turn whose `pending` is for `resume`.
            on_event: A function, sync or async, that gets each `Event` of the turn.
            text_calls: Whether to read calls that the model wrote as text, if it made no others.
                It is for open models behind "openai" and "ollama".

        Raises:
            DefinitionError: If the response is not that provider's, or a hidden value is missing.
        """
        from fntools._registry.turn import respond

        dispatcher = self._dispatcher(Settings.for_call(context, confirm))
        return run_blocking(
            respond(
                BLOCKING,
                dispatcher,
                response,
                provider,
                on_text,
                on_event,
                pause=pause,
                text_calls=text_calls,
            )
        )

    async def arespond(
        self,
        response: Any,
        provider: str,
        *,
        context: Context | None = None,
        confirm: Confirm | None = None,
        on_text: OnText | None = None,
        pause: bool = False,
        on_event: OnEvent | None = None,
        text_calls: bool = False,
    ) -> Turn:
        """Do as `respond`, on asyncio or trio. It takes async streams too."""
        from fntools._registry.turn import respond

        dispatcher = self._dispatcher(Settings.for_call(context, confirm))
        return await respond(
            AWAITING,
            dispatcher,
            response,
            provider,
            on_text,
            on_event,
            pause=pause,
            text_calls=text_calls,
        )

    def resume(
        self,
        pending: Pending,
        answers: Sequence[Answer],
        *,
        context: Context | None = None,
        confirm: Confirm | None = None,
        on_event: OnEvent | None = None,
    ) -> Turn:
        """Run a paused turn, and give it whole.

        Args:
            pending: The turn's `pending`.
            answers: One for each request, in order: True; False; a reason, which denies; a
                mapping, which approves with those arguments instead; or a `ToolResult`, which the
                model gets in place of running the call.
            context: As for `call`. It must have the keys that it had when the turn was paused.
            confirm: Is asked about calls that need approval and have no answer.
            on_event: As for `respond`.

        Raises:
            DefinitionError: If the answers are of another count or kind, a key of the context is
                missing, or this process has already resumed the turn. Nothing has run then.
        """
        from fntools._registry.turn import resume

        dispatcher = self._dispatcher(Settings.for_call(context, confirm))
        return run_blocking(resume(BLOCKING, dispatcher, pending, answers, on_event))

    async def aresume(
        self,
        pending: Pending,
        answers: Sequence[Answer],
        *,
        context: Context | None = None,
        confirm: Confirm | None = None,
        on_event: OnEvent | None = None,
    ) -> Turn:
        """Do as `resume`, on asyncio or trio."""
        from fntools._registry.turn import resume

        dispatcher = self._dispatcher(Settings.for_call(context, confirm))
        return await resume(AWAITING, dispatcher, pending, answers, on_event)

    def __reduce__(self) -> tuple[Any, ...]:
        self._tools.index.is_frozen = True  # A shallow copy shares it.
        return ToolRegistry, (), {"_tools": self._tools}

    def __repr__(self) -> str:
        names = [each.name for each in self]
        behind = len(self._tools.index.by_name) - len(names)
        more = f"; {behind} more to search" if behind else ""
        return f"<ToolRegistry of {len(names)}: {shorten(', '.join(names), 120)}{more}>"

    def _repr_html_(self) -> str:
        from fntools._display import registry_html

        advertised: builtins.list[ToolView] = []
        behind_search: builtins.list[ToolView] = []
        for entry in self._tools.index.entries():
            views = advertised if entry.is_advertised else behind_search
            views.append(entry.taken_out()._view())
        return registry_html(advertised, behind_search)


ToolCollection.register(ToolRegistry)


def as_registry(tools: Tools) -> ToolRegistry:
    """Give a registry itself, so that its later changes are seen, or else make one."""
    return tools if isinstance(tools, ToolRegistry) else ToolRegistry(tools)
