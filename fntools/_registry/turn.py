"""Answering a model's turn: at once, or after a pause for approval."""

from __future__ import annotations

import copy
from collections.abc import AsyncIterable, Iterable, Sequence
from typing import Any

from fntools._concurrency.waiting import Waiter
from fntools._records import Answer, Emit, OnEvent, OnText, Pending, ToolCall, ToolResult, Turn
from fntools._registry import pausing
from fntools._registry.batch import run_routes
from fntools._registry.dispatch import Dispatcher, Route
from fntools._registry.events import CallEvents, emitter
from fntools.errors import DefinitionError, InvalidArguments, NotConfirmed, ToolError
from fntools.providers import Reply
from fntools.providers._lookup import provider_named
from fntools.providers._reading import check_text_calls, read_turn
from fntools.providers._streams import stream_in

_CUT_OFF = (
    "The call was not run: the response was cut off or refused ({}). "
    "If it is still needed, send it again, and keep it short."
)
_TOO_EARLY = (
    "This answer was not accepted, as another call of the same turn was denied or failed. Take "
    "that result into account, and then answer again."
)
_INTERRUPTED = "The call was interrupted. It may have taken effect, so check before you repeat it."
_NOT_BEGUN = "The call was not run: the turn was interrupted before it."


async def respond(
    waiter: Waiter,
    dispatcher: Dispatcher,
    response: Any,
    provider: str,
    on_text: OnText | None,
    on_event: OnEvent | None,
    *,
    pause: bool,
    text_calls: bool,
) -> Turn:
    """Read a response or a stream, and answer it."""
    emit, stream = emitter(waiter, on_text, on_event), stream_in(response)
    check_text_calls(provider, text_calls)
    is_async_only = isinstance(stream, AsyncIterable) and not isinstance(stream, Iterable)
    if waiter.blocks and is_async_only:
        raise DefinitionError("This stream is async. Use await arespond(...).")
    reply = await read_turn(
        waiter, provider, response, dispatcher.find_tool, emit, text_calls=text_calls
    )
    turn = OpenTurn(waiter, dispatcher, provider, reply, None if on_event is None else emit)
    paused = await turn.pause() if pause else None
    return paused or await turn.answer()


async def resume(
    waiter: Waiter,
    dispatcher: Dispatcher,
    pending: Pending,
    answers: Sequence[Answer],
    on_event: OnEvent | None,
) -> Turn:
    """Run the calls of a paused turn, as they were sent, each bound by its answer."""
    emit = emitter(waiter, None, on_event)
    return await OpenTurn.of_pending(waiter, dispatcher, pending, answers, emit).answer()


