"""The one walk over arguments that failed: it repairs what it may, and finds every problem."""

from __future__ import annotations

import math
from collections import Counter
from typing import Any, Literal, NamedTuple, TypeAlias

import msgspec

from fntools._parse.input import MAX_DEPTH, NOT_UNICODE
from fntools._parse.repair.coercions import fits, readings
from fntools._parse.repair.rules import Rules
from fntools._parse.repair.text import Number, read_json
from fntools._schema.limits import LIMITS
from fntools._schema.shape import INTERNAL_MARKER, ValidationFailure
from fntools._support.json_data import identity, kind_of

MAX_VALUES = 50_000

Path: TypeAlias = tuple[str | int, ...]


class Fault(NamedTuple):
    path: Path
    kind: Literal["mismatch", "missing", "unknown", "limit", "other"]
    value: Any
    detail: Any
    """What was expected, as a list of rules; the allowed keys; or the wording itself."""


class Repair(NamedTuple):
    path: Path
    kind: Literal["read", "decoded", "renamed", "omitted"]
    before: Any = None
    after: Any = None


class Outcome(NamedTuple):
    value: Any
    faults: list[Fault]
    repairs: list[Repair]


class Chosen:
    """A repaired value that an earlier member of its union would now take by mistake."""

    def __init__(self, member: int, value: Any) -> None:
        self.member = member
        self.value = value


def encode(value: Any, *, marked: bool = False) -> bytes:
    """Repaired arguments as JSON. If `marked`, a union's decoder is told the chosen member."""

    def hook(special: Number | Chosen) -> Any:
        if isinstance(special, Number):
            return msgspec.Raw(special.text)
        return [INTERNAL_MARKER, special.member, special.value] if marked else special.value

    return msgspec.json.encode(value, enc_hook=hook)


def count_values(value: Any, limit: int) -> int:
    """How many values are in `value`. Counting stops soon after `limit`."""
    found = [value]
    for item in found:
        if isinstance(item, dict | list):
            if len(found) + len(item) > limit:
                return len(found) + len(item)
            found.extend(item.values() if isinstance(item, dict) else item)
    return len(found)


class Mender:
    """One walk. Without `mend`, its only repair is to take an optional null as omitted."""

    def __init__(self, *, mend: bool, room: int) -> None:
        self._mend = mend
        self._room = room
        """How many more values may come out of lists and objects that were sent as text."""
        self._faults: list[Fault] = []
        self._repairs: list[Repair] = []
        # Members of a union share subtrees. Remembering them keeps a recursive union linear.
        self._unions: dict[Any, tuple[Any, Outcome]] = {}
        self._unpacked: dict[Any, tuple[str, Any]] = {}

    def attempt(self, value: Any, rules: Rules, path: Path = ()) -> Outcome:
        """What comes of holding `value` against `rules`. `value` itself is never changed."""
        outer = self._faults, self._repairs
        self._faults, self._repairs = [], []
        outcome = Outcome(self._walk(value, rules, path), self._faults, self._repairs)
        self._faults, self._repairs = outer
        return outcome

    def _walk(self, value: Any, rules: Rules, path: Path) -> Any:
        if isinstance(value, Chosen):
            return value
        if rules.forbidden:
            self._faults.append(Fault(path, "other", value, "no value is allowed here"))
            return value
        if rules.union is not None:
            return self._keep(self._remembered_union(value, rules, path))
        if isinstance(value, float) and not math.isfinite(value):
            self._faults.append(Fault(path, "limit", value, "must be a finite number"))
            return value
        if isinstance(value, str) and not _is_unicode(value):
            self._faults.append(Fault(path, "other", value, NOT_UNICODE))
            return value
        if not fits(value, rules):
            repair = self._reading(value, rules, path) if self._mend else None
            if repair is None:
                self._faults.append(Fault(path, "mismatch", value, [rules]))
                return value
            self._repairs.append(repair)
            value = repair.after
        if isinstance(value, dict):
            value = self._object(value, rules, path)
        elif isinstance(value, list):
            items, last = rules.items, len(rules.items) - 1
            value = [self._walk(x, items[min(i, last)], (*path, i)) for i, x in enumerate(value)]
        for keyword, bound, document in rules.limits:
            limit = LIMITS[keyword]
            if kind_of(value) in limit.kinds:
                test = (
                    document.pattern(bound)(value)
                    if keyword == "pattern"
                    else limit.holds(value, bound)
                )
                if not test:
                    self._faults.append(Fault(path, "limit", value, limit.wording.format(bound)))
        return value

    def _keep(self, outcome: Outcome) -> Any:
        self._faults += outcome.faults
        self._repairs += outcome.repairs
        return outcome.value

    def _reading(self, value: Any, rules: Rules, path: Path) -> Repair | None:
        kind = (
            {"[": "array", "{": "object"}.get(value.lstrip()[:1])
            if isinstance(value, str)
            else None
        )
        if kind is not None and rules.wants(kind):
            inner = self._unpack(value, path)
            return (
                Repair(path, "decoded", value, inner)
                if inner is not None and fits(inner, rules)
                else None
            )
        found = [each for each in readings(value, rules) if fits(each, rules)]
        return Repair(path, "read", value, found[0]) if len(found) == 1 else None

    def _unpack(self, text: str, path: Path) -> Any:
        key = id(text), path
        if key not in self._unpacked:
            try:
                inner = read_json(text, [], mend=True, depth=MAX_DEPTH - len(path))
                self._room -= count_values(inner, self._room)
            except ValidationFailure:
                inner = None
            self._unpacked[key] = text, inner if self._room >= 0 else None
        return self._unpacked[key][1]

    def _object(self, entries: dict[str, Any], rules: Rules, path: Path) -> dict[str, Any]:
        refused = {
            key for key in entries if key not in rules.properties and self._refuses(key, rules)
        }
        absent = [name for name in rules.properties if name not in entries] if refused else []
        renames = _renames(refused, absent) if self._mend and refused else {}
        mended = {}
        for sent, item in entries.items():
            key = renames.get(sent, sent)
            if key != sent:
                self._repairs.append(Repair(path, "renamed", sent, key))
            elif key in refused:
                self._faults.append(Fault((*path, key), "unknown", item, (rules, absent)))
                continue
            child, place = rules.at_key(key), (*path, key)
            optional = item is None and key in rules.properties and key not in rules.required
            if optional and self.attempt(None, child, place).faults:
                self._repairs.append(Repair(place, "omitted"))
            else:
                mended[key] = self._walk(item, child, place)
        for key in rules.required:
            if key not in mended:
                self._faults.append(Fault((*path, key), "missing", None, [rules.at_key(key)]))
        return mended

    def _refuses(self, key: str, rules: Rules) -> bool:
        if not _is_unicode(key) or rules.at_key(key).forbidden:
            return True
        outcome = self.attempt(key, rules.keys) if rules.keys.parts else None
        return outcome is not None and bool(outcome.faults or outcome.repairs)

    def _remembered_union(self, value: Any, rules: Rules, path: Path) -> Outcome:
        key = id(value), id(rules), path
        if key not in self._unions:
            self._unions[key] = value, self._union(value, rules, path)
        return self._unions[key][1]

    def _union(self, value: Any, rules: Rules, path: Path) -> Outcome:
        outcomes = []
        for member in rules.members:
            outcome = self.attempt(value, member, path)
            if not outcome.faults and not outcome.repairs:
                return Outcome(value, [], [])
            outcomes.append(outcome)
        mended = [index for index, outcome in enumerate(outcomes) if not outcome.faults]
        if not mended:
            return Outcome(value, _nearest(outcomes, value, path), [])
        if len(mended) > 1 and len({_meaning(outcomes[index].value) for index in mended}) > 1:
            return Outcome(
                value,
                [
                    Fault(
                        path,
                        "limit",
                        value,
                        "must fit one allowed type as it is: it reads as several",
                    )
                ],
                [],
            )
        best = outcomes[mended[0]]
        if rules.union and rules.union.document.inferred and isinstance(best.value, dict | list):
            for earlier in rules.members[: mended[0]]:
                rival = self.attempt(best.value, earlier, path)
                if not rival.faults and not rival.repairs:
                    return best._replace(value=Chosen(mended[0], best.value))
        return best


