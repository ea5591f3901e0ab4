"""`evaluate` judges a model's calls, and runs none of them."""

import dataclasses
import datetime
import decimal
import enum
import json
import threading
import uuid
from typing import Annotated, Any, Literal

import anyio
import openai
import pydantic
import pytest

from fntools import (
    Agent,
    DefinitionError,
    FunctionTool,
    Hidden,
    ToolCall,
    ToolRegistry,
    Usage,
    on_progress,
    per_call,
    tool,
)
from fntools.testing import ScriptedModel, evaluate
from tests.loopback import add_then_answer, serving
from tests.support import python


def never(*_):
    pytest.fail("Something has run.")


def weather(city: str, days: int = 3, unit: Literal["c", "f"] = "c"):
    """Give the weather."""
    never()


def whoami(user: Hidden[str]):
    """Name the user."""
    never()


def in_(city, **more):
    return ToolCall("weather", {"city": city, **more})


def wrapped(**arguments):
    return ToolCall("weather", {"arguments": arguments})


def trial_of(turn, expected, tools=(weather, whoami), **options):
    agent = Agent(ScriptedModel([turn]), tools=tools, **options)
    (trial,) = evaluate(agent, [("A prompt.", expected)]).trials
    return trial


WHOAMI = ToolCall("whoami")


@pytest.mark.parametrize(
    ("turn", "expected", "outcome"),
    [
        (in_("Oslo", days=5), in_("Oslo"), "right"),
        (in_("Oslo"), in_("Oslo", days=3), "right"),
        (in_("Oslo", days="2"), ToolCall("weather", {"days": 2}), "right"),
        (in_("Oslo"), ToolCall("weather", '{"City": "Oslo", "days": null}'), "right"),
        (ToolCall("functions.weather", "{'City': 'Oslo'}"), in_("Oslo"), "right"),
        (wrapped(city="Oslo", days=2), ToolCall("weather", {"days": 2}), "right"),
        (in_("Oslo", days=2), wrapped(days=2), "right"),
        (in_("Rome"), wrapped(city="Oslo"), "wrong arguments"),
        (in_("Rome"), wrapped(days=2), "wrong arguments"),
        (WHOAMI, "whoami", "right"),
        ("A joke.", None, "right"),
        ("A joke.", [], "right"),
        ([in_("Oslo"), in_("Rome"), WHOAMI], ["whoami", "weather", in_("Oslo")], "right"),
        (in_("oslo"), in_("Oslo"), "wrong arguments"),
        (in_("Oslo"), ToolCall("weather", {"Days": 2}), "wrong arguments"),
        (in_("Oslo", days=2), in_("Oslo", days=None), "wrong arguments"),
        ([in_("Oslo"), in_("Oslo")], [in_("Oslo"), in_("Rome")], "wrong arguments"),
        (ToolCall("weather"), "weather", "invalid"),
        (ToolCall("weather", '{"city": "Os'), "weather", "invalid"),
        ([in_("Rome"), in_("Oslo", unit="k")], [in_("Oslo"), "weather"], "invalid"),
        (WHOAMI, "weather", "wrong tool"),
        (ToolCall("invented"), "weather", "wrong tool"),
        ("It rains.", "weather", "no call"),
        (in_("Oslo"), ["weather", "whoami"], "no call"),
        (ToolCall("invented"), None, "unwanted call"),
        ([in_("Oslo"), ToolCall("weather")], "weather", "unwanted call"),
    ],
)
def test_outcomes(turn, expected, outcome):
    trial = trial_of(turn, expected)
    assert trial.outcome == outcome
    assert trial.expected is expected
    assert bool(trial.detail) == (outcome != "right")


def test_a_trial_has_the_calls_as_sent_and_their_repairs():
    trial = trial_of(["Let me see.", in_("Rome", days="2")], in_("Oslo", days=2))
    assert [call.data for call in trial.calls] == [{"city": "Rome", "days": "2"}]
    assert trial.repairs == ('days: read "2" as 2',)
    assert trial.detail == 'city: wanted "Oslo", got "Rome".'
    assert trial.text == "Let me see."


@dataclasses.dataclass(eq=False)
class Stop:
    city: str
    nights: int = 1
    id: uuid.UUID = dataclasses.field(default_factory=uuid.uuid4)


class Fare(pydantic.BaseModel):
    net_price: int = pydantic.Field(alias="net")

    @pydantic.computed_field
    def gross(self) -> int:
        return 2 * self.net_price


