"""The outcome of a trial: the calls that a model made, beside those that its case expects."""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

from fntools._registry.dispatch import Route
from fntools._registry.index import Entry
from fntools.testing._expectations import Expectation, Parsed, parse, why_refused
from fntools.testing._trials import Outcome


class Verdict(NamedTuple):
    outcome: Outcome
    detail: str = ""
    repairs: tuple[str, ...] = ()


def judge(expectations: list[Expectation], routes: list[Route]) -> Verdict:
    """Give the first outcome that holds. The routes are only parsed, and never run."""
    valid: list[tuple[str, Parsed]] = []
    refusals: list[str] = []
    repairs: tuple[str, ...] = ()
    for route in routes:
        parsed = _parsed_or_refusal(route)
        if isinstance(parsed, str):
            refusals.append(parsed)
        else:
            valid.append((route.invocation.call.name, parsed))
            repairs += route.repairs + parsed.repairs

    wanted = Counter(each.name for each in expectations)
    called = Counter(route.invocation.call.name for route in routes)
    missing, extra = ", ".join(wanted - called), ", ".join(map(str, called - wanted))
    if missing and extra:
        return Verdict("wrong tool", f"It called {extra} in place of {missing}.", repairs)
    if missing:
        return Verdict("no call", f"A call to {missing} is missing.", repairs)
    if extra:
        return Verdict("unwanted call", f"A call to {extra} was not wanted.", repairs)
    if refusals:
        return Verdict("invalid", " ".join(refusals), repairs)
    differences = _differences(expectations, valid)
    return Verdict("wrong arguments" if differences else "right", " ".join(differences), repairs)


def _parsed_or_refusal(route: Route) -> Parsed | str:
    if route.result is not None:  # It could not be read.
        return route.result.text
    if not isinstance(route.target, Entry):
        return str(route.target)
    try:
        return parse(route.target.pipeline, route.invocation.call.arguments)
    except Exception as error:
        return why_refused(error)


def _differences(expectations: list[Expectation], calls: list[tuple[str, Parsed]]) -> list[str]:
    """Pair as many expectations as possible with a call of their own, and tell of the rest."""
    table = []
    for wanted in expectations:
        to_its_tool = {i: sent for i, (name, sent) in enumerate(calls) if name == wanted.name}
        table.append({i: wanted.differences(sent) for i, sent in to_its_tool.items()})
    rows_by_call: dict[int, dict[int, list[str]]] = {}

    def pair(row: dict[int, list[str]], tried: set[int]) -> bool:
        """Find a call for one expectation. Another gives up its own if it can find a second."""
        for call, differences in row.items():
            if differences or call in tried:
                continue
            tried.add(call)
            if call not in rows_by_call or pair(rows_by_call[call], tried):
                rows_by_call[call] = row
                return True
        return False

    unpaired = [row for row in table if not pair(row, set())]
    found = []
    for row in unpaired:
        spare = next(call for call in row if call not in rows_by_call)
        rows_by_call[spare] = row
        found += row[spare]
    return found
