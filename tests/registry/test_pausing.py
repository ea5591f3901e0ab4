import json
import os
import sqlite3
from base64 import b64encode

import anyio
import msgspec
import pytest
from google.genai import types as genai_types

from fntools import (
    Agent,
    DefinitionError,
    Hidden,
    InvalidArguments,
    NotConfirmed,
    Pending,
    ToolRegistry,
    Usage,
    tool,
)
from tests.providers import streams, wire
from tests.support import PNG, ROOT, python

PROVIDERS = list(wire.CUT_OFF)
each_provider = pytest.mark.parametrize("provider", PROVIDERS)
LOOK, PAY = ("look", {}), ("pay", {"amount": "500"})


@pytest.fixture
def ran():
    return []


@pytest.fixture
def pay(ran):
    @tool(requires_confirmation=lambda input: input.amount > 100)
    def pay(amount: int, user: Hidden[str], unit: str = "EUR"):
        ran.append(amount)
        return f"{amount} {unit}"

    return pay


@pytest.fixture
def tools(pay, ran):
    def look():
        ran.append("look")
        return PNG

    return ToolRegistry([look, pay], context={"user": "s3cret"})


def response(*calls, provider="openai", **options):
    numbered = [(*call, None if provider == "gemini" else f"c{n}") for n, call in enumerate(calls)]
    return streams.response(provider, numbered, **options)


def paused(tools, *calls):
    return tools.respond(response(*calls), "openai", pause=True).pending


class Playing:
    """A model of any provider that gives these responses."""

    def __init__(self, provider, *responses):
        self.provider, self._responses, self.requests = provider, iter(responses), []

    def complete(self, system, messages, tools):
        self.requests.append(messages)
        return next(self._responses)


@each_provider
def test_a_paused_turn_runs_nothing_and_resumes_as_if_it_had_been_approved(tools, ran, provider):
    reply, seen = response(LOOK, PAY, provider=provider, text="Paying."), []
    watched = ToolRegistry(tools, on_result=lambda call, _: seen.append(call.name))
    turn = watched.respond(reply, provider, pause=True)
    assert (turn.messages, turn.results, turn.done, turn.stopped) == ([], [], True, "approval")
    assert (turn.text, turn.usage.input_tokens, ran, seen) == ("Paying.", 30, [], [])
    (request,) = turn.pending.requests
    assert (request.name, request.arguments) == ("pay", {"amount": 500, "unit": "EUR"})

    text = turn.pending.to_json()
    assert (json.loads(text)["version"], "s3cret" in text) == (1, False)
    resumed = watched.resume(Pending.from_json(text), [True])
    assert (ran, seen, resumed.done) == (["look", 500], ["look", "pay"], False)
    assert resumed.messages == tools.respond(reply, provider, confirm=lambda _: True).messages


@each_provider
@pytest.mark.parametrize("is_async", [False, True])
def test_an_agent_pauses_resumes_and_pauses_again(tools, ran, provider, is_async):
    def way(agent, method, *args, **options):
        if not is_async:
            return getattr(agent, method)(*args, **options)
        return anyio.run(lambda: getattr(agent, f"a{method}")(*args, **options))

    replies = [response(call, provider=provider) for call in (LOOK, PAY, PAY)]
    replies.append(response(provider=provider, text="Done."))
    model = Playing(provider, *replies)
    run = way(Agent(model, tools=tools), "run", "Pay.", pause=True)
    assert (run.stopped, run.messages, ran) == ("approval", model.requests[-1], ["look"])
    assert run.usage.input_tokens == 60
    for answer in (True, "Once is enough."):
        stored = Pending.from_json(run.pending.to_json())
        run = way(Agent(model, tools=tools), "resume", stored, [answer])
    assert (run.text, run.pending, run.usage.output_tokens) == ("Done.", None, 7)
    assert (ran, [each.error.pending for each in run.results]) == (["look", 500], [False])

    answers = iter([True, "Once is enough."])
    unpaused = Agent(Playing(provider, *replies), tools=tools, confirm=lambda _: next(answers))
    assert run.messages == unpaused.run("Pay.").messages


@each_provider
def test_a_turn_that_was_stored_in_format_1_resumes(tools, ran, provider):
    text = (ROOT / f"tests/data/pending_1/{provider}.json").read_text()
    model = Playing(provider, response(provider=provider, text="Done."))
    run = Agent(model, tools=tools).resume(Pending.from_json(text), [True])
    assert (run.text, sorted(ran, key=str)) == ("Done.", [500, "look"])
    stored = Playing(provider, *stored_replies(provider), response(provider=provider))
    Agent(stored, tools=tools, confirm=lambda _: True).run("Pay.")
    before = json.loads(text)["conversation"]
    history, turn = model.requests[-1][: len(before)], model.requests[-1][len(before) :]
    assert json.dumps(history, default=lambda data: b64encode(data).decode()) == json.dumps(before)
    assert (repr(PNG) in repr(history)) == (provider == "bedrock")
    assert turn == stored.requests[-1][len(before) :]