class Seat(enum.Flag):
    WINDOW = 1
    QUIET = 2


def plan(
    note: str,
    day: datetime.date | None = None,
    price: decimal.Decimal = decimal.Decimal(0),
    tags: frozenset[str] = frozenset(),
    stops: tuple[Stop, ...] = (),
    code: Annotated[str, pydantic.AfterValidator(str.upper)] = "",
    extra: Any = None,
    links: tuple[pydantic.HttpUrl, ...] = (),
    api_key: str = "hunter2",
    fares: tuple[Fare, ...] = (),
    seat: Seat = Seat.WINDOW,
): ...


@pytest.mark.parametrize(
    ("sent", "wanted", "is_right"),
    [
        ({"day": "2030-01-02"}, {"day": datetime.date(2030, 1, 2)}, True),
        ({"day": "2030-01-03"}, {"day": datetime.date(2030, 1, 2)}, False),
        ({"price": 1.5}, {"price": decimal.Decimal("1.50")}, True),
        ({"tags": ["b", "a"]}, {"tags": {"a", "b"}}, True),
        ({"stops": [{"city": "Oslo"}]}, {"stops": [{"city": "Oslo", "nights": 1}]}, True),
        ({"stops": [{"city": "Oslo"}]}, {"stops": [{"city": "Oslo", "nights": 2}]}, False),
        ({"links": ["http://a.example"]}, {"links": [pydantic.HttpUrl("http://a.example/")]}, True),
        ({"fares": [{"net": 1}]}, {"fares": [Fare(net=1)]}, True),
        ({"fares": [{"net": 2}]}, {"fares": [Fare(net=1)]}, False),
        ({"seat": ["QUIET", "WINDOW"]}, {"seat": Seat.WINDOW | Seat.QUIET}, True),
        ({"code": "no"}, {"code": "NO"}, True),
        ({"extra": [1.0]}, {"extra": [1]}, True),
        ({"extra": [True]}, {"extra": [1]}, False),
        ({}, {"api_key": "other"}, False),
    ],
)
@pytest.mark.parametrize("required", [{}, {"note": "Hi"}], ids=["partial", "whole"])
def test_arguments_are_compared_as_the_function_would_get_them(sent, wanted, is_right, required):
    turn = ToolCall("plan", {"note": "Hi", **sent})
    trial = trial_of(turn, ToolCall("plan", wanted | required), [plan])
    assert trial.outcome == ("right" if is_right else "wrong arguments")
    assert "hunter2" not in repr(trial)


class Span(pydantic.BaseModel):
    start: int = pydantic.Field(alias="from")
    end: int
    marks: set[int] = set()

    @pydantic.model_validator(mode="after")
    def in_order(self):
        assert self.start < self.end
        assert 1 / self.end
        return self


ROW = {"properties": {"n": {"type": "integer", "default": 1}}}
SCHEMA = {"properties": {"limit": {"default": 10}, "rows": {"type": "array", "items": ROW}}}
GIVEN = FunctionTool.new("t", "", SCHEMA, never)
EITHER = FunctionTool.new("t", "", {"anyOf": [{"required": ["a"]}, {"required": ["b"]}]}, never)
BOTH = FunctionTool.new("t", "", {"dependentRequired": {"a": ["b"]}}, never)
RECORD = FunctionTool.new("t", "", Span, never)
TEXT = FunctionTool.text("t", "", never)


@pytest.mark.parametrize(
    ("made", "sent", "wanted", "outcome"),
    [
        (GIVEN, {"rows": [{}]}, {"limit": 10, "rows": [{"n": 1}]}, "right"),
        (GIVEN, {}, {"limit": 5}, "wrong arguments"),
        (RECORD, {"from": 1, "end": 5, "marks": [2, 1]}, {"from": 1, "marks": {1, 2}}, "right"),
        (EITHER, {"b": 1, "c": 2}, {"c": 2}, "right"),
        (BOTH, {"a": 1, "b": 2}, {"a": 1}, "right"),
        (RECORD, {"from": 1, "end": 5}, {"from": 7}, "wrong arguments"),
        (RECORD, {"from": -1, "end": 0}, None, "invalid"),
        (FunctionTool.new("t", "", set[int], never), {"input": [2, 1]}, {"input": {1, 2}}, "right"),
        (TEXT, {"input": "hi"}, "hi", "right"),
        (TEXT, "ho", {"input": "hi"}, "wrong arguments"),
        (TEXT.replace(parse=str.lower), "HI", "hi", "right"),
        (TEXT.replace(parse=str.lower), "ho", "hi", "wrong arguments"),
    ],
)
def test_every_kind_of_tool(made, sent, wanted, outcome):
    assert trial_of(ToolCall("t", sent), ToolCall("t", wanted), [made]).outcome == outcome


