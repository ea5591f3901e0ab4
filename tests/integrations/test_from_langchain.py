"""LangChain's tools, called through a registry."""

import asyncio
import base64
import dataclasses
import threading
from typing import Annotated, Any

import pydantic
import pytest
from langchain_core.messages import ToolMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import (
    BaseTool,
    InjectedToolArg,
    InjectedToolCallId,
    StructuredTool,
    Tool,
    ToolException,
    tool,
)
from langgraph.prebuilt import ToolRuntime
from langgraph.types import Command

from fntools import DefinitionError, Image, InvalidArguments, ToolError, ToolFailed
from fntools.integrations import from_langchain, to_langchain
from fntools.providers import openai
from tests.support import PNG


@tool
def add(first_number: Annotated[int, pydantic.Field(ge=0)], b: int = 1) -> int:
    """Add two numbers."""
    return first_number + b


@pytest.fixture(params=["call", "acall"])
def call(request):
    """Call one of LangChain's tools, in either way."""

    def call(theirs, arguments=None, **keywords):
        result = getattr(from_langchain([theirs]), request.param)(
            theirs.name, arguments, **keywords
        )
        return asyncio.run(result) if request.param == "acall" else result

    return call


def test_a_tool_keeps_its_definition_and_its_value(call):
    (made,) = from_langchain([add])
    assert (made.name, made.description, made.final) == ("add", "Add two numbers.", False)
    assert call(add, {"firstNumber": "2"}).value == 3


@pytest.mark.parametrize("arguments", [{}, {"first_number": -1}, {"first_number": 1, "other": 2}])
def test_its_schema_is_enforced(call, arguments):
    assert isinstance(call(add, arguments).error, InvalidArguments)


class Shout(BaseTool):
    name: str = "shout"
    description: str = "Shout."

    def _run(self, text: str):
        return text.upper()


class AsyncShout(Shout):
    def _run(self, text: str):
        raise NotImplementedError

    async def _arun(self, text: str):
        return text.upper()


async def shout(text: str, config: RunnableConfig):
    """Shout."""
    return text.upper()


TEXT_SCHEMA = {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]}


@pytest.mark.parametrize(
    "theirs",
    [
        pytest.param(Shout(), id="subclass"),
        pytest.param(AsyncShout(), id="async subclass"),
        pytest.param(tool(shout), id="async function"),
        pytest.param(Tool("shout", lambda text: text.upper(), "Shout."), id="one string"),
        pytest.param(
            StructuredTool(name="shout", args_schema=TEXT_SCHEMA, func=lambda text: text.upper()),
            id="JSON Schema",
        ),
    ],
)
def test_each_kind_of_tool_is_called(call, theirs):
    (key,) = from_langchain([theirs])["shout"].parameters["properties"]
    assert call(theirs, {key: "hi"}).value == "HI"
    assert isinstance(call(theirs, {key: ["hi", "ho"]}).error, InvalidArguments)


def test_a_sync_tool_runs_on_the_callers_thread():
    theirs = StructuredTool.from_function(lambda: threading.get_ident(), name="t", description="T")
    assert from_langchain([theirs]).execute("t") == threading.get_ident()


@tool
def whoami(
    user: Annotated[str, InjectedToolArg],
    call_id: Annotated[str, InjectedToolCallId],
    title: Annotated[str, InjectedToolArg] = "Dr",
    greeting: str = "I am",
):
    """Say who the user is."""
    assert call_id
    return f"{greeting} {title} {user}"


def test_injected_arguments_are_hidden_parameters(call):
    (made,) = from_langchain([whoami])
    assert list(made.parameters["properties"]) == ["greeting"]
    assert call(whoami, context={"user": "Ann"}).text == "I am Dr Ann"
    assert made.bind(user="Bob", title="Mr").call().text == "I am Mr Bob"
    with pytest.raises(DefinitionError, match="hidden parameter 'user'"):
        call(whoami)


@pytest.mark.parametrize("key", ["user", "title", "call_id"])
def test_the_model_cannot_set_an_injected_argument(call, key):
    result = call(whoami, {key: "root"}, context={"user": "Ann"})
    assert isinstance(result.error, InvalidArguments)


def test_a_runtime_is_not_offered():
    @tool
    def look(key: str, runtime: ToolRuntime):
        """Look."""

    (made,) = from_langchain([look])
    assert list(made.parameters["properties"]) == ["key"]
    with pytest.raises(DefinitionError, match="hidden parameter 'runtime'"):
        made.call({"key": "a"})


def test_arguments_that_look_like_a_call_are_arguments(call):
    theirs = StructuredTool.from_function(lambda type: type, name="t", description="T")
    assert call(theirs, {"type": "tool_call"}).text == "tool_call"


def giving(outcome, **fields):
    def t():
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    return StructuredTool.from_function(t, description="T", **fields)


