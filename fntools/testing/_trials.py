"""What `evaluate` reports, and how that is laid out."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple, TypeAlias, get_args

from msgspec import Struct

from fntools._display import html
from fntools._records import Prompt, ToolCall, Usage
from fntools._support.text import shorten
from fntools.errors import DefinitionError, InvalidArguments
from fntools.testing._python_values import as_sent
from fntools.testing._text import counted, quoted, text_table

Expected: TypeAlias = ToolCall | str | Sequence[ToolCall | str] | None
Outcome: TypeAlias = Literal[
    "right", "wrong arguments", "invalid", "wrong tool", "no call", "unwanted call", "failed"
]

_NO_CALL = "(no call)"
_MAX_TEXT = 300


def expected_calls(expected: Expected) -> list[ToolCall]:
    """Give what a case expects as calls. A name is a call that names no argument."""
    if expected is None:
        return []
    items = expected if isinstance(expected, list | tuple) else [expected]
    calls = []
    for each in items:
        if not isinstance(each, ToolCall | str):
            raise DefinitionError(
                f"Expect a ToolCall, a tool's name, a list of those, or None, not {each!r:.60}."
            )
        calls.append(ToolCall(each) if isinstance(each, str) else each)
    return calls


class Trial(Struct, frozen=True):
    """One request for one case, and what came of it.

    Attributes:
        prompt: The case's prompt.
        expected: What the case expects, as it was given.
        outcome: "right", "wrong arguments", "invalid", "wrong tool", "no call", "unwanted call"
            or "failed".
        calls: The calls that were judged, as the model sent them.
        repairs: A sentence for each mistake in their arguments that was repaired.
        detail: Why it is a miss. It is empty for a right one.
        text: What the model said.
    """

    prompt: Prompt
    expected: Expected
    outcome: Outcome
    calls: list[ToolCall]
    repairs: tuple[str, ...]
    detail: str
    text: str


class Evaluation(Struct, frozen=True):
    """What `evaluate` has measured. It prints the counts for each tool, and then the misses.

    Attributes:
        trials: In the order of the cases, with each case's repeats together.
        usage: The tokens of all requests, or None if the model gave no counts.
    """

    trials: list[Trial]
    usage: Usage | None

    @property
    def score(self) -> float:
        """The share of the trials that are right, from 0 to 1. A failed one is not right."""
        return self._right() / len(self.trials)

    def __repr__(self) -> str:
        return f"<Evaluation: {self._summary()}>"

    def __str__(self) -> str:
        parts = [self._headline(), text_table(_counts(self.trials))]
        for title, prompt, lines in _misses(self.trials):
            rows = [[f"  {label}", text] for label, text in (("prompt", prompt), *lines)]
            parts.append(f"{title}\n{text_table(rows)}")
        return "\n\n".join(parts)

    def _repr_html_(self) -> str:
        headings, *counts = _counts(self.trials)
        rows = [[html.code(name), *numbers] for name, *numbers in counts]
        misses = []
        for title, prompt, lines in _misses(self.trials):
            parts = [f"<div>{label}: {html.verbatim(text)}</div>" for label, text in lines]
            misses.append([html.badge(title, html.RED), html.escape(prompt), "".join(parts)])
        return html.card(
            self._headline(),
            [],
            html.table(headings, rows),
            html.table(["Miss", "Prompt", "What happened"], misses),
            colour=html.AMBER if misses else html.GREEN,
        )

    def _right(self) -> int:
        return sum(trial.outcome == "right" for trial in self.trials)

    def _summary(self) -> str:
        right, total = self._right(), len(self.trials)
        return f"{right} of {total} right ({100 * right // total}%)"

    def _headline(self) -> str:
        notes = [self._summary()]
        repaired = sum(bool(trial.repairs) for trial in self.trials)
        if repaired:
            notes.append(f"{counted(repaired, 'trial')} with repairs")
        if self.usage is not None:
            notes.append(counted(self.usage.input_tokens, "input token"))
            notes.append(counted(self.usage.output_tokens, "output token"))
        return "; ".join(notes)


def _counts(trials: list[Trial]) -> list[list[str]]:
    """Make a table of the outcomes for each expected tool, with its headings."""
    by_tool: dict[str, Counter[str]] = defaultdict(Counter)
    for trial in trials:
        names = [call.name for call in expected_calls(trial.expected)] or [_NO_CALL]
        for name in dict.fromkeys(names):
            by_tool[name][trial.outcome] += 1
    seen = {"right", *(trial.outcome for trial in trials)}
    outcomes = [each for each in get_args(Outcome) if each in seen]
    rows = [["Expected", "Trials", *map(str.capitalize, outcomes)]]
    for name, counts in by_tool.items():
        rows.append([name, str(counts.total()), *(str(counts[each]) for each in outcomes)])
    return rows


class _Miss(NamedTuple):
    title: str
    prompt: str
    lines: tuple[tuple[str, str], ...]
    """What happened, as labels and their texts."""


def _misses(trials: list[Trial]) -> Iterator[_Miss]:
    """Yield each miss once, with its count."""
    counts = Counter(_miss(trial) for trial in trials if trial.outcome != "right")
    for (outcome, prompt, lines), times in counts.items():
        title = outcome if times == 1 else f"{outcome}, {times} times"
        yield _Miss(title, shorten(prompt, _MAX_TEXT), lines)


def _miss(trial: Trial) -> _Miss:
    prompt = trial.prompt if isinstance(trial.prompt, str) else " ".join(map(str, trial.prompt))
    wanted = expected_calls(trial.expected)
    secrets: list[str] = []
    as_sent(wanted, secrets)
    if secrets:  # The model may have sent or said one too, and a refusal quotes parts of values.
        for secret in filter(None, secrets):
            prompt = prompt.replace(secret, "…")
        why = trial.detail if trial.outcome == "wrong arguments" else "The case holds a secret."
        return _Miss(trial.outcome, prompt, (("why", why),))
    lines = [("wanted", ", ".join(map(_call_text, wanted)) or "no call")]
    if trial.calls:
        lines.append(("sent", ", ".join(map(_call_text, trial.calls))))
    elif trial.text:
        lines.append(("said", shorten(trial.text, _MAX_TEXT)))
    # The other outcomes speak for themselves.
    if trial.outcome in ("wrong arguments", "invalid", "failed"):
        lines.append(("why", shorten(trial.detail, 2 * _MAX_TEXT)))
    return _Miss(trial.outcome, prompt, tuple(lines))


def _call_text(call: ToolCall) -> str:
    """Write a call without its id, and alike however its JSON was spaced or ordered."""
    if call.arguments is None:
        return call.name
    try:
        pairs = [f"{key}={quoted(value, _MAX_TEXT)}" for key, value in sorted(call.data.items())]
    except InvalidArguments:
        pairs = [str(call.arguments)]
    return f"{call.name}({shorten(', '.join(pairs), _MAX_TEXT)})"
