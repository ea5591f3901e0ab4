from typing import Annotated

import pytest

from fntools import Hidden, tool
from tests.support import python

SUMMARY = "Find things.\n\nIn depth: all of them.\n\n"
GOOGLE = """Find things.

    In depth: all of them.

    Args:
        query (str): Words to
            look for.

        limit: How many.

    Returns:
        The things.

    Warning:
        Slow.
    """
NUMPY = """Find things.

    In depth: all of them.

    Parameters
    ----------
    query : str
        Words to
        look for.
    limit : int, optional
        How many.

    Returns
    -------
    list
        The things.
    """
SPHINX = """Find things.

    In depth: all of them.

    :param str query: Words to
        look for.
    :param limit: How many.
    :type limit: int
    :returns: The things.
    """
BARE = """Args:
        query: Words to
            look for.
        limit: How many.
    """


def documented(docstring):
    def find(query: str, limit: int = 1): ...

    find.__doc__ = docstring
    return tool(find)


@pytest.mark.parametrize(
    ("docstring", "description"),
    [
        (GOOGLE, f"{SUMMARY}Returns:\n    The things.\n\nWarning:\n    Slow."),
        (NUMPY, f"{SUMMARY}Returns\n-------\nlist\n    The things."),
        (SPHINX, f"{SUMMARY}:returns: The things."),
        (BARE, ""),
    ],
)
def test_each_docstring_style_gives_the_same_descriptions(docstring, description):
    made = documented(docstring)
    assert made.description == description
    assert [each["description"] for each in made.parameters["properties"].values()] == [
        "Words to look for.",
        "How many.",
    ]


def test_a_section_that_cannot_be_read_stays_in_the_description():
    assert "whatever you like" in documented("Find.\n\nArgs:\n    whatever you like").description


def test_text_in_annotated_overrides_the_docstring():
    def f(a: Annotated[int, "Near."], b: Annotated[int, "Near."] | None):
        """F.

        Args:
            a: Far.
            b: Far.
        """

    assert [each["description"] for each in tool(f).parameters["properties"].values()] == [
        "Near."
    ] * 2


def test_prose_around_the_sections_stays_in_the_description():
    assert documented("Returns: the things.").description == "Returns: the things."
    assert (
        documented(
            "F.\n\nParameters\n----------\nquery : str\n    Q.\n\nNever on Sundays."
        ).description
        == "F.\n\nNever on Sundays."
    )
    assert (
        documented("F.\n\nArgs:\n    - query: Q.").parameters["properties"]["query"]["description"]
        == "Q."
    )


@pytest.mark.parametrize(
    "section",
    [
        "Args:\n    x: Steps to the right, which\n    may be negative.\n    y: Steps up.",
        "Args:\n    x: Steps to the right, which\nmay be negative.\n    y: Steps up.",
        "Args:\n  x (T) : Steps to the right, which may be negative.\n  y (:obj:`int`): Steps up.",
        ":param x: Steps to the right, which\nmay be\nnegative.\n:param y: Steps\nup.",
        ":param x: Steps to the right, which may be negative.\n:param :class:`int` y: Steps up.",
    ],
)
def test_one_odd_line_does_not_lose_a_description(section):
    def move(x: int, y: int): ...

    move.__doc__ = f"Move.\n\n{section}"
    made = tool(move)
    described = [each["description"] for each in made.parameters["properties"].values()]
    assert described == ["Steps to the right, which may be negative.", "Steps up."]
    assert made.description == "Move."


@pytest.mark.parametrize(
    "docstring",
    [
        ":returns: the data\n  folder\n:rtype: str",
        "Returns\n-------\nthe data folder",
        "Args:\n    user: Whose.\n\nReturns:\n    the data folder\nRaises:\n    OSError: Never.",
    ],
)
def test_a_docstring_that_only_says_what_is_returned_is_the_description(docstring):
    def home(user: str): ...

    home.__doc__ = docstring
    assert tool(home).description == "Returns the data folder"


