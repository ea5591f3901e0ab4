"""`evaluate`: asking a model each case's prompt, and running none of the calls that it makes."""

from __future__ import annotations

from collections.abc import Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import Any

from msgspec import Struct

from fntools._concurrency import loops
from fntools._concurrency.waiting import BLOCKING, run_blocking
from fntools._records import Prompt, Usage
from fntools._registry.dispatch import Route
from fntools._registry.index import Entry
from fntools._registry.search.catalogue import front_tool
from fntools._registry.turn import OpenTurn
from fntools._run.progress import report_progress
from fntools._support.text import safe_str
from fntools._tool.invocation import Invocation
from fntools._tool.settings import NO_SETTINGS
from fntools.agent._agent import Agent
from fntools.agent._answer import ANSWER, answer_in
from fntools.agent._loop import Conversation, total_usage
from fntools.errors import DefinitionError
from fntools.providers._lookup import prompt_message
from fntools.providers._reply import Reply
from fntools.testing._expectations import Expectation
from fntools.testing._judging import Verdict, judge
from fntools.testing._trials import Evaluation, Expected, Trial, expected_calls


def evaluate(
    agent: Agent[Any],
    cases: Iterable[tuple[Prompt, Expected]],
    *,
    repeat: int = 1,
    max_concurrency: int = 4,
) -> Evaluation:
    """Measure whether the agent's model picks the right tools and arguments.

    No function, hook or `confirm` runs, and no hidden value is needed. Progress goes to
    `on_progress`. An exception of the first request propagates, and a later one fails its trial.

    >>> from fntools import ToolCall
    >>> from fntools.testing import ScriptedModel
    >>> def add(a: int, b: int) -> int: ...
    >>> agent = Agent(ScriptedModel([ToolCall("add", {"a": 2, "b": 3})]), tools=[add])
    >>> evaluate(agent, [("What is 2 + 3?", "add")]).score
    1.0

    Args:
        agent: Its requests are made as in a run.
        cases: Pairs of a prompt and what is expected: a `ToolCall`, whose arguments must be
            equal as far as it names them; a tool's name, for any valid call to it; a list of
            those, in any order; or None, for no call.
        repeat: How many trials each case gets.
        max_concurrency: How many requests may be under way. With 1, they are made in order.

    Raises:
        DefinitionError: If there are no cases, a count is below 1, or a case has a tool, key or
            value that the agent would refuse. No request has been made then.
    """
    if not isinstance(agent, Agent):
        raise DefinitionError("evaluate takes an agent. Write Agent(model, tools=[...]).")
    for name, count in (("repeat", repeat), ("max_concurrency", max_concurrency)):
        if type(count) is not int or count < 1:
            raise DefinitionError(f"{name} must be 1 or more, not {count!r}.")
    conversation = Conversation(BLOCKING, agent._setup, NO_SETTINGS)
    planned = []
    for case in _read_cases(conversation, cases):
        planned += [case] * repeat

    trials, usage = [], None
    with closing(_run_trials(conversation, planned, max_concurrency)) as endings:
        for trial, used in endings:
            trials.append(trial)
            usage = total_usage(usage, used)
            report_progress(len(trials), len(planned))
    return Evaluation(trials, usage)


class _Case(Struct, frozen=True):
    prompt: Prompt
    expected: Expected
    expectations: list[Expectation]

    def wants(self, name: str) -> bool:
        return any(each.name == name for each in self.expectations)


def _read_cases(
    conversation: Conversation, cases: Iterable[tuple[Prompt, Expected]]
) -> list[_Case]:
    read = []
    for number, case in enumerate(cases, 1):
        try:
            if not isinstance(case, tuple | list) or len(case) != 2:
                raise DefinitionError(
                    f'Write a pair such as ("a prompt", "a_tool"), not {case!r:.60}.'
                )
            prompt, expected = case
            prompt_message(conversation.setup.model.provider, prompt)
            routes = map(conversation.route, expected_calls(expected))
            read.append(_Case(prompt, expected, list(map(_expectation, routes))))
        except DefinitionError as error:
            raise DefinitionError(f"Case {number}: {error}") from None
    if not read:
        raise DefinitionError('evaluate needs a case, such as [("a prompt", "a_tool")].')
    return read


