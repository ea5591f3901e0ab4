"""The one way from a call's name to its result, for registries, agents, servers and frameworks.

`Dispatcher.route` resolves the name and applies that entry's settings. The `Route` that it gives
runs the call, and reports the result.
"""

from __future__ import annotations

import contextlib
import functools
import time
from collections.abc import Mapping

import msgspec
from msgspec.structs import replace

from fntools._concurrency.turns import Overlap
from fntools._concurrency.waiting import Waiter, call_user_function
from fntools._records import ConfirmationRequest, ToolCall, ToolResult
from fntools._registry.call_log import log_call
from fntools._registry.index import Entry, ToolIndex
from fntools._registry.search.catalogue import Catalogue
from fntools._run.confirm import Decision, needs_approval
from fntools._run.failures import must_propagate
from fntools._support.log import log_exception
from fntools._tool.approval import parse_to_request
from fntools._tool.function_tool import FunctionTool
from fntools._tool.general_path import perform
from fntools._tool.hooks import Hooked, run_hooks
from fntools._tool.invocation import Invocation
from fntools._tool.overlap import overlap_of
from fntools._tool.pipeline import Pipeline
from fntools._tool.settings import NO_SETTINGS, Attachment, Settings
from fntools.errors import InvalidArguments, ToolError


class Route(msgspec.Struct):
    """One call on its way: where it goes, and who hears of its result."""

    sent: ToolCall
    """The call as the model spelt it, or the one inside a call to `call_tool`."""
    invocation: Invocation
    target: Entry | ToolError
    """The tool's entry, or the error for a name that leads to none."""
    observers: tuple[Attachment, ...]
    repairs: tuple[str, ...] = ()
    """Those that it took to read a call to `call_tool`."""
    notice: str = ""
    """What the model is told before the result."""
    result: ToolResult | None = None
    """Set when the call has ended. If it is set beforehand, no hook and no function runs."""

    @property
    def tool(self) -> FunctionTool | None:
        return self.target.tool if isinstance(self.target, Entry) else None

    @property
    def pipeline(self) -> Pipeline | None:
        return self.target.pipeline if isinstance(self.target, Entry) else None

    def may_send_value(self, result: ToolResult) -> bool:
        """Tell whether a host may get the value of this call's `result` in place of its text.

        It may not if a hook or the tool's own `stringify` has decided what the model reads.
        """
        if self.pipeline is not None and self.pipeline.definition.stringify is not None:
            return False
        return not (result.is_error or self.invocation.trace.is_result_replaced)

    def overlap(self) -> Overlap:
        """Tell which other calls may be under way beside this one."""
        if self.pipeline is None:
            return "free"
        return overlap_of(self.pipeline, self.invocation.context)

    def read_hidden_values(self) -> None:
        """Take the hidden values from the context. One that is missing raises."""
        pipeline = self.pipeline
        if self.result is None and pipeline is not None:
            self.invocation.hidden = pipeline.hidden_values(self.invocation.context)

    async def complete(self) -> ToolResult:
        """Do all for a lone call. A batch takes these steps one by one."""
        self.read_hidden_values()
        result = await self._run()
        await self.report(result)
        return result

    async def run_and_record(self) -> ToolResult:
        """Run the call, give its result a duration, and log it."""
        started = time.perf_counter()
        result = await self._run()
        seconds = time.perf_counter() - started - self.invocation.trace.waited
        self.result = replace(result, duration=max(seconds, 0.0))
        log_call(self.result)
        return self.result

    async def _run(self) -> ToolResult:
        invocation = self.invocation
        if self.result is not None:
            return self.result
        if isinstance(self.target, Entry):
            result = await perform(self.target.pipeline, invocation)
        else:
            result = await self._refuse(self.refusal(self.target))
        if self.repairs or self.notice:
            repairs = self.repairs + result.repairs
            result = replace(result, text=self.notice + result.text, repairs=repairs)
        return result

    async def _refuse(self, refusal: ToolResult) -> ToolResult:
        """Take a call that reaches no tool through the registry's hooks, which see all calls."""
        if not self.invocation.hooks:
            return refusal

        async def attempt(_: Invocation) -> ToolResult:
            return refusal

        hooked = Hooked(attempt, refusal=lambda _: refusal, repair=lambda unchanged: unchanged)
        return await run_hooks(self.invocation.hooks, self.invocation, hooked)

    def refusal(self, error: ToolError) -> ToolResult:
        """Make the result of a call that reaches no tool."""
        call = self.invocation.call
        return ToolResult(str(error), None, call.name, call.id, error=error)

    async def report(self, result: ToolResult) -> None:
        """Show the final result to each `on_result`, under the name that it knows the tool by."""
        for observer in self.observers:
            call, shown = self.sent, result
            if observer.tool_name is not None:
                call = replace(call, name=observer.tool_name)
                shown = replace(result, name=observer.tool_name)
            try:
                await call_user_function(self.invocation.waiter, observer.function, call, shown)
            except Exception as error:  # The call has run, and its result must not be lost.
                if must_propagate(error):
                    raise
                log_exception(f"on_result failed on a call of {result.name!r}.", error)

    async def approval_request(self) -> ConfirmationRequest | None:
        """Find what a person must approve, if anything. No hook and no function runs."""
        pipeline, trial = self.pipeline, replace(self.invocation)
        if pipeline is None or pipeline.options.requires_confirmation is False:
            return None
        # If the parse or the predicate raises, it does so again when the call is made.
        with contextlib.suppress(Exception):
            request = parse_to_request(pipeline.definition, pipeline.parser, trial)
            requirement = pipeline.options.requires_confirmation
            if await needs_approval(trial.waiter, requirement, trial.input):
                return request
        return None

    def parse_to_request(self) -> ConfirmationRequest | None:
        """Parse the call as a person would be shown it. Returns None if it is invalid."""
        pipeline, trial = self.pipeline, replace(self.invocation)
        with contextlib.suppress(Exception):  # The call is refused with this when it is made.
            if pipeline is not None:
                return parse_to_request(pipeline.definition, pipeline.parser, trial)
        return None

    def decide(self, answer: bool | str, shown: ConfirmationRequest | None) -> None:
        """Bind the call to the answer that a person gave to the request `shown`."""
        self.invocation.decision = Decision(answer, shown)


