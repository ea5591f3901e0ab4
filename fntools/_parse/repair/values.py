"""The one walk over arguments that failed: it repairs what it may, and finds every problem."""

from __future__ import annotations

import math
from collections import Counter
from typing import Any, Literal, TypeAlias

import msgspec
from msgspec.structs import replace

from fntools._parse.input import MAX_DEPTH, NOT_UNICODE
from fntools._parse.repair.coercions import coercions, fits
from fntools._parse.repair.rules import Rules, item_at
from fntools._parse.repair.text import read_json
from fntools._schema.formats import EXAMPLES
from fntools._schema.shape import INTERNAL_MARKER, ValidationFailure
from fntools._support.json_data import Number, identity, kind_of
from fntools._support.text import encodable

MAX_VALUES = 50_000

_NOT_FINITE = ("must be a finite number", "Send digits.")
_TOO_LONG = (f"must be {EXAMPLES['decimal']}", "Send a shorter one.")
_AMBIGUOUS = ("must fit one allowed type as it is: it reads as several", "Send the one you mean.")
_OPENED_BY = {"[": "array", "{": "object"}

Path: TypeAlias = tuple[str | int, ...]
Repair: TypeAlias = tuple[Path, str, tuple[Any, ...]]
"""Where it was made, its wording, and the values that take the place of any `{}` in that."""


class Violation(msgspec.Struct, frozen=True, gc=False):
    path: Path
    kind: Literal["mismatch", "missing", "unknown", "limit", "other"]
    value: Any
    """For a missing key, the keys that an open object has without declaring them."""
    detail: Any
    """By `kind`: a tuple of the rules that would do; the object's rules and its entries; what
    the limit demands and the advice; or the whole message."""
    is_optional: bool = False


class Outcome(msgspec.Struct, frozen=True, gc=False):
    value: Any
    violations: list[Violation]
    repairs: list[Repair]


class ChosenMember:
    """A repaired value that an earlier member of its union would now take by mistake."""

    def __init__(self, member: int, value: Any) -> None:
        self.member = member
        self.value = value


def encode(value: Any, *, marked: bool = False) -> bytes:
    """Write repaired arguments as JSON. `marked` tells a union's decoder the chosen member."""

    def hook(special: Number | ChosenMember) -> Any:
        if isinstance(special, Number):
            return msgspec.Raw(special.text)
        return [INTERNAL_MARKER, special.member, special.value] if marked else special.value

    return msgspec.json.encode(value, enc_hook=hook)


def count_values(value: Any, limit: int) -> int:
    """Count the values in `value`. Counting stops soon after `limit`."""
    found = [value]
    for item in found:
        if isinstance(item, dict | list):
            if len(found) + len(item) > limit:
                return len(found) + len(item)
            found.extend(item.values() if isinstance(item, dict) else item)
    return len(found)


