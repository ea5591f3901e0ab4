from typing import Annotated

import pytest

from fntools import tool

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
        (GOOGLE, "Find things.\n\nIn depth: all of them.\n\nWarning:\n    Slow."),
        (NUMPY, "Find things.\n\nIn depth: all of them."),
        (SPHINX, "Find things.\n\nIn depth: all of them."),
        (BARE, ""),
    ],
)
def test_each_style(docstring, description):
    made = documented(docstring)
    assert made.description == description
    assert [each["description"] for each in made.parameters["properties"].values()] == [
        "Words to look for.",
        "How many.",
    ]


def test_a_section_that_cannot_be_read_stays_in_the_description():
    assert "whatever you like" in documented("Find.\n\nArgs:\n    whatever you like").description


def test_annotated_text_wins():
    def f(a: Annotated[int, "Near."], b: Annotated[int, "Near."] | None):
        """F.

        Args:
            a: Far.
            b: Far.
        """

    assert [each["description"] for each in tool(f).parameters["properties"].values()] == [
        "Near."
    ] * 2


def test_no_prose_is_lost():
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
