"""`prepare`, going on from a history, the ends of a run, and an agent as a tool."""

import copy
import dataclasses
import json
import types

import anyio
import pytest
from openai.types.chat import ChatCompletionMessage

from fntools import (
    Agent,
    DefinitionError,
    FunctionTool,
    Hidden,
    Pending,
    Run,
    ToolCall,
    ToolRegistry,
    ToolResult,
    TurnLimit,
    UnknownTool,
    Usage,
    tool,
)
from fntools.testing import ScriptedModel
from tests.providers import streams, wire
from tests.support import ROOT


def look():
    return "seen"


@tool(requires_confirmation=True)
def pay(user: Hidden[str] = "nobody"):
    return f"{user} paid"


LOOK, PAY = ToolCall("look"), ToolCall("pay")


class Counted(ScriptedModel):
    def complete(self, system, messages, tools):
        usage = {"prompt_tokens": 10, "completion_tokens": 1}
        return super().complete(system, messages, tools) | {"usage": usage}


class Playing:
    def __init__(self, provider, *responses):
        self.provider, self.responses, self.requests = provider, list(responses), []

    def complete(self, system, messages, tools):
        self.requests.append(messages)
        return self.responses.pop(0)


def offered(request):
    return [each["function"]["name"] for each in request["tools"]]


def test_a_step_describes_the_run_and_a_change_holds_for_one_request():
    steps, model = [], Counted([[LOOK, PAY], "Done."])

    async def prepare(step):
        steps.append(step)
        if step.number == 0:
            return step.replace(system_prompt="Other.", tools=["look"], messages=[])
        return None

    run = Agent(model, "Usual.", [look, pay], prepare=prepare, confirm=lambda _: True).run("Go.")
    first, second = model.requests
    assert (first["system"], first["messages"], offered(first)) == ("Other.", [], ["look"])
    assert (second["system"], offered(second)) == ("Usual.", ["look", "pay"])
    assert isinstance(run.results[1].error, UnknownTool)
    assert [(each.number, len(each.results), each.usage) for each in steps] == [
        (0, 0, None),
        (1, 2, Usage(10, 1)),
    ]


@pytest.mark.parametrize("returns_it", [True, False])
def test_the_runs_messages_stay_whole_whatever_prepare_does(returns_it):
    def prepare(step):
        step.messages[0]["content"] = "Trimmed."
        del step.messages[1:]
        return step if returns_it else None

    model = ScriptedModel([[LOOK], "Done."])
    run = Agent(model, tools=[look], prepare=prepare).run("Go.")
    assert [each["content"] for each in run.messages] == ["Go.", None, "seen", "Done."]
    assert len(model.requests[1]["messages"]) == (1 if returns_it else 3)


def test_changed_settings_reach_the_sdk_once():
    def force(step):
        forced = step.settings | {"tool_choice": "required"}
        return step.replace(settings=forced) if step.number == 0 else None

    replies = [streams.response("openai", [("look", {}, "c")]), streams.response("openai")]
    client, sent = wire.client("openai", replies)
    Agent("openai/m", tools=[look], client=client, settings={"seed": 1}, prepare=force).run("Go.")
    assert [(each.get("tool_choice"), each["seed"]) for each in sent] == [
        ("required", 1),
        (None, 1),
    ]


def test_a_reason_ends_the_run_and_the_history_goes_on_without_a_prompt():
    model = ScriptedModel([[LOOK], [LOOK], "Done."])
    run = Agent(model, tools=[look], prepare=lambda step: "budget" if step.results else None).run(
        "Go."
    )
    assert (run.stopped, len(model.requests)) == ("budget", 1)
    agent = Agent(model, tools=[look], max_turns=1)
    with pytest.raises(TurnLimit) as caught:
        agent.run(history=run.messages)
    assert agent.run(history=caught.value.run.messages).text == "Done."
    assert [each["role"] for each in model.requests[-1]["messages"]].count("user") == 1


