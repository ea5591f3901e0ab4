"""An agent as the function of a tool."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Generator, Iterator
from typing import Any

from msgspec.structs import replace

from fntools._concurrency.waiting import AWAITING, Waiter
from fntools._records import Context, Run, ToolCall, ToolResult
from fntools._run.failures import must_propagate
from fntools._run.progress import report_progress
from fntools._tool.delegation import AgentFunction
from fntools._tool.invocation import Trace, running_call
from fntools._tool.pipeline import Pipeline
from fntools._tool.settings import Attachment, Settings
from fntools.agent._answer import ANSWER
from fntools.agent._loop import Conversation, Setup
from fntools.errors import NotConfirmed, ToolError, TurnLimit


class SubAgent(AgentFunction):
    """Runs an agent on a prompt, within the call that is running."""

    def __init__(self, setup: Setup) -> None:
        self._setup = setup

    async def __call__(self, prompt: Any, /) -> Run:
        return await self.converse(prompt, AWAITING)

    async def converse(self, prompt: Any, waiter: Waiter) -> Run:
        outer, numbers = running_call.get(None), itertools.count(1)
        trace = Trace() if outer is None else outer.trace

        def count_call(call: ToolCall, _: Context) -> Generator[ToolCall, ToolResult, None]:
            if self._setup.answer is not None and call.name == ANSWER:
                yield call
                return
            report_progress(next(numbers), None, call.name)
            trace.inner_calls += 1
            result = yield call
            if result.error is not None and result.error._ran_nothing():
                trace.inner_calls -= 1

        of_run = Settings.for_call(outer.context if outer else None, None)
        of_run = replace(of_run, hooks=(Attachment(count_call),))
        conversation = Conversation(waiter, self._setup, of_run, within=outer)
        try:
            with contextlib.suppress(TurnLimit):
                await conversation.with_prompt(prompt, ()).run()
        except Exception as error:
            if not must_propagate(error):
                self._check_approvals(conversation.so_far)
            raise
        finally:
            trace.usage.append(conversation.so_far.usage)
        run = conversation.so_far
        self._check_approvals(run)
        if run.stopped is not None:
            name = self._setup.name
            raise ToolError(f'The agent "{name}" stopped before it had an answer ({run.stopped}).')
        return run

    def _check_approvals(self, run: Run) -> None:
        """Raise if a call lacked an approval that nobody could be asked for."""
        for result in run.results:
            if isinstance(result.error, NotConfirmed) and result.error.pending:
                request = result.error.request
                message = (
                    f'The agent "{self._setup.name}" could not finish: "{request.name}" was not '
                    "run, as it needs the user's approval, and nobody could be asked."
                )
                raise NotConfirmed(message, request, pending=True)

    def tools(self, context: Context | None) -> Iterator[tuple[Pipeline, Context | None]]:
        for entry in self._setup.tools._tools.index.entries():
            settings = entry.settings.overridden_by(self._setup.settings)
            yield entry.pipeline, settings.context(context)
