"""One call from end to end: hooks, parse, confirm, cache, run under the timeout, stringify."""

from __future__ import annotations

import functools
import time
from collections.abc import Hashable
from typing import Any

from msgspec.structs import replace

from fntools._concurrency.fibers import in_own_context
from fntools._concurrency.waiting import Waiter
from fntools._records import Confirm, Context, ToolCall, ToolResult
from fntools._run.cache.keys import cache_key
from fntools._run.clock import Clock
from fntools._run.failures import DID_RUN, MAY_HAVE_RUN
from fntools._run.job import Job
from fntools._stringify.excerpts import was_cut
from fntools._stringify.rendered import RenderingFunction
from fntools._stringify.text import stringify
from fntools._tool.approval import confirm_call
from fntools._tool.delegation import agent_in, kept_on_thread
from fntools._tool.hook_arguments import parse_after_hooks, repair_for_hook
from fntools._tool.hooks import Hooked, run_hooks
from fntools._tool.invocation import Invocation, running_call
from fntools._tool.per_call import WithResources
from fntools._tool.pipeline import Pipeline
from fntools._tool.settings import Attachment
from fntools.errors import DefinitionError


def lone_invocation(
    pipeline: Pipeline,
    waiter: Waiter,
    call: ToolCall,
    context: Context | None,
    confirm: Confirm | None,
) -> Invocation:
    """Begin a call that is made on the tool itself, and not through a registry."""
    settings = pipeline.definition.settings
    context = settings.context(context)
    asked = settings.confirm if confirm is None else Attachment(confirm)
    return Invocation(call, waiter, context, asked, pipeline.hidden_values(context), settings.hooks)


async def perform(pipeline: Pipeline, invocation: Invocation) -> ToolResult:
    """Take a call through its registry's hooks, the tool's own, and then the stages."""
    if pipeline.involves_agent and running_call.get(None) is not invocation:
        return await in_own_context(_perform_as_running_call(pipeline, invocation))
    hooks = invocation.hooks + pipeline.hooks
    if not hooks:
        return pipeline.cut(await _attempt(pipeline, invocation))
    originals: list[ToolResult] = []

    async def attempt(each: Invocation) -> ToolResult:
        originals.append(await _attempt(pipeline, each))
        return originals[-1]

    repair = functools.partial(repair_for_hook, pipeline.parser)
    refusal = functools.partial(_refusal_if_invalid, pipeline)
    hooked = Hooked(attempt, refusal, repair, pipeline.options.on_error)
    result = await run_hooks(hooks, invocation, hooked)
    # If parts of the value were skipped, the hooks have not seen all of it.
    invocation.trace.is_result_replaced = was_cut(result.text) or not _is_among(result, originals)
    return pipeline.cut(result)


async def _perform_as_running_call(pipeline: Pipeline, invocation: Invocation) -> ToolResult:
    running_call.set(invocation)
    return await perform(pipeline, invocation)


def _is_among(result: ToolResult, originals: list[ToolResult]) -> bool:
    for each in originals:
        if each.value is result.value and each.text == result.text and each.images == result.images:
            return True
    return False


def _refusal_if_invalid(pipeline: Pipeline, invocation: Invocation) -> ToolResult | None:
    """Give what the tool says to these arguments, if they do not parse. Nothing is run."""
    try:
        parse_after_hooks(pipeline.parser, replace(invocation))
    except Exception as error:
        return pipeline.failure(error, invocation.call.id, invocation.repairs, running=False)
    return None


def needs_event_loop(pipeline: Pipeline) -> bool:
    """Tell whether a sync caller must hand the tool's function to the background loop."""
    if pipeline.agent is not None and pipeline.options.timeout is None:
        return agent_in(pipeline.function) is None  # An agent itself can do without.
    return pipeline.is_async


async def _attempt(pipeline: Pipeline, invocation: Invocation) -> ToolResult:
    """Take a call through the stages once. A hook may ask for that again."""
    trace, is_running = invocation.trace, False
    try:
        if invocation.decision is not None or pipeline.options.requires_confirmation is not False:
            await _confirm_in_turn(pipeline, invocation)
        else:
            parse_after_hooks(pipeline.parser, invocation)
        is_running = True
        trace.outcome = trace.outcome or MAY_HAVE_RUN
        work = functools.partial(_look_up_or_run, pipeline, invocation)
        if invocation.fiber is None:
            result = await work(invocation.waiter)
        else:
            in_task = invocation.overlaps or needs_event_loop(pipeline)
            result = await invocation.wait_for(work, needs_task=in_task)
    except BaseException as error:
        is_misuse = isinstance(error, DefinitionError) and not is_running
        if error is invocation.cancellation or is_misuse:
            raise
        trace.raised = error if isinstance(error, Exception) else None
        return pipeline.failure(error, invocation.call.id, invocation.repairs, running=is_running)
    if result.error is None:
        trace.outcome = DID_RUN
    return result


