"""An agent as the function of a tool."""

from __future__ import annotations

import contextlib
from typing import Any

from fntools._concurrency.waiting import AWAITING
from fntools._records import Run
from fntools._stringify.rendered import Rendered, RenderingFunction
from fntools._stringify.text import stringify
from fntools._tool.invocation import running_call
from fntools.agent._loop import Conversation, Setup
from fntools.errors import ToolError, TurnLimit


class SubAgent(RenderingFunction):
    """Runs an agent on a prompt, within the call that is running."""

    def __init__(self, setup: Setup) -> None:
        self._setup = setup

    async def __call__(self, prompt: Any, /) -> Run:
        outer = running_call.get(None)
        context = outer.context if outer else None
        confirm = outer.confirm.function if outer and outer.confirm else None
        conversation = Conversation(
            AWAITING, self._setup, context, None, None, None, False, confirm
        )
        try:
            with contextlib.suppress(TurnLimit):
                await conversation.with_prompt(prompt, ()).run()
        finally:
            if outer is not None:
                outer.trace.usage.append(conversation.so_far.usage)
        run = conversation.so_far
        if run.stopped is not None:
            raise ToolError(
                f'The agent "{self._setup.name}" stopped before it had an answer ({run.stopped}). '
                f"It had made {len(run.results)} call(s), which may have taken effect."
            )
        return run

    async def render(self, prompt: Any, /) -> Rendered:
        run = await self(prompt)
        return Rendered(run, stringify(run), ())
