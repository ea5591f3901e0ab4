import html.parser
import re
from typing import Annotated, Literal

import msgspec
import nbclient
import nbformat
import pytest

from fntools import (
    Agent,
    FunctionTool,
    Hidden,
    Image,
    Run,
    ToolCall,
    ToolError,
    ToolRegistry,
    ToolResult,
    Turn,
    tool,
)
from fntools.testing import ScriptedModel
from tests.providers import streams
from tests.support import PNG, ROOT

EVIL = "<script>\"'&$x$</script>"


class Page(html.parser.HTMLParser):
    def __init__(self, shown):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(shown if isinstance(shown, str) else shown._repr_html_())

    def handle_starttag(self, tag, attributes):
        self.tags |= {tag, *dict(attributes)}

    def handle_data(self, data):
        self.text += data


class Node(msgspec.Struct):
    next: "Node | None" = None


@tool(cacheable=True, timeout=5, requires_confirmation=bool)
def search(
    query: Annotated[str, "Words.", msgspec.Meta(min_length=1)],
    at: tuple[int, str],
    node: Node,
    kinds: list[Literal["a", "b"]] = (),
):
    """Search."""


def test_a_tool_shows_its_parameters_and_policies():
    text = Page(search).text
    for words in (
        "Search.",
        "Words. minLength: 1",
        "[integer, string]",
        'list["a" | "b"]',
        "required",
        "timeout=5",
        "cacheable",
    ):
        assert words in text


def test_everything_is_escaped():
    schema = {
        "properties": {
            EVIL: {"description": EVIL, "default": EVIL, "enum": [EVIL], "pattern": EVIL},
            "b": True,
        }
    }
    made = FunctionTool.new(EVIL, EVIL, schema, dict, category=EVIL)
    result = ToolResult(EVIL, name=EVIL, repairs=(EVIL,), images=(Image(PNG, '" onerror="x'),))
    for shown in (made, ToolRegistry([made]), result, Run(EVIL, [], [result], EVIL)):
        page = Page(shown)
        assert EVIL in page.text
        assert not page.tags & {"script", "onerror"}


def audit(call, context):
    yield call


def test_requests_hooks_and_unadvertised_tools_are_escaped():
    def hook(call, context):
        yield call

    hook.__name__ = EVIL
    guarded = FunctionTool.new(EVIL, EVIL, {"type": "object"}, dict, requires_confirmation=True)
    run = Agent(ScriptedModel([ToolCall(EVIL, {EVIL: EVIL})]), tools=[guarded]).run("", pause=True)
    crowd = [search.replace(name=f"t{number}") for number in range(30)]
    for shown in (
        run,
        run.pending,
        ToolRegistry([search]).around(hook),
        ToolRegistry(crowd).around(hook),
        ToolRegistry([guarded]).searchable(),
        ToolRegistry([*crowd, guarded]).searchable(),
    ):
        page = Page(shown)
        assert EVIL in page.text
        assert "script" not in page.tags


@tool(requires_confirmation=True)
def send(text: str, token: Hidden[str], urgent: bool = False): ...


def paused_turn(text):
    response = streams.response("openai", [("send", {"text": text}, "c1")], "Shall I?")
    tools = ToolRegistry([send], context={"token": "hunter2"})
    return tools.respond(response, "openai", pause=True)


def test_a_paused_turn_shows_its_requests_and_usage_but_no_hidden_value():
    text = Page(paused_turn("Hi")).text
    for words in (
        "0 call(s) before the pause stopped: approval",
        "30 input tokens 7 output tokens 20 cached tokens",
        "Shall I?",
        "send awaits approval",
        'text"Hi"urgentfalse',
    ):
        assert words in text
    assert "hunter2" not in text


def test_a_request_shows_long_arguments_whole_with_invisible_characters_escaped():
    pending = paused_turn("x" * 9000 + "  \u202e\x1b end").pending
    assert "x" * 9000 + "  \\u202e\\u001b end" in Page(pending).text
    assert "white-space:pre-wrap;overflow-wrap:anywhere" in pending._repr_html_()


def sql(query: str, limit: int = 1):
    if query == "wrong":
        raise LookupError("no such table")
    return query * limit


def run_of(*calls, prompt="Count them.", **options):
    model = ScriptedModel([["Let me look.", *calls], "There are none."])
    return Agent(model, tools=[tool(sql, **options)]).run(prompt)


def test_a_run_shows_its_prompt_and_each_turn_and_call_in_order():
    run = run_of(ToolCall("sql", {"query": "ab", "limit": "2"}), prompt=["Count.", Image(PNG)])
    call = (
        r'Let me look.sql ok [\d.]+ m?sarguments{"query": "ab", "limit": "2"}'
        'repairedlimit: read "2" as 2resultabab'
    )
    assert re.search(f"PromptCount.Turn 1{call}Turn 2There are none.$", Page(run).text)
    assert re.search(f"{call}$", Page(run.turns[0]).text)
    assert "img" in Page(run).tags
    assert "details" not in Page(run).tags


def test_only_the_html_of_a_run_or_a_turn_shows_a_failures_cause():
    run = run_of(ToolCall("sql", {"query": "wrong"}))
    for shown in (run, run.turns[0]):
        assert "causeLookupError: no such tablenot sent to the model" in Page(shown).text
    for text in (run.transcript(), repr(run), str(run.messages), Page(run.results[0]).text):
        assert "no such table" not in text


