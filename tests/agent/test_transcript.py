"""`run.turns` and `run.transcript()`."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fntools import (
    Agent,
    Hidden,
    Image,
    Run,
    ToolCall,
    ToolRegistry,
    ToolResult,
    Turn,
    TurnLimit,
    tool,
)
from fntools.testing import ScriptedModel
from tests.support import PNG


def add(a: int, b: int = 1):
    return a + b


def sql(query: str):
    raise RuntimeError("no such table")


@tool(requires_confirmation=True)
def send(to: str):
    return "sent"


def agent(*turns, tools=(add, sql, send), **options):
    return Agent(ScriptedModel(turns), tools=tools, **options)


def lines(run):
    """The transcript's lines, without their indentation and with each duration as `TIME`."""
    text = re.sub(r"[\d.]+ m?s\b", "TIME", run.transcript())
    return [line.strip() for line in text.split("\n")]


def by_hand(call, result):
    return Run("", [], [result], turns=[Turn([], [result], "", False, calls=[call])])


def test_it_has_the_prompt_and_each_turn_with_its_calls():
    calls = [ToolCall("add", {"a": "2"}), ToolCall("sql", {"query": "select"})]
    run = agent(["One.\nTwo.", *calls], "It is 3.").run("Add.")
    assert re.sub(r"[\d.]+ m?s\b", "TIME", run.transcript()).split("\n") == [
        "Prompt",
        "         user | Add.",
        "Turn 1",
        "        model | One.",
        "              | Two.",
        "  Call add: ok, TIME",
        '    arguments | {"a": "2"}',
        '     repaired | a: read "2" as 2',
        "       result | 3",
        "  Call sql: ToolFailed, TIME",
        '    arguments | {"query": "select"}',
        '       result | "sql" failed with RuntimeError.',
        "Turn 2",
        "        model | It is 3.",
    ]
    assert [result for turn in run.turns for result in turn.results] == run.results


def test_pictures_are_named():
    plot = tool(lambda: Image(PNG), name="plot")
    run = agent(ToolCall("plot"), "Red.", tools=[plot]).run(["What is it?", Image(PNG)])
    picture = "picture | <Image image/png, 69 bytes>"
    assert lines(run)[:3] == ["Prompt", "user | What is it?", picture]
    assert lines(run).count(picture) == 2


def test_a_paused_run_ends_with_its_requests_and_the_resumed_one_tells_of_an_edit():
    mailer = agent(["May I?", ToolCall("send", {"to": "ann"})], "Done.")
    paused = mailer.run("Mail.", pause=True)
    assert paused.turns[0].calls == []
    assert lines(paused)[2:] == [
        "Turn 1 (stopped: approval)",
        "model | May I?",
        "Call send: awaits approval",
        'arguments | {"to": "ann"}',
        "Stopped: approval",
    ]
    assert lines(mailer.resume(paused.pending, [{"to": "bob"}])) == [
        "Turn 1",
        "model | May I?",
        "Call send: ok, TIME",
        'arguments | {"to": "ann"}',
        'result | The user edited the arguments of this call to {"to": "bob"}.',
        "| sent",
        "Turn 2",
        "model | Done.",
    ]


def test_an_interrupted_turn_has_all_its_calls():
    def halt():
        raise KeyboardInterrupt

    calls = [ToolCall("add", {"a": 1}), ToolCall("halt"), ToolCall("add", {"a": 5})]
    with pytest.raises(KeyboardInterrupt) as caught:
        agent(calls, tools=[add, halt]).run("Go.")
    shown = lines(caught.value.run)
    assert shown[2] == "Turn 1 (stopped: interrupted)"
    assert shown[3::3] == [
        "Call add: ok, TIME",
        "Call halt: ToolError",
        "Call add: ToolError",
        "Stopped: error",
    ]
    assert shown[4::3] == ['arguments | {"a": 1}', "arguments | {}", 'arguments | {"a": 5}']


def test_a_stream_that_is_left_keeps_the_text_that_was_shown():
    with agent("Once upon").stream("Tell.") as stream:
        next(iter(stream))
    assert lines(stream.run)[2:] == [
        "Turn 1 (stopped: interrupted)",
        "model | Once upon",
        "Stopped: cancelled",
    ]