class Dispatcher(msgspec.Struct, frozen=True):
    """A registry at one moment, with the settings of whoever calls it."""

    index: ToolIndex
    settings: Settings
    """The registry's own, for names that have no entry."""
    max_concurrency: int | None
    overrides: Settings = NO_SETTINGS
    """Those of the call, the agent or the server, which are laid over each entry's."""
    within: Invocation | None = None
    """The call that this agent runs within. Its `confirm` serves the tools that have none."""

    def route(self, waiter: Waiter, call: ToolCall) -> Route:
        """Find the tool that `call` is for, and the settings that serve it."""
        entry = self.index.resolve(call.name)
        if entry is None:
            return self._route(waiter, call, self.index.unknown_tool(call.name), self.settings)
        return self._route_to(entry, waiter, call)

    def find_tool(self, name: str) -> FunctionTool | None:
        """Find the tool that a call to `name` would run."""
        entry = self.index.resolve(name)
        return None if entry is None else entry.tool

    def without(self, names: list[str]) -> Dispatcher:
        """Leave these tools out, so that a call to one is refused as unknown."""
        entries = list(filter(None, map(self.index.exactly, names)))
        return replace(self, index=self.index.without(entries)) if entries else self

    def _route_to(self, entry: Entry, waiter: Waiter, call: ToolCall) -> Route:
        if entry.front is None:
            return self._route(waiter, call, entry, entry.settings)
        catalogue = entry.front.catalogue
        if entry.front.kind == "call_tool":
            return self._unwrap(entry, catalogue, waiter, call)
        find = self.index.search(catalogue.searcher, catalogue).find
        search = functools.partial(find, limit=catalogue.limit)
        pipeline = entry.pipeline.with_hidden("search", search, entry.pipeline.identity)
        bound = entry.tool._of(pipeline, vars(entry.tool))
        return self._route(waiter, call, replace(entry, tool=bound), entry.settings)

    def _unwrap(self, front: Entry, catalogue: Catalogue, waiter: Waiter, call: ToolCall) -> Route:
        """Route the call inside a call to `call_tool`. A malformed one is left to be refused."""
        try:
            sent, repairs = front.pipeline.parser.read(call.arguments)
            entry = self.index.resolve(sent.name)
            if entry is not None and catalogue not in entry.catalogues:
                entry = None
            if repairs and entry is not None and not entry.tool.repair:
                front = front.with_tool(front.tool.replace(repair=False))
                sent, repairs = front.pipeline.parser.read(call.arguments)
        except InvalidArguments:
            return self._route(waiter, call, front, front.settings)
        if isinstance(call.arguments, Mapping) and not repairs:
            inner = ToolCall(sent.name, call.arguments.get("arguments", {}), call.id)
        else:
            inner = ToolCall(sent.name, bytes(sent.arguments).decode(), call.id)
        if entry is None:
            unknown = self.index.unknown_tool(inner.name, catalogue)
            return self._route(waiter, inner, unknown, front.settings)
        route = self._route_to(entry, waiter, inner)
        route.repairs = repairs + route.repairs
        return route

    def _route(
        self, waiter: Waiter, call: ToolCall, target: Entry | ToolError, settings: Settings
    ) -> Route:
        settings = settings.overridden_by(self.overrides)
        own = call if isinstance(target, ToolError) else replace(call, name=target.tool.name)
        invocation = Invocation(
            own, waiter, settings.context(), settings.confirm, hooks=settings.hooks
        )
        outer = self.within
        if outer is not None:
            invocation.within, invocation.questions = outer, outer.questions
            if invocation.confirm is None and outer.confirm is not None:
                invocation.confirm = Attachment(outer.confirm.function)
        return Route(call, invocation, target, settings.observers)
