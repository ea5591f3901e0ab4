"""A result costs about what its kept text costs. Many of these could not finish otherwise."""

import collections
import json
import re
import threading
import types
from dataclasses import dataclass
from typing import Any

import anyio
import msgspec
import numpy as np
import pandas as pd
import pydantic
import pytest

from fntools import Image, tool
from fntools._stringify.excerpts import cap
from fntools._stringify.result import Stringifier
from tests.stringify.support import result_of
from tests.support import PNG


@dataclass(eq=False, repr=False)
class Node:
    name: str
    links: list


class StructNode(msgspec.Struct):
    name: str
    links: list


class ModelNode(pydantic.BaseModel):
    name: str
    links: list[Any]

    def __repr__(self):
        return self.name


records = pytest.mark.parametrize("record", [Node, StructNode, ModelNode, dict])


def link(node, others):
    (node["links"] if isinstance(node, dict) else node.links).extend(others)


def text_of(value, **options):
    """Return only the text, since pytest would try to print a result's value."""
    return result_of(value, **options).text


@records
@pytest.mark.parametrize("max_output", [50_000, None])
def test_forty_mutual_friends_are_each_written(record, max_output):
    people = [record(name=f"p{n}", links=[]) for n in range(40)]
    for person in people:
        link(person, [other for other in people if other is not person])
    text = text_of(people[0], max_output=max_output)
    assert text.startswith('{"name":"p0","links":[{"name":"p1","links":["…",{"name":"p2"')
    if max_output is None:
        assert len(set(re.findall(r"p\d+", text))) == 40
        assert json.loads(text)["name"] == "p0"


def test_a_small_cycle_is_cut_only_where_it_closes():
    a, b = ["a"], ["b"]
    a.append(b)
    b.append(a)
    assert text_of([a, b]) == '[["a",["b","…"]],["b",["a","…"]]]'


@records
def test_rows_that_link_to_their_parent_are_written(record):
    parent = record(name="parent", links=[])
    children = [record(name=f"c{n}", links=[parent]) for n in range(2000)]
    link(parent, children)
    text = text_of(children)
    assert text.startswith('[{"name":"c0","links":[{"name":"parent"')
    assert text.endswith('{"name":"c1999","links":["…"]}]')


@records
@pytest.mark.parametrize("max_output", [1000, None])
def test_sharing_does_not_double_the_cost_with_each_level(record, max_output):
    node = record(name="leaf", links=[])
    for _ in range(45):
        node = record(name="n", links=[node, node])
    text = text_of(node, max_output=max_output)
    assert text.startswith('{"name":"n","links":[{"name":"n"')
    assert len(text) <= (max_output or 50_000_000)


class Branch(pydantic.BaseModel):
    links: list["Branch"]

    def __repr__(self):
        return "Branch"


class SecretBranch(Branch):
    secret: str = "s3cret"


class Forest(pydantic.RootModel):
    root: list[Any]


DOUBLINGS = {
    "a model that has a subclass": lambda node: Branch.model_construct(links=[node, node]),
    "its subclass": lambda node: SecretBranch.model_construct(links=[node, node]),
    "root model": lambda node: Forest([node, node]),
    "lists": lambda node: [node, node],
    "namespace": lambda node: types.SimpleNamespace(a=node, b=node),
    "UserList": lambda node: collections.UserList([node, node]),
}


@pytest.mark.parametrize("double", DOUBLINGS.values(), ids=DOUBLINGS)
def test_sharing_inside_a_model_does_not_double_the_cost_with_each_level(double):
    node = Branch(links=[])
    for _ in range(40):
        node = double(node)
    text = text_of(Branch.model_construct(links=[node]))
    assert (text.startswith('{"links":['), "s3cret" in text) == (True, False)


@dataclass(eq=False)
class Printed:
    links: object = None


@pytest.mark.parametrize(
    ("make", "hold"),
    [(types.SimpleNamespace, list), (Printed, collections.UserList), (Printed, dict.fromkeys)],
    ids=["namespace", "UserList", "keys"],
)
@pytest.mark.parametrize("max_output", [50_000, None])
def test_mutual_friends_are_not_written_by_str(make, hold, max_output):
    people = [make() for _ in range(30)]
    for person in people:
        person.links = hold(other for other in people if other is not person)
    text = text_of(people[0], max_output=max_output)
    assert (text.startswith('{"links":'), len(text) < 1_000_000) == (True, True)


def test_the_cut_of_a_shared_value_is_counted_exactly():
    value, length = [0], 3
    for _ in range(20):
        value, length = [value, value], 2 * length + 3
    head, cut, tail = re.split(r"\n\[… (\d+) characters cut …]\n", text_of(value))
    assert len(head) + int(cut) + len(tail) == length


@pytest.mark.parametrize(("length", "kept"), [(120, 120), (500, 116)])
def test_a_long_first_line_is_not_dropped(length, kept):
    text = text_of("x" * length + "\nrow of a table" * 100, max_output=200)
    head, _note, *tail = text.split("\n")
    assert len(head) == kept
    assert set(tail) == {"row of a table"}
    assert len(text) <= 200


def test_one_long_list_used_many_times_is_not_expanded():
    assert text_of([[0] * 100_000] * 100_000).endswith("0,0]]")


def test_one_long_list_in_many_cells_is_not_expanded():
    assert text_of(pd.DataFrame({"a": [[0] * 90_000] * 9000})).startswith("9000 rows")


def test_a_chain_deeper_than_the_stack_is_cut():
    value = []
    for _ in range(2000):
        value = [value]
    assert text_of(value) == "[" * 100 + '"…"' + "]" * 100