def test_a_stopped_run_says_why():
    with pytest.raises(TurnLimit) as limit:
        agent(ToolCall("add", {"a": 1}), max_turns=1).run("Go.")
    assert lines(limit.value.run)[-2:] == ["result | 2", "Stopped: max_turns"]
    with pytest.raises(TimeoutError) as failure:
        agent(TimeoutError()).run("Go.")
    assert lines(failure.value.run) == ["Prompt", "user | Go.", "Stopped: error"]
    history = [{"role": "user", "content": "Go."}]
    assert lines(agent(prepare=lambda step: "budget").run(history=history)) == ["Stopped: budget"]


def test_a_call_through_call_tool_has_both_names():
    call = ToolCall("call_tool", {"name": "add", "arguments": {"a": 1}})
    run = agent(call, "2", tools=ToolRegistry([add]).searchable()).run("Go.")
    assert lines(run)[3:6] == [
        "Call add: ok, TIME, called as call_tool",
        'arguments | {"name": "add", "arguments": {"a": 1}}',
        "result | 2",
    ]


def test_a_typed_answer_is_shown_as_its_call():
    run = agent(ToolCall("answer", {"input": 7}), output_type=int).run("Count.")
    assert lines(run)[3:5] == ["Call answer: ok, TIME", 'arguments | {"input": 7}']


@pytest.mark.parametrize(
    ("arguments", "shown"),
    [
        (None, "{}"),
        ("{not: json", "{not: json"),
        ('{"a": "é"}'.encode(), '{"a": "é"}'),
        (b'{"a": \xff', r'{"a": \xff'),
        ({"a": "é", "b": float("nan")}, '{"a": "é", "b": NaN}'),
        ("\ud800", r"\ud800"),
        ({(1, 2): 3}, "[arguments that are not JSON]"),
    ],
)
def test_arguments_are_shown_as_they_were_sent(arguments, shown):
    run = by_hand(ToolCall("f", arguments), ToolResult("", name="f"))
    assert lines(run)[2] == f"arguments | {shown}"


@pytest.mark.parametrize(
    ("changes", "notes"),
    [
        ({}, "ok"),
        ({"duration": 0.0}, "ok, 0.0 ms"),
        ({"duration": 0.25, "cached": True}, "ok, 250.0 ms, cached"),
        ({"duration": 61.5}, "ok, 61.50 s"),
    ],
)
def test_a_calls_line_has_its_duration(changes, notes):
    run = by_hand(ToolCall("f"), ToolResult("", name="f", **changes))
    assert run.transcript().split("\n")[1] == f"  Call f: {notes}"


def test_a_run_or_a_turn_that_was_made_by_hand_shows_what_it_has():
    result = ToolResult("3", name="add")
    assert Run("", [], []).transcript() == ""
    shown = ["Call add: ok", "result | 3"]
    assert lines(Run("Yes.", [], [result])) == ["Calls", *shown, "Answer", "model | Yes."]
    assert lines(Run("", [], [], turns=[Turn([], [result], "", False)])) == ["Turn 1", *shown]


def test_nothing_is_cut():
    long = "word " * 200_000
    echo = tool(lambda text: text, name="echo", max_output=None)
    run = agent([long, ToolCall("echo", {"text": long})], "", tools=[echo]).run(long)
    assert run.transcript().count(long) == 4


def test_no_context_bound_value_or_value_is_written():
    def look_up(user: Hidden[str], key: str):
        return {"value": user + key}

    bound = tool(look_up).bind(key="bound-secret").replace(stringify=lambda value: "found")
    tools = [bound, bound.replace(name="guarded", requires_confirmation=True)]
    finder = agent(ToolCall("look_up"), ToolCall("guarded"), tools=tools)
    run = finder.run("Go.", context={"user": "context-secret"}, pause=True)
    assert "secret" in run.results[0].value["value"]
    for shown in (run.transcript(), run._repr_html_()):
        assert "found" in shown
        assert "awaits approval" in shown
        assert "secret" not in shown


PIECES = ["\n", "\r", "\x1b[2J", "\x85", "\u2028", "\u202e", "\ud800", "Turn 2", "  Call x: ok"]


@given(st.lists(st.sampled_from(PIECES), min_size=1).map("".join))
def test_no_text_can_forge_a_line_or_steer_a_terminal(text):
    result = ToolResult(text, name=text, repairs=(text,))
    turn = Turn([], [result], text, True, text, calls=[ToolCall(f"{text}!", text)])
    shown = Run(text, [], [result], text, turns=[turn], prompt=text).transcript()
    assert shown.replace("\n", "").isprintable()
    outside_the_margin = [line for line in shown.splitlines() if line[13:16] != " | "]
    starts = [line.split()[0] for line in outside_the_margin]
    assert starts == ["Prompt", "Turn", "Call", "Stopped:"]