def test_a_key_that_a_given_schema_does_not_name_is_refused_unless_it_provides_for_others():
    call = ToolCall("t", {"limt": 5})
    with pytest.raises(DefinitionError, match="limt: is no argument"):
        trial_of(call, call, [GIVEN])
    takes_others = FunctionTool.new("t", "", SCHEMA | {"additionalProperties": True}, never)
    assert trial_of(call, call, [takes_others]).outcome == "right"

    def t(city: str = "", **others: int): ...

    assert trial_of(call, call, [t]).outcome == "right"


class Week(pydantic.BaseModel):
    city: str
    days: int = 1

    @pydantic.field_validator("days")
    @classmethod
    def at_most_seven(cls, days):
        assert days <= 7, "too long"
        return days


@dataclasses.dataclass
class Stay:
    city: str
    days: int = 1

    def __post_init__(self):
        if self.days > 7:
            raise ValueError("too long")


def book(guest: str, week: Week | None = None, stay: Stay | None = None): ...


@pytest.mark.parametrize(
    ("made", "wanted", "requests"),
    [
        (FunctionTool.new("t", "", Week, never), {"days": 9}, 0),
        (tool(book, name="t"), {"week": {"city": "Oslo", "days": 9}}, 0),
        (tool(book, name="t"), {"stay": {"city": "Oslo", "days": 9}}, 0),
        (FunctionTool.new("t", "", Stay, never), {"days": 9}, 1),  # It might depend on `city`.
    ],
)
def test_a_value_that_a_validator_refuses_is_the_cases_mistake(made, wanted, requests, caplog):
    model = ScriptedModel([ToolCall("t", {"city": "Oslo"})])
    with pytest.raises(DefinitionError, match="too long"):
        evaluate(Agent(model, tools=[made]), [("a", ToolCall("t", wanted))])
    assert len(model.requests) == requests
    assert not caplog.records


class Login(pydantic.BaseModel):
    user: str
    password: pydantic.SecretStr


def log_in(login: Login, times: int = 1): ...


@pytest.mark.parametrize(
    ("sent", "outcome"),
    [
        ({"login": {"user": "Ann", "password": "hunter2"}}, "right"),
        ({"login": {"user": "Ann", "password": "another"}}, "wrong arguments"),
        ({"login": {"user": "Bo", "password": "hunter2"}}, "wrong arguments"),
        ({"login": "hunter2"}, "invalid"),
    ],
)
@pytest.mark.parametrize("make", [Login, dict])
def test_a_case_may_hold_a_secret_and_no_report_shows_it(make, sent, outcome):
    login = make(user="Ann", password=pydantic.SecretStr("hunter2"))
    agent = Agent(ScriptedModel([ToolCall("log_in", sent)]), tools=[log_in])
    report = evaluate(agent, [("Ann, with hunter2.", ToolCall("log_in", {"login": login}))])
    assert report.trials[0].outcome == outcome
    assert "hunter" not in f"{report} {report!r} {report._repr_html_()}"


def test_the_refusal_of_a_case_shows_no_secret():
    wanted = ToolCall("weather", {"days": pydantic.SecretStr("hunter2")})
    with pytest.raises(DefinitionError, match="would refuse") as caught:
        trial_of("", wanted)
    assert "hunter" not in str(caught.value)


def test_the_tools_are_exported_once_and_each_trial_has_its_own_messages():
    model = ScriptedModel(["Hi."] * 2)
    evaluate(Agent(model, tools=[weather]), [("a", None), ("b", None)], max_concurrency=1)
    first, second = model.requests
    assert first["tools"] is second["tools"]
    assert second["messages"] == [{"role": "user", "content": "b"}]


def hook(call, context):
    never()
    yield call