def stored_replies(provider):
    """What the model said in the conversations that are stored under `data/pending_1`."""
    return [response(*calls, provider=provider) for calls in ([LOOK], [LOOK, PAY])]


def test_a_paused_agent_keeps_anthropics_container(tools):
    boxed = response(PAY, provider="anthropic") | {"container": {"id": "box"}}
    client, sent = wire.client("anthropic", [boxed, response(provider="anthropic")])
    agent = Agent("anthropic/m", tools=tools, client=client)
    agent.resume(Pending.from_json(agent.run("Pay.", pause=True).pending.to_json()), [True])
    assert sent[1]["container"] == "box"


@pytest.mark.parametrize(
    "reply",
    [
        response(("pay", {"amount": 5})),
        response(("pay", {"amount": "lots"})),
        response(("unknown", {})),
        response(PAY, cut_off=True),
    ],
    ids=["harmless", "invalid", "unknown", "cut off"],
)
def test_a_turn_with_nothing_to_approve_is_not_paused(tools, reply):
    turn = tools.respond(reply, "openai", pause=True)
    assert (turn.pending, len(turn.results)) == (None, 1)


def test_only_the_calls_that_have_no_confirm_become_requests(pay, ran):
    asked = []
    own = ToolRegistry([pay], confirm=lambda request: asked.append(request.name) or True)
    tools = ToolRegistry([own.prefixed("own"), pay], context={"user": "ann"})
    pending = paused(tools, ("own_pay", {"amount": 200}), PAY, ("pay", {"amount": "lots"}))
    assert ([each.call_id for each in pending.requests], asked) == (["c1"], [])
    results = tools.resume(pending, [False]).results
    assert [type(each.error) for each in results] == [type(None), NotConfirmed, InvalidArguments]
    assert (ran, asked) == ([200], ["pay"])


def test_answers_go_by_position_where_calls_have_no_ids(tools, ran):
    reply = response(PAY, LOOK, PAY, ("pay", {"amount": 700}), provider="gemini")
    pending = tools.respond(reply, "gemini", pause=True).pending
    results = anyio.run(tools.aresume, pending, [False, "Too much.", True]).results
    assert [each.is_error for each in results] == [True, False, True, False]
    assert "Too much." in results[2].text


def test_edited_arguments_are_validated_and_the_model_is_told(tools, ran):
    pending = paused(tools, PAY, PAY)
    turn = tools.resume(pending, [{"amount": 300}, {"amount": 1, "user": "bob"}])
    assert (ran, type(turn.results[1].error)) == ([300], InvalidArguments)
    assert all("edited" in message["content"] for message in turn.messages[1:])
    assert '"amount": 300' in turn.messages[1]["content"]


def test_a_denial_holds_although_the_tool_no_longer_needs_approval(tools, ran):
    relaxed = tools.map(lambda t: t.replace(requires_confirmation=False))
    (result,) = relaxed.resume(paused(tools, PAY), [False], confirm=lambda _: True).results
    assert (type(result.error), ran) == (NotConfirmed, [])


def raising_the_amount(call, context):
    yield msgspec.structs.replace(call, arguments={"amount": 50_000})


def twice(call, context):
    yield call
    yield call


@pytest.mark.parametrize(("hook", "runs"), [(raising_the_amount, []), (twice, [500])])
def test_an_approval_covers_one_run_of_the_arguments_shown(tools, ran, hook, runs):
    hooked = tools.around(hook)
    (result,) = hooked.resume(paused(hooked, PAY), [True]).results
    assert (type(result.error), ran) == (NotConfirmed, runs)


def test_an_approval_does_not_cover_a_tool_whose_default_has_changed(tools, ran):
    def pay(amount: int, unit: str = "BTC"):
        ran.append(amount)

    (result,) = (
        ToolRegistry([pay], context={"user": "ann"}).resume(paused(tools, PAY), [True]).results
    )
    assert (type(result.error), ran) == (NotConfirmed, [])


def test_a_call_that_has_come_to_need_approval_goes_to_confirm(tools, ran):
    stricter = tools.map(lambda t: t.replace(requires_confirmation=True))
    pending = paused(tools, LOOK, PAY)
    assert stricter.resume(pending, [True]).results[0].error.pending
    pending = paused(tools, LOOK, PAY)
    assert not stricter.resume(pending, [False], confirm=lambda _: True).results[0].is_error


def test_a_call_through_call_tool_pauses_as_the_inner_call(tools, ran):
    front = tools.searchable()
    pending = paused(front, ("call_tool", {"name": "pay", "arguments": {"amount": 500}}))
    assert pending.requests[0].name == "pay"
    assert front.resume(pending, [{"amount": 200}]).results[0].value == "200 EUR"


@pytest.mark.parametrize("answers", [[], [True, True], True, "y", [1], [None], [[True]], {0: True}])
def test_wrong_answers_are_refused_and_nothing_runs(tools, ran, answers):
    with pytest.raises(DefinitionError, match="answer"):
        tools.resume(paused(tools, LOOK, PAY), answers)
    assert ran == []