@pytest.mark.parametrize(
    ("theirs", "text"),
    [
        (giving(ToolException("No such city.")), "No such city."),
        (giving(ToolException("No such city."), handle_tool_error=True), "No such city."),
        (giving(ToolException("s3cret"), handle_tool_error="Try later."), "Try later."),
        (giving(ToolMessage("No.", tool_call_id="1", status="error")), "No."),
    ],
    ids=["raised", "handled", "reworded", "message"],
)
def test_its_errors_for_the_model_are_tool_errors(call, theirs, text):
    result = call(theirs)
    assert (type(result.error), result.text) == (ToolError, text)


def test_any_other_exception_is_masked(call):
    result = call(giving(OSError("s3cret")))
    assert (type(result.error), result.text) == (ToolFailed, '"t" failed with OSError.')


def test_a_validators_refusal_is_told_unless_it_can_see_an_injected_value(call):
    class Open(pydantic.BaseModel):
        city: str

        @pydantic.model_validator(mode="after")
        def refuse(self):
            raise ValueError(f"Not {self}")

    class Private(Open):
        key: Annotated[str, InjectedToolArg]

    told = call(giving(1, args_schema=Open), {"city": "Oslo"})
    assert isinstance(told.error, InvalidArguments)
    assert "Not city='Oslo'" in told.text
    masked = call(giving(1, args_schema=Private), {"city": "Oslo"}, context={"key": "s3cret"})
    assert masked.text == '"t" failed with ValidationError.'


def test_an_artifact_is_not_shown(call):
    theirs = giving(("Found.", "s3cret"), response_format="content_and_artifact")
    assert call(theirs).value == "Found."


def test_a_command_is_an_error_that_does_not_show_the_state(call):
    result = call(giving(Command(update={"key": "s3cret"})))
    assert (result.is_error, "did run" in result.text) == (True, True)
    assert "s3cret" not in result.text


def test_text_and_picture_blocks_are_text_and_pictures(call):
    def draw():
        return ["A dot.", PNG]

    result = call(*to_langchain([draw]))
    assert (result.text, result.images) == ("A dot.", (Image(PNG),))


def test_return_direct_is_final():
    assert from_langchain([giving(1, return_direct=True)])["t"].final is True


@pytest.mark.parametrize("tools", [add, [len], None], ids=["no list", "function", "None"])
def test_anything_else_is_refused(tools):
    with pytest.raises(DefinitionError, match="list of LangChain's tools"):
        from_langchain(tools)


@dataclasses.dataclass
class Flags:
    dry_run: bool = False


class Extras(pydantic.BaseModel, extra="allow"):
    title: str = ""


class Step(pydantic.BaseModel):
    dry_run: bool = False
    flags: Flags | None = None
    by_name: dict[str, Flags] = {}
    steps: list["Step"] = []
    labels: dict[str, Any] = {}
    extras: Extras | None = None


@tool
def plan(step: Step):
    """Plan."""
    return step.model_dump(exclude_defaults=True)


@pytest.mark.parametrize(
    "nest",
    [
        pytest.param(lambda record: record, id="model"),
        pytest.param(lambda record: {"flags": record}, id="optional dataclass"),
        pytest.param(lambda record: {"by_name": {"a": record}}, id="in a dict"),
        pytest.param(lambda record: {"steps": [{"steps": [record]}]}, id="recursive"),
    ],
)
def test_an_unknown_key_is_repaired_or_refused_at_every_depth(call, nest):
    assert call(plan, {"step": nest({"dryRun": True})}).value == nest({"dry_run": True})
    assert isinstance(call(plan, {"step": nest({"pretend": True})}).error, InvalidArguments)


@pytest.mark.parametrize("step", [{"labels": {"a": {"b": 1}}}, {"extras": {"title": "a", "b": 1}}])
def test_what_takes_any_key_still_does(call, step):
    assert call(plan, {"step": step}).value == step


class Customer(pydantic.BaseModel):
    email: str

    @pydantic.field_validator("email")
    @classmethod
    def check(cls, email):
        if "@" not in email:
            raise ValueError(f"{email} is no address")
        return email


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize(
    "use",
    [Customer.model_validate, giving(1, args_schema=Customer).invoke],
    ids=["the same model", "another tool"],
)
def test_a_validation_error_from_the_body_is_a_masked_failure(call, use, is_async):
    def body(email):
        use({"email": "s3cret"})

    async def async_body(email):
        body(email)

    function = {"coroutine": async_body} if is_async else {"func": body}
    theirs = StructuredTool(name="t", args_schema=Customer, **function)
    result = call(theirs, {"email": "ann@a.test"})
    assert type(result.error) is ToolFailed
    assert "s3cret" not in result.text
    assert isinstance(call(theirs, {"email": "ann"}).error, InvalidArguments)


