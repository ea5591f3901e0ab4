"""Validated arguments as a person is shown them: plain JSON data, with the defaults filled in."""

from __future__ import annotations

import functools
from decimal import Decimal
from typing import Any

import msgspec

from fntools._parse.repair.rules import Rules, item_at
from fntools._parse.repair.values import ChosenMember, Path, ValueRepairer, encode
from fntools._support.json_data import Number


class DefaultFiller:
    """One walk. It adds a default only where sending that default would mean the same."""

    def __init__(self, *, with_secrets: bool) -> None:
        self._with_secrets = with_secrets
        self._fits = ValueRepairer(repair=False, room=0).accepts
        self.nulls: dict[str, None] = {}
        """The top-level keys whose default is None, although their schema has no null."""

    def fill(self, value: Any, rules: Rules, path: Path = (), *, adds: bool = True) -> Any:
        """Give `value` as plain data. Without `adds`, no default is added."""
        if isinstance(value, ChosenMember):
            member = rules.members[value.member] if rules.is_python_union else rules
            return self.fill(value.value, member, path, adds=False)
        if isinstance(value, Number):
            return _plain_number(value, rules)
        if not isinstance(value, dict | list):
            return value
        if rules.union is not None:
            return self._fill_union(value, rules, path, adds)
        if isinstance(value, list):
            return [
                self.fill(item, item_at(rules.items, index), (*path, index), adds=adds)
                for index, item in enumerate(value)
            ]
        filled = self._defaults(value, rules, path) if adds else {}
        for key, item in value.items():
            filled[key] = self.fill(item, rules.at_key(key), (*path, key), adds=adds)
        return {key: filled[key] for key in rules.properties if key in filled} | filled

    def _defaults(self, sent: dict[str, Any], rules: Rules, path: Path) -> dict[str, Any]:
        if rules.record is None or rules.record.defaults_for is None:
            return {}
        write = functools.partial(encode, marked=True)
        defaults = rules.record.defaults_for(sent, write, self._with_secrets)
        fitting = {}
        for key, default in defaults.items():
            if self._fits(default, rules.at_key(key), (*path, key)):
                fitting[key] = default
            elif default is None and not path and key in rules.properties:
                self.nulls[key] = None
        return fitting

    def _fill_union(self, value: Any, rules: Rules, path: Path, adds: bool) -> Any:
        """Use a member's defaults only if no other fits, with them or without."""
        fitting = [each for each in rules.members if self._fits(value, each, path)]
        if adds and len(fitting) == 1:
            filled = self.fill(value, fitting[0], path)
            others = (each for each in rules.members if each is not fitting[0])
            if not any(self._fits(filled, each, path) for each in others):
                return filled
        return self.fill(value, fitting[0], path, adds=False) if fitting else plain(value)


def plain(value: Any) -> Any:
    """Give validated arguments as plain JSON data, with nothing added."""
    return msgspec.json.decode(encode(value))


def _plain_number(number: Number, rules: Rules) -> float | str:
    """Give a float, or the digits as a string where a `Decimal` would lose some through a float."""
    takers = [leaf for leaf in rules.leaves if leaf.wants("number")]
    is_decimal = bool(takers) and takers[0].format == "decimal"
    if is_decimal and Decimal(number.text) != Decimal(repr(float(number))):
        return number.text
    return float(number)
