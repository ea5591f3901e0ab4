"""A default that may be secret applies, and is shown nowhere."""

import dataclasses
import enum
import json
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

import msgspec
import pydantic
import pytest

from fntools import Agent, DefinitionError, NotConfirmed, Pending, ToolCall, ToolRegistry, tool
from fntools.testing import ScriptedModel
from tests.support import ROOT

KEY = "sk-test-0a1b2c3d4e5f6a7b8c9d"


class Scheme(enum.Enum):
    BASIC = "basic"


@dataclasses.dataclass(frozen=True)
class Login:
    user: str
    password: str


@dataclasses.dataclass(frozen=True)
class Limits:
    max_tokens: int
    auth: Literal["none", "basic"]


class Renamed(msgspec.Struct, frozen=True):
    password: str = msgspec.field(name="p")


class Quiet(pydantic.BaseModel):
    password: str = pydantic.Field(alias="p", repr=False)


@dataclasses.dataclass(frozen=True)
class Card:
    pin: str = dataclasses.field(default="hunter2", repr=False)
    code: int = dataclasses.field(default=90210, repr=False)


@dataclasses.dataclass
class Phrase:
    word: str = "hunter2"


class PhraseModel(pydantic.BaseModel):
    word: str = "hunter2"
    more: "list[PhraseModel]" = []


class Row(NamedTuple):
    user: str
    password: str


def with_default(name, annotation, default):
    """Make a tool that returns its optional argument `name`."""
    scope = {"annotation": annotation, "default": default}
    exec(f"def search(query: str, {name}: annotation = default): return {name}", scope)
    return tool(scope["search"], requires_confirmation=True)


def everything_shown(made, sent):
    tools = ToolRegistry([made])
    pending = Agent(ScriptedModel([ToolCall(made.name, sent)]), tools=tools).run("Go.", pause=True)
    shown = [tools.definitions(each) for each in ("openai", "anthropic", "gemini", "ollama", "mcp")]
    shown += [made.call({"unknown": 1}).text, made._repr_html_(), made.call(sent).error.request]
    return str([*shown, pending.pending.to_json(), pending._repr_html_()])


@pytest.mark.parametrize(
    ("name", "annotation", "default"),
    [
        *[(name, str, "hunter2") for name in ("apiKey", "TOKEN", "my_secret", "passphrase")],
        *[(name, str | None, "hunter2") for name in ("pwd", "oauth", "credentials")],
        ("key_file", Path, Path("hunter2")),
        ("keys", list[str], ["hunter2"]),
        ("auth", tuple[str, str], ("ann", "hunter2")),
        ("auth", Literal["none"] | str, "hunter2"),
        ("token", Annotated[str, pydantic.Field(alias="t")], "hunter2"),
        ("t", Annotated[str, pydantic.Field(alias="token")], "hunter2"),
        ("headers", dict[str, str], {"Authorization": "Basic hunter2"}),
        ("headers", list[tuple[str, str]], [("Authorization", "Bearer hunter2")]),
        ("headers", list[str], ["Authorization: Bearer hunter2"]),
        ("settings", str, '{"api_key": "hunter2"}'),
        ("word", pydantic.SecretStr, "hunter2"),
        ("card", Card, Card()),
        ("login", Login, Login("ann", "hunter2")),
        ("login", Renamed, Renamed("hunter2")),
        ("login", Quiet, Quiet(p="hunter2")),
        ("login", Row, Row("ann", "hunter2")),
        ("url", str, "postgres://ann:hunter2@db/shop"),
        ("url", str, "redis://:hunter2/x@db"),
        ("url", str, "postgres://ann:123/hunter2@db"),
        ("url", str, "https://example.com/?access_token=hunter2"),
        ("dsn", str, "host=db password=hunter2"),
        ("value", str, "Bearer hunter2abcdefghi"),
        ("value", dict[str, list[str]], {"trace": ["on", "hunter2abcdefghi"]}),
        ("value", dict[str, int], {"hunter2abcdefghi": 1}),
    ],
)
def test_a_secret_default_applies_and_is_shown_nowhere(name, annotation, default):
    made = with_default(name, annotation, default)
    assert "hunter2" not in everything_shown(made, {"query": "tea"})
    assert made.execute({"query": "tea"}, confirm=lambda _: True) == default