@pytest.mark.parametrize(
    "section",
    [
        "Args:\n    x: Right, which\nmay be: negative.\n    y: Up.",
        "Args:\n    x: Right, which\nmay be\nnegative.\n    y: Up.",
        "Args:\n    All are in steps.\n    x: Right.\n    y: Up.",
        "Parameters:\n-----------\nx : int\n    Right.\ny : int\n    Up.",
    ],
    ids=["a colon", "two lines", "prose first", "a colon and an underline"],
)
def test_one_flaw_in_a_section_does_not_spoil_the_other_entries(section):
    def move(x: int, y: int): ...

    move.__doc__ = f"Move.\n\n{section}"
    assert tool(move).parameters["properties"]["y"]["description"] == "Up."


@pytest.mark.parametrize(
    "section",
    [
        ":param int | None x: Right.",
        ":param dict[str, int] x: Right.",
        ":param :py:class:`int` x: Right.",
        "Args:\n    x (Union[int,\n        str]): Right.",
        "Args:\n    x\n        (int): Right.",
        "Parameters\n----------\nw, x : {'a: b', 1}, optional\n    Right.",
    ],
    ids=["a union", "a comma", "a role", "wrapped", "on the next line", "a colon"],
)
def test_the_type_of_an_entry_is_passed_over(section):
    def move(x: int): ...

    move.__doc__ = f"Move.\n\n{section}"
    made = tool(move)
    assert made.parameters["properties"]["x"]["description"] == "Right."
    assert made.description == "Move."


@pytest.mark.parametrize(
    "section",
    [
        "Returns:\n    The length in miles, or -1 over land.",
        "Yields\n------\nstr\n    One line at a time.",
        ":returns: The length.\n:rtype: float",
        'Examples:\n    find("tea") gives teas.',
        "Example: 'tea AND green'",
        "Examples\n--------\nSend two words for a phrase.",
        "Exceptions: holidays are not counted.",
        "Exceptions:\n    Holidays.",
        "Raises: the price, by a tenth.",
        "References: each hit has a list of them.",
        "Fields:\n    title: The hit's title.\n    url: Its address.",
        "Fields:\n- title: The hit's title.",
        "Parameters: none are needed.",
        "Raises:\n\nNothing, ever.",
    ],
)
def test_what_tells_the_model_something_stays_in_the_description(section):
    assert documented(f"Find.\n\n{section}").description == f"Find.\n\n{section}"


@pytest.mark.parametrize(
    "section",
    [
        "Raises:\n    KeyError: For an unknown word.\n\n    OSError: Rarely.",
        "Raises:\nKeyError: For an unknown word.",
        "Raises:\n- KeyError: For an unknown word.",
        "Raises: KeyError if the word\n    is unknown.",
        "Raises\n------\nKeyError\n    For an unknown word.\n\nOSError\n    Rarely.",
        ":raises KeyError: For an unknown\n    word.",
        "See Also:\n    search",
        "See Also\n--------\nsearch : Looks further.\n\nfetch : Gets one.",
        "References:\n    The manual.",
        "Example:\n    With tea:\n\n    >>> find('tea')\n    3",
        "Examples:\n\n>>> find('tea')\n3\n\n>>> find('')\n0",
    ],
)
def test_what_is_for_programmers_goes_and_the_prose_after_it_stays(section):
    assert documented(f"Find.\n\n{section}\n\nIt is slow.").description == "Find.\n\nIt is slow."


@pytest.mark.parametrize("gap", ["\n", "\n\n"])
@pytest.mark.parametrize("remark", ["IMPORTANT: never call twice.", "Tip: be brief."])
def test_a_remark_among_the_entries_stays(gap, remark):
    made = documented(f"Find.\n\nArgs:\n    query: Words.{gap}    {remark}")
    assert made.description == f"Find.\n\n{remark}"
    assert made.parameters["properties"]["query"]["description"] == "Words."


@pytest.mark.parametrize(
    ("entry", "description"),
    [
        ("query: The words.", "The words."),
        ("query : Words.", "Words."),
        ("query (str): the words\n    to find", "the words to find"),
        ("query: list of str\n    Words.", "Words."),
        ("query: str, optional", None),
    ],
)
def test_a_numpy_entry_may_have_its_text_in_place_of_its_type(entry, description):
    made = documented(f"Find.\n\nParameters\n----------\n{entry}")
    assert made.parameters["properties"]["query"].get("description") == description


