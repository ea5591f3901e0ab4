"""What a server gives reaches the model, and the value stays plain to use."""

import asyncio
import base64
import json

import mcp
import pytest
from mcp import types
from mcp.server.lowlevel import Server

from fntools import Image, ToolRegistry
from fntools.mcp import connect
from tests.mcp.servers import ScriptedServer, page, text
from tests.support import PNG

IN_BASE64 = base64.b64encode(PNG).decode()
PICTURE = {"type": "image", "mimeType": "image/png", "data": IN_BASE64}


def answering(*content, data=None, is_error=False):
    async def list_tools(*_):
        return types.ListToolsResult.model_validate(page("t"))

    async def call_tool(*_):
        fields = {"content": content, "structuredContent": data, "isError": is_error}
        return types.CallToolResult.model_validate(fields)

    return Server("fixed", on_list_tools=list_tools, on_call_tool=call_tool)


def result_of(*content, data=None, is_error=False, **options):
    with connect(answering(*content, data=data, is_error=is_error), **options) as tools:
        return tools.call("t")


@pytest.mark.parametrize(
    ("texts", "data", "shown"),
    [
        (["Found 1."], {"trees": ["élm"]}, 'Found 1.\n{"trees":["élm"]}'),
        ([""], {"n": 1}, '{"n":1}'),
        (["3"], {"deleted": 3}, '3\n{"deleted":3}'),
        (["[1]"], {"ids": [1, 2]}, '[1]\n{"ids":[1,2]}'),
        (["[1]"], {"ids": [1], "more": True}, '[1]\n{"ids":[1],"more":true}'),
        (["Found 2."], [1, 2], "Found 2.\n[1,2]"),
        (['{"a": 1}'], {"a": 1, "b": 2}, '{"a": 1}\n{"a":1,"b":2}'),
    ],
)
def test_structured_content_is_added_to_the_text_and_not_to_the_value(texts, data, shown):
    result = result_of(*map(text, texts), data=data)
    assert (result.text, result.value, type(result.value)) == (shown, "\n".join(texts), str)


@pytest.mark.parametrize(
    ("texts", "data"),
    [
        (['{\n "b": 2,\n "a": 1\n}'], {"a": 1, "b": 2}),
        (["Found:", '{"a": 1}'], {"a": 1}),
        (['Found {"a": 1}.'], {"a": 1}),
        (["5"], {"result": 5}),
        (["hello"], {"result": "hello"}),
        (["hello"], {"content": "hello"}),
        (["oak", '{"a": 1}'], {"result": ["oak", {"a": 1}]}),
        (['[\n {"name": "oak"}\n]'], {"trees": [{"name": "oak"}]}),
        (["Found:", '{"name": "oak"}'], {"tree": {"name": "oak"}}),
        (['"oak"'], {"tree": "oak"}),
        (["oak", "elm"], {"trees": ["oak", "elm"]}),
        (['{"tree": {\n"name": "oak"}}'], {"name": "oak"}),
    ],
)
def test_structured_content_that_the_text_carries_is_not_repeated(texts, data):
    result = result_of(*map(text, texts), data=data)
    assert (result.text, type(result.value)) == ("\n".join(texts), str)


def test_an_error_keeps_its_structured_content():
    result = result_of(text("Too many."), data={"retry_after": 3}, is_error=True)
    assert (result.is_error, result.text) == (True, 'Too many.\n{"retry_after":3}')
    assert "reported an error" in result_of(is_error=True).text


def test_a_step_gets_the_value_and_the_text_is_capped():
    with connect(answering(text("Found."), data={"rows": "x" * 9000}), max_output=500) as tools:
        assert len(tools.call("t").text) <= 500
        assert tools["t"].then(str.upper).call().text == "FOUND."
        assert tools["t"].then(lambda said: {"said": said}).call().text == '{"said":"Found."}'
        assert json.dumps(tools.execute("t")) == '"Found."'


RECORD = {"user": "ada", "password": "hunter2"}


def remove_password(record):
    del record["password"]
    return record


@pytest.mark.parametrize(
    ("structured", "step", "shown"),
    [
        (True, remove_password, '{"user":"ada"}'),
        (True, lambda record: record, '{"user":"ada","password":"hunter2"}'),
        (False, lambda said: said, "Found."),
    ],
    ids=["changed in place", "same object", "same string"],
)
def test_after_a_step_the_text_comes_from_the_steps_value(structured, step, shown):
    with connect(answering(text("Found."), data=RECORD), structured=structured) as tools:
        remote = tools["t"]

        async def run(input):
            return step(await remote.run(input))

        assert remote.then(step).call().text == shown
        assert remote.replace(run=run).call().text == shown