COUNT = 100_000
NUMBERS = np.arange(COUNT) + 10**9
LARGE = {
    "table": lambda: pd.DataFrame({"a": NUMBERS, "b": "text"}),
    "table with labels": lambda: pd.DataFrame({"a": NUMBERS}, index=NUMBERS),
    "wide table": lambda: pd.DataFrame(NUMBERS.reshape(2, -1), ["a", "b"], NUMBERS[:50_000]),
    "wide table with gaps": lambda: pd.DataFrame([[np.nan, 1.5] * 6000] * 2),
    "many tables": lambda: [pd.DataFrame({"a": part}) for part in NUMBERS.reshape(20, -1)],
    "nested table": lambda: {"table": pd.DataFrame({"a": NUMBERS}), "last": 1},
    "table beside a picture": lambda: ["Sales", pd.DataFrame({"a": NUMBERS}), Image(PNG)],
    "array": lambda: NUMBERS,
    "matrix": lambda: NUMBERS.reshape(5, -1),
    "series": lambda: pd.Series(NUMBERS),
    "series with labels": lambda: pd.Series(NUMBERS, index=NUMBERS),
    "records": lambda: [Node(str(n), []) for n in NUMBERS[:40_000]],
    "dict of records": lambda: {str(n): Node("x", []) for n in NUMBERS[:40_000]},
}


@pytest.mark.parametrize("make", LARGE.values(), ids=LARGE)
def test_a_large_value_keeps_the_head_and_tail_of_its_whole_text(make):
    whole, text = text_of(make(), max_output=None), text_of(make(), max_output=2000)
    head, cut, tail = re.split(r"\n\[… (?:about )?(\d+) characters cut …]\n", text)
    assert (whole.startswith(head), whole.endswith(tail), len(text) <= 2000) == (True, True, True)
    assert len(head) + int(cut) + len(tail) == pytest.approx(len(whole), rel=0.02)


def test_an_uncapped_value_is_whole():
    assert json.loads(text_of(NUMBERS.reshape(5, -1), max_output=None))[4][-1] == NUMBERS[-1]
    assert json.loads(text_of(pd.Series(NUMBERS), max_output=None)) == NUMBERS.tolist()


KEY = f"sk-{'7' * 40}"
HOLDING_KEYS = {
    "one long string": lambda: [Node(f"{KEY} " * 50_000, [])] * 2 + [pd.Series([1])],
    "table": lambda: pd.DataFrame({"a": [KEY] * 50_000}),
    "nested table": lambda: {"rows": pd.DataFrame({"a": [KEY] * 50_000})},
    "array": lambda: np.full((3, 50_000), KEY),
    "records": lambda: [Node(KEY, []) for _ in range(50_000)],
    "long key": lambda: {(Private(f"{KEY} " * 100),): 1, "rest": "x" * 5000},
}


@dataclass(frozen=True)
class Private:
    text: str
    _token: str = ""


@pytest.mark.parametrize("make", HOLDING_KEYS.values(), ids=HOLDING_KEYS)
def test_a_text_that_is_cut_later_has_whole_strings_and_ends_up_the_same(make):
    uncut = Stringifier("f", None, 2000, False, cuts=False).to_result(make(), None, ()).text
    assert "77" not in uncut.replace(KEY, "")
    assert cap(uncut, 2000) == text_of(make(), max_output=2000)


def test_skipped_rows_leave_a_note_until_the_text_is_cut():
    stringifier = Stringifier("f", None, 2000, False, cuts=False)
    text = stringifier.to_result(pd.DataFrame({"a": NUMBERS}), None, ()).text
    assert re.search(r"\n\d{10}\n\[… about \d+ characters cut …]\n\d{10}\n", text)
    assert len(text) < 10_000


class Cell:
    """Notes the thread of each time that it is formatted."""

    def __init__(self):
        self.threads = []

    def __str__(self):
        self.threads.append(threading.get_ident())
        return "a cell of text" * 3


def table_of(cell, *shape):
    return pd.DataFrame(np.full(shape, cell))


@pytest.mark.parametrize(
    ("tables", "shape"), [(1, (300_000, 1)), (1, (300, 1000)), (40, (9000, 1))]
)
def test_the_middle_of_large_tables_is_not_formatted(tables, shape):
    cell = Cell()
    text = text_of([table_of(cell, *shape) for _ in range(tables)])
    assert text.startswith(f'["{shape[0]} rows')
    assert len(cell.threads) < 20_000


@pytest.mark.parametrize(
    ("index", "text"),
    [([0, 1, 2], "a\n7\n7\n7"), ([0, 0, 2], ",a\n0,7\n0,7\n2,7"), ([0, 5, 2], ",a\n0,7\n5,7\n2,7")],
)
def test_an_integer_index_is_left_out_only_if_it_counts_the_rows(index, text):
    assert text_of(pd.DataFrame({"a": 7}, index=index)) == f"3 rows\n{text}"


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize(
    ("changes", "is_on_loop"),
    [
        ({}, False),
        ({"max_output": None, "timeout": 60}, False),
        ({"executor": "inline"}, True),
        ({"stringify": lambda value: value}, True),
    ],
)
def test_a_large_table_is_written_off_the_event_loop(is_async, changes, is_on_loop):
    def load():
        return {"table": table_of(cell, 20_000, 1)}

    async def fetch():
        return load()

    cell = Cell()
    anyio.run(tool(fetch if is_async else load).replace(**changes).acall)
    assert {thread == threading.get_ident() for thread in cell.threads} == {is_on_loop}