def _expectation(route: Route) -> Expectation:
    if not isinstance(route.target, Entry):
        raise DefinitionError(str(route.target))
    return Expectation(route.target.tool, route.invocation.call.arguments)


_Ending = tuple[Trial, Usage | None]


def _run_trials(unopened: Conversation, cases: list[_Case], at_once: int) -> Generator[_Ending]:
    """Run the first alone and the others side by side. Once this is closed, no more are begun."""
    first, *others = cases
    yield _run_trial(unopened, first, is_first=True)
    if at_once == 1:
        for case in others:
            yield _run_trial(unopened, case)
        return
    context = loops.context_for_other_thread(blocking=True)
    pool = ThreadPoolExecutor(at_once)
    try:
        yield from pool.map(lambda case: context.copy().run(_run_trial, unopened, case), others)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _run_trial(unopened: Conversation, case: _Case, *, is_first: bool = False) -> _Ending:
    conversation = unopened.another().with_prompt(case.prompt, ())
    routes: list[Route] = []
    try:
        turn = run_blocking(_turn_to_judge(conversation, case))
    except Exception as error:
        if is_first and not conversation.so_far.turns:
            raise
        turn = f"The request raised {type(error).__name__}: {safe_str(error)}"
    if isinstance(turn, str):
        verdict, text = Verdict("failed", turn), ""
    else:
        routes, text = _calls_and_text(conversation, case, turn)
        verdict = _failure(turn.reply) or judge(case.expectations, routes)
    calls = [route.sent for route in routes]
    trial = Trial(
        case.prompt, case.expected, verdict.outcome, calls, verdict.repairs, verdict.detail, text
    )
    return trial, conversation.so_far.usage


async def _turn_to_judge(conversation: Conversation, case: _Case) -> OpenTurn | str:
    """Ask until the model does more than search. If it never does, give the reason."""
    max_turns = conversation.setup.max_turns
    for number in range(max_turns):
        turn = await conversation.ask(number)
        if isinstance(turn, str):
            return f"prepare ended the run: {turn}"
        goes_on = bool(turn.routes) or turn.reply.paused
        only_searches = all(_is_search(route, case) for route in turn.routes)
        if turn.reply.stopped is not None or not (goes_on and only_searches):
            return turn
        turn.routes = list(map(_bare_search, turn.routes))
        conversation.record(turn, await turn.answer())
    return f"The model only searched, in all of its {max_turns} turn(s)."


def _is_search(route: Route, case: _Case) -> bool:
    """Tell whether a call is a search on the way, and not itself what the case expects."""
    entry = route.target
    if not isinstance(entry, Entry) or case.wants(entry.tool.name):
        return False
    return entry.is_front("search_tools")


def _bare_search(route: Route) -> Route:
    """Route a search anew, past all the hooks, steps and observers that the user has added."""
    call = route.invocation.call
    search = route.pipeline and route.pipeline.definition.bindings.bound_hidden["search"]
    tool = front_tool("search_tools").replace(name=call.name).bind(search=search)
    return Route(route.sent, Invocation(call, BLOCKING), Entry.of(tool), (), result=route.result)


def _failure(reply: Reply) -> Verdict | None:
    if reply.stopped is not None:
        return Verdict("failed", f"The reply was cut off or refused: {reply.stopped}.")
    if reply.unanswered:
        return Verdict("failed", "The reply asks for something that no tool here can answer.")
    return None


def _calls_and_text(
    conversation: Conversation, case: _Case, turn: OpenTurn
) -> tuple[list[Route], str]:
    """Leave out the searches. A typed answer is a call if it is expected, and otherwise text."""
    routes, text = [route for route in turn.routes if not _is_search(route, case)], turn.reply.text
    answer = conversation.setup.answer
    if answer is None:
        return routes, text
    if case.wants(ANSWER):
        written = None if routes else answer_in(text, answer)
        if written is not None:  # A run would take it too.
            routes = [conversation.route(written)]
        return routes, text
    calls = []
    for route in routes:
        if route.invocation.call.name == ANSWER:
            text = f"{text} {route.sent.arguments!s}".strip()
        else:
            calls.append(route)
    return calls, text