@pytest.mark.parametrize(
    ("prepare", "words"),
    [
        (lambda step: step.messages, "Return None"),
        (lambda step: False, "Return None"),
        (lambda step: "", "Return None"),
        (lambda step: step.replace(tools=["looks"]), 'did you mean "look"'),
        (lambda step: step.replace(tools=[look]), "names"),
        (lambda step: step.replace(tools="look"), r'tools=\["name"\]'),
        (lambda step: step.replace(number=3), "cannot take number"),
        (lambda step: step.replace(settings={"stream": True}), "Remove stream"),
        ("trim", "must be a function"),
    ],
)
def test_a_mistake_in_prepare_is_refused_before_the_request(prepare, words):
    model = ScriptedModel([])
    with pytest.raises(DefinitionError, match=words):
        Agent(model, tools=[look], prepare=prepare).run("Go.")
    assert model.requests == []


@pytest.mark.parametrize(
    "keywords",
    [
        {},
        {"prompt": [{"role": "user"}]},
        {"prompt": 7},
        {"prompt": "a", "history": "b"},
        {"history": Run("", [], [])},
    ],
)
def test_a_prompt_or_history_of_the_wrong_kind_is_refused(keywords):
    with pytest.raises(DefinitionError, match="history"):
        Agent(ScriptedModel([])).run(**keywords)


def narrowed(*turns):
    model = ScriptedModel(turns)
    return Agent(model, tools=[look, pay], prepare=lambda step: step.replace(tools=["pay"]))


def test_a_tool_that_was_left_out_is_unknown_after_a_pause_too():
    stored = narrowed([LOOK, PAY]).run("Go.", pause=True, context={"user": "ann"}).pending.to_json()
    pinned = (ROOT / "tests/data/pending_1/with_optional_keys.json").read_text()
    assert json.loads(stored) | {"id": ""} == json.loads(pinned) | {"id": ""}
    agent = Agent(ScriptedModel(["Done."]), tools=[look, pay])
    run = agent.resume(Pending.from_json(pinned), [True], context={"user": "ann"})
    assert isinstance(run.results[0].error, UnknownTool)
    assert run.results[1].text == "ann paid"


def test_a_run_whose_request_fails_after_a_resume_goes_on_from_the_exception():
    agent = Agent(ScriptedModel([[PAY]]), tools=[pay])
    pending = agent.run("Go.", pause=True).pending
    with pytest.raises(DefinitionError, match="all are played") as caught:
        agent.resume(pending, [True])
    with pytest.raises(DefinitionError, match="already been resumed"):
        agent.resume(pending, [True])
    assert caught.value.run.messages[-1]["content"] == "nobody paid"


@pytest.mark.parametrize("provider", list(wire.CUT_OFF))
def test_the_run_of_an_exception_answers_every_call_of_its_last_turn(provider):
    boom = tool(lambda: 1 / 0, name="boom", on_error="raise")
    calls = [(name, {}, f"c{n}") for n, name in enumerate(["look", "boom", "look"])]
    with pytest.raises(ZeroDivisionError) as caught:
        Agent(Playing(provider, streams.response(provider, calls)), tools=[look, boom]).run("Go.")
    written = str(caught.value.run.messages)
    assert written.index("seen") < written.index("may have taken effect") < written.index("not run")
    assert [each.text for each in caught.value.run.results] == ["seen"]


def claude(text, stop, *blocks):
    return {"content": [{"type": "text", "text": text}, *blocks], "stop_reason": stop}


def test_the_text_before_a_servers_pause_is_part_of_the_answer():
    model = Playing("anthropic", claude("Ferries, ", "pause_turn"), claude("buses.", "end_turn"))
    assert Agent(model).run("Go.").text == "Ferries, buses."


def test_a_refusal_ends_the_run():
    call = {"type": "tool_use", "id": "c", "name": "look", "input": {}}
    run = Agent(Playing("anthropic", claude("No.", "refusal", call)), tools=[look]).run("Go.")
    assert (run.stopped, run.results[0].is_error) == ("refusal", True)