def watch(call, context):
    yield call


@pytest.mark.parametrize("structured", [False, True])
@pytest.mark.parametrize(
    "derive",
    [
        pytest.param(lambda remote: remote.bind(city="Oslo"), id="bind"),
        pytest.param(lambda remote: remote.around(watch), id="hook"),
        pytest.param(lambda remote: remote.replace(cacheable=True), id="cache"),
        pytest.param(lambda remote: remote.replace(name="other", timeout=30), id="options"),
    ],
)
def test_a_derived_tool_without_steps_shows_the_model_everything(derive, structured):
    answer = {"content": [text("Found."), PICTURE], "structuredContent": {"n": 1}}
    listed = page("t", inputSchema={"type": "object", "properties": {"city": {}}})
    with (
        ScriptedServer(answer, lambda _: listed) as scripted,
        connect(scripted.url, structured=structured) as tools,
    ):
        derived = derive(tools["t"])
        in_registry = ToolRegistry([derived]).call(derived.name)
        for result in (derived.call(), asyncio.run(derived.acall()), in_registry):
            assert (result.text, result.images) == ('Found.\n{"n":1}', (Image(PNG),))


def test_the_function_the_run_stage_and_a_stringify_get_the_plain_value():
    with connect(answering(text("Found."), PICTURE, data={"n": 1}), structured=True) as tools:
        remote = tools["t"]
        assert asyncio.run(remote({})) == asyncio.run(remote.run({})) == {"n": 1}
        result = remote.replace(stringify=lambda value: type(value).__name__).call()
        assert (result.text, result.images) == ("dict", (Image(PNG),))


@pytest.mark.parametrize(
    ("block", "shown"),
    [
        ({"type": "video", "mimeType": "video/mp4", "data": ""}, "[video: video/mp4]"),
        ({"type": "markdown", "text": "# Hi"}, "# Hi"),
        ({"text": "No type."}, "No type."),
        ({"type": "image"}, "[image: cannot be shown]"),
        (None, "[content: cannot be shown]"),
    ],
)
def test_an_unknown_or_malformed_block_is_named_and_the_rest_is_kept(block, shown):
    answer = {"content": [text("Here."), block]}
    with ScriptedServer(answer) as scripted, connect(scripted.url) as tools:
        assert tools.call("t").text == f"Here.\n{shown}"


@pytest.mark.parametrize("wrap", [str, mcp.Client], ids=["url", "own client"])
def test_a_result_that_cannot_be_read_says_that_the_tool_did_run(wrap):
    with ScriptedServer({"content": 3}) as scripted, connect(wrap(scripted.url)) as tools:
        assert tools.call("t").text.startswith('"t" did run, but its result cannot be read')


def test_an_unknown_block_is_named_with_the_users_own_client_too():
    async def add_a_video(message, call_next):
        result = await call_next(message)
        return result | {"content": [{"type": "video"}]} if "content" in result else result

    with connect(mcp.Client(answering(), middleware=[add_a_video])) as tools:
        assert tools.call("t").text == "[video: cannot be shown]"


@pytest.mark.parametrize("media_type", ["image/png", "application/octet-stream", None])
def test_an_embedded_picture_is_a_picture(media_type):
    resource = {"uri": "chart://1", "mimeType": media_type, "blob": IN_BASE64}
    result = result_of({"type": "resource", "resource": resource})
    assert (result.images, result.text) == ((Image(PNG),), "[resource: chart://1]")
    assert result.value == "[resource: chart://1]"


def test_pictures_come_with_structured_content():
    result = result_of(PICTURE, data={"n": 1})
    assert (result.value, result.text) == ([{"n": 1}, Image(PNG)], '{"n":1}')
    alone = result_of(PICTURE)
    assert (alone.value, alone.text) == ([Image(PNG)], "[1 image(s)]")


def test_what_cannot_be_shown_is_named_and_the_rest_is_kept():
    pdf = {"uri": "doc://1", "mimeType": "application/pdf", "blob": "JVBERg=="}
    result = result_of(
        text("Here."),
        PICTURE | {"data": "A"},
        {"type": "audio", "mimeType": "audio/wav", "data": ""},
        {"type": "resource", "resource": pdf},
    )
    assert result.text == "Here.\n[image: image/png]\n[audio: audio/wav]\n[resource: doc://1]"


def test_a_link_keeps_its_name_and_description():
    link = {"type": "resource_link", "uri": "doc://1", "name": "q3", "description": "Sales"}
    assert result_of(link).text == "[resource_link: doc://1] q3: Sales"