def test_nothing_runs_but_the_search():
    guarded = tool(weather, requires_confirmation=never).around(hook).then(never)
    tools = ToolRegistry([guarded, whoami], context={"user": per_call(never)}, on_result=never)
    tools = tools.searchable().around(hook).prefixed("my")
    search = ToolCall("my_search_tools", {"query": "weather"})
    inner = ToolCall("my_call_tool", {"name": "my_weather", "arguments": {"city": "Oslo"}})
    model = ScriptedModel([search, inner, [search, ToolCall("my_whoami")], search])
    agent = Agent(model, tools=tools, confirm=never, on_result=never)
    cases = [("a", ToolCall("my_weather", {"city": "Oslo"})), ("b", "my_whoami"), ("c", search)]
    report = evaluate(agent, cases, max_concurrency=1)
    assert report.score == 1
    assert [call.name for call in report.trials[0].calls] == ["my_weather"]
    assert json.loads(model.requests[1]["messages"][-1]["content"])[0]["name"] == "my_weather"


def test_a_model_that_only_searches_has_failed():
    model = ScriptedModel([ToolCall("search_tools", {"query": "rain"})] * 3)
    agent = Agent(model, tools=ToolRegistry([weather]).searchable(), max_turns=3)
    (trial,) = evaluate(agent, [("a", None)]).trials
    assert trial.outcome == "failed"
    assert "only searched" in trial.detail


def test_the_request_is_the_agents_own():
    def prepare(step):
        return step.replace(tools=["whoami"], system_prompt=f"{step.system_prompt}!")

    agent = Agent("openai/x", "Be brief", [weather, whoami], prepare=prepare, settings={"seed": 1})
    measured, ran = ScriptedModel([in_("Oslo")]), ScriptedModel(["Hi."])
    report = evaluate(agent.replace(model=measured), [("a", "weather")])
    agent.replace(model=ran).run("a")
    assert measured.requests == ran.requests
    assert report.trials[0].outcome == "invalid"  # It was not offered.
    assert trial_of("", None, prepare=lambda _: "no budget").outcome == "failed"


def test_calls_written_as_text():
    text = '<tool_call>{"name": "weather", "arguments": {"city": "Oslo"}}</tool_call>'
    assert trial_of(text, in_("Oslo"), text_calls=True).outcome == "right"
    assert trial_of(text, in_("Oslo")).outcome == "no call"


ANSWER = ToolCall("answer", {"city": "Oslo"})


@pytest.mark.parametrize(
    ("output_type", "turn", "expected", "outcome"),
    [
        (Stop, ANSWER, None, "right"),
        (Stop, ANSWER, "weather", "no call"),
        (Stop, [ANSWER, WHOAMI], "whoami", "right"),
        (Stop, ANSWER, ANSWER, "right"),
        (Stop, '```json\n{"city": "Rome"}\n```', ANSWER, "wrong arguments"),
        (Stop, "Oslo.", "answer", "no call"),
        (int, "5", ToolCall("answer", {"input": 5}), "right"),
    ],
)
def test_a_typed_answer(output_type, turn, expected, outcome):
    assert trial_of(turn, expected, output_type=output_type).outcome == outcome


@pytest.mark.parametrize(
    ("cases", "options", "words"),
    [
        ([("a", None), ("b", "wether")], {}, 'Case 2: .*did you mean "weather"'),
        ([("a", ToolCall("weather", {"town": "Oslo"}))], {}, "town: is an unknown key"),
        ([("a", ToolCall("weather", {"unit": "k"}))], {}, "unit: must be"),
        ([("a", ToolCall("whoami", {"user": "Ann"}))], {}, "user: is an unknown key"),
        ([("a", ToolCall("plan", {"day": "2030-13-45"}))], {}, "day: must be"),
        ([("a", ToolCall("plan", {"stops": [{}]}))], {}, r"stops\[0\].city: is missing"),
        ([("a", in_(object()))], {}, "not JSON"),
        ([("a", weather)], {}, "Expect a ToolCall"),
        ([(None, None)], {}, "A prompt is a string"),
        (["ab"], {}, "Write a pair"),
        ([], {}, "needs a case"),
        ([("a", None)], {"repeat": 0}, "repeat must be 1 or more"),
        ([("a", None)], {"max_concurrency": 0}, "max_concurrency must be 1 or more"),
    ],
)
def test_a_mistake_is_refused_before_any_request(cases, options, words):
    model = ScriptedModel([])
    with pytest.raises(DefinitionError, match=words):
        evaluate(Agent(model, tools=[weather, whoami, plan]), cases, **options)
    assert model.requests == []


def test_only_the_first_requests_exception_propagates():
    model = ScriptedModel([TimeoutError("slow"), "Hi.", TimeoutError("slow")])
    with pytest.raises(TimeoutError):
        evaluate(Agent(model), [("a", None)], repeat=5)
    assert len(model.requests) == 1
    report = evaluate(Agent(model), [("a", None)], repeat=2)
    assert report.score == 0.5
    assert report.trials[1].detail == "The request raised TimeoutError: slow"