@pytest.mark.parametrize("section", ["See Also", "References", "Examples"])
def test_an_underlined_section_for_programmers_ends_at_the_next(section):
    notes = "Notes\n-----\nIt is slow."
    made = documented(f"Find.\n\n{section}\n--------\n>>> search()\n\nAnd more.\n\n{notes}")
    assert made.description == f"Find.\n\n{notes}"


@pytest.mark.parametrize(
    "section",
    [
        "Args:\nx: Steps to\nthe right.\ny: Up.\nuser: Staff only.",
        "Args:\n\nx: Steps to the right.\n\ny (int): Up.\n\nuser: Staff only.",
        "Parameters:\n- x: Steps to\n  the right.\n- y: Up.\n- user: Staff only.",
        "Parameters:\n\n* `x` (int): Steps to the right.\n* **y**: Up.\n* user: Staff only.",
        "Keyword arguments:\nx -- Steps to the right.\ny -- Up.\nuser -- Staff only.",
        "Args:\n    x: Steps to the right.\n        y: Up.\n      user: Staff only.",
        "Args:\n        x: Steps to the right.\n    y: Up.\n    user: Staff only.",
        "    Args:\n        x: Steps to the right.\n        y: Up.\n        user: Staff only.",
        "  :param x: Steps to\n     the right.\n  :param y: Up.\n  :param user: Staff only.",
        "Parameters\n---\n  x : int\n    Steps to the right.\n  y\n    Up.\n  user\n    Staff.",
        "Parameters\n---\nx : int\nSteps to the right.\ny : int\nUp.\nuser : str\nStaff only.",
        "Parameters\n---\n- x: Steps to the right.\n- y: Up.\n- user: Staff only.",
    ],
)
@pytest.mark.parametrize("after", ["It is slow.", "Returns:\n    The place."])
def test_entries_are_read_however_they_are_laid_out(section, after):
    def move(x: int, y: int, user: Hidden[str]): ...

    move.__doc__ = f"Move.\n\n{section}\n\n{after}"
    made = tool(move)
    described = [each["description"] for each in made.parameters["properties"].values()]
    assert described == ["Steps to the right.", "Up."]
    assert made.description == f"Move.\n\n{after}"


@pytest.mark.parametrize(
    ("section", "entry", "kept"),
    [
        ("Args:\n  query: Of:\n  - a: All.\n  - b: Both.", "Of:\n- a: All.\n- b: Both.", ""),
        ("Args:\n  query: Keys:\n    limit: 3\n  limit: Most.", "Keys: limit: 3", ""),
        ("Args:\n  query: Words.\n  Returns:\n    Hits.", "Words.", "Returns:\n  Hits."),
        ("Args:\nquery: Words.\nNote: It is slow.", "Words.", "Note: It is slow."),
        ("Args:\n- query: Words.\nIt is slow.", "Words.", "It is slow."),
    ],
)
def test_a_line_that_only_looks_like_an_entry_is_not_lost(section, entry, kept):
    made = documented(f"Find.\n\n{section}")
    assert made.parameters["properties"]["query"]["description"] == entry
    assert made.description == f"Find.\n\n{kept}".strip()


@pytest.mark.parametrize(("options", "is_warned"), [("", True), ("description='Tides.'", False)])
def test_a_description_that_python_has_removed_is_warned_of(monkeypatch, options, is_warned):
    monkeypatch.setenv("PYTHONOPTIMIZE", "2")
    source = f"""
import warnings
from fntools import ToolRegistry, tool

def tide(port: str):
    "Give the tide."

with warnings.catch_warnings(record=True) as warned:
    ToolRegistry([tool(tide, {options})]).searchable()
print([(each.filename == "<string>", "-OO" in str(each.message)) for each in warned])
"""
    assert python("-c", source).stdout.strip() == ("[(True, True)]" if is_warned else "[]")
