"""The loop: ask the model, answer its calls, and again, until it has none."""

from __future__ import annotations

import contextlib
import copy
import functools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import msgspec
from msgspec.structs import astuple, replace

from fntools._concurrency.waiting import Waiter, call_user_function
from fntools._records import (
    Answer,
    Emit,
    Event,
    OnEvent,
    OnText,
    Pending,
    Prompt,
    Run,
    ToolCall,
    Turn,
    Usage,
)
from fntools._registry.dispatch import Route
from fntools._registry.events import emitter
from fntools._registry.index import Entry
from fntools._registry.registry import ToolRegistry
from fntools._registry.turn import OpenTurn
from fntools._tool.function_tool import FunctionTool
from fntools._tool.invocation import Invocation
from fntools._tool.settings import Settings
from fntools.agent._answer import ANSWER, REMINDER, answer_in, check_no_rival
from fntools.agent._copies import as_they_are
from fntools.agent._models import Model, SdkModel, request_function
from fntools.agent._step import Prepare, Step, detached
from fntools.errors import DefinitionError, TurnLimit
from fntools.providers._lookup import definitions_for, prompt_message
from fntools.providers._reading import read_turn
from fntools.providers._streams import stream_in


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
    answer: FunctionTool | None
    """The tool that takes the typed answer, if the agent has an `output_type`."""


