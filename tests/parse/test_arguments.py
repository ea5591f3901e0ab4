"""What models send, and what must happen: (signature, argument text, outcome).

The outcome is what the function receives, or Refused(words that the message holds).
"""

import datetime as dt
import enum
import uuid
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, Literal, TypedDict

import msgspec
import pytest

from fntools import InvalidArguments, tool


class Refused:
    def __init__(self, *words):
        self.words = words


class Colour(enum.Enum):
    RED = "red"
    GREEN = "green"


@dataclass
class Box:
    width: int
    fragile: bool = False


@dataclass
class Cat:
    lives: int = 9


@dataclass
class Dog:
    breed: str = "mixed"


class Point(msgspec.Struct):
    x: int
    y: int = 0


class Filter(TypedDict, total=False):
    owner: str


@dataclass
class Tabby:
    name: str
    lives: int = 9


@dataclass
class Pug:
    name: str
    snores: bool = True


NAMES = {
    **globals(),
    "Meta": msgspec.Meta,
    "Annotated": Annotated,
    "Any": Any,
    "Literal": Literal,
    "UUID": uuid.UUID,
}

CASES = [
    # Valid arguments arrive untouched.
    ("body: str", r'{"body": "{\"k\": 1}"}', {"body": '{"k": 1}'}),
    ("body: str | None", '{"body": "[1]"}', {"body": "[1]"}),
    ("body: str | None", '{"body": "null"}', {"body": "null"}),
    ("body: str | dict", r'{"body": "{\"k\": 1}"}', {"body": '{"k": 1}'}),
    ("body: Any", '{"body": "12"}', {"body": "12"}),
    ("code: int | str", '{"code": "0042"}', {"code": "0042"}),
    ("n: int", '{"n": 18014398509481985}', {"n": 18014398509481985}),
    ("price: Decimal", '{"price": "1.10"}', {"price": Decimal("1.10")}),
    ("cursor: str | None = 'start'", '{"cursor": null}', {"cursor": None}),
    ("note: str | None", "{}", {"note": None}),
    ("q: str = '*'", '{"q": ""}', {"q": ""}),
    ("arguments: dict, n: int = 0", '{"arguments": {"n": 1}}', {"arguments": {"n": 1}, "n": 0}),
    ("at: tuple[int, int]", '{"at": [1, 2]}', {"at": (1, 2)}),
    ("out: Path", '{"out": "a/b.txt"}', {"out": Path("a/b.txt")}),
    ("pet: Cat | Dog, n: int", '{"pet": {"breed": "pug"}, "n": 1}', {"pet": Dog("pug"), "n": 1}),
    ("day: dt.date | str", '{"day": "2031-02-03"}', {"day": dt.date(2031, 2, 3)}),
    ("day: dt.date | str", '{"day": "tomorrow"}', {"day": "tomorrow"}),
    (
        "title: str, _page: int, self_: int = 1",
        '{"title": "t", "_page": 2}',
        {"title": "t", "_page": 2, "self_": 1},
    ),
    # Text with one reading.
    ("n: int = 3", "", {"n": 3}),
    ("n: int = 3", " \n", {"n": 3}),
    ("n: int = 3", "null", {"n": 3}),
    ("n: int", '\ufeff{"n": 1}', {"n": 1}),
    ("n: int", '```json\n{"n": 1}\n```', {"n": 1}),
    ("n: int", r'"{\"n\": 1}"', {"n": 1}),
    (
        "text: str, n: int",
        '{"text": "one\ntwo,] end", "n": 3,}',
        {"text": "one\ntwo,] end", "n": 3},
    ),
    (
        "on: bool, note: str | None, src: str",
        "{'on': True, 'note': None, 'src': 'x = True'}",
        {"on": True, "note": None, "src": "x = True"},
    ),
    ("n: int", '{}{"n": 1}', {"n": 1}),
    ("n: int", '{"n": 1}{"n": 1}', {"n": 1}),
    ("town: str", '{"properties": {"town": "Oslo"}}', {"town": "Oslo"}),
    ("town: str", '{"name": "probe", "arguments": {"town": "Oslo"}}', {"town": "Oslo"}),
    # Values with one reading.
    (
        "n: int, x: float, on: bool",
        '{"n": "12", "x": "2.5", "on": "False"}',
        {"n": 12, "x": 2.5, "on": False},
    ),
    ("n: int", '{"n": 4.0}', {"n": 4}),
    ("n: int", '{"n": "18014398509481985"}', {"n": 18014398509481985}),
    ("zip: str", '{"zip": 75001}', {"zip": "75001"}),
    ("ids: list[int]", '{"ids": "[4, 5]"}', {"ids": [4, 5]}),
    ("box: Box | None, n: int", r'{"box": "{\"width\": \"1\"}", "n": 1}', {"box": Box(1), "n": 1}),
    ("limit: int = 20", '{"limit": null}', {"limit": 20}),
    ("boxes: list[Box]", '{"boxes": [{"width": 1, "fragile": null}]}', {"boxes": [Box(1)]}),
    ("c: Colour", '{"c": "Red"}', {"c": Colour.RED}),
    ("at: dt.datetime", '{"at": "2031-02-03T10:30"}', {"at": dt.datetime(2031, 2, 3, 10, 30)}),
    ("dry_run: bool = False", '{"dryRun": true}', {"dry_run": True}),
    (
        "src: str, word: str, n: int",
        r'{"src": "  ok = True\n", "word": "null", "n": "1"}',
        {"src": "  ok = True\n", "word": "null", "n": 1},
    ),
    ("price: Decimal, n: int", '{"price": 1.10, "n": "1"}', {"price": Decimal("1.10"), "n": 1}),
    # Never a guess.
    ("where: str = 'ALL'", '{"where": "id = 1', Refused("cut off")),
    ("ids: list[int]", '{"ids": [1, 2', Refused("cut off")),
    ("table: str, dry_run: bool = False", '{"table": "t"', Refused("cut off")),
    ("row: int", '{"row": 1}{"row": 2}', Refused()),
    ("n: int", '{"n": true}', Refused("n")),
    ("on: bool", '{"on": 1}', Refused("on")),
    ("n: int", '{"n": 4.5}', Refused("4.5")),
    ("n: int", '{"n": 9007199254740993.0}', Refused()),
    ("x: float", '{"x": NaN}', Refused()),
    ("x: float", '{"x": "inf"}', Refused()),
    ("n: int", '{"n": "1,000"}', Refused("1,000")),
    ("ids: list[int]", "{'ids': [1,000]}", Refused()),
    ("version: str", '{"version": 1.10}', Refused("version")),
    ("at: dt.datetime", '{"at": 20310203}', Refused()),
    ("day: dt.date", '{"day": "03/02/2031"}', Refused("day")),
    ("tags: list[str]", '{"tags": "a, b"}', Refused("tags")),
    ("name: str", '{"name": null}', Refused("name")),
    ("town: str", '{"town": {"type": "string", "description": "Oslo"}}', Refused("town")),
    ("n: int", "[2]", Refused("object")),
    ("n: int", "{'n': 1 + 1}", Refused()),
    # One message is enough to get it right.
    ("who: str", "", Refused("who")),
    ("alpha: int, beta: int", '{"alpha": "x1", "beta": "y2"}', Refused("x1", "y2")),
    (
        "days: int, dry_run: bool = False",
        '{"dry_rum": true, "days": "soon"}',
        Refused("dry_rum", "did you mean", "soon"),
    ),
    ("size: Literal['small', 'large']", '{"size": "huge"}', Refused("huge", "small", "large")),
    ("n: Annotated[int, 'How many.', Meta(ge=1)]", '{"n": 0}', Refused("n")),
    (
        "boxes: list[Box]",
        '{"boxes": [{"width": 1}, {"width": 2, "fragil": true}]}',
        Refused("boxes[1]", "did you mean"),
    ),
    ("p: Point, n: int", '{"p": {"x": 1, "z": 2}, "n": 1}', Refused("z")),
    ("f: Filter, n: int", '{"f": {"ower": "me"}, "n": 1}', Refused("ower")),
    # More that is valid.
    ("x: float", '{"x": 3}', {"x": 3.0}),
    ("x: int | float", '{"x": 3}', {"x": 3}),
    ("n: int", '{"n": "x", "n": 2}', {"n": 2}),
    ("v: Any", '{"v": null}', {"v": None}),
    ("v: Literal[1, True, 'a', None]", '{"v": true}', {"v": True}),
    ("v: list[str] | list[int]", '{"v": [1]}', {"v": [1]}),
    ("v: str | dt.date", '{"v": "2031-02-03"}', {"v": dt.date(2031, 2, 3)}),
    ("v: Any | dt.date", '{"v": [1]}', {"v": [1]}),
    ("v: dict[int, Colour]", '{"v": {"-1": "red"}}', {"v": {-1: Colour.RED}}),
    ("v: bytes", '{"v": "aGk="}', {"v": b"hi"}),
    ("v: str", r'{"v": "\ud83d\ude00"}', {"v": "😀"}),
    # More text with one reading.
    ("n: int", '```\n{"n": 1,}\n```\n', {"n": 1}),
    ("s: str", '```json\n{"s": "```"}\n```', {"s": "```"}),
    ("n: int", '{"n": 1} {}', {"n": 1}),
    ("v: list[list[int]]", '{"v": [[1,],\n],}', {"v": [[1]]}),
    ("s: str", r"""{'s': 'it\'s "\x41\U0001f600"'}""", {"s": 'it\'s "A😀"'}),
    ("s: str", """{'s': "None, ]"}""", {"s": "None, ]"}),
    ("n: int", r'{"arguments": "{\"n\": 1}"}', {"n": 1}),
    ("n: int", '{"parameters": {"n": "1"}}', {"n": 1}),
    # More values with one reading.
    ("n: int", '{"n": "4.0"}', {"n": 4}),
    ("n: int", '{"n": 1e3}', {"n": 1000}),
    ("v: int | float", '{"v": "7"}', {"v": 7}),
    ("v: int | bool", '{"v": "TRUE"}', {"v": True}),
    ("v: Literal[1, 2]", '{"v": "2"}', {"v": 2}),
    ("v: Literal['1', '2']", '{"v": 2}', {"v": "2"}),
    ("v: dict[str, list[Box]]", '{"v": {"a": [{"WIDTH": 2.0}]}}', {"v": {"a": [Box(2)]}}),
    ("v: dict[Colour, int]", '{"v": {"Red": 1}}', {"v": {Colour.RED: 1}}),
    ("v: tuple[int, str]", '{"v": ["1", 2]}', {"v": (1, "2")}),
    ("v: list[str]", """{"v": "['a']"}""", {"v": ["a"]}),
    ("at: dt.datetime", '{"at": "2031-02-03"}', {"at": dt.datetime(2031, 2, 3)}),
    (
        "at: dt.datetime",
        '{"at": "2031-02-03 10:30Z"}',
        {"at": dt.datetime(2031, 2, 3, 10, 30, tzinfo=dt.UTC)},
    ),
    ("at: dt.time", '{"at": "10:30"}', {"at": dt.time(10, 30)}),
    ("v: dt.timedelta", '{"v": "P2W"}', {"v": dt.timedelta(14)}),
    ("v: Any, n: int", '{"v": 1e0, "n": "1"}', {"v": 1.0, "n": 1}),
    ("pet: Cat | Dog, n: int", '{"pet": {"lives": "3"}, "n": 1}', {"pet": Cat(3), "n": 1}),
    ("pets: list[Tabby | Pug]", '{"pets": [{"name": "a", "snores": null}]}', {"pets": [Pug("a")]}),
    # More that would be a guess.
    ("n: int", '{"n": 1}{"n"', Refused("cut off")),
    ("n: int", '```json\n{"n": 1', Refused("cut off")),
    ("n: int", '```json\n{"n": 1}\n``` and so on', Refused("fence")),
    ("n: int", r'"{\"n\": 1"', Refused("cut off")),
    ("s: str", "{'s': 'ab", Refused("cut off")),
    ("on: bool", '{"on": tru', Refused("cut off")),
    ("n: int", '{"n": 1} thanks', Refused("not a valid JSON")),
    ("n: int", '{"n": 1}{"n": true}', Refused("several")),
    ("v: list[int]", '{"v": [,]}', Refused()),
    ("v: list[int]", '{"v": "[1, 2"}', Refused("v")),
    ("v: list[int]", '{"v": 1}', Refused("v")),
    ("s: str", "{'s': 'a' 'b'}", Refused()),
    ("s: str", r'{"s": "C:\dir"}', Refused("escape")),
    ("s: str", '{"s": true}', Refused("s")),
    ("s: str", r'{"s": "bin\x64"}', Refused("escape")),
    ("x: float", '{"x": "9007199254740993"}', Refused("x")),
    ("v: list[int] | list[str]", '{"v": [1, "2"]}', Refused("several")),
    ("s: str", r'{"s": "\ud800"}', Refused("surrogate")),
    ("n: int", '{"n": 4.0000000000000000001}', Refused("n")),
    ("n: int", '{"n": 1e-99999999999999999999}', Refused("n")),
    ("n: int", '{"n": "0042"}', Refused("n")),
    ("n: int", '{"n": ' + "9" * 5000 + "}", Refused("digits")),
    ("on: bool", '{"on": "yes"}', Refused("on")),
    ("v: Any", '{"v": [1e999]}', Refused("finite")),
    ("v: Decimal", '{"v": "NaN"}', Refused("decimal")),
    ("v: Decimal", '{"v": "1e999999999"}', Refused("v")),
    ("v: set[int]", '{"v": [1, 1]}', Refused("repeat")),
    ("v: Path", '{"v": ""}', Refused("empty")),
    ("v: dt.timedelta", '{"v": 5}', Refused("duration")),
    ("v: UUID", '{"v": "abc"}', Refused("UUID")),
    ("v: dt.date", '{"v": "2031-02-03T10:30:00"}', Refused("v")),
    ("v: Literal['ab', 'AB']", '{"v": "Ab"}', Refused("Ab")),
    ("v: Literal['small']", '{"v": "smal"}', Refused('did you mean "small"')),
    ("v: Literal['TRUE'] | bool", '{"v": "true"}', Refused("v")),
    ("v: dict[int, int]", '{"v": {"01": 1}}', Refused("keys must fit")),
    ("v: dict[float, int]", '{"v": {"1": 1, "1.0": 2}}', Refused("same")),
    ("v: tuple[int, int]", '{"v": [1, 2, 3]}', Refused("at most 2")),
    ("dry_run: bool = False", '{"dryRun": true, "dry-run": false}', Refused("dryRun", "dry-run")),
    ("dry_run: bool = False", '{"dryRun": true, "dry_run": false}', Refused("dryRun")),
    ("n: int = 0", '{"m": null}', Refused("unknown key")),
    ("n: int", '{"name": "other", "arguments": {"n": 1}}', Refused("arguments")),
    (
        "name: str = '', n: int = 0",
        '{"name": "probe", "arguments": {"n": 1}}',
        Refused("arguments"),
    ),
    ("n: int = 0", '{"arguments": 5}', Refused("arguments")),
    ("", '{"n": 1}', Refused("none is allowed")),
]