def test_a_call_that_the_provider_discarded_is_asked_for_again_within_max_turns():
    malformed = {"candidates": [{"finishReason": "MALFORMED_FUNCTION_CALL"}]}
    model = Playing("gemini", malformed, streams.response("gemini", text="Done."))
    assert Agent(model).run("Go.").text == "Done."
    assert model.requests[0] == model.requests[1]
    with pytest.raises(TurnLimit):
        Agent(Playing("gemini", malformed, malformed), max_turns=2).run("Go.")


def test_an_item_that_no_tool_answers_ends_the_run_after_the_other_calls():
    asked = {"type": "mcp_approval_request", "id": "a", "name": "x", "arguments": "{}"}
    call = {"type": "function_call", "call_id": "c", "name": "pay", "arguments": "{}"}
    alone, mixed = ({"status": "completed", "output": each} for each in ([asked], [asked, call]))
    turn = ToolRegistry([pay]).respond(alone, "openai-responses")
    assert (turn.done, turn.stopped, turn.unanswered) == (True, "unanswered", [asked])
    agent = Agent(Playing("openai-responses", mixed), tools=[pay])
    run = agent.resume(Pending.from_json(agent.run("Go.", pause=True).pending.to_json()), [True])
    assert (run.stopped, run.results[0].text) == ("unanswered", "nobody paid")


def clerk(*turns, tools=(look, pay), **options):
    return Agent(Counted(turns), tools=tools, name="clerk", **options).as_tool("Ask the clerk.")


@pytest.mark.parametrize("backend", [None, "asyncio", "trio"])
def test_an_agent_as_a_tool_has_the_outer_context_and_confirm_and_adds_its_usage(backend):
    inner = clerk([PAY], "It is paid.", context={"user": "house"})
    outer = Agent(Counted([[ToolCall("clerk", "Pay.")], "Done."]), tools=[inner])
    options = {"context": {"user": "ann"}, "confirm": lambda request: request.name == "pay"}
    if backend is None:
        run = outer.run("Go.", **options)
    else:
        run = anyio.run(lambda: outer.arun("Go.", **options), backend=backend)
    assert list(inner.parameters["properties"]) == ["input"]
    assert run.results[0].text == "It is paid."
    assert run.results[0].value.results[0].text == "ann paid"
    assert run.usage == Usage(40, 4)


def test_the_inner_agents_own_confirm_is_not_replaced_and_it_never_pauses():
    strict = clerk([PAY], "No.", confirm=lambda _: False)
    assert strict.execute("Pay.", confirm=lambda _: True).results[0].is_error
    outer = Agent(ScriptedModel([[ToolCall("clerk", "Pay.")], ""]), tools=[clerk([PAY], "No.")])
    assert outer.run("Go.", pause=True).results[0].error.pending


def test_an_agent_as_a_step_has_the_settings_of_the_registry():
    chained = tool(look).then(clerk([PAY], "Paid.")).then(lambda run: run.results[0].text)
    tools = ToolRegistry([chained], context={"user": "ann"}, confirm=lambda _: True)
    assert tools.call("look").text == "ann paid"


def test_the_text_of_an_agent_with_a_typed_answer_is_that_answer():
    @dataclasses.dataclass
    class Verdict:
        spam: bool

    answer = FunctionTool.new("answer", "", Verdict, lambda verdict: verdict, final=True)
    inner = clerk([ToolCall("answer", {"spam": True})], tools=[answer])
    assert inner.call("Judge.").text == '{"spam":true}'


@pytest.mark.parametrize(
    "options", [{"max_turns": 1}, {"prepare": lambda s: "budget" if s.number else None}]
)
def test_an_inner_agent_that_stops_early_is_an_error_and_its_usage_counts(options):
    outer = Agent(Counted([[ToolCall("clerk", "Go.")], ""]), tools=[clerk([LOOK], **options)])
    run = outer.run("Go.")
    assert "stopped before it had an answer" in str(run.results[0].error)
    assert run.usage == Usage(30, 3)