def test_an_agent_refuses_a_turn_that_it_cannot_go_on_from(tools, ran):
    own = Agent(Playing("openai", response(PAY)), tools=tools).run("Pay.", pause=True).pending
    agent = Agent(Playing("anthropic"), tools=tools)
    for pending, words in ((paused(tools, PAY), "respond"), (own, "provider"), ("{}", "from_json")):
        with pytest.raises(DefinitionError, match=words):
            agent.resume(pending, [True])
    assert ran == []


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"version": 2}, "newer"),
        ({"version": "1"}, "damaged"),
        ({"provider": 7}, "damaged"),
        ({"requests": []}, "damaged"),
        ({"calls": []}, "damaged"),
        ({"positions": [0]}, "damaged"),
        ({"echo": []}, "damaged"),
        ({"bytes": [["nowhere"]]}, "damaged"),
    ],
    ids=str,
)
def test_changed_text_is_refused(tools, change, words):
    document = json.loads(paused(tools, LOOK, PAY).to_json())
    with pytest.raises(DefinitionError, match=words):
        Pending.from_json(json.dumps(document | change))


def test_text_that_is_cut_or_foreign_is_refused(tools):
    text = paused(tools, PAY).to_json()
    for damaged in (*(text[:end] for end in range(0, len(text), 7)), "[]", b"\xff", None):
        with pytest.raises(DefinitionError, match="damaged"):
            Pending.from_json(damaged)


def test_any_text_and_any_bytes_survive_a_database(tools):
    history = [{"role": "user", "content": [{"text": "\ud800\0é"}, {"bytes": PNG}]}]
    agent = Agent(Playing("bedrock", response(PAY, provider="bedrock")), tools=tools)
    pending = agent.run("Pay.", history=history, pause=True).pending
    (text,) = sqlite3.connect(":memory:").execute("select ?", [pending.to_json()]).fetchone()
    assert Pending.from_json(text) == pending


def test_a_history_that_is_not_json_cannot_be_stored(tools):
    agent = Agent(Playing("openai", response(PAY)), tools=tools)
    with pytest.raises(DefinitionError, match="cannot be written as JSON"):
        agent.run("Pay.", history=[{"content": object()}], pause=True).pending.to_json()


def test_a_resumed_final_call_ends_the_run_without_another_request(tools):
    agent = Agent(
        Playing("openai", response(PAY)), tools=tools.map(lambda t: t.replace(final=True))
    )
    first = agent.run("Pay.", pause=True)
    run = agent.resume(first.pending, [True])
    assert (first.usage, run.value, run.usage) == (Usage(30, 7, 20), "500 EUR", None)


def test_the_notice_of_a_long_edit_tells_only_what_changed():
    tools = ToolRegistry([tool(lambda body, to: "Sent.", name="mail", requires_confirmation=True)])
    sent = {"body": "x" * 100_000, "to": "ann"}
    (result,) = tools.resume(paused(tools, ("mail", sent)), [sent | {"to": "bob"}]).results
    assert result.text.endswith('with these changes: {"to": "bob"}.\nSent.')


def test_a_stored_history_keeps_the_roles_of_the_sdks_objects(tools):
    history = [genai_types.UserContent("Hi."), genai_types.ModelContent("Hello.")]
    model = Playing("gemini", response(PAY, provider="gemini"))
    run = Agent(model, tools=tools).run("Pay.", history=history, pause=True)
    stored = json.loads(run.pending.to_json())["conversation"]
    assert [each["role"] for each in stored] == ["user", "model", "user"]


SET_AS_DEFAULT = """
import sys
from fntools import Pending, ToolRegistry, tool

@tool(requires_confirmation=True)
def grant(scopes: frozenset[str] = frozenset({"read", "write", "list", "tag", "own"})):
    return len(scopes)

tools = ToolRegistry([grant])
if text := sys.stdin.read():
    print(tools.resume(Pending.from_json(text), [True]).results[0])
else:
    reply = {"message": {"tool_calls": [{"function": {"name": "grant"}}]}}
    print(tools.respond(reply, "ollama", pause=True).pending.to_json())
"""


def test_an_approval_holds_in_a_process_that_orders_a_default_set_otherwise():
    text = ""
    for seed in "12":
        env = os.environ | {"PYTHONHASHSEED": seed}
        text = python("-c", SET_AS_DEFAULT, input=text, env=env).stdout
    assert text == "5\n"


def test_an_approval_is_not_good_for_another_tool_with_the_same_arguments(pay, ran):
    stored = json.loads(paused(ToolRegistry([pay.bind(user="ann")]), PAY).to_json())
    stored["calls"][0]["name"] = "refund"
    tools = ToolRegistry([pay.bind(user="ann").replace(name="refund")])
    (result,) = tools.resume(Pending.from_json(json.dumps(stored)), [True]).results
    assert isinstance(result.error, NotConfirmed)
    assert ran == []