@pytest.mark.parametrize(("signature", "text", "outcome"), CASES, ids=lambda part: str(part)[:40])
def test_the_function_runs_only_on_what_was_meant(signature, text, outcome):
    seen = []
    scope = {**NAMES, "seen": seen}
    exec(f"def probe({signature}): seen.append(dict(locals()))", scope)
    result = tool(scope["probe"]).call(text)
    if isinstance(outcome, dict):
        assert not result.is_error, result.text
        # repr tells 1 from 1.0 and True, and Decimal("1.1") from Decimal("1.10").
        assert repr(sorted(seen[0].items())) == repr(sorted(outcome.items()))
    else:
        assert not seen
        assert isinstance(result.error, InvalidArguments)
        before_the_schema = result.text.partition("Its schema")[0].lower()
        assert all(word.lower() in before_the_schema for word in outcome.words), result.text


def test_the_text_null_is_null_only_where_no_string_fits():
    @tool
    def page(
        ids: list[int | None], limit: int | None = 10, size: int = 5, after: str | None = None
    ):
        return [ids, limit, size, after]

    sent = {"ids": ["null"], "limit": "null", "size": "NULL", "after": "null"}
    result = page.call(sent)
    assert (result.value, len(result.repairs)) == ([[None], None, 5, "null"], 3)
    assert len(page.replace(repair=False).call(sent).error.problems) == 3
