"""Bound values are not the model's to set or to read, whatever makes the input."""

import dataclasses
import functools
import json
from collections import namedtuple
from types import SimpleNamespace
from typing import Annotated, TypedDict

import attrs
import msgspec
import pydantic
import pytest

from fntools import FunctionTool, Hidden, InvalidArguments, tool

OVERRIDE = {"q": "x", "user": "admin"}


@dataclasses.dataclass(frozen=True)
class AsDataclass:
    q: str
    user: str = ""


@attrs.frozen
class AsAttrs:
    q: str
    user: str = ""


class AsStruct(msgspec.Struct, frozen=True, tag=True):
    q: str
    user: str = ""


class AsModel(pydantic.BaseModel, frozen=True):
    q: str
    user: str = pydantic.Field("", serialization_alias="login")


class AsDict(TypedDict):
    q: str
    user: str


AsTuple = namedtuple("AsTuple", "q user", defaults=[""])
RECORDS = [AsDataclass, AsAttrs, AsStruct, AsModel]


def parsing_into(kind):
    return lambda text: kind(**json.loads(text))


def identity(value):
    return value


@pytest.mark.parametrize("kind", [*RECORDS, AsDict])
@pytest.mark.parametrize("sent", [OVERRIDE, {"q": "x"}])
def test_another_parse_cannot_override_a_bound_field(kind, sent):
    bound = FunctionTool.new("t", "", kind, identity).bind(user="ann")
    assert bound.replace(parse=parsing_into(kind)).execute(sent) == kind(q="x", user="ann")


@pytest.mark.parametrize("kind", [*RECORDS, dict, AsTuple, SimpleNamespace])
def test_another_parse_cannot_override_or_show_a_bound_parameter(kind):
    seen = []

    @tool(requires_confirmation=lambda input: not seen.append(input))
    def query(q: str, user: str):
        return q, user

    made = query.bind(user="ann").replace(parse=parsing_into(kind))
    assert made.call(OVERRIDE).error.request.arguments == {"q": "x"}
    assert made.execute(OVERRIDE, confirm=lambda request: True) == ("x", "ann")
    assert seen == [kind(q="x", user="ann")] * 2


@pytest.mark.parametrize("kind", [*RECORDS, AsDict, dict])
@pytest.mark.parametrize("wrap", [identity, functools.partial], ids=["tool", "partial"])
def test_wrapping_a_bound_tool_cannot_override_a_bound_field(kind, wrap):
    schema = {"properties": {"q": {}, "user": {}}}

    def query(input: kind):
        return input

    bound = FunctionTool.new("t", "", schema, query).bind(user="ann")
    outer = FunctionTool.new("outer", "", schema, wrap(bound))
    tag = {"type": "AsStruct"} if kind is AsStruct else {}
    assert isinstance(outer.call(OVERRIDE | tag).error, InvalidArguments)
    assert outer.execute({"q": "x"} | tag) == kind(q="x", user="ann")


def test_a_replaced_run_gets_an_input_that_has_no_place_for_a_bound_parameter():
    def query(q: str, user: str): ...

    assert tool(query).bind(user="ann").replace(parse=str.split, run=len).execute("a b") == 2


def test_a_record_that_refuses_the_bound_value_does_not_tell_it():
    @dataclasses.dataclass
    class Login:
        user: str = ""

        def __post_init__(self):
            if self.user:
                raise ValueError(f"{self.user} is locked")

    made = FunctionTool.new("t", "", Login, identity).bind(user="s3cret")
    assert "… is locked" in made.replace(parse=parsing_into(Login)).call({}).text


def test_another_parse_cannot_set_what_is_hidden_filled_in_or_left_out():
    def query(q: str, limit: int, user: Hidden[str] = "ann", log: slice | None = None):
        return q, limit, user, log

    made = tool(functools.partial(query, limit=1)).replace(parse=json.loads)
    sent = {**OVERRIDE, "limit": 99, "log": 1}
    assert made.execute(sent) == ("x", 1, "ann", None)
    assert made.replace(requires_confirmation=True).call(sent).error.request.arguments == {"q": "x"}


