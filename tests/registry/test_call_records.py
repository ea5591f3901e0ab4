"""What a call leaves behind: `turn.calls`, `call.data`, its duration, and its log record."""

import collections
import dataclasses
import datetime
import logging
import time
import types

import anyio
import pytest

from fntools import Agent, FunctionTool, ToolCall, ToolRegistry, ToolResult, tool
from fntools.errors import InvalidArguments
from fntools.testing import ScriptedModel
from tests.providers import streams

HOUR = 3600
EMPTY = {}


def add(a: int, b: int = 1):
    return a + b


@pytest.mark.parametrize("provider", streams.USAGE)
def test_a_turns_calls_are_as_sent_and_in_the_order_of_its_results(provider):
    def rewrite(call, context):
        yield ToolCall(call.name, {"a": 100}, call.id)

    tools = ToolRegistry([add, tool(add, name="last", final=True).around(rewrite)])
    sent = [("last", {"a": 1}, "c1"), ("add", {"a": "2"}, "c2"), ("ADD", {"a": 3}, "c3")]
    turn = tools.respond(streams.response(provider, sent), provider)
    assert [(call.name, call.data) for call in turn.calls] == [each[:2] for each in sent]
    assert [result.value for result in turn.results] == [101, 3, 4]
    assert [call.id for call in turn.calls] == [result.call_id for result in turn.results]
    assert None not in [result.duration for result in turn.results]


def test_a_turn_that_was_cut_off_has_its_calls_too():
    response = streams.response("openai", [("add", {"a": 1}, "c1")], cut_off=True)
    turn = ToolRegistry([add]).respond(response, "openai")
    assert [call.id for call in turn.calls] == [result.call_id for result in turn.results] == ["c1"]


@pytest.mark.parametrize(
    ("arguments", "data"),
    [
        (None, {}),
        ("", {}),
        (b" \n", {}),
        (bytearray(b" "), {}),
        ('{"a": [1]}', {"a": [1]}),
        ('{"a": "é"}'.encode(), {"a": "é"}),
        ({"a": (1, 2)}, {"a": [1, 2]}),
        (types.MappingProxyType({"a": collections.UserDict(b=1)}), {"a": {"b": 1}}),
        ({"day": datetime.date(2030, 1, 2)}, {"day": "2030-01-02"}),
    ],
)
def test_data_is_a_dict_of_json_data(arguments, data):
    assert ToolCall("f", arguments).data == data


def test_data_is_fresh():
    call = ToolCall("f", {"a": [1]})
    call.data["a"].append(2)
    assert call.data == call.arguments == {"a": [1]}


@pytest.mark.parametrize(
    "arguments",
    [
        "{",
        "[1]",
        "null",
        '{"a": NaN}',
        b"\xff",
        "\ud800",
        [1],
        pytest.param({"a": object()}, id="an object"),
        pytest.param('{"a":' * 100_000, id="deep"),
    ],
    ids=ascii,
)
def test_data_refuses_what_is_no_json_object(arguments):
    with pytest.raises(InvalidArguments, match="not a JSON object"):
        _ = ToolCall("f", arguments).data


@pytest.fixture
def spend(monkeypatch):
    """`spend(hours)` puts the clock forward."""
    real_clock, spent = time.perf_counter, []
    monkeypatch.setattr(time, "perf_counter", lambda: real_clock() + sum(spent) * HOUR)
    return spent.append


@pytest.fixture(params=["call_many", "asyncio", "trio"])
def call_many(request):
    def through(tools, calls):
        if request.param == "call_many":
            return tools.call_many(calls)
        return anyio.run(tools.acall_many, calls, backend=request.param)

    return through


def hours(results):
    return [round(result.duration / HOUR) for result in results]


def worker(spend, **options):
    def work(hours: int):
        spend(hours)

    return tool(work, **options)


def work_for(*hours):
    return [ToolCall("work", {"hours": each}) for each in hours]