async def _confirm_in_turn(pipeline: Pipeline, invocation: Invocation) -> None:
    """Parse and confirm, but not while an agent of the same batch is asking about another call."""
    confirm = functools.partial(confirm_call, pipeline.definition, pipeline.parser, invocation)
    invocation.begin_wait()
    try:
        if invocation.questions is None:
            await confirm()
        else:
            await invocation.questions.run(invocation.waiter, "alone", confirm)
    finally:
        invocation.end_wait()


async def _look_up_or_run(pipeline: Pipeline, invocation: Invocation, waiter: Waiter) -> ToolResult:
    clock = Clock(pipeline.definition.name, pipeline.options.timeout)
    key = None if pipeline.cache is None else _cache_key(pipeline, invocation)
    if pipeline.cache is None or key is None:
        return await _run_and_stringify(pipeline, invocation, waiter, clock)
    compute = functools.partial(_run_and_stringify, pipeline, invocation, waiter, clock)
    started = time.perf_counter()
    result, cached = await pipeline.cache.get(waiter, key, compute, clock)
    if cached:  # Any time that this took went on waiting for an equal call.
        invocation.trace.waited += time.perf_counter() - started
    return replace(result, call_id=invocation.call.id, repairs=invocation.repairs, cached=cached)


def _cache_key(pipeline: Pipeline, invocation: Invocation) -> Hashable | None:
    """Give what equal calls have in common, or None if this call must not be cached."""
    if type(invocation.hidden) is WithResources:
        return None
    if pipeline.inner_tools and any(each.needs_resource(None) for each in pipeline.inner_tools):
        return None
    # A method's instance has a cache of its own, so it need not be hashable.
    pairs = zip(pipeline.hidden, invocation.hidden, strict=True)
    hidden = {each.name: value for each, value in pairs if each.role == "hidden"}
    if pipeline.involves_agent:  # It passes the whole context on.
        hidden = {**(invocation.context or {}), **hidden}
    return cache_key(invocation.input, hidden)


async def _run_and_stringify(
    pipeline: Pipeline, invocation: Invocation, waiter: Waiter, clock: Clock
) -> ToolResult:
    call_id, repairs = invocation.call.id, invocation.repairs
    stringifier, executor = pipeline.uncut_stringifier, pipeline.options.executor
    try:
        call, steps, is_async = _call_of(pipeline, invocation), pipeline.steps, pipeline.is_async
        if pipeline.involves_agent and waiter.blocks and not pipeline.options.timeout:
            call = functools.partial(kept_on_thread(call.func), *call.args, **call.keywords)
            steps, is_async = tuple(map(kept_on_thread, steps)), needs_event_loop(pipeline)
        if type(invocation.hidden) is WithResources:
            from fntools._tool.resource_job import ResourceJob

            write = functools.partial(stringifier.full_result, call_id=call_id, repairs=repairs)
            with_resources = ResourceJob(call, steps, is_async, clock, write)
            return await with_resources.run(waiter, is_inline=executor == "inline")
        job = Job(call, steps, executor, stringify)
        value = await (job.run_async if is_async else job.run_sync)(waiter, clock)
        result = stringifier.plain_result(value, call_id, repairs)
        return result or await stringifier.full_result(waiter, value, call_id, repairs)
    except BaseException as error:
        failure = pipeline.failure(error, call_id, repairs, running=True)
        return _telling_of_inner_calls(failure, invocation.trace.inner_calls)


def _call_of(pipeline: Pipeline, invocation: Invocation) -> functools.partial[Any]:
    """Give the function all its arguments."""
    if pipeline.ordered is None:
        call = pipeline.prepare(invocation.input, invocation.hidden)
    else:
        values = pipeline.plan.spread(invocation.input)
        call = functools.partial(pipeline.ordered, *values, *invocation.hidden)
    # A server's own text is used only if no step can have removed something from the value.
    if pipeline.is_remote and not pipeline.steps and isinstance(call.func, RenderingFunction):
        return functools.partial(call.func.render, *call.args, **call.keywords)
    return call


def _telling_of_inner_calls(failure: ToolResult, count: int) -> ToolResult:
    """Add to a failure that an agent within the call has made `count` calls of its own."""
    if count == 0 or failure.error is None:
        return failure
    text = f"{failure.text} It had made {count} call(s), which may have taken effect."
    return replace(failure, text=text, error=failure.error._with_message(text))
