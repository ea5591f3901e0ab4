"""One call from end to end: parse, confirm, cache, run under the timeout, stringify."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import msgspec
from msgspec.structs import replace

from fntools._concurrency.fibers import in_own_context
from fntools._concurrency.waiting import Waiter
from fntools._define.binding.calling import prepare_call
from fntools._define.binding.plan import Plan
from fntools._define.signature.reader import Parameter
from fntools._parse.parser import Parser
from fntools._records import Confirm, ConfirmationRequest, Context, ToolCall, ToolResult
from fntools._run.cache.keys import cache_key
from fntools._run.clock import Clock
from fntools._run.failures import DID_RUN, MAY_HAVE_RUN, as_tool_error
from fntools._run.job import Job
from fntools._run.steps import Steps
from fntools._stringify.excerpts import cap, was_cut
from fntools._stringify.rendered import RenderingFunction
from fntools._stringify.result import Stringifier
from fntools._stringify.text import stringify
from fntools._support.compat import NO_DEFAULT
from fntools._support.text import encodable, safe_str
from fntools._tool.approval import confirm_call, parse_to_request
from fntools._tool.definition import ToolDefinition
from fntools._tool.hook_arguments import parse_after_hooks, repair_for_hook
from fntools._tool.hooks import Hooked, run_hooks
from fntools._tool.invocation import Attachment, Invocation, running_call
from fntools._tool.options import Options
from fntools._tool.settings import NO_SETTINGS, Settings
from fntools.errors import DefinitionError, InvalidArguments, ToolFailed

if TYPE_CHECKING:
    from fntools._run.cache.store import Cache

Overlap: TypeAlias = Literal["alone", "in turn", "reader", "free"]
"""Which calls of a batch may be under way together, from the strictest.