def test_a_lone_call_has_no_duration(call):
    assert call(tool(add), {"a": 1}).duration is None
    assert call(tool(add, timeout=60), {"a": 1}).duration is None
    assert call(ToolRegistry([add]), "add", {"a": 1}).duration is None
    assert call(ToolRegistry([add]), "nothing").duration is None


@pytest.mark.parametrize("wanted", [[2], [2, 3, 1]])
@pytest.mark.parametrize("options", [{}, {"sequential": True}, {"requires_confirmation": True}])
def test_a_duration_has_no_wait_for_confirm_on_result_or_an_earlier_call(
    spend, call_many, wanted, options
):
    heard = []

    def confirm(request):
        spend(50)
        return True

    def on_result(call, result):
        heard.append(result)
        spend(100)

    tools = ToolRegistry([worker(spend, **options)], confirm=confirm, on_result=on_result)
    assert hours(call_many(tools, work_for(*wanted))) == hours(heard) == wanted


def test_a_duration_has_no_wait_for_a_free_place(spend, call_many):
    tools = ToolRegistry([worker(spend, sequential=False)], max_concurrency=1)
    assert hours(call_many(tools, work_for(2, 3))) == [2, 3]


def test_a_duration_includes_hooks_and_their_retries(spend, call_many):
    def twice(call, context):
        yield call
        spend(1)
        yield call

    assert hours(call_many(ToolRegistry([worker(spend)]).around(twice), work_for(2))) == [5]


def test_a_denied_an_invalid_and_an_unknown_call_have_a_duration(spend, call_many):
    tools = ToolRegistry([worker(spend, requires_confirmation=True)], confirm=lambda _: spend(50))
    results = call_many(tools, [*work_for(2, "x"), ToolCall("nothing")])
    assert all(result.is_error for result in results)
    assert hours(results) == [0, 0, 0]


def test_a_cached_result_has_its_own_duration(spend, call_many):
    tools = ToolRegistry([worker(spend, cacheable=True)])
    assert hours(call_many(tools, work_for(2, 2))) == [2, 0]
    assert tools.call("work", {"hours": 2}).duration is None


def test_the_duration_of_an_agent_as_a_tool_has_no_wait_for_its_confirm(spend, call_many):
    def confirm(request):
        spend(50)
        return True

    model = ScriptedModel([work_for(2), "Done."])
    inner = Agent(model, tools=[worker(spend, requires_confirmation=True)], name="inner")
    tools = ToolRegistry([inner.as_tool("Works.")], confirm=confirm)
    (result,) = call_many(tools, [ToolCall("inner", {"input": "Go."})])
    assert result.text == "Done."
    assert hours([result]) == [2]


def test_a_duration_is_no_part_of_equality_or_hashing():
    plain = ToolResult("3", 3, "add")
    timed = plain.replace(duration=1.5)
    assert timed == plain
    assert (timed != plain) is False
    assert hash(timed) == hash(plain)
    assert timed != timed.replace(cached=True)
    assert timed != "3"


@pytest.fixture
def logged(caplog):
    """`logged(tools, *calls)` gives the records of a batch."""
    caplog.set_level(logging.INFO, "fntools.calls")

    def records(tools, *calls):
        ToolRegistry(tools).call_many(calls)
        return [record for record in caplog.records if record.name == "fntools.calls"]

    return records


def test_each_call_is_logged_without_its_arguments_or_result(logged):
    def greet(name: str, times: int = 1):
        return 1 / times, name

    records = logged(
        [greet],
        ToolCall("greet", {"name": "secret", "times": "2"}),
        ToolCall("greet", {"times": "secret"}),
        ToolCall("greet", {"name": "secret", "times": 0}),
        ToolCall("greet", "[secret"),
    )
    assert [(each.tool, each.outcome, each.repairs, sorted(each.paths)) for each in records] == [
        ("greet", "ok", 1, []),
        ("greet", "InvalidArguments", 0, ["name", "times"]),
        ("greet", "ToolFailed", 0, []),
        ("greet", "InvalidArguments", 0, [""]),
    ]
    assert {each.levelname for each in records} == {"INFO"}
    assert records[0].getMessage() == f"greet: ok in {records[0].duration:.3f} s, 1 repair(s)"
    assert records[3].getMessage().endswith("0 repair(s), problems at (root)")
    assert "secret" not in str([vars(each) for each in records])


