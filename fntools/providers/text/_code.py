"""Markdown's code, in which a call is only quoted: where it opens, and where it closes."""

import functools
import re
from typing import NamedTuple

_MARGIN = re.compile(r"[ \t>*+.)0-9-]*+")
"""What may stand before a fence on its line: indentation, and the marks of lists and quotes."""
_MAX_MARGIN = 80
_TITLE = re.compile(r"[^`\n]*+(?=\n|\Z)")
_LANGUAGE = re.compile(r"[\w+#.-]*+[ \t\r]*+(?=\n|\Z)")


class Code(NamedTuple):
    """A fence or inline code that has been opened."""

    run: str
    """The backticks or tildes that opened it."""
    is_fence: bool
    start: int
    """Where its content starts."""

    def find_end(self, text: str, position: int) -> re.Match[str] | None:
        """Find what ends it. The group `unsure` is a last line that may yet become that."""
        return _end_of(self.run, self.is_fence).search(text, position)

    def is_left_open(self, text: str, position: int) -> bool:
        """Tell whether this code, open at `position` of a whole text, lacks its closing run.

        If the runs that follow come in pairs, they are those of other code.
        """
        rest = text[position:]
        if self.is_fence:
            runs = re.findall(rf"\n[ \t]*+{self.run}", rest)
        else:
            runs = re.findall(rf"(?<!`){self.run}(?!`)", rest.partition("\n")[0])
        return len(runs) % 2 == 0


@functools.lru_cache(32)
def _end_of(run: str, is_fence: bool) -> re.Pattern[str]:
    """A fence ends at a line with as long a run. Inline code ends with its line at the latest."""
    if is_fence:
        return re.compile(rf"(?P<unsure>\n[ \t\r`~]*+\Z)|\n[ \t]*+{run}++(?=[ \t\r]*+[\n<\[])")
    return re.compile(rf"(?<!`){run}(?!`)|(?=\n)")


def opened_by(run: re.Match[str]) -> Code | None:
    """Give the code that a run of backticks or tildes opens, if any."""
    text, is_backticks = run.string, run[0].startswith("`")
    rest_of_line = None
    if len(run[0]) >= 3:
        if starts_line(text, run.start()):
            rest_of_line = _TITLE.match(text, run.end())
        elif is_backticks or text[run.start() - 1].isspace():
            rest_of_line = _LANGUAGE.match(text, run.end())
    if rest_of_line:
        return Code(run[0], is_fence=True, start=rest_of_line.end())
    return Code(run[0], is_fence=False, start=run.end()) if is_backticks else None


def starts_line(text: str, position: int) -> bool:
    """Tell whether only a margin stands between `position` and the line break before it."""
    line_break = text.rfind("\n", max(position - _MAX_MARGIN, 0), position)
    return line_break >= 0 and bool(_MARGIN.fullmatch(text, line_break + 1, position))
