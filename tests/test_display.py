import html.parser
from typing import Annotated, Literal

import msgspec
import nbclient
import nbformat

from fntools import Agent, FunctionTool, Image, Run, ToolCall, ToolRegistry, ToolResult, Turn, tool
from fntools.testing import ScriptedModel
from tests.support import PNG, ROOT

EVIL = "<script>\"'&$x$</script>"


class Page(html.parser.HTMLParser):
    def __init__(self, shown):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(shown._repr_html_())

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
    ToolRegistry([plot, plot.replace()])
"""
    notebook.cells += map(nbformat.v4.new_code_cell, [*cells[1:], twice_in_one_cell])
    nbclient.NotebookClient(notebook, timeout=120).execute()
    shown = [
        out["data"]["text/html"]
        for cell in notebook.cells
        for out in cell.get("outputs", ())
        if "data" in out
    ]
    assert shown[:5] == shown[5:]
    for page, words in zip(
        shown, ["timeout=5", "repaired", "did you mean", "plot", "<img"], strict=False
    ):
        assert words in page
