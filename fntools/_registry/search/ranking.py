"""The default ranking of tools for a query: BM25 over their names, descriptions and parameters."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator

from fntools._registry.search.terms import terms_of
from fntools._schema.walk import Schema, descend
from fntools._tool.function_tool import FunctionTool

# BM25's usual constants: how soon repeats of a term stop counting, and how much length counts.
_SATURATION, _LENGTH_EFFECT = 1.2, 0.75
_WEIGHTS = (3.0, 1.0, 0.5)
"""Of the name, the description and the parameters."""
_MAX_QUERY = 10_000


def rank_by_keywords(tools: list[FunctionTool]) -> Callable[[str], list[str]]:
    """Index `tools`, and give a function from a query to the names that match, best first."""
    names = [tool.name for tool in tools]
    postings = _postings([list(map(terms_of, _fields(tool))) for tool in tools])

    def ranked(query: str) -> list[str]:
        scores: defaultdict[int, float] = defaultdict(float)
        for term in dict.fromkeys(terms_of(query[:_MAX_QUERY])):
            found = postings.get(term, ())
            rarity = math.log(1 + (len(names) - len(found) + 0.5) / (len(found) + 0.5))
            for index, strength in found:
                scores[index] += rarity * strength
        return [names[index] for index in sorted(scores, key=scores.__getitem__, reverse=True)]

    return ranked


def _fields(tool: FunctionTool) -> tuple[str, str, str]:
    category = "" if tool.category == "general" else tool.category
    return tool.name, tool.description, " ".join([category, *_words_in(tool.parameters)])


def _words_in(schema: Schema) -> Iterator[str]:
    for node in descend(schema):
        yield from node.get("properties", ())
        yield node.get("description", "")
        for choice in (*node.get("enum", ()), node.get("const")):
            if type(choice) is str:
                yield choice


def _postings(documents: list[list[list[str]]]) -> dict[str, list[tuple[int, float]]]:
    """Map each term to the documents that have it, and to how strongly each does."""
    usual_lengths = [sum(map(len, field)) / len(field) for field in zip(*documents, strict=True)]
    postings = defaultdict(list)
    for index, fields in enumerate(documents):
        frequencies: defaultdict[str, float] = defaultdict(float)
        for terms, weight, usual in zip(fields, _WEIGHTS, usual_lengths, strict=True):
            for term, count in Counter(terms).items():
                length = 1 - _LENGTH_EFFECT + _LENGTH_EFFECT * len(terms) / usual
                frequencies[term] += weight * count / length
        for term, frequency in frequencies.items():
            postings[term].append((index, frequency / (frequency + _SATURATION)))
    return postings
