"""A result costs about what its kept text costs. Many of these could not finish otherwise."""

import json
import re
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np
import pandas as pd
import pydantic
import pytest

from fntools import Image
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


def test_the_cut_of_a_shared_value_is_counted_exactly():
    value, length = [0], 3
    for _ in range(40):
        value, length = [value, value], 2 * length + 3
    head, cut, tail = re.split(r"\n\[… (\d+) characters cut …]\n", text_of(value))
    assert len(head) + int(cut) + len(tail) == length


def test_one_long_list_used_many_times_is_not_expanded():
    assert text_of([[0] * 100_000] * 100_000).endswith("0,0]]")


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


def test_the_middle_of_a_large_table_is_not_formatted():
    formatted = []

    class Cell:
        def __str__(self):
            formatted.append(1)
            return "a cell of text"

    text = text_of(pd.DataFrame({"a": [Cell()] * 300_000}))
    assert text.startswith("300000 rows\na\na cell of text\n")
    assert len(formatted) < 10_000
