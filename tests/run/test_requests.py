"""What a person approves is what runs."""

import dataclasses
import json
import uuid
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Literal

import attrs
import msgspec
import pydantic
import pytest

from fntools import AgentBuilder, DefinitionError, FunctionTool, ToolCall, ToolRegistry, tool
from fntools.testing import ScriptedModel


def agree(request):
    return True


def taking(annotation):
    def take(value: annotation, n: int = 1):
        return value

    return tool(take, requires_confirmation=True)


class Excluded(pydantic.BaseModel):
    force: bool = pydantic.Field(False, exclude=True)


@dataclasses.dataclass
class InitOnly:
    force: dataclasses.InitVar[bool] = False


@attrs.define
class Private:
    _force: bool = False


class OmittedDefault(msgspec.Struct, omit_defaults=True):
    force: bool = True


@pytest.mark.parametrize("record", [Excluded, InitOnly, Private, OmittedDefault])
def test_the_request_shows_all_that_was_sent(call, record):
    sent = {"value": [{"force": True}], "n": 2}
    assert call(taking(list[record]), sent).error.request.arguments == sent


class Payment(pydantic.BaseModel):
    euros: Annotated[int, pydantic.AfterValidator(lambda euros: euros * 100)]
    pin: pydantic.SecretStr = pydantic.Field(alias="PIN")


@dataclasses.dataclass
class Options:
    depth: int = 2
    tags: list[str] = dataclasses.field(default_factory=list)
    id: uuid.UUID = dataclasses.field(default_factory=uuid.uuid4, compare=False)


@dataclasses.dataclass
class Gentle:
    kind: Literal["gentle"]
    force: bool = False


@dataclasses.dataclass
class Rough:
    kind: Literal["rough"]
    force: bool = True


@dataclasses.dataclass
class Explicit:
    path: str
    force: bool


@dataclasses.dataclass
class Implicit:
    path: str
    force: bool = False


@pytest.mark.parametrize(
    ("annotation", "sent", "shown"),
    [
        (Payment, '{"euros": "5", "PIN": "1"}', {"euros": 5, "PIN": "1"}),
        (dict[str, Options], '{"a": {}}', {"a": {"depth": 2, "tags": []}}),
        (Gentle | Rough, '{"kind": "ROUGH"}', {"kind": "rough", "force": True}),
        (Explicit | Implicit, '{"path": "a"}', {"path": "a"}),
        (Decimal, "19.99", 19.99),
        (Decimal | None, "0.12345678901234567890123", "0.12345678901234567890123"),
        (float, "0.12345678901234567890123", 0.12345678901234568),
    ],
)
def test_sending_the_request_again_gives_the_same_input(annotation, sent, shown):
    guarded, text = taking(annotation), f'{{"value": {sent}}}'
    arguments = guarded.call(text).error.request.arguments
    assert arguments == {"value": shown, "n": 1}
    again = guarded.call(json.dumps(arguments), confirm=agree)
    assert (again.value, again.repairs) == (guarded.call(text, confirm=agree).value, ())


def test_a_default_of_none_is_shown_however_it_is_declared():
    def find(a: int | None, b: int = None, c: int | None = None): ...  # noqa: RUF013

    request = tool(find, requires_confirmation=True).call().error.request
    assert request.arguments == dict.fromkeys("abc")


def test_the_defaults_shown_are_those_that_the_function_gets():
    schema = {"properties": {"a": {"default": 5}, "b": {}}}
    whole = FunctionTool.new("t", "", schema, dict, requires_confirmation=True)
    named = tool(lambda a=1, b=2: a, name="t", parameters=schema, requires_confirmation=True)
    assert [t.call().error.request.arguments for t in (whole, named)] == [{}, {"a": 1, "b": 2}]


def test_no_default_is_added_that_the_schema_would_refuse():
    schema = {"properties": {"a": {}, "b": {}}, "maxProperties": 1}
    guarded = tool(lambda a=1, b=2: a, name="t", parameters=schema, requires_confirmation=True)
    assert guarded.call({"a": [1.5]}).error.request.arguments == {"a": [1.5]}


def test_a_bound_field_with_an_alias_is_not_in_the_request():
    def pay(payment: Payment): ...

    guarded = tool(pay, requires_confirmation=True).bind(pin="s3cret")
    assert guarded.call({"euros": 1}).error.request.arguments == {"euros": 1}


def test_changing_the_request_does_not_change_what_runs():
    def meddle(request):
        request.arguments["value"].append(2)
        return True

    assert taking(list).call({"value": [1]}, confirm=meddle).value == [1]


@pytest.fixture
def removed():
    return []


@pytest.fixture
def remove(removed):
    return tool(lambda path: removed.append(path), name="remove", requires_confirmation=True)


@pytest.mark.parametrize(
    "chain",
    [
        lambda find, remove: find.then(remove),
        lambda find, remove: find.then(remove).then(str).replace(requires_confirmation=False),
        lambda find, remove: find.then(remove.replace(requires_confirmation=lambda _: True)),
        lambda find, remove: find.replace(run=remove),
        lambda find, remove: find.replace(stringify=remove),
    ],
    ids=["then", "then, and dropped", "with a predicate", "run", "stringify"],
)
def test_a_guarded_tool_does_not_run_unasked_as_a_stage(call, chain, remove, removed):
    whole = chain(tool(lambda name: name, name="find"), remove)
    assert (call(whole, {"name": "a"}).error.pending, removed) == (True, [])
    call(whole, {"name": "a"}, confirm=agree)
    assert len(removed) == 1