def test_a_cached_agent_keeps_the_answers_for_different_contexts_apart():
    cached = clerk("For Ann.", "For Bob.").replace(cacheable=True)
    texts = [cached.call("Go.", context={"user": user}).text for user in ("ann", "bob", "ann")]
    assert texts == ["For Ann.", "For Bob.", "For Ann."]


@pytest.mark.parametrize(("names", "is_known"), [([], False), (["call_tool"], True)])
def test_the_tools_behind_a_search_are_left_out_with_it(names, is_known):
    tools, model = ToolRegistry([look]).searchable(), ScriptedModel([[LOOK], ""])
    run = Agent(model, tools=tools, prepare=lambda step: step.replace(tools=names)).run("Go.")
    assert run.results[0].is_error != is_known


def test_a_second_resume_does_not_say_that_the_calls_were_not_run():
    agent = Agent(ScriptedModel([[PAY, PAY], ""]), tools=[pay])
    pending = agent.run("Go.", pause=True).pending
    agent.resume(pending, [True, ToolResult("Done.")])
    with pytest.raises(DefinitionError) as caught:
        agent.resume(pending, [True, ToolResult("Done.")])
    assert "not run" not in str(caught.value.run.messages)


@pytest.mark.parametrize(
    ("step", "text"),
    [
        pytest.param(lambda run: run, "Found.", id="run"),
        pytest.param(lambda run: {"runs": [run]}, '{"runs":["Found."]}', id="nested"),
        pytest.param(lambda run: run.results, '["[key]"]', id="results"),
        pytest.param(
            lambda run: types.SimpleNamespace(r=run.results[0]), '{"r":"[key]"}', id="namespace"
        ),
    ],
)
def test_a_run_as_a_value_shows_nothing_that_its_hooks_removed(step, text):
    def redact(call, context):
        return (yield call).replace(text="[key]")

    inner = clerk([LOOK], "Found.", tools=[tool(look).around(redact)])
    assert inner.then(step).call("Go.").text == text


def test_a_resume_that_ends_before_any_call_still_has_its_pending():
    agent = Agent(ScriptedModel([[PAY], "Done."]), tools=[pay])
    pending = agent.run("Go.", pause=True).pending
    with pytest.raises(ZeroDivisionError) as caught:
        agent.resume(pending, [True], on_event=lambda _: 1 / 0)
    assert agent.resume(caught.value.run.pending, [True]).pending is None


@pytest.mark.parametrize(
    "reach",
    [
        lambda messages: messages[1],
        lambda messages: messages[-2:][0],
        lambda messages: list(messages)[1],
        lambda messages: list(reversed(messages))[1],
        lambda messages: messages.pop(1),
        lambda messages: messages.copy()[1],
        lambda messages: (messages * 1)[1],
        lambda messages: copy.copy(messages)[1],
        lambda messages: (messages + [None])[1],  # noqa: RUF005
        lambda messages: ([None] + messages)[2],  # noqa: RUF005
    ],
)
def test_prepare_cannot_change_the_history_through_an_sdk_object(reach):
    def trim(step):
        reach(step.messages).content = "[Removed.]"

    earlier = ChatCompletionMessage(role="assistant", content="A long answer.")
    history = [{"role": "user", "content": "Hi."}, earlier]
    Agent(ScriptedModel(["OK."]), prepare=trim).run("More.", history=history)
    assert earlier.content == "A long answer."


def test_prepare_copies_only_the_messages_that_it_reads():
    copied = []

    class Message(types.SimpleNamespace):
        def __deepcopy__(self, memo):
            copied.append(self.number)
            return Message(number=self.number)

    def prepare(step):
        assert len(step.messages) == 100
        step.messages[-1].number += 1
        step.messages[-1].number += 1
        return step.replace(tools=[])

    model = ScriptedModel(["OK."])
    Agent(model, prepare=prepare).run(history=[Message(number=n) for n in range(100)])
    assert copied == [99]
    assert [each.number for each in model.requests[0]["messages"][-2:]] == [98, 101]