def _is_unicode(text: str) -> bool:
    return text.isascii() or text.encode("utf-8", "ignore").decode() == text


def _meaning(value: Any) -> Any:
    return identity(msgspec.json.decode(encode(value)))


def _renames(refused: set[str], absent: list[str]) -> dict[str, str]:
    """The refused keys that are one absent key, and the only one, in another spelling."""

    def fold(key: str) -> str:
        return key.casefold().replace("_", "").replace("-", "")

    sent, wanted = Counter(map(fold, refused)), Counter(map(fold, absent))
    spelling = {fold(name): name for name in absent}
    return {
        key: spelling[fold(key)] for key in refused if sent[fold(key)] == wanted[fold(key)] == 1
    }


def _nearest(outcomes: list[Outcome], value: Any, path: Path) -> list[Fault]:
    """The faults of the member that the model most likely meant."""

    def mismatches(outcome: Outcome) -> dict[Path, Fault]:
        near = (fault for fault in outcome.faults if len(fault.path) <= len(path) + 1)
        return {fault.path: fault for fault in near if fault.kind in ("mismatch", "missing")}

    def distance(outcome: Outcome) -> tuple[int, int, int]:
        faults = mismatches(outcome).values()
        tags = [f for f in faults if f.kind == "mismatch" and len(f.detail[0].choices or ()) == 1]
        unknown = sum(fault.kind == "unknown" for fault in outcome.faults)
        return len(tags), unknown, len(outcome.faults)

    rivals = [each for each in outcomes if path not in mismatches(each)] or outcomes
    if not rivals:
        return [Fault(path, "other", value, "no value is allowed here")]
    best = min(rivals, key=distance)
    found = [mismatches(each) for each in rivals]
    # Where every rival fails at one place, such as a tag, any of their values would do.
    faults = [
        fault._replace(detail=[rules for each in found for rules in each[fault.path].detail])
        if fault.kind in ("mismatch", "missing") and all(fault.path in each for each in found)
        else fault
        for fault in best.faults
    ]
    tied = [each for each in rivals if distance(each) == distance(best)]
    if len({tuple(fault.path for fault in each.faults) for each in tied}) > 1:
        wording = f"fits none of the {len(rivals)} allowed forms; the problems of the first follow"
        faults.insert(0, Fault(path, "other", value, wording))
    return faults