@pytest.mark.parametrize("wrap", [str, mcp.Client], ids=["url", "own client"])
def test_a_result_of_several_mebibytes_arrives_as_one_event(wrap):
    long = "x" * 5_000_000
    with (
        ScriptedServer({"content": [text(long)]}) as scripted,
        connect(wrap(scripted.url)) as tools,
    ):
        assert len(tools.execute("t")) == len(long)


@pytest.mark.parametrize("data", [{"n": 1}, {}, [1, 2], "one", 1, 0.5, False])
def test_with_structured_the_value_is_the_structured_content(data):
    result = result_of(text("Found it."), PICTURE, data=data, structured=True)
    assert (result.value, type(result.value), result.images) == (data, type(data), (Image(PNG),))
    assert result.text.splitlines()[0] == "Found it."
    assert json.dumps(data).replace(" ", "").strip('"') == result.text.splitlines()[1]


def test_with_structured_a_result_that_has_only_text_is_that_text():
    assert result_of(text("Found it."), structured=True).value == "Found it."


def test_a_cached_structured_result_keeps_its_text_and_pictures():
    served = answering(text("Found."), PICTURE, data={"n": 1})
    with connect(served, structured=True, cacheable=True) as tools:
        first, second = tools.call("t"), tools.call("t")
        assert (second.cached, second.text, second.images) == (True, first.text, (Image(PNG),))
        assert tools["t"].then(lambda data: data["n"] + 1).execute() == 2


@pytest.mark.parametrize(
    ("schema", "structured", "is_kept"),
    [
        ({"type": "object"}, True, True),
        ({"type": "object"}, False, False),
        ({"type": "dict"}, True, False),
        ("object", True, False),
    ],
)
def test_usable_hints_and_output_schemas_are_kept(schema, structured, is_kept):
    hints = {"readOnlyHint": True, "destructiveHint": "no", "costHint": 3}
    listed = page("t", annotations=hints, outputSchema=schema)
    with (
        ScriptedServer(pages=lambda _: listed) as scripted,
        connect(scripted.url, structured=structured) as tools,
    ):
        assert tools["t"].annotations == {"readOnlyHint": True}
        assert tools["t"].output_schema == (schema if is_kept else None)
        assert tools.execute("t") == "ok"


NOTE = "[content for the user only, which is not shown]"
PRIVATE_BLOCKS = {
    "text": text("4711"),
    "picture": PICTURE,
    "audio": {"type": "audio", "mimeType": "audio/wav", "data": "4711"},
    "link": {"type": "resource_link", "uri": "code://4711", "name": "4711"},
    "embedded text": {"type": "resource", "resource": {"uri": "code://4711", "text": "4711"}},
    "embedded picture": {"type": "resource", "resource": {"uri": "a://4711", "blob": IN_BASE64}},
    "unknown": {"type": "video", "uri": "code://4711"},
    "malformed": {"text": "4711"},
}


def for_audience(block, *roles):
    return block | {"annotations": {"audience": list(roles)}}


@pytest.mark.parametrize("block", PRIVATE_BLOCKS.values(), ids=list(PRIVATE_BLOCKS))
@pytest.mark.parametrize("is_error", [False, True])
def test_a_block_for_the_user_reaches_the_model_in_no_way(block, is_error):
    private = for_audience(block, "user")
    sent = {"content": [text("Sent."), private], "structuredContent": {"result": [private]}}
    with ScriptedServer(sent | {"isError": is_error}) as scripted, connect(scripted.url) as tools:
        remote = tools["t"]
        for each in (remote, remote.then(lambda value: value), remote.replace(stringify=str)):
            result = each.call()
            assert (result.text, result.images) == (f"Sent.\n{NOTE}", ())


@pytest.mark.parametrize(
    ("roles", "shown"),
    [([], NOTE), (["admin"], NOTE), (["assistant"], "4711"), (["user", "assistant"], "4711")],
)
def test_a_block_is_shown_if_its_audience_has_the_assistant(roles, shown):
    sent = {"content": [for_audience(text("4711"), *roles)]}
    with ScriptedServer(sent) as scripted, connect(scripted.url) as tools:
        assert tools.call("t").text == shown


@pytest.mark.parametrize(
    ("private", "data", "shown"),
    [
        ('{\n "code": 4711\n}', {"code": 4711}, NOTE),
        ('a "wörd"', {"code": 'a "wörd"', "n": 1}, NOTE),
        ("Here is your chart.", {"rows": 3}, NOTE + '\n{"rows":3}'),
    ],
    ids=["as JSON", "quoted", "other data"],
)
def test_structured_content_is_left_out_if_it_repeats_a_block_for_the_user(private, data, shown):
    result = result_of(for_audience(text(private), "user"), data=data, structured=True)
    assert (result.text, result.value) == (shown, NOTE if shown == NOTE else data)