class ValueRepairer:
    """One walk. Without `repair`, its only repair is to take an optional null as omitted."""

    def __init__(self, *, repair: bool, room: int) -> None:
        self._may_repair = repair
        self._room = room
        """How many more values may come out of lists and objects that were sent as text."""
        self._violations: list[Violation] = []
        self._repairs: list[Repair] = []
        # Members of a union share subtrees. Remembering them keeps a recursive union linear.
        self._unions: dict[Any, tuple[Any, Outcome]] = {}
        self._decoded: dict[Any, tuple[str, list[Any]]] = {}

    def attempt(self, value: Any, rules: Rules, path: Path = ()) -> Outcome:
        """Check and repair `value` against `rules`. `value` itself is never changed."""
        outer = self._violations, self._repairs
        self._violations, self._repairs = [], []
        outcome = Outcome(self._walk(value, rules, path), self._violations, self._repairs)
        self._violations, self._repairs = outer
        return outcome

    def accepts(self, value: Any, rules: Rules, path: Path = ()) -> bool:
        """Tell whether `value` fits `rules` as it is."""
        outcome = self.attempt(value, rules, path)
        return not (outcome.violations or outcome.repairs)

    def _walk(self, value: Any, rules: Rules, path: Path) -> Any:
        if isinstance(value, ChosenMember):
            return value
        if rules.forbidden:
            self._violations.append(
                Violation(path, "other", value, "takes no value. Leave it out.")
            )
            return value
        if rules.union is not None:
            return self._walk_union(value, rules, path)
        if isinstance(value, float) and not math.isfinite(value):
            words = _TOO_LONG if rules.format == "decimal" else _NOT_FINITE
            self._violations.append(Violation(path, "limit", value, words))
            return value
        if isinstance(value, str) and not value.isascii() and encodable(value) != value:
            self._violations.append(Violation(path, "other", value, NOT_UNICODE))
            return value
        if not fits(value, rules):
            readings = self._readings(value, rules, path) if self._may_repair else []
            if len(readings) != 1:
                self._violations.append(Violation(path, "mismatch", value, (rules,)))
                return value
            sent, value = value, readings[0]
            if isinstance(value, dict | list):
                self._repairs.append((path, "decoded JSON that was sent as a string", ()))
            else:
                self._repairs.append((path, "read {} as {}", (sent, value)))
        if isinstance(value, dict):
            value = self._object(value, rules, path)
        elif isinstance(value, list):
            value = self._array(value, rules, path)
        for limit, bound in rules.limits:
            if kind_of(value) in limit.kinds and not limit.holds(value, bound):
                words = limit.wording.format(bound), limit.advice
                self._violations.append(Violation(path, "limit", value, words))
        return value

    def _readings(self, value: Any, rules: Rules, path: Path) -> list[Any]:
        """Give what else `value` could stand for, and would fit."""
        kind = _OPENED_BY.get(value.lstrip()[:1]) if isinstance(value, str) else None
        if kind is not None and rules.wants(kind):
            found = self._decode_string(value, path)
        else:
            found = coercions(value, rules)
        return [each for each in found if fits(each, rules)]

    def _decode_string(self, text: str, path: Path) -> list[Any]:
        """Give the value that is written in `text`, or none."""
        key = id(text), path
        if key not in self._decoded:
            try:
                found = [read_json(text, [], repair=True, depth=MAX_DEPTH - len(path))]
                self._room -= count_values(found[0], self._room)
            except ValidationFailure:
                found = []
            if self._room < 0:
                found = []
            self._decoded[key] = text, found  # The text is kept, so that its id is not reused.
        _, found = self._decoded[key]
        return found

    def _array(self, items: list[Any], rules: Rules, path: Path) -> list[Any]:
        return [
            self._walk(item, item_at(rules.items, index), (*path, index))
            for index, item in enumerate(items)
        ]

    def _object(self, entries: dict[str, Any], rules: Rules, path: Path) -> dict[str, Any]:
        declared = rules.properties
        refused = {} if entries.keys() <= declared.keys() else self._refused(entries, rules)
        repaired, undeclared = {}, []
        for sent, item in entries.items():
            key = refused.get(sent, sent)
            if key is None:
                self._violations.append(Violation((*path, sent), "unknown", item, (rules, entries)))
                continue
            if key != sent:
                self._repairs.append((path, "read the key {} as {}", (sent, key)))
            elif key not in declared:
                undeclared.append(key)
            child, place = rules.at_key(key), (*path, key)
            if key in rules.required or key not in declared:
                repaired[key] = self._walk(item, child, place)
            elif self._means_omitted(item, child, place):
                self._repairs.append((place, "took null as omitted", ()))
            elif self._is_blank(item, child, place):
                self._repairs.append((place, 'took "" as omitted', ()))
            else:
                repaired[key] = self._walk_optional(item, child, place)
        for key in rules.required:
            if key not in repaired:
                wanted = (rules.at_key(key),)
                self._violations.append(Violation((*path, key), "missing", undeclared, wanted))
        return repaired

    def _refused(self, entries: dict[str, Any], rules: Rules) -> dict[str, str | None]:
        """Find the keys that are not allowed, each with the one absent key that it spells."""
        undeclared = [key for key in entries if key not in rules.properties]
        refused = [key for key in undeclared if self._refuses(key, rules)]
        if not (refused and self._may_repair):
            return dict.fromkeys(refused)
        absent = [name for name in rules.properties if name not in entries]
        sent, wanted = Counter(map(_fold, refused)), Counter(map(_fold, absent))
        meant = {_fold(key): key for key in absent if sent[_fold(key)] == wanted[_fold(key)] == 1}
        return {key: meant.get(_fold(key)) for key in refused}

    def _means_omitted(self, item: Any, rules: Rules, path: Path) -> bool:
        is_null = item is None
        if self._may_repair and isinstance(item, str) and len(item) < 10:
            is_null = item.strip().lower() == "null"
        return is_null and bool(self.attempt(item, rules, path).violations)

    def _is_blank(self, item: Any, rules: Rules, path: Path) -> bool:
        """Tell whether `item` is "" where no free text fits. Text that is too short is not."""
        if not self._may_repair or item != "":
            return False
        violations = self.attempt(item, rules, path).violations
        return bool(violations) and all(each.kind == "mismatch" for each in violations)

    def _walk_optional(self, item: Any, rules: Rules, path: Path) -> Any:
        """Walk the value of an optional key, and note on its violation that it may be left out."""
        count = len(self._violations)
        repaired = self._walk(item, rules, path)
        if len(self._violations) > count and self._violations[count].path == path:
            self._violations[count] = replace(self._violations[count], is_optional=True)
        return repaired

    def _refuses(self, key: str, rules: Rules) -> bool:
        if encodable(key) != key or rules.at_key(key).forbidden:
            return True
        return bool(rules.keys.parts) and not self.accepts(key, rules.keys)

    def _walk_union(self, value: Any, rules: Rules, path: Path) -> Any:
        key = id(value), id(rules), path
        if key not in self._unions:
            self._unions[key] = value, self._union(value, rules, path)
        _, outcome = self._unions[key]
        self._violations += outcome.violations
        self._repairs += outcome.repairs
        return outcome.value

    def _union(self, value: Any, rules: Rules, path: Path) -> Outcome:
        outcomes = []
        for member in rules.members:
            outcome = self.attempt(value, member, path)
            if not outcome.violations and not outcome.repairs:
                return Outcome(value, [], [])
            outcomes.append(outcome)
        repaired = [index for index, outcome in enumerate(outcomes) if not outcome.violations]
        if not repaired:
            return Outcome(value, _nearest(outcomes, value, path), [])
        if len(repaired) > 1 and len({_meaning(outcomes[index].value) for index in repaired}) > 1:
            return Outcome(value, [Violation(path, "limit", value, _AMBIGUOUS)], [])
        best, earlier = outcomes[repaired[0]], rules.members[: repaired[0]]
        may_be_mistaken = rules.is_python_union and isinstance(best.value, dict | list)
        if may_be_mistaken and any(self.accepts(best.value, each, path) for each in earlier):
            return replace(best, value=ChosenMember(repaired[0], best.value))
        return best