@pytest.mark.parametrize(
    ("name", "annotation", "default", "shown"),
    [
        ("max_tokens", int, 256, 256),
        ("token", str, "", ""),
        ("token", str | None, None, None),
        ("auth", Literal["basic", "none"] | None, "basic", "basic"),
        ("auth", list[Scheme], [Scheme.BASIC], ["basic"]),
        ("model", Literal["model2030abcdefgh"], "model2030abcdefgh", "model2030abcdefgh"),
        ("limits", Limits, Limits(5, "none"), {"max_tokens": 5, "auth": "none"}),
        ("word", str, "internationalisation", "internationalisation"),
        ("word", str, "hunter2abcdefgh", "hunter2abcdefgh"),
        ("url", str, "http://host:80/@ann", "http://host:80/@ann"),
        ("sort", tuple[str, str], ("name", "key"), ["name", "key"]),
        ("word", str, "a" * 200_000 + " key= ", "a" * 200_000 + " key= "),
        ("url", str, "ssh://git@host/repo", "ssh://git@host/repo"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_any_other_default_is_shown(name, annotation, default, shown):
    made = with_default(name, annotation, default)
    assert made.parameters["properties"][name]["default"] == shown
    assert made.call({"query": "tea"}).error.request.arguments[name] == shown


@dataclasses.dataclass
class Plain:
    password: str = KEY


class Compact(msgspec.Struct, forbid_unknown_fields=True):
    password: str = KEY


class Model(pydantic.BaseModel):
    password: str = pydantic.Field(KEY, description="Whose.")
    spares: list[str] = [KEY]
    made: str = pydantic.Field(default_factory=lambda: KEY)
    unit: str = "metric"
    auth: Scheme = Scheme.BASIC
    more: "list[Model]" = []


@pytest.mark.parametrize("record", [Plain, Compact, Model])
def test_the_secret_default_of_a_field_is_shown_at_no_depth(record):
    @tool(requires_confirmation=True, output_schema=record)
    def log_in(accounts: dict[str, list[record | None]]):
        return accounts["a"][0].password

    sent = {"accounts": {"a": [{}]}}
    assert KEY not in everything_shown(log_in, sent)
    assert log_in.execute(sent, confirm=lambda _: True) == KEY


@pytest.mark.parametrize(
    ("name", "record"), [("auth", Phrase), ("auth", PhraseModel), ("card", Card)]
)
@pytest.mark.parametrize("make", [pydantic.create_model, None], ids=["model", "dataclass"])
def test_a_field_is_secret_under_a_secret_name_or_without_a_repr(name, record, make):
    outer = dataclasses.make_dataclass("Outer", [(name, record)])
    if make:
        outer = make("Outer", **{name: (record, ...)})
    made = with_default(name, record, None).replace(output_schema=outer)
    sent = {"query": "tea", name: {}}
    shown = everything_shown(made, sent) + str(made.output_schema)
    assert "hunter2" not in shown
    assert ": 90210" not in shown
    assert made.execute(sent, confirm=lambda _: True) == record()


def test_the_name_of_a_lone_record_counts():
    def log_in(auth: Phrase):
        """Log in.

        Args:
            word: Yours.
        """

    assert "hunter2" not in str(tool(log_in).parameters)


def test_an_output_schema_keeps_its_other_defaults():
    written = json.dumps(tool(lambda: Model(), name="f", output_schema=Model).output_schema)
    assert '"default": "metric"' in written
    assert '"default": "basic"' in written


def test_bytes_are_judged_as_they_are_and_not_as_base64():
    made = with_default("url", bytes, b"a://b:c@d")
    assert "default" not in made.parameters["properties"]["url"]


def test_a_secret_that_is_put_into_a_default_later_is_in_no_request():
    headers = {}
    made = with_default("headers", dict[str, str], headers)
    headers["X-Api-Key"] = "hunter2"
    assert "hunter2" not in everything_shown(made, {"query": "tea"})


def test_a_given_schema_stays_as_given():
    schema = {"type": "object", "properties": {"key": {"type": "string", "default": KEY}}}
    assert tool(lambda key=KEY: key, name="f", parameters=schema).parameters == schema


@dataclasses.dataclass
class Nullable:
    token: str | None = KEY


@pytest.mark.parametrize(
    ("annotation", "default"),
    [
        (str | None, KEY),
        (str | None, pydantic.Field(default_factory=lambda: KEY)),
        (pydantic.SecretStr | None, pydantic.SecretStr(KEY)),
        (list[Nullable], []),
    ],
)
def test_a_tool_that_strict_mode_would_deprive_of_its_default_is_not_strict(annotation, default):
    made = with_default("token", annotation, default)
    with pytest.warns(UserWarning, match="token has a default that may be secret"):
        (definition,) = ToolRegistry([made]).definitions("openai", strict=True)
    assert "strict" not in definition["function"]
    assert ToolRegistry([made]).definitions("anthropic", strict=True)[0]["strict"]
    with pytest.raises(DefinitionError, match="cannot be strict"):
        ToolRegistry([made.replace(strict=True)]).definitions("openai")


def test_a_tool_is_strict_if_null_asks_for_its_secret_default():
    made = with_default("token", str, KEY)
    (definition,) = ToolRegistry([made]).definitions("openai", strict=True)
    assert definition["function"]["strict"]
    assert KEY not in str(definition)
    assert made.execute({"query": "tea", "token": None}, confirm=lambda _: True) == KEY


@dataclasses.dataclass
class Account:
    iban: str
    pin_token: str = "open-sesame"


def payer(replies, currency="EUR", password="hunter2"):
    @tool(requires_confirmation=True)
    def pay(euros: int, account: Account, currency: str = currency, password: str = password):
        return euros, account.pin_token == "open-sesame", password == "hunter2"

    return Agent(ScriptedModel(replies), tools=[pay])


def stored_now():
    call = ToolCall("pay", {"euros": 5, "account": {"iban": "NO93"}})
    return json.loads(payer([call]).run("Pay.", pause=True).pending.to_json())


def stored_with_its_secrets():
    """Read a turn of the release that put secret defaults into requests."""
    text = (ROOT / "tests/data/pending_1/with_secret_defaults.json").read_text()
    return json.loads(text) | {"id": None}  # With an id, it could be resumed only once.


@pytest.fixture(params=[stored_now, stored_with_its_secrets])
def pending(request):
    return Pending.from_json(json.dumps(request.param()))


def test_a_stored_turn_runs_with_the_secret_defaults(pending):
    assert payer(["Paid."]).resume(pending, [True]).results[0].unwrap() == (5, True, True)


@pytest.mark.parametrize("currency", ["NOK", KEY])
def test_a_stored_turn_does_not_run_if_a_default_that_was_shown_has_changed(pending, currency):
    (result,) = payer(["No."], currency=currency).resume(pending, [True]).results
    assert isinstance(result.error, NotConfirmed)
    assert "hunter2" not in str(result.error.request)


def test_a_secret_default_that_a_person_was_shown_must_not_have_changed():
    pending = Pending.from_json(json.dumps(stored_with_its_secrets()))
    (result,) = payer(["No."], password="other").resume(pending, [True]).results
    assert isinstance(result.error, NotConfirmed)


@pytest.mark.parametrize("iban", ["NO94", "N" * 5000])
def test_the_notice_of_an_edit_has_no_secret_default(pending, iban):
    shown = pending.requests[0].arguments
    edited = shown | {"euros": 3, "account": shown["account"] | {"iban": iban}}
    (result,) = payer(["Paid."]).resume(pending, [edited]).results
    assert result.value == (3, True, True)
    assert '"euros": 3' in result.text
    assert "hunter2" not in result.text
    assert "open-sesame" not in result.text


def test_an_alias_does_not_put_a_secret_default_into_an_output_schema():
    class Aliased(pydantic.BaseModel, serialize_by_alias=True):
        password: str = pydantic.Field("hunter2", alias="p")

    assert "hunter2" not in str(tool(lambda: 0, name="f", output_schema=Aliased).output_schema)


def test_a_secret_string_is_held_to_its_constraints():
    def log_in(word: Annotated[pydantic.SecretStr, pydantic.Field(min_length=7)]):
        return word.get_secret_value()

    assert tool(log_in).call({"word": "long enough"}).value == "long enough"
    assert tool(log_in).call({"word": "short"}).is_error
