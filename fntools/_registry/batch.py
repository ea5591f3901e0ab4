"""Many calls at once: bounded, in order where that is asked for, and with no result lost."""

from __future__ import annotations

import contextlib
import functools
import sys
from collections import deque
from collections.abc import Awaitable, Iterable
from concurrent.futures import Future, InvalidStateError
from itertools import groupby
from typing import Any

from fntools._concurrency.loops import Task
from fntools._concurrency.waiting import AWAITING, Waiter, shielded, stop
from fntools._registry.index import ToolIndex, refused
from fntools._registry.settings import Settings
from fntools._tool.invocation import Invocation
from fntools._tool.pipeline import Pipeline
from fntools._types import ToolCall, ToolResult, Turn
from fntools.errors import DefinitionError, ToolError


async def answer(
    waiter: Waiter, catalogue: ToolIndex, settings: Settings, response: Any, provider: str
) -> Turn:
    """Run the calls of a model's response, unless it was cut off or refused."""
    from fntools.providers import _module

    module = _module(provider, conversing=True)
    reply = module.read(response)
    if reply.stopped is None:
        results = await Batch(waiter, catalogue, settings, reply.calls).run()
    else:
        reason = (
            f"The call was not run: the response was cut off or refused ({reply.stopped}). "
            "If it is still needed, send it again, and keep it short."
        )
        results = [refused(call, ToolError(reason)) for call in reply.calls]
        for call, result in zip(reply.calls, results, strict=True):
            await settings.report(waiter, call, result)
    messages = [*reply.turn, *module.messages(results, reply)]
    return Turn(messages, results, reply.text, not results and not reply.paused, reply.stopped)


class Batch:
    """Calls go by their index. The caller itself parses and confirms each, and reports its result,
    so questions come one at a time and no callback of the user's runs beside another."""

    def __init__(
        self, waiter: Waiter, catalogue: ToolIndex, settings: Settings, calls: Iterable[ToolCall]
    ) -> None:
        self._waiter = waiter
        self._catalogue = catalogue
        self._settings = settings
        self._calls = list(calls)
        if not all(isinstance(call, ToolCall) for call in self._calls):
            raise DefinitionError("A batch is made of ToolCall(name, arguments, id=None) values.")
        tools = enumerate(catalogue.resolve(call.name) for call in self._calls)
        self._pipelines = {index: tool._pipeline for index, tool in tools if tool is not None}
        # A hidden value that is missing raises now, before anything runs.
        self._hidden = {i: p.hidden_values(settings.context) for i, p in self._pipelines.items()}
        self._running: dict[int, Task] = {}
        self._finished: deque[int] = deque()
        self._news: Future[None] = Future()
        self._results: dict[int, ToolResult] = {}
        self._errors: dict[int, Exception] = {}

    async def run(self) -> list[ToolResult]:
        indices, limit = range(len(self._calls)), self._settings.max_concurrency or sys.maxsize
        alone = {i for i, each in self._pipelines.items() if each.options.sequential}
        try:
            for sequential, group in groupby(indices, alone.__contains__):
                await self._run_group(list(group), 1 if sequential else limit)
        except GeneratorExit:
            raise
        except BaseException:
            with shielded(self._waiter):
                await self._abandon()
            raise
        if self._errors:
            raise self._errors[min(self._errors)]
        return [self._results[index] for index in indices]

    async def _run_group(self, indices: list[int], limit: int) -> None:
        if self._waiter.blocks and limit > 1:  # So that the async ones overlap with the sync ones.
            indices.sort(key=lambda i: not (i in self._pipelines and self._pipelines[i].is_async))
        for index in indices:
            await self._collect(leaving=limit - 1)
            if self._errors:
                break
            await self._keep(index, self._start(index))
        await self._collect(leaving=0)

    async def _start(self, index: int) -> ToolResult | None:
        """The result of a call, or None if it goes on as a task."""
        waiter, call, pipeline = self._waiter, self._calls[index], self._pipelines.get(index)
        if pipeline is None:
            return self._catalogue.unknown(call)
        settings = self._settings
        invocation = Invocation(
            call, waiter, settings.context, settings.confirm, self._hidden[index]
        )
        refusal = await pipeline.parse_and_confirm(invocation)
        if refusal is not None:
            return refusal
        if waiter.blocks and not pipeline.is_async:
            return await pipeline.run_and_stringify(invocation)
        invocation.waiter = AWAITING
        task = self._running[index] = waiter.spawn(
            functools.partial(pipeline.run_and_stringify, invocation)
        )
        task.future.add_done_callback(functools.partial(self._announce, index))
        return None

    def _announce(self, index: int, _: Future[Any]) -> None:
        self._finished.append(index)
        with contextlib.suppress(InvalidStateError):
            self._news.set_result(None)

    async def _collect(self, *, leaving: int) -> None:
        """Take the results that are ready, and wait for more until few enough calls still run."""
        while self._finished or len(self._running) > leaving:
            if self._finished:
                index = self._finished.popleft()
                task, call_id = self._running.pop(index), self._calls[index].id
                await self._keep(index, _result_of(task, self._pipelines[index], call_id))
                continue
            self._news = Future()
            if not self._finished:  # One may have come just before the new future was there.
                await self._waiter.wait(self._news)

    async def _keep(self, index: int, outcome: Awaitable[ToolResult | None]) -> None:
        try:
            result = await outcome
        except Exception as error:  # From a tool with on_error="raise".
            self._errors[index] = error
            return
        if result is not None:
            self._results[index] = result
            await self._settings.report(self._waiter, self._calls[index], result)

    async def _abandon(self) -> None:
        """Cancel the calls that still run, and report those that have finished."""
        await stop(self._waiter, self._running.values())
        for index, task in self._running.items():
            if task.future.done() and not task.future.cancelled() and not task.future.exception():
                await self._settings.report(self._waiter, self._calls[index], task.future.result())


async def _result_of(task: Task, pipeline: Pipeline, call_id: str | None) -> ToolResult:
    error = task.future.exception()
    if error is not None and not isinstance(error, Exception):
        # The batch was not cancelled, so a cancelled function has cancelled its own task.
        return pipeline.error_result(error, call_id, (), running=True)
    result: ToolResult = task.future.result()
    return result