class OpenTurn:
    """A model's turn whose calls are not all answered yet."""

    def __init__(
        self, waiter: Waiter, dispatcher: Dispatcher, provider: str, reply: Reply, emit: Emit | None
    ) -> None:
        self._waiter, self._limit = waiter, dispatcher.max_concurrency
        self._provider, self.reply = provider, reply
        self.routes = [dispatcher.route(waiter, call) for call in reply.calls]
        self._events = None if emit is None else CallEvents(waiter, emit, self.routes)
        self._pause_id: str | None = None
        self._answered_beforehand = 0
        for position, route in enumerate(self.routes):
            problem = reply.unreadable.get(position)
            if reply.stopped is not None:
                route.result = route.refusal(ToolError(_CUT_OFF.format(reply.stopped)))
            elif problem:
                route.result = route.refusal(InvalidArguments(problem, [("", problem)]))

    @classmethod
    def of_pending(
        cls,
        waiter: Waiter,
        dispatcher: Dispatcher,
        pending: Pending,
        answers: Sequence[Answer],
        emit: Emit | None,
    ) -> OpenTurn:
        """Open a paused turn again, or raise `DefinitionError`."""
        pausing.check_answers(pending, answers)
        provider_named(pending.provider)
        paused = pending._turn
        unreadable = {
            position: call.unreadable
            for position, call in enumerate(paused.calls)
            if call.unreadable
        }
        reply = Reply(
            [ToolCall(each.name, each.arguments, each.id) for each in paused.calls],
            copy.deepcopy(paused.echo),
            paused.text,
            next_settings=paused.next_settings,
            unanswered=paused.unanswered,
            unreadable=unreadable,
        )
        turn = cls(waiter, dispatcher.without(paused.left_out), pending.provider, reply, emit)
        pausing.check_context(paused, turn.routes)
        for position, request, answer in zip(
            paused.positions, pending.requests, answers, strict=True
        ):
            pausing.apply_answer(turn.routes[position], request, answer)
        turn._pause_id = paused.id
        return turn

    async def pause(
        self, history: list[Any] | None = None, left_out: Iterable[str] = ()
    ) -> Turn | None:
        """Give the paused turn, if a call needs approval and has no `confirm` to ask.

        An agent gives its `history` before this turn, and the tools that it did not offer.
        """
        requests = {}
        for position, route in enumerate(self.routes):
            is_open = route.result is None and route.invocation.confirm is None
            request = await route.approval_request() if is_open else None
            if request is not None:
                requests[position] = request
        if not requests:
            return None
        reply = self.reply
        paused = pausing.paused_turn(reply, self.routes, list(requests), history, left_out)
        pending = Pending(self._provider, tuple(requests.values()), paused)
        return Turn([], [], reply.text, True, "approval", pending, usage=reply.usage)

    async def answer(self) -> Turn:
        """Run the calls. The `final` ones come last, since they stand only if the others do."""
        self._answered_beforehand = len(self.results())
        for route in self.routes:  # A hidden value that is missing raises before anything runs.
            route.read_hidden_values()
        finals = [route for route in self.routes if _is_final(route)]
        others = [route for route in self.routes if not _is_final(route)]
        pausing.claim(self._pause_id)
        try:
            await run_routes(self._waiter, others, self._limit, self._events)
            for route in sorted(finals, key=_may_be_denied, reverse=True):
                if any(map(_spoils_answer, self.routes)):
                    route.result = _not_accepted(route)
                await run_routes(self._waiter, [route], self._limit, self._events)
        except BaseException as error:
            if not self._has_effect(error):
                pausing.release(self._pause_id)
            raise
        return self._answered(self._final_result(finals))

    def _has_effect(self, error: BaseException) -> bool:
        """Tell whether a call has ended, or a function has begun that did not raise `error`."""
        if len(self.results()) > self._answered_beforehand:
            return True
        traces = [route.invocation.trace for route in self.routes]
        return any(trace.outcome and trace.raised is not error for trace in traces)

    def _final_result(self, finals: list[Route]) -> ToolResult | None:
        """Find the first `final` call that has succeeded, if the other calls let it stand."""
        if not finals or any(map(_spoils_answer, self.routes)):
            return None
        for route in finals:
            if route.result is not None and not route.result.is_error:
                return route.result
        return None

    def results(self) -> list[ToolResult]:
        """List the results of the calls that have ended."""
        return [route.result for route in self.routes if route.result is not None]

    def interrupted(self) -> Turn | None:
        """Make a valid turn of what has happened so far. Returns None if nothing has."""
        has_started = any(route.invocation.trace.outcome for route in self.routes)
        if not has_started and len(self.results()) == self._answered_beforehand:
            return None
        results = []
        for route in self.routes:
            reason = _INTERRUPTED if route.invocation.trace.outcome else _NOT_BEGUN
            results.append(route.result or route.refusal(ToolError(reason)))
        reply, messages = self.reply, self._messages(results)
        return Turn(
            messages, results, reply.text, True, "interrupted", usage=reply.usage, calls=reply.calls
        )

    def _messages(self, results: list[ToolResult]) -> list[Any]:
        answers = provider_named(self._provider).format.messages(results, self.reply)
        return [*self.reply.turn, *answers]

    def _answered(self, final: ToolResult | None) -> Turn:
        reply, results = self.reply, self.results()
        expects_more = bool(results) or reply.paused
        done = final is not None or reply.refused or not expects_more
        stopped = reply.stopped
        if not stopped and done and reply.unanswered:
            stopped = "unanswered"
        return Turn(
            self._messages(results),
            results,
            reply.text,
            done,
            stopped=stopped,
            value=None if final is None else final.value,
            usage=reply.usage,
            unanswered=reply.unanswered,
            next_settings=reply.next_settings,
            calls=reply.calls,
        )


def _is_final(route: Route) -> bool:
    return route.pipeline is not None and route.pipeline.options.final


def _may_be_denied(route: Route) -> bool:
    return route.tool is not None and route.tool.requires_confirmation is not False


def _spoils_answer(route: Route) -> bool:
    """Tell whether a call was denied, or else has failed and is no attempt at the answer."""
    if route.result is None or route.result.error is None:
        return False
    return isinstance(route.result.error, NotConfirmed) or not _is_final(route)


def _not_accepted(route: Route) -> ToolResult:
    """Refuse a final call. One that was answered elsewhere keeps its result, with the notice."""
    if route.result is None:
        return route.refusal(ToolError(_TOO_EARLY))
    return route.result.replace(text=f"{route.result.text}\n{_TOO_EARLY}")
