"""The loop: ask the model, answer its calls, and again, until it has none."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import msgspec
from msgspec.structs import astuple, replace

from fntools._concurrency.waiting import Waiter, call_user_function
from fntools._records import (
    Answer,
    Confirm,
    Context,
    OnEvent,
    OnText,
    Pending,
    Run,
    ToolResult,
    Turn,
    Usage,
)
from fntools._registry.events import emitter
from fntools._registry.registry import ToolRegistry
from fntools._registry.turn import OpenTurn
from fntools._tool.invocation import attach
from fntools._tool.settings import Settings
from fntools.agent._models import Model, SdkModel, request_function
from fntools.agent._step import Prepare, Step, detached
from fntools.errors import DefinitionError, TurnLimit
from fntools.providers._lookup import definitions_for, provider_named
from fntools.providers._reading import read_turn


class Setup(msgspec.Struct, frozen=True):
    """What an agent is made of."""

    name: str
    model: Model | SdkModel
    system_prompt: str
    tools: ToolRegistry
    settings: Settings
    request_settings: dict[str, Any]
    max_turns: int
    prepare: Prepare | None
    text_calls: bool


class Conversation:
    """One run of an agent. It is opened with a prompt or a paused turn, and then `run`."""

    def __init__(
        self,
        waiter: Waiter,
        setup: Setup,
        context: Context,
        confirm: Confirm | None,
        on_text: OnText | None,
        on_event: OnEvent | None,
        pause: bool,
        fallback_confirm: Confirm | None = None,
    ) -> None:
        self._waiter, self._setup, self._pause = waiter, setup, pause
        self._emit = emitter(waiter, on_text, on_event)
        self._emit_calls = None if on_event is None else self._emit
        self._provider = setup.model.provider
        self._open_turn: OpenTurn | None = None
        self._next_settings: dict[str, Any] = {}
        self._text_before_pause = ""
        self.so_far = Run("", [], [])
        # The tools as they are now: some models refuse a conversation whose tools change.
        overrides = setup.settings.overridden_by(Settings.for_call(context, confirm))
        dispatcher = setup.tools._dispatcher(overrides)
        self._dispatcher = replace(dispatcher, fallback_confirm=attach(fallback_confirm))
        self._names = [each.name for each in dispatcher.index.advertised()]
        self._definitions = self._define(self._names)

    def with_prompt(self, prompt: str | None, history: Iterable[Any]) -> Conversation:
        if isinstance(history, str | bytes | Mapping) or not isinstance(history, Iterable | None):
            raise DefinitionError(
                f"history is a list of messages, such as run.messages, not {history!r:.60}."
            )
        self.so_far.messages.extend(history or ())
        if isinstance(prompt, str):
            self.so_far.messages.append(provider_named(self._provider).user_message(prompt))
        elif prompt is not None or not self.so_far.messages:
            raise DefinitionError(
                f'A prompt is a string, not {prompt!r:.60}. Write run("a prompt"), or for messages '
                "of your own run(history=[...]), or for a paused run resume(pending, answers)."
            )
        return self

    def with_answers(self, pending: Pending, answers: Sequence[Answer]) -> Conversation:
        self._open_turn = OpenTurn.of_pending(
            self._waiter, self._dispatcher, pending, answers, self._emit_calls
        )
        if pending._turn.conversation is None:
            raise DefinitionError(
                "This turn was paused by respond, so it holds no conversation for an agent. Give "
                "it to the registry's resume."
            )
        if pending.provider != self._provider:
            raise DefinitionError(
                f"This turn was paused with the provider {pending.provider!r}, and the agent's is "
                f"{self._provider!r}."
            )
        self.so_far.messages.extend(pending._turn.conversation)
        self._next_settings = dict(pending._turn.next_settings)
        self._update(pending=pending)  # It is still open if the run ends before any call begins.
        return self

    async def run(self) -> Run:
        try:
            if await self._converse():
                return self.so_far
        except BaseException as error:
            if (turn := self._open_turn) is not None and (messages := turn.interrupted_messages()):
                self._record(turn, messages, turn.results())
            self._update(stopped="error")
            with contextlib.suppress(AttributeError):
                error.run = self.so_far  # type: ignore[attr-defined]
                if self.so_far.results:
                    error.add_note(
                        "Tools have already run. The run so far is this exception's `run`."
                    )
            raise
        self._update(stopped="max_turns")
        raise TurnLimit(
            f"Agent {self._setup.name!r} was still calling tools after {self._setup.max_turns} "
            "turns. Raise max_turns, or go on with run(history=error.run.messages).",
            self.so_far,
        )

    async def _converse(self) -> bool:
        """Take turns, and tell whether the run has ended within `max_turns`."""
        if self._open_turn is not None and self._ends(
            self._open_turn, await self._open_turn.answer()
        ):
            return True
        for number in range(self._setup.max_turns):
            step = await self._prepare(number)
            if isinstance(step, str):
                self._update(stopped=step)
                return True
            offered = self._names if step.tools == self._names else self._names_in(step)
            left_out = (
                [] if offered is self._names else self._dispatcher.index.beyond_reach(offered)
            )
            turn = self._open_turn = await self._ask(step, offered, left_out)
            if turn.reply.discarded_call and not turn.routes:  # The same request is made again.
                continue
            paused = await turn.pause(self.so_far.messages, left_out) if self._pause else None
            if self._ends(turn, paused or await turn.answer()):
                return True
        return False

    async def _prepare(self, number: int) -> Step | str:
        setup, run = self._setup, self.so_far
        step = Step(
            number,
            setup.system_prompt,
            run.messages,
            self._names,
            setup.request_settings,
            run.results,
            run.usage,
        )
        if setup.prepare is None:
            return step
        prepared = await call_user_function(self._waiter, setup.prepare, detached(step))
        if prepared is None:
            return step
        if not isinstance(prepared, Step | str) or prepared == "":
            raise DefinitionError(
                f"prepare returned {prepared!r:.60}. Return None to change nothing, "
                'step.replace(...) to change the request, or "a reason" to end the run.'
            )
        return prepared

    def _names_in(self, step: Step) -> list[str]:
        try:
            return list(
                dict.fromkeys(self._dispatcher.index.entry_named(n).tool.name for n in step.tools)
            )
        except KeyError as error:
            raise DefinitionError(
                f"A step's tools are names of the agent's. {error.args[0]}"
            ) from None

    def _define(self, names: list[str]) -> Any:
        tools = [self._dispatcher.index.by_name[name].tool for name in names]
        return definitions_for(self._provider, tools, False) if tools else []

    async def _ask(self, step: Step, offered: list[str], left_out: list[str]) -> OpenTurn:
        waiter, setup, provider = self._waiter, self._setup, self._provider
        dispatcher = self._dispatcher.without(left_out)
        definitions = self._definitions if offered == self._names else self._define(offered)
        send = request_function(
            setup.model, dict(step.settings), self._next_settings, stream=self._emit is not None
        )
        request = step.system_prompt, list(step.messages), definitions
        response = await call_user_function(waiter, send, *request, may_block=True)
        reply = await read_turn(
            waiter,
            provider,
            response,
            dispatcher.find_tool,
            self._emit,
            text_calls=setup.text_calls,
        )
        self._update(usage=_sum(self.so_far.usage, reply.usage))
        self._next_settings = self._next_settings | reply.next_settings
        reply = replace(reply, next_settings=self._next_settings)
        return OpenTurn(waiter, dispatcher, provider, reply, self._emit_calls)

    def _ends(self, open_turn: OpenTurn, turn: Turn) -> bool:
        """Add an answered or paused turn to the run, and tell whether it is the last."""
        self._record(open_turn, turn.messages, turn.results)
        if not (turn.done or turn.unanswered):
            return False
        stopped = turn.stopped or ("unanswered" if turn.unanswered else None)
        self._update(stopped=stopped, pending=turn.pending, value=turn.value)
        return True

    def _record(self, turn: OpenTurn, messages: list[Any], results: list[ToolResult]) -> None:
        self._open_turn = None
        self.so_far.messages.extend(messages)
        self.so_far.results.extend(results)
        text = self._text_before_pause + turn.reply.text
        self._text_before_pause = text if turn.reply.paused else ""
        of_agents = (usage for route in turn.routes for usage in route.invocation.trace.usage)
        self._update(text=text, pending=None, usage=_sum(self.so_far.usage, *of_agents))

    def _update(self, **changes: Any) -> None:
        self.so_far = replace(self.so_far, **changes)


def _sum(*usages: Usage | None) -> Usage | None:
    counts = [astuple(each) for each in usages if each is not None]
    return Usage(*map(sum, zip(*counts, strict=True))) if counts else None