def test_a_cause_that_the_model_was_told_is_not_marked_as_unsent():
    text = Page(run_of(ToolCall("sql", {"query": "wrong"}), on_error="report")).text
    assert text.count("no such table") == 1
    assert "not sent" not in text


@pytest.mark.parametrize("long", ["word " * 50_000, "line\n" * 40], ids=["wide", "tall"])
def test_long_texts_are_folded_and_whole(long):
    run = run_of(ToolCall("sql", {"query": long}), prompt=long, max_output=None)
    folds = re.findall("<details>.*?</details>", run._repr_html_(), re.DOTALL)
    assert sum(long in fold for fold in folds) == Page(run).text.count(long) >= 2
    assert f"({len(long):,} characters)" in folds[0]


@pytest.mark.parametrize("text", [EVIL, EVIL * 100])
def test_all_the_texts_of_a_run_are_escaped(text):
    error = ToolError("")
    error.__cause__ = ValueError(f"{text}\x1b\ud800")
    result = ToolResult(text, name=text, repairs=(text,), error=error)
    turn = Turn([], [result], text, True, text, calls=[ToolCall(f"{text}!", text)])
    prompt = [text, Image(b"", '" onerror="x')]
    run = Run(text, [], [result], text, turns=[turn], prompt=prompt)
    for shown in (run, turn):
        page = Page(shown)
        assert f"ValueError: {text}\\x1b\\ud800" in page.text
        assert not page.tags & {"script", "onerror"}
        assert "$" not in shown._repr_html_().replace("<span>$</span>", "")


def test_a_run_without_usage_shows_no_counts():
    assert "tokens" not in Page(Agent(ScriptedModel("Hi")).run("Go.")).text


def test_a_hook_of_all_tools_shows_once_and_one_of_some_shows_beside_them():
    hooked = ToolRegistry([search, send]).around(audit)
    assert Page(hooked).text.count("around=audit") == 1
    title, table = Page(ToolRegistry([hooked, tool(lambda: 0, name="bare")])).text.split("Param")
    assert (title.count("around=audit"), table.count("around=audit")) == (0, 2)


@pytest.fixture(scope="module")
def catalogue():
    plain = tool(lambda city: 0, name="plain", description="Look it up.")
    return ToolRegistry([plain.replace(name=f"tool_{number}") for number in range(2000)])


def test_a_large_searchable_registry_shows_what_is_advertised_and_folds_the_rest(catalogue):
    shown = catalogue.searchable(keep=["tool_1999"])._repr_html_()
    advertised, folded = (Page(part).text for part in shown.split("<details>"))
    for words in ("3 tool(s) 1,999 more to search", "search_tools", "call_tool", "tool_1999"):
        assert words in advertised
    assert "tool_0" in folded and "tool_0" not in advertised
    assert 'And 1,974 more, which .search("…") finds: tool_25, tool_26' in folded
    assert len(shown) < 30_000


def test_a_large_plain_registry_shows_its_first_tools_and_counts_the_rest(catalogue):
    text = Page(catalogue).text
    assert "2,000 tool(s)" in text and "And 1,900 more" in text
    assert len(catalogue._repr_html_()) < 100_000


def test_plain_reprs_are_short_and_useful():
    run = Agent(ScriptedModel([ToolCall("search"), "x" * 999]), tools=[search]).run("Go.")
    assert repr(search) == (
        "<FunctionTool search(query: string, at: [integer, string], node: Node, "
        'kinds?: list["a" | "b"]) '
        "requires_confirmation cacheable timeout=5>"
    )
    assert repr(ToolRegistry([search])) == "<ToolRegistry of 1: search>"
    assert repr(ToolResult("3", 3, "add", repairs=("x",))) == "<ToolResult 'add': '3' repairs=1>"
    assert (
        repr(Turn([], [], "Hi", True, "length"))
        == "<Turn 'Hi' results=0 done=True stopped='length'>"
    )
    assert "InvalidArguments" in repr(run.results[0])
    assert max(len(repr(run)), len(repr(run.results[0]))) < 200


def test_the_notebook_runs_on_a_real_kernel_and_its_cells_run_again():
    notebook = nbformat.read(ROOT / "examples/notebook.ipynb", 4)
    cells = [cell.source for cell in notebook.cells if cell.cell_type == "code"]
    twice_in_one_cell = """
import pytest
with pytest.raises(Exception, match="already"):
    ToolRegistry([forecast, forecast.replace()])
"""
    notebook.cells += map(nbformat.v4.new_code_cell, [*cells[1:], twice_in_one_cell])
    nbclient.NotebookClient(notebook, timeout=120).execute()
    shown = [
        re.sub(r">[\d.]+ m?s<", ">a while<", out["data"]["text/html"])
        for cell in notebook.cells
        for out in cell.get("outputs", ())
        if "data" in out
    ]
    expected = [
        ["local_time", "Get data."],
        ["3 findings in 2 tools", "untyped", "stale-doc", "unused-ttl"],
        ["No findings in 2 tools"],
        ["repaired"],
        ["2 of 5 right", "no call", "wrong tool"],
        ["4 of 5 right", "days: wanted 5, got nothing."],
        ["I found this: [4,5,6]"],
    ]
    first, again = shown[: len(expected)], shown[len(expected) :]
    assert first == again
    for page, phrases in zip(first, expected, strict=True):
        assert [each for each in phrases if each not in Page(page).text] == []