class Declines(Shout):
    async def _arun(self, text: str):
        message = f"{self.name} does not support async"
        raise NotImplementedError(message)


class DeclinesAtOnce(Shout):
    def _arun(self, text: str):
        raise NotImplementedError


class Empty(Shout):
    async def _arun(self, text: str):
        """Do nothing."""


class Fails(Shout):
    async def _arun(self, text: str):
        raise RuntimeError("No async.")


class Passes(Shout):
    async def _arun(self, text: str):
        return NotImplemented


class ReturnsError(Shout):
    async def _arun(self, text: str):
        return NotImplementedError(f"{self.name} has no async.")


@pytest.mark.parametrize("kind", [Declines, DeclinesAtOnce, Empty, Fails, Passes, ReturnsError])
def test_a_tool_whose_async_method_is_a_stub_runs_its_sync_one(call, kind):
    assert call(kind(), {"text": "hi"}).value == "HI"


def test_an_async_method_that_only_raises_runs_if_there_is_no_other(call):
    class Closed(AsyncShout):
        async def _arun(self, text: str):
            raise ToolException("Closed.")

    assert call(Closed(), {"text": "hi"}).text == "Closed."


def test_a_secret_default_applies_and_is_not_shown():
    @tool
    def search(query: str, unit: str = "metric", api_key: str = "hunter2"):
        """Search."""
        return api_key

    made = from_langchain([search])["search"]
    assert "hunter2" not in str(made.parameters) + made.call({}).text
    assert made.parameters["properties"]["unit"]["default"] == "metric"
    assert made.call({"query": "tea"}).value == "hunter2"


def test_a_tool_is_not_strict_where_null_would_replace_its_secret_default():
    @tool
    def nullable(query: str, api_key: str | None = "hunter2"):
        """Search."""

    @tool
    def plain(query: str, api_key: str = "hunter2", unit: str | None = "metric"):
        """Search."""
        return api_key

    tools = from_langchain([nullable, plain])
    definitions = openai.definitions(tools, strict=True)
    assert [each["function"].get("strict", False) for each in definitions] == [False, True]
    assert tools.call("plain", {"query": "tea", "api_key": None, "unit": "m"}).value == "hunter2"


def test_a_tool_whose_async_method_gives_up_halfway_does_not_run_again(call):
    runs = []

    class Halfway(Shout):
        def _run(self, text: str):
            runs.append("sync")

        async def _arun(self, text: str):
            runs.append("async")
            if text:
                raise NotImplementedError
            return text

    assert type(call(Halfway(), {"text": "hi"}).error) is ToolFailed
    assert runs == ["async"]


ENCODED = base64.b64encode(PNG).decode()
DATA_URL = f"data:image/png;base64,{ENCODED}"


@pytest.mark.parametrize("is_handled", [False, True], ids=["bare", "in a message"])
@pytest.mark.parametrize(
    "block",
    [
        {"type": "image", "base64": ENCODED, "mime_type": "image/png"},
        {"type": "image", "base64": ENCODED},
        {"type": "image", "source_type": "base64", "data": ENCODED, "mime_type": "image/png"},
        {"type": "image", "url": DATA_URL},
        {"type": "image", "data": ENCODED, "mimeType": "image/png"},
        {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": ENCODED}},
        {"type": "image_url", "image_url": {"url": DATA_URL, "detail": "low"}},
        {"type": "image_url", "image_url": DATA_URL},
        {"type": "input_image", "image_url": DATA_URL},
        {"type": "file", "base64": ENCODED, "mime_type": "image/png"},
        {"type": "media", "data": ENCODED, "mime_type": "image/png"},
    ],
    ids=lambda block: "-".join(block),
)
def test_each_form_of_picture_is_a_picture(call, block, is_handled):
    assert call(giving(block, handle_tool_error=is_handled)).value == Image(PNG)
    blocks = ["A dot.", {"type": "text", "text": "Red."}, {"type": "json", "json": 1}, block]
    result = call(giving(blocks, handle_tool_error=is_handled))
    assert result.value == ["A dot.", "Red.", blocks[2], Image(PNG)]
    assert result.images == (Image(PNG),)
    assert ENCODED not in result.text


def test_a_picture_as_bedrock_takes_it_is_a_picture(call):
    block = {"image": {"format": "png", "source": {"bytes": PNG}}}
    assert call(giving([block])).value == Image(PNG)


@pytest.mark.parametrize(
    "value",
    [
        [],
        ["one"],
        {"type": "text", "text": "A record."},
        [{"type": "image_url", "image_url": {"url": "https://a.test/dot.png"}}],
        [{"type": "image", "base64": "a"}],
        [{"type": "file", "base64": "JVBERg==", "mime_type": "application/pdf"}],
    ],
)
def test_what_holds_no_picture_stays_as_it_is(call, value):
    assert call(giving(value)).value == value
