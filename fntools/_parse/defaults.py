"""Validated arguments as a person is shown them: plain JSON data, with the defaults filled in."""

from __future__ import annotations

from decimal import Decimal
from typing import Any

from msgspec import UNSET

from fntools._parse.repair.rules import Rules
from fntools._parse.repair.text import Number
from fntools._parse.repair.values import ChosenMember, Path, ValueRepairer
from fntools._support.json_data import copy


class DefaultFiller:
    """One walk. It adds a default only where sending that default would mean the same."""

    def __init__(self) -> None:
        self._checker = ValueRepairer(repair=False, room=0)

    def fill(self, value: Any, rules: Rules, path: Path = ()) -> Any:
        if isinstance(value, ChosenMember):
            return plain(value)
        if isinstance(value, Number):
            return _plain_number(value, rules)
        if not isinstance(value, dict | list):
            return value
        if rules.union is not None:
            return self._fill_union(value, rules, path)
        if isinstance(value, list):
            items, last = rules.items, len(rules.items) - 1
            return [self.fill(x, items[min(i, last)], (*path, i)) for i, x in enumerate(value)]
        filled = {}
        for key, child in rules.properties.items():
            if key in value:
                filled[key] = self.fill(value[key], child, (*path, key))
            elif child.default is not UNSET and self._fits(child.default, child, (*path, key)):
                filled[key] = copy(child.default)
        others = (key for key in value if key not in filled)
        return filled | {
            key: self.fill(value[key], rules.at_key(key), (*path, key)) for key in others
        }

    def _fill_union(self, value: Any, rules: Rules, path: Path) -> Any:
        """Use a member's defaults only if no other fits, with them or without."""
        fitting = [each for each in rules.members if self._fits(value, each, path)]
        if len(fitting) == 1:
            filled = self.fill(value, fitting[0], path)
            others = (each for each in rules.members if each is not fitting[0])
            if not any(self._fits(filled, each, path) for each in others):
                return filled
        return plain(value)

    def _fits(self, value: Any, rules: Rules, path: Path) -> bool:
        outcome = self._checker.attempt(value, rules, path)
        return not (outcome.violations or outcome.repairs)


def plain(value: Any) -> Any:
    """Give validated arguments as plain JSON data, with nothing added."""
    if isinstance(value, ChosenMember):
        return plain(value.value)
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(plain, value))
    return float(value) if isinstance(value, Number) else value


def _plain_number(number: Number, rules: Rules) -> float | str:
    """Give a float, or the digits as a string where a `Decimal` would lose some through a float."""
    takers = [leaf for leaf in rules.leaves if leaf.wants("number")]
    is_decimal = bool(takers) and takers[0].format == "decimal"
    if is_decimal and Decimal(number.text) != Decimal(repr(float(number))):
        return number.text
    return float(number)