def test_another_parse_cannot_override_an_alias_or_a_wrapped_input():
    class Search(pydantic.BaseModel):
        token: str = pydantic.Field(alias="apiKey")

    search = FunctionTool.new("t", "", Search, identity).bind(token="mine")
    assert search.replace(parse=json.loads).execute({"token": 1, "apiKey": 2}) == {"apiKey": "mine"}
    assert search.replace(parse=parsing_into(Search)).execute({"apiKey": "x"}).token == "mine"
    shout = FunctionTool.text("shout", "", str.upper).bind(input="mine").replace(parse=str)
    assert shout.execute("theirs") == "MINE"
    assert shout.replace(requires_confirmation=True).call("theirs").error.request.arguments == {}


@dataclasses.dataclass
class Payment:
    amount: int
    user: str = ""
    account: str = dataclasses.field(init=False)

    def __post_init__(self):
        self.amount *= 100
        self.user = f"user:{self.user}"
        self.account = f"account of {self.user}"


def test_an_input_from_the_tools_own_parse_stays_as_it_is():
    bound = FunctionTool.new("pay", "", Payment, identity).bind(user="ann")
    made = bound.replace(parse=lambda text: bound.parse(text.replace("=", ":")))
    assert made.execute('{"amount"=5}') == Payment(5, "ann")


def test_a_record_is_made_again_from_the_bound_value_or_refused():
    free = FunctionTool.new("pay", "", Payment, identity)
    made = free.bind(user="ann").replace(parse=free.parse)
    assert made.execute({"amount": 0, "user": "admin"}).account == "account of user:ann"
    # Making it again would multiply the amount twice.
    assert isinstance(made.call({"amount": 5, "user": "admin"}).error, InvalidArguments)


@dataclasses.dataclass
class InitOnly:
    force: dataclasses.InitVar[bool] = False
    user: str = ""


@pytest.mark.parametrize("parse", [parsing_into(InitOnly), lambda text: [("user", "admin")]])
def test_an_input_that_cannot_take_the_bound_value_is_refused(parse):
    made = FunctionTool.new("t", "", InitOnly, identity).bind(user="ann").replace(parse=parse)
    assert isinstance(made.call({"force": True}).error, InvalidArguments)


def check(q, login):
    if not q:
        raise ValueError("q must not be empty")
    key = login["keys"][0]
    raise ValueError(f"no {q} for {key.upper() if q == 'loud' else key}")


@dataclasses.dataclass
class Lookup:
    q: str
    login: dict

    def __post_init__(self):
        check(self.q, self.login)


class LookupModel(pydantic.BaseModel):
    q: str
    login: dict

    @pydantic.model_validator(mode="after")
    def is_allowed(self):
        check(self.q, self.login)


@dataclasses.dataclass
class Unchecked:
    q: str
    login: dict


CheckedOutside = Annotated[Unchecked, pydantic.AfterValidator(lambda r: check(r.q, r.login))]


@pytest.mark.parametrize("record", [Lookup, LookupModel, CheckedOutside])
def test_a_validator_does_not_tell_a_bound_value(record):
    made = FunctionTool.new("t", "", record, identity).bind(login={"keys": ["s3cret"]})
    assert "no x for …" in made.call({"q": "x"}).text
    masked = made.replace(on_error="mask")
    assert isinstance(masked.call({"q": "loud"}).error, InvalidArguments)
    assert "S3CRET" not in masked.call({"q": "loud"}).text
    assert "q must not be empty" in masked.call({"q": ""}).text


def test_a_problem_inside_a_bound_value_does_not_tell_its_keys():
    record = pydantic.create_model("Limits", by_user=dict[str, int])
    text = FunctionTool.new("t", "", record, identity).bind(by_user={"ann": "x"}).call().text
    assert "by_user" in text
    assert "ann" not in text
