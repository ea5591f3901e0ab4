"""What `check` reports, and how that is laid out."""

from collections.abc import Iterator
from typing import NoReturn, TypeAlias

from msgspec import Struct

from fntools._display import html
from fntools.testing._text import counted, text_table

Mistakes: TypeAlias = Iterator[tuple[str, str, str]]
"""The code, the path and the message of each finding in one tool."""

_HEADINGS = ["Tool", "Code", "What to do"]


class Finding(Struct, frozen=True):
    """A mistake in a tool.

    Attributes:
        tool: The tool's name. It is empty for a limit on the whole request.
        code: The kind of mistake, such as "untyped".
        path: The argument, such as "stops[].city". It is empty for the tool as a whole.
        message: What is wrong, and what to write.
    """

    tool: str
    code: str
    path: str
    message: str


class CheckReport(Struct, frozen=True):
    """What `check` has found. It prints as a table, and has no truth value.

    Attributes:
        findings: The mistakes, in the order of the tools. Those for a provider come last.
        sizes: The characters of each tool's name, description and schema as JSON, largest first.
    """

    findings: list[Finding]
    sizes: dict[str, int]

    def __bool__(self) -> NoReturn:
        raise TypeError("A report is neither true nor false. Write: assert not report.findings")

    def __repr__(self) -> str:
        return f"<CheckReport: {self._summary()}>"

    def __str__(self) -> str:
        summary = f"{self._summary()}. {self._total()}."
        if not self.findings:
            return summary
        return f"{text_table([_HEADINGS, *map(_row, self.findings)])}\n\n{summary}"

    def _repr_html_(self) -> str:
        rows = []
        for subject, code, advice in map(_row, self.findings):
            rows.append([html.code(subject), html.badge(code, html.AMBER), html.escape(advice)])
        sizes = [[html.code(name), f"{size:,}"] for name, size in self.sizes.items()]
        return html.card(
            self._summary(),
            [],
            html.table(_HEADINGS, rows),
            html.folded(self._total(), html.table(["Tool", "Characters"], sizes)),
            colour=html.AMBER if self.findings else html.GREEN,
        )

    def _summary(self) -> str:
        findings = counted(len(self.findings), "finding") if self.findings else "No findings"
        return f"{findings} in {counted(len(self.sizes), 'tool')}"

    def _total(self) -> str:
        return f"Definitions: {sum(self.sizes.values()):,} characters"


def _row(finding: Finding) -> list[str]:
    advice = f"{finding.path}: {finding.message}" if finding.path else finding.message
    return [finding.tool or "(request)", finding.code, advice]