def test_a_lone_call_is_not_logged(logged):
    ToolRegistry([add]).call("add", {"a": 1})
    assert logged([add]) == []


def test_a_made_up_name_cannot_forge_a_line_of_the_log(logged):
    (record,) = logged([add], ToolCall("x\nINFO %s \x1b[2J" + "x" * 9000))
    assert record.outcome == "UnknownTool"
    assert record.getMessage().isprintable()
    assert len(record.getMessage()) < 200


@dataclasses.dataclass
class Box:
    width: int


def pack(boxes: list[Box] = (), named: dict[str, Box] = EMPTY, sizes: dict[int, int] = EMPTY):
    pass


GIVEN = {
    "$schema": "http://json-schema.org/draft-07/schema#",
    "$defs": {"ignored": {"required": True, "properties": None}},
    "type": "object",
    "properties": {'odd "key"': {"type": "integer"}},
    "required": ["needed"],
    "additionalProperties": {"type": "integer"},
}


def passing(call, context):
    yield call


@pytest.mark.parametrize("is_hooked", [False, True])
@pytest.mark.parametrize(
    ("name", "arguments", "path"),
    [
        ("pack", {"boxes": [{"width": 1}, {"width": "x"}]}, "boxes[1].width"),
        ("pack", {"secret": 1}, "*"),
        ("pack", {"boxes": [{"width": 1, "secret": 1}]}, "boxes[0].*"),
        ("pack", {"named": {"secret": {"width": "x"}}}, "named.*.width"),
        ("pack", {"named": {'a.width"][1]\n': {"width": "x"}}}, "named.*.width"),
        ("pack", {"named": {"": 1}}, "named.*"),
        ("pack", {"named": {"width": {"width": "x"}}}, "named.*.width"),
        ("pack", {"boxes": [{"width": 1, "named": 1}]}, "boxes[0].*"),
        ("pack", {"sizes": {"4111": "x"}}, "sizes.*"),
        ("given", {}, "needed"),
        ("given", {"needed": 1, 'odd "key"': "x"}, r'["odd \"key\""]'),
        ("given", {"needed": 1, "ann@example.com": "x"}, "*"),
    ],
)
def test_a_key_that_the_schema_does_not_name_is_a_star(logged, name, arguments, path, is_hooked):
    tools = ToolRegistry([pack, FunctionTool.new("given", "", GIVEN, dict)])
    (record,) = logged(tools.around(passing) if is_hooked else tools, ToolCall(name, arguments))
    assert record.paths == [path]
    assert record.getMessage().endswith(f"problems at {path}")


def test_a_malformed_part_that_a_schemas_draft_ignores_does_not_fail_the_log(logged):
    odd = {"properties": {"b": {"type": "integer"}}, "dependentSchemas": 3}
    schema = {"$schema": "http://json-schema.org/draft-07/schema#", "properties": {"a": odd}}
    (record,) = logged([FunctionTool.new("t", "", schema, dict)], ToolCall("t", {"a": {"b": "x"}}))
    assert record.paths == ["*"]


def test_only_the_first_paths_are_logged(logged):
    (record,) = logged([pack], ToolCall("pack", {"boxes": [{}] * 100}))
    assert record.paths == [f"boxes[{index}].width" for index in range(20)]


def test_a_duration_has_no_wait_for_an_equal_call(spend, call_many):
    async def work(hours: int):
        for _ in range(20):  # The equal call joins meanwhile.
            await anyio.lowlevel.checkpoint()
        spend(hours)

    results = call_many(ToolRegistry([tool(work, cacheable=True)]), work_for(2, 2))
    assert sorted(hours(results)) == [0, 2]