def test_a_guarded_tool_cannot_be_the_parse_stage(remove):
    with pytest.raises(DefinitionError, match="confirm"):
        tool(lambda: 1, name="t").replace(parse=remove)


class Falsy(list):
    def __call__(self, argument):
        self.append(argument)
        return "Yes for a predicate, and no for confirm."


def test_a_predicate_and_a_confirm_that_are_falsy_are_still_consulted(call, remove, removed):
    predicate, confirm = Falsy(), Falsy()
    tools = ToolRegistry([remove.replace(requires_confirmation=predicate)], confirm=agree)
    assert call(tools, "remove", {"path": "a"}, confirm=confirm).error.pending is False
    assert (len(predicate), len(confirm), removed) == (1, 1, [])


def test_the_model_is_not_told_declined_when_no_one_was_asked(remove):
    other = ToolRegistry([tool(lambda: 1, name="other")], confirm=agree)
    model = ScriptedModel([[ToolCall("remove", {"path": "a"})], "Done."])
    agent = AgentBuilder().model(model).with_tools(other).with_tools([remove]).build()
    (result,) = agent.run("Go.").results
    assert (result.error.pending, "declined" in result.text) == (True, False)


def in_cents(euros):
    return euros * 100


def positive(number):
    assert number > 0
    return number


Cents = Annotated[int, pydantic.AfterValidator(in_cents)]
Positive = Annotated[int, pydantic.AfterValidator(positive)]


class ByDecorator(pydantic.BaseModel, frozen=True):
    amount: int = 500
    count: int = 1
    _convert = pydantic.field_validator("amount")(in_cents)
    _check = pydantic.field_validator("count")(positive)


class ByAnnotation(pydantic.BaseModel):
    amounts: list[Cents] = [500]
    refused: Positive = 0
    count: Positive = 1


@pydantic.dataclasses.dataclass
class ByOtherField:
    count: int = 1
    amount: int = 500

    @pydantic.field_validator("amount")
    @classmethod
    def total(cls, amount, info):
        return amount * info.data["count"]


class ByModelValidator(pydantic.BaseModel):
    amount: int = 500
    count: int = 1

    @pydantic.model_validator(mode="before")
    @classmethod
    def convert(cls, data):
        return data | {"amount": data["amount"] * 100} if "amount" in data else data


class BySetting(pydantic.BaseModel, str_to_lower=True):
    name: str = "Ann"
    count: int = 1


@dataclasses.dataclass
class InDataclass:
    amount: Cents = 500
    inner: ByDecorator = ByDecorator()  # noqa: RUF009
    count: Positive = 1


class ValidatesDefault(pydantic.BaseModel, validate_default=True):
    amount: Cents = 500


@attrs.define
class ConvertsDefault:
    amount: int = attrs.field(default=500, converter=in_cents)


@dataclasses.dataclass
class Moves:
    tags: list[str] | None = dataclasses.field(default_factory=lambda: ["a"])

    def __post_init__(self):
        self.moved, self.tags = self.tags, None


@pytest.mark.parametrize(
    ("record", "sent", "shown"),
    [
        (ByDecorator, {}, {"count": 1}),
        (ByAnnotation, {}, {"count": 1}),
        (ByOtherField, {"count": 2}, {"count": 2}),
        (ByModelValidator, {}, {"count": 1}),
        (BySetting, {}, {"count": 1}),
        (InDataclass, {}, {"count": 1}),
        (ValidatesDefault, {}, {"amount": 500}),
        (ConvertsDefault, {}, {"amount": 500}),
        (Moves, {}, {}),
    ],
)
def test_a_default_is_shown_only_if_sending_it_means_the_same(record, sent, shown):
    whole = FunctionTool.new("t", "", record, lambda input: input, requires_confirmation=True)
    assert whole.call(sent).error.request.arguments == shown
    assert whole.execute(shown, confirm=agree) == whole.execute(sent, confirm=agree)
    request = taking(list[record | None]).call({"value": [sent]}).error.request
    assert request.arguments["value"] == [shown]


def test_a_parameters_default_is_shown_only_if_sending_it_means_the_same():
    def pay(amount: Cents = 500, count: Positive = 1, log: Path = ".", tags: set[str] = ()): ...

    request = tool(pay, requires_confirmation=True).call().error.request
    assert request.arguments == {"count": 1, "log": ".", "tags": []}


def test_the_request_shows_a_mutable_default_as_it_is_now():
    hosts = ["staging"]
    guarded = tool(lambda targets=hosts: targets, name="wipe", requires_confirmation=True)
    hosts.append("production")
    assert guarded.call().error.request.arguments == {"targets": ["staging", "production"]}


@dataclasses.dataclass
class Pay:
    amount: Decimal


@dataclasses.dataclass
class Refund:
    amount: Decimal
    why: str = ""


def test_a_decimal_keeps_its_digits_where_several_members_fit():
    result = taking(Pay | Refund).call('{"value": {"amount": 1.000000000000000001}}')
    assert result.error.request.arguments["value"] == {"amount": "1.000000000000000001"}