def _meaning(value: Any) -> Any:
    return identity(msgspec.json.decode(encode(value)))


def _fold(key: str) -> str:
    return key.casefold().replace("_", "").replace("-", "")


def _nearest(outcomes: list[Outcome], value: Any, path: Path) -> list[Violation]:
    """Give the violations of the member that the model most likely meant."""
    # A member of another type altogether is no rival, unless all are.
    rivals = [each for each in outcomes if path not in _mismatches(each, path)] or outcomes
    distances = [_distance(each, path) for each in rivals]
    least = min(distances)
    tied = [each for each, distance in zip(rivals, distances, strict=True) if distance == least]
    of_rivals = [_mismatches(each, path) for each in rivals]
    violations = [_widened(violation, of_rivals) for violation in tied[0].violations]
    if len(set(map(_places, tied))) > 1:
        wording = f"fits none of the {len(rivals)} allowed forms. For the first, correct these:"
        violations.insert(0, Violation(path, "other", value, wording))
    return violations


def _mismatches(outcome: Outcome, path: Path) -> dict[Path, Violation]:
    """Find where the value at `path`, or one directly in it, is missing or of the wrong kind."""
    return {
        each.path: each
        for each in outcome.violations
        if each.kind in ("mismatch", "missing") and len(each.path) <= len(path) + 1
    }


def _distance(outcome: Outcome, path: Path) -> tuple[int, int, int]:
    """Count a member's wrong tags, its unknown keys, and all its violations."""
    wrong_tags = 0
    for violation in _mismatches(outcome, path).values():
        wanted: Rules = violation.detail[0]
        if violation.kind == "mismatch" and len(wanted.choices or ()) == 1:
            wrong_tags += 1
    unknown_keys = sum(violation.kind == "unknown" for violation in outcome.violations)
    return wrong_tags, unknown_keys, len(outcome.violations)


def _widened(violation: Violation, of_rivals: list[dict[Path, Violation]]) -> Violation:
    """Where every rival fails at one place, such as a tag, any of their values would do."""
    if violation.kind not in ("mismatch", "missing"):
        return violation
    wanted: list[Rules] = []
    for mismatches in of_rivals:
        if violation.path not in mismatches:
            return violation
        wanted += mismatches[violation.path].detail
    return replace(violation, detail=tuple(wanted))


def _places(outcome: Outcome) -> tuple[Path, ...]:
    return tuple(violation.path for violation in outcome.violations)