class Conversation:
    """One run of an agent. It is opened with a prompt or a paused turn, and then `run`."""

    def __init__(
        self,
        waiter: Waiter,
        setup: Setup,
        of_run: Settings,
        on_text: OnText | None = None,
        on_event: OnEvent | None = None,
        *,
        pause: bool = False,
        reader: Emit | None = None,
        within: Invocation | None = None,
    ) -> None:
        """`reader` is a stream's. `within` is the call of a tool that this agent is."""
        self._waiter, self.setup, self._pause = waiter, setup, pause
        callbacks = emitter(waiter, on_text, on_event)
        self._pieces: list[str] = []
        """The text that the listeners have had of a turn that is not recorded yet."""
        listeners = [each for each in (callbacks, reader) if each is not None]
        # Not a method: the cycle would keep a run alive until the next garbage collection.
        self._emit = functools.partial(_pass_on, listeners, self._pieces) if listeners else None
        self._emit_calls = None if on_event is None and reader is None else self._emit
        self._provider = setup.model.provider
        self._open_turn: OpenTurn | None = None
        self._left_out: list[str] = []
        """The tools that the last request did not offer."""
        self._next_settings: dict[str, Any] = {}
        self._text_before_pause = ""
        self._run: Run = Run("", [], [])

        # The tools as they are now: some models refuse a conversation whose tools change.
        dispatcher = setup.tools._dispatcher(setup.settings.overridden_by(of_run))
        index = dispatcher.index
        self._names = [each.name for each in index.advertised()]
        self._always_offered = []
        if setup.answer is not None:
            check_no_rival(index)
            index = index.adding([Entry.of(setup.answer)])
            index.is_frozen = True
            self._always_offered = [ANSWER]
        self._dispatcher = replace(dispatcher, index=index, within=within)
        self._definitions = self._define(self._names + self._always_offered)

    def another(self) -> Conversation:
        """Copy a conversation that is unopened and has no listeners, and export no tool again."""
        other = copy.copy(self)
        other._run, other._next_settings = Run("", [], []), {}
        return other

    @property
    def so_far(self) -> Run:
        """The run as far as it has come, with the text of a turn that is still under way."""
        if not self._pieces:
            return self._run
        return replace(self._run, text=self._text_before_pause + "".join(self._pieces))

    def with_prompt(self, prompt: Prompt | None, history: Iterable[Any]) -> Conversation:
        if isinstance(history, str | bytes | Mapping) or not isinstance(history, Iterable | None):
            raise DefinitionError(
                f"history is a list of messages, such as run.messages, not {history!r:.60}."
            )
        self._run.messages.extend(history or ())
        if prompt is not None:
            self._run.messages.append(prompt_message(self._provider, prompt))
            self._update(prompt=prompt)
        elif not self._run.messages:
            raise DefinitionError("A run needs a prompt, or a history to go on from.")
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
        self._run.messages.extend(pending._turn.conversation)
        self._next_settings = dict(pending._turn.next_settings)
        self._update(pending=pending)  # It is still open if the run ends before any call begins.
        return self

    async def run(self) -> Run:
        try:
            if await self._converse():
                return self._run
        except BaseException as error:
            self._note_interruption(error)
            raise
        self._update(stopped="max_turns")
        raise TurnLimit(
            f"Agent {self.setup.name!r} had no answer after {self.setup.max_turns} turns. "
            "Raise max_turns, or go on with run(history=error.run.messages).",
            self._run,
        )

    def _note_interruption(self, error: BaseException) -> None:
        """Record what has happened in the turn under way, and give `error` the run so far."""
        if self._open_turn is not None:
            turn = self._open_turn.interrupted()
            if turn is not None:
                self.record(self._open_turn, turn)
        if self._pieces:  # The model's text has been shown, but it is no part of the history.
            self._run.turns.append(Turn([], [], "".join(self._pieces), True, "interrupted"))
        self._update(stopped="error")
        with contextlib.suppress(AttributeError):
            error.run = self.so_far  # type: ignore[attr-defined]
            if self._run.results:
                error.add_note("Tools have already run. The run so far is this exception's `run`.")

    async def _converse(self) -> bool:
        """Take turns, and tell whether the run has ended within `max_turns`."""
        resumed = self._open_turn
        if resumed is not None and self._ends(resumed, await resumed.answer()):
            return True
        for number in range(self.setup.max_turns):
            turn = await self.ask(number)
            if isinstance(turn, str):
                self._update(stopped=turn)
                return True
            if turn.reply.discarded_call and not turn.routes:  # The same request is made again.
                self._pieces.clear()
                continue
            paused = await turn.pause(self._run.messages, self._left_out) if self._pause else None
            if self._ends(turn, paused or await turn.answer()):
                return True
        return False

    async def ask(self, number: int) -> OpenTurn | str:
        """Make the next request, and run none of its calls. `prepare` may give a reason instead."""
        step = await self._prepare(number)
        if isinstance(step, str):
            return step
        definitions, self._left_out = self._offer(step)
        self._open_turn = await self._request(step, definitions)
        return self._open_turn

    def route(self, call: ToolCall) -> Route:
        """Find where `call` would go, among all the tools of this run."""
        return self._dispatcher.route(self._waiter, call)

    async def _prepare(self, number: int) -> Step | str:
        setup, run = self.setup, self._run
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

    def _offer(self, step: Step) -> tuple[Any, list[str]]:
        """Give the definitions for the step's request, and name the tools that it leaves out."""
        if step.tools == self._names:
            return self._definitions, []
        index = self._dispatcher.index
        try:
            names = [index.entry_named(name).tool.name for name in step.tools]
        except KeyError as error:
            raise DefinitionError(
                f"A step's tools are names of the agent's. {error.args[0]}"
            ) from None
        offered = list(dict.fromkeys(names + self._always_offered))
        return self._define(offered), index.beyond_reach(offered)

    def _define(self, names: list[str]) -> Any:
        tools = [self._dispatcher.index.by_name[name].tool for name in names]
        return definitions_for(self._provider, tools, False) if tools else []

    async def _request(self, step: Step, definitions: Any) -> OpenTurn:
        waiter, setup, provider = self._waiter, self.setup, self._provider
        dispatcher = self._dispatcher.without(self._left_out)
        send = request_function(
            setup.model, dict(step.settings), self._next_settings, stream=self._emit is not None
        )
        request = step.system_prompt, as_they_are(step.messages), definitions
        response = await call_user_function(waiter, send, *request, may_block=True, discard=_close)
        reply = await read_turn(
            waiter,
            provider,
            response,
            dispatcher.find_tool,
            self._emit,
            text_calls=setup.text_calls,
        )
        self._update(usage=total_usage(self._run.usage, reply.usage))
        self._next_settings = self._next_settings | reply.next_settings
        reply = replace(reply, next_settings=self._next_settings)
        return OpenTurn(waiter, dispatcher, provider, reply, self._emit_calls)

    def _ends(self, open_turn: OpenTurn, turn: Turn) -> bool:
        """Add an answered or paused turn to the run, and tell whether it is the last."""
        self.record(open_turn, turn)
        if not (turn.done or turn.unanswered):
            return False
        stopped = turn.stopped or ("unanswered" if turn.unanswered else None)
        if self.setup.answer is not None and stopped is None and not turn.results:
            return self._ends_in_words(self.setup.answer)
        self._update(stopped=stopped, pending=turn.pending, value=turn.value)
        return True

    def _ends_in_words(self, answer: FunctionTool) -> bool:
        """Take the model's text as the typed answer if it is one, and otherwise ask for that."""
        found = answer_in(self._run.text, answer)
        if found is None:
            self._run.messages.append(prompt_message(self._provider, REMINDER))
            return False
        self._update(value=answer.execute(found.arguments))
        return True

    def record(self, open_turn: OpenTurn, turn: Turn) -> None:
        """Add a turn to the run, and its messages to the next request."""
        self._open_turn = None
        self._pieces.clear()
        self._run.turns.append(turn)
        self._run.messages.extend(turn.messages)
        if turn.pending is None:
            self._run.results.extend(open_turn.results())
        text = self._text_before_pause + turn.text
        self._text_before_pause = text if open_turn.reply.paused else ""
        usages = [self._run.usage]
        for route in open_turn.routes:
            usages += route.invocation.trace.usage  # Of the agents that were its tools.
        self._update(text=text, pending=None, usage=total_usage(*usages))

    def _update(self, **changes: Any) -> None:
        self._run = replace(self._run, **changes)


async def _pass_on(listeners: list[Emit], pieces: list[str], event: Event) -> None:
    if event.type == "text":
        pieces.append(event.text)
    for listener in listeners:
        await listener(event)


def _close(response: Any) -> None:
    """Close a stream that has come too late, or the coroutine that would have asked for it."""
    closable = stream_in(response) or response
    if hasattr(closable, "close"):
        closable.close()


def total_usage(*usages: Usage | None) -> Usage | None:
    counts = [astuple(each) for each in usages if each is not None]
    return Usage(*map(sum, zip(*counts, strict=True))) if counts else None