def test_a_reply_that_is_cut_off_has_failed():
    class CutOff(ScriptedModel):
        def complete(self, *request):
            response = super().complete(*request)
            response["choices"][0]["finish_reason"] = "length"
            return response

    agent = Agent(CutOff([in_("Oslo")]), tools=[weather])
    (trial,) = evaluate(agent, [("a", "weather")]).trials
    assert trial.outcome == "failed"
    assert "length" in trial.detail


class Meeting:
    """A model that repeats its prompt, once three requests are under way."""

    provider = "openai"

    def __init__(self):
        self.barrier, self.free = threading.Barrier(3, timeout=30), threading.Semaphore(3)

    def complete(self, system, messages, tools):
        prompt = messages[-1]["content"]
        assert self.free.acquire(blocking=False)
        if prompt != "0":
            self.barrier.wait()
        self.free.release()
        return ScriptedModel([prompt]).complete(system, messages, tools)


class AsyncMeeting(Meeting):
    async def complete(self, *request):
        return await anyio.to_thread.run_sync(super().complete, *request)


@pytest.mark.parametrize("model", [Meeting, AsyncMeeting])
@pytest.mark.parametrize("loop", [None, "asyncio", "trio"])
def test_requests_overlap_and_trials_keep_their_order(model, loop):
    prompts, progress = list("0123456"), []

    def measure():
        with on_progress(lambda done, total, _: progress.append((done, total))):
            return evaluate(Agent(model()), [(each, None) for each in prompts], max_concurrency=3)

    async def in_a_loop():
        return measure()

    report = measure() if loop is None else anyio.run(in_a_loop, backend=loop)
    assert [trial.text for trial in report.trials] == prompts
    assert progress == [(done, 7) for done in range(1, 8)]


@pytest.mark.parametrize("client", [openai.OpenAI, openai.AsyncOpenAI])
def test_through_a_real_sdk(client):
    def add(a: int, b: int): ...

    with serving(add_then_answer) as variables:
        made = client(base_url=variables["OPENAI_BASE_URL"], api_key="none")
        agent = Agent("openai/local", tools=[add], client=made)
        one = evaluate(agent, [("a", "add")]).usage
        report = evaluate(agent, [("a", ToolCall("add", {"a": 2})), ("b", None)], repeat=2)
    assert [each.outcome for each in report.trials] == ["right"] * 2 + ["unwanted call"] * 2
    assert report.usage == Usage(4 * one.input_tokens, 4 * one.output_tokens, 4 * one.cached_tokens)
    assert f"{report.usage.input_tokens:,} input tokens" in str(report)


def test_the_report_counts_and_merges_equal_misses():
    spaced = ToolCall("weather", '{ "city":"Rome" }')
    model = ScriptedModel([in_("Rome"), spaced, WHOAMI, "<img>\x1b[2J\nright", "Ha.", "Ho."])
    cases = [("Oslo?", in_("Oslo")), ("Who?", "whoami"), ("Joke?", None)]
    report = evaluate(Agent(model, tools=[weather, whoami]), cases, repeat=2, max_concurrency=1)
    assert str(report).splitlines() == [
        "3 of 6 right (50%)",
        "",
        "Expected   Trials  Right  Wrong arguments  No call",
        "weather    2       0      2                0",
        "whoami     2       1      0                1",
        "(no call)  2       2      0                0",
        "",
        "wrong arguments, 2 times",
        "  prompt  Oslo?",
        '  wanted  weather(city="Oslo")',
        '  sent    weather(city="Rome")',
        '  why     city: wanted "Oslo", got "Rome".',
        "",
        "no call",
        "  prompt  Who?",
        "  wanted  whoami",
        r"  said    <img>\x1b[2J\nright",
    ]
    assert report.usage is None
    assert "&lt;img&gt;\\x1b" in report._repr_html_()
    assert repr(report) == "<Evaluation: 3 of 6 right (50%)>"


def test_the_stand_in_loads_neither_check_nor_evaluate():
    code = "import sys; from fntools.testing import ScriptedModel; print(*sys.modules)"
    loaded = set(python("-c", code).stdout.split())
    assert "fntools.testing" in loaded
    assert not loaded & {"fntools.agent", "fntools.providers", "fntools._display"}