A call that runs "in turn" waits for the earlier ones of its kind, and for earlier "reader"s. A
"reader" waits only for the former. A "free" call waits only for one that runs "alone".
"""


class Pipeline(msgspec.Struct, frozen=True, eq=False):
    """A definition, compiled. All reflection is over when it is built."""

    definition: ToolDefinition
    options: Options
    plan: Plan
    parser: Parser
    steps: Steps
    hooks: tuple[Attachment, ...]
    stringifier: Stringifier
    uncut_stringifier: Stringifier
    """For the general path, which cuts the text only after the hooks have seen it."""
    cache: Cache | None
    is_async: bool
    hidden: tuple[Parameter, ...]
    bound_hidden: tuple[Any, ...] | None
    """The values of `hidden`, if all of them are bound."""
    ordered: Callable[..., Any] | None
    """What takes the parsed arguments and then the hidden values by position, if anything does."""
    quick: Callable[..., Any] | None
    """The same, if no policy stands in its way."""
    quick_async: Callable[..., Any] | None
    """The same, if it is known to give a coroutine."""
    identity: Hashable
    """What equal tools have in common."""
    delegates: bool
    """Whether the work is done by other tools: those of a server, or of an agent."""
    overlap: Overlap
    bare: Pipeline | None = None
    """The same without `definition.settings`, if it has any."""

    def served_by(self, settings: Settings) -> Pipeline:
        """Give the tool the settings of the registry that it is taken out of."""
        if settings == NO_SETTINGS:
            return self
        definition = replace(self.definition, settings=settings)
        return replace(self, definition=definition, quick=None, quick_async=None, bare=self)

    def invocation(
        self, waiter: Waiter, call: ToolCall, context: Context, confirm: Confirm | None
    ) -> Invocation:
        """Begin a call that is made on the tool itself, and not through a registry."""
        settings = self.definition.settings
        context = settings.context(context)
        asked = settings.confirm if confirm is None else Attachment(confirm)
        return Invocation(call, waiter, context, asked, self.hidden_values(context), settings.hooks)

    def hidden_values(self, context: Context) -> tuple[Any, ...]:
        """Find each hidden parameter's value: from `bind`, else `context`, else its default."""
        bound = self.definition.bindings.bound_hidden
        values: tuple[Any, ...] = ()
        for each in self.hidden:
            name = each.name
            if name in bound:
                values += (bound[name],)
            elif context is not None and name in context and each.role == "hidden":
                values += (context[name],)
            elif each.default is not NO_DEFAULT:
                values += (each.default,)
            else:
                raise _missing_value(self.definition.name, each)
        return values

    def prepare(self, input: Any, hidden: tuple[Any, ...]) -> functools.partial[Any]:
        """Give the function, or the `run` that replaced it, all its arguments."""
        definition = self.definition
        named = {each.name: value for each, value in zip(self.hidden, hidden, strict=True)}
        if definition.run is None:
            return prepare_call(definition, self.plan.values(input) | named)
        for name in definition.bindings.bound_before_run_replaced:
            del named[name]
        return functools.partial(definition.run, input, **named)

    async def perform(self, invocation: Invocation) -> ToolResult:
        """Take a call through its registry's hooks, the tool's own, and then the stages."""
        if self.delegates and running_call.get(None) is not invocation:
            return await in_own_context(self._perform_as_running_call(invocation))
        hooks = invocation.hooks + self.hooks
        if not hooks:
            return self.cut(await self._attempt(invocation))
        originals: list[ToolResult] = []

        async def attempt(each: Invocation) -> ToolResult:
            originals.append(await self._attempt(each))
            return originals[-1]

        repair = functools.partial(repair_for_hook, self.parser)
        result = await run_hooks(hooks, invocation, Hooked(attempt, repair, self.options.on_error))
        # If parts of the value were skipped, the hooks have not seen all of it.
        invocation.trace.is_result_replaced = was_cut(result.text) or not any(
            each.value is result.value and (each.text, each.images) == (result.text, result.images)
            for each in originals
        )
        return self.cut(result)

    async def _perform_as_running_call(self, invocation: Invocation) -> ToolResult:
        running_call.set(invocation)
        return await self.perform(invocation)

    def cut(self, result: ToolResult) -> ToolResult:
        """Apply `max_output`. A refusal is short already, and the model needs all of it."""
        limit, error = self.options.max_output, result.error
        if limit is None or len(result.text) <= limit:
            return result
        is_refusal = error is not None and error._is_refusal and not isinstance(error, ToolFailed)
        return result if is_refusal else replace(result, text=cap(result.text, limit))

    async def _attempt(self, invocation: Invocation) -> ToolResult:
        """Take a call through the stages once. A hook may ask for that again."""
        trace, is_running = invocation.trace, False
        try:
            if invocation.decision is not None or self.options.requires_confirmation is not False:
                await confirm_call(self.definition, self.parser, invocation)
            else:
                parse_after_hooks(self.parser, invocation)
            trace.outcome, is_running = trace.outcome or MAY_HAVE_RUN, True
            work = functools.partial(self.run_and_stringify, invocation)
            result = await invocation.wait_for(work, is_async=self.is_async)
        except BaseException as error:
            if error is invocation.cancellation:
                raise
            trace.raised = error if isinstance(error, Exception) else None
            return self._failure(error, invocation.call.id, invocation.repairs, running=is_running)
        if result.error is None:
            trace.outcome = DID_RUN
        return result

    def parse_to_request(self, invocation: Invocation) -> ConfirmationRequest:
        """Fill in the input of `invocation`, and give what a person would be asked about it."""
        return parse_to_request(self.definition, self.parser, invocation)

    async def run_and_stringify(self, invocation: Invocation, waiter: Waiter) -> ToolResult:
        """Look in the cache, run under the timeout, and stringify."""
        call_id, repairs = invocation.call.id, invocation.repairs
        stringifier = self.uncut_stringifier
        clock = Clock(self.definition.name, self.options.timeout)

        async def compute() -> ToolResult:
            try:
                if self.ordered is None:
                    call = self.prepare(invocation.input, invocation.hidden)
                else:
                    call = functools.partial(
                        self.ordered, *self.plan.spread(invocation.input), *invocation.hidden
                    )
                # Its own text is used only if no step can have removed something from the value.
                if self.delegates and not self.steps and isinstance(call.func, RenderingFunction):
                    call = functools.partial(call.func.render, *call.args, **call.keywords)
                job = Job(call, self.steps, self.options.executor, stringify)
                value = await (job.run_async if self.is_async else job.run_sync)(waiter, clock)
                result = stringifier.plain_result(value, call_id, repairs)
                return result or await stringifier.full_result(waiter, value, call_id, repairs)
            except BaseException as error:
                return self._failure(error, call_id, repairs, running=True)

        key = None if self.cache is None else self._cache_key(invocation)
        if self.cache is None or key is None:
            return await compute()
        result, cached = await self.cache.get(waiter, key, compute, clock)
        return replace(result, call_id=call_id, repairs=repairs, cached=cached)

    def _cache_key(self, invocation: Invocation) -> Hashable | None:
        # A method's instance has a cache of its own, so it need not be hashable.
        pairs = zip(self.hidden, invocation.hidden, strict=True)
        hidden = {each.name: value for each, value in pairs if each.role == "hidden"}
        # An agent that is a tool passes the whole context on.
        return cache_key(
            invocation.input, {**(invocation.context or {}), **hidden} if self.delegates else hidden
        )

    def error_result(
        self, error: BaseException, call_id: str | None, repairs: tuple[str, ...], *, running: bool
    ) -> ToolResult:
        """Turn `error` into the final result, or raise it if it must propagate."""
        if type(error) is InvalidArguments and error._is_refusal and not running:  # The usual one.
            return ToolResult(
                encodable(str(error)), None, self.definition.name, call_id, error=error
            )
        return self.cut(self._failure(error, call_id, repairs, running=running))

    def _failure(
        self, error: BaseException, call_id: str | None, repairs: tuple[str, ...], *, running: bool
    ) -> ToolResult:
        name, options = self.definition.name, self.options
        reported = as_tool_error(error, name, options.on_error, running=running)
        if reported is None:
            raise error
        text = encodable(safe_str(reported)) or f'"{name}" failed.'
        return ToolResult(text, None, name, call_id, repairs, error=reported)


def _missing_value(tool_name: str, parameter: Parameter) -> DefinitionError:
    if parameter.role == "receiver":
        return DefinitionError(f"Tool {tool_name!r} is a method. Take it from an instance.")
    name = parameter.name
    return DefinitionError(
        f"Tool {tool_name!r} has no value for its hidden parameter {name!r}. "
        f'Pass context={{"{name}": ...}}, or use .bind({name}=...).'
    )
