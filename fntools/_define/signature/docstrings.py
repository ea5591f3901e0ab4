"""A description, and one for each parameter, from a Google, NumPy or Sphinx docstring.

The description is all of the docstring but the parameters' entries and what is for programmers
alone: exceptions, further reading and doctests.
"""

import inspect
import re
from collections.abc import Collection
from typing import NamedTuple

from fntools._support.compat import own_annotations

_OF_PARAMETERS = ("args", "arguments", "parameters", "params", "other parameters")
_OF_KEYWORDS = ("keyword args", "keyword arguments")
_OF_FIELDS = ("attributes", "fields")
_WITH_ENTRIES = (*_OF_PARAMETERS, *_OF_KEYWORDS, *_OF_FIELDS)
_OF_EXAMPLES = ("example", "examples")
_FOR_PROGRAMMERS = ("raises", "see also", "references")
_FOR_THE_MODEL = ("return", "returns", "yield", "yields", "note", "notes", "warning", "warnings")
_HEADINGS = frozenset((*_WITH_ENTRIES, *_OF_EXAMPLES, *_FOR_PROGRAMMERS, *_FOR_THE_MODEL))

_START_OF_ENTRY = r"""(?mx)
    ^(?P<indent>[ ]*) (?P<dash>[-*][ ]+)?
    (?P<names> [-*`\\\w.]+ (?:,[ ]?[-*`\\\w.]+)* ) [ ]*
"""
# "x (int): Steps.", "- `x`, `y`: Steps." or "x -- Steps."
_GOOGLE_ENTRY = rf"""{_START_OF_ENTRY}
    (?: \(.*?\)[ ]* | \[.*?\][ ]* | \s*\([^:()]*\)[ ]* )?  # Its type, which may be wrapped.
    (?: :(?!//) | (?<=[ ])--?[ ] )
"""
# "x, y : int" or "x", with the text below it. Or "x: Steps.", whose words are no type.
_NUMPY_ENTRY = rf"""{_START_OF_ENTRY}
    (?: \(.*\)[ ]* )?
    (?: :(?= .*\.$ (?!\n(?P=indent)[ ]) )  # A sentence, with nothing below it.
      | (?<![ ]):(?= [ ]\w+[ ](?!o[fr]\b)\w )  # Words, but not "list of" or "str or".
      | :(?(dash)|.*)  # After a dash, the text is on the same line.
      | $(?=\n(?P=indent)[ ])
    )
"""
# ":param x:", ":param int x:" or ":param :class:`int` x:"
_SPHINX_ENTRY = r"""(?x)
    :(?:param|parameter|arg|argument|key|keyword|[ic]?var)\b
    (?: [^:\n] | (?::\w+)+:(?=`) )*?  # Its type.
    [ ](?P<name>[^\s:]+)[ ]*:
"""
_FIELD_FOR_PROGRAMMERS = r":(?:var|kw)?type\b|:raises?\b|Raises: +\S*(?:Error|Exception)\b"
_ONLY_RETURNS = r"(?::returns?:|Returns?:\n|Returns\n-{3,})((?:.|\n(?![\n:]))+)(?:\n:rtype:.*)?"
# A paragraph that is neither "name", nor "name : Text", nor indented, nor above indented text.
_PROSE_AFTER_LIST = r"\n\n(?=(?:\w+|[A-Z]+:) (?!:).*(?:\n(?! )|\Z))"
_LIBRARIES = ("builtins", "typing", "msgspec", "pydantic", "abc", "enum")


class Docstring(NamedTuple):
    description: str
    parameters: dict[str, str]


def read_docstring(
    text: object, names: Collection[str] = (), *, of_class: bool = False
) -> Docstring:
    """Split a docstring into its description and its parameters' descriptions.

    Args:
        text: The docstring.
        names: The parameters. They tell an entry from prose where the layout does not.
        of_class: Whether it may be a class's, whose fields are its parameters.
    """
    if not isinstance(text, str):
        return Docstring("", {})
    reader = _Reader(inspect.cleandoc(text).split("\n"), names, of_class)
    description = re.sub(r"\n{3,}", "\n\n", "\n".join(reader.read())).strip()
    if description.startswith((":return", "Return")):
        returned = re.fullmatch(_ONLY_RETURNS, description)
        if returned:
            description = " ".join(["Returns", *returned[1].split()])
    return Docstring(description, reader.parameters)


class _Reader:
    """One pass over the lines of a docstring."""

    def __init__(self, lines: list[str], names: Collection[str], of_class: bool) -> None:
        self._lines = [*map(str.rstrip, lines), ""]  # So that each line has one after it.
        self._names = names
        self._of_class = of_class
        self.parameters: dict[str, str] = {}

    def read(self) -> list[str]:
        """Fill in `parameters`, and give the lines of the description."""
        prose, start = [], 0
        while start < len(self._lines) - 1:
            heading = self._heading_at(start)
            if heading in _HEADINGS and heading not in _FOR_THE_MODEL:
                end, kept = self._read_section(start, heading)
            else:
                end, kept = self._read_line(start)
            prose += kept
            start = end
        return prose

    def _heading_at(self, index: int) -> str | None:
        """Give the line's words in lower case, if it is underlined or is a heading with a colon."""
        line = self._lines[index]
        words = line.strip(" :")
        if words and self._is_underlined(index):
            return words.lower()
        if line.endswith(":") and words.lower() in _HEADINGS and words[0].isupper():
            return words.lower()
        return None

    def _is_underlined(self, index: int) -> bool:
        below = self._lines[index + 1]
        return below.endswith("---") and not below.strip(" -")

    def _read_line(self, start: int) -> tuple[int, list[str]]:
        """Read a line, or the field that it starts. Give where that ends, and what is kept."""
        line = self._lines[start].lstrip()
        if line.startswith((":", "Raises:")):
            end = self._end_of_block(start)
            entry = re.match(_SPHINX_ENTRY, line)
            if entry:
                end = self._past_unindented_lines(end)
                text = "\n".join([line[entry.end() :], *self._lines[start + 1 : end]])
                self._add(entry["name"], text)
            if entry or re.match(_FIELD_FOR_PROGRAMMERS, line):
                return end, []
        return start + 1, [self._lines[start]]

    def _read_section(self, start: int, heading: str) -> tuple[int, list[str]]:
        """Read the section under a heading. Give where it ends, and what is kept of it."""
        is_numpy = self._is_underlined(start)
        if is_numpy:
            first, end = start + 2, self._next_heading(start)
        else:
            first, end = start + 1, self._end_of_google_section(start, heading)
        body = "\n".join(self._lines[first:end])
        kept = None
        if heading in _WITH_ENTRIES:
            entries = self._entries_in(body, _NUMPY_ENTRY if is_numpy else _GOOGLE_ENTRY)
            # In a function's docstring, "Fields" may as well be those of its result.
            is_certain = self._of_class or heading not in _OF_FIELDS
            if entries and (is_certain or any(map(self._is_known, entries))):
                kept = self._read_entries(body, entries, heading)
        elif heading in _FOR_PROGRAMMERS and is_numpy and ">>>" not in body:
            kept = re.split(_PROSE_AFTER_LIST, body, maxsplit=1)[1:]
        elif ">>>" in body or (body and heading in _FOR_PROGRAMMERS):
            kept = []
        if kept is None:
            return start + 1, [self._lines[start]]
        return end, [*kept, ""] if is_numpy else kept

    def _next_heading(self, start: int) -> int:
        margin = _indent(self._lines[start])
        for index in range(start + 2, len(self._lines) - 1):
            if _indent(self._lines[index]) <= margin and self._heading_at(index):
                return index
        return len(self._lines) - 1

    def _end_of_block(self, start: int) -> int:
        """Find the end of the lines that are indented under the one at `start`."""
        margin, end = _indent(self._lines[start]), start + 1
        for index in range(start + 1, len(self._lines)):
            if self._lines[index]:
                if _indent(self._lines[index]) <= margin:
                    break
                end = index + 1
        return end

    def _past_unindented_lines(self, end: int) -> int:
        """Take in the lines straight after a Sphinx entry that go on with its text."""
        while True:
            line = self._lines[end].lstrip()
            if not line or line.startswith((":", "Raises:", ">>>")) or self._heading_at(end):
                return end
            end = self._end_of_block(end)

    def _end_of_google_section(self, start: int, heading: str) -> int:
        """Do as `_end_of_block`, but take in the section's lines that lack their indentation."""
        lines, end = self._lines, self._end_of_block(start)
        is_unindented = end == start + 1
        for index in range(end, len(lines) - 1):
            if index < end or not lines[index]:
                continue
            if self._heading_at(index) or lines[index].startswith(":"):
                break
            follows_text = bool(lines[index - 1])
            is_stray = follows_text and (is_unindented or self._interrupts_block(index))
            if not (is_stray or self._continues(heading, lines[index])):
                break
            end = self._end_of_block(index)
        return end

    def _interrupts_block(self, start: int) -> bool:
        """Tell whether a few wrapped lines start here, after which the indented ones go on."""
        margin = _indent(self._lines[start])
        for index, line in enumerate(self._lines[start : start + 3], start):
            is_label = line.endswith(":") or (":" in line and not line.lstrip()[0].islower())
            if not line or is_label:
                return False
            if _indent(self._lines[index + 1]) > margin:
                return True
        return False

    def _continues(self, heading: str, line: str) -> bool:
        """Tell whether `line` belongs under `heading`, wherever it stands."""
        if heading in _OF_EXAMPLES:
            return line.lstrip().startswith(">>>")
        entry = re.match(_GOOGLE_ENTRY, line) if heading in _WITH_ENTRIES else None
        return entry is not None and self._is_known(entry)

    def _is_known(self, entry: re.Match[str]) -> bool:
        return any(name in self._names for name in _split_names(entry["names"]))

    def _entries_in(self, body: str, pattern: str) -> list[re.Match[str]]:
        """Find where each entry starts. A line within an entry's text may look like one too."""
        candidates = list(re.finditer(pattern, body))
        names = [each["names"] for each in candidates]
        entries: list[re.Match[str]] = []
        for each in candidates:
            above = entries[-1] if entries else each
            is_in_line = len(each["indent"]) <= len(above["indent"])
            is_sub_item = each["dash"] and not above["dash"]
            if is_in_line and not is_sub_item:
                entries.append(each)
            elif self._is_known(each) and names.count(each["names"]) == 1:
                entries.append(each)  # Its parameter has no other, so it is only misplaced.
        return entries

    def _read_entries(self, body: str, entries: list[re.Match[str]], heading: str) -> list[str]:
        """Add the `entries` of a section, and give the prose that stands among them."""
        prose = [body[: entries[0].start()]]
        ends = [each.start() for each in entries[1:]] + [len(body)]
        for entry, end in zip(entries, ends, strict=True):
            label = entry["names"]
            is_label = label[0].isupper() and not self._is_known(entry)  # As "IMPORTANT" is.
            if is_label and label.lower() in _HEADINGS:
                if label != "Raises":
                    prose.append(body[entry.start() : end])
                continue
            text, after = _split_off_prose(entry, body[entry.end() : end].rstrip())
            self._add(label, text)  # Even a label may be a field of the function's one record.
            is_remark = is_label and heading not in _OF_FIELDS
            prose.append(body[entry.start() : end] if is_remark else after)
        return [inspect.cleandoc(f"\n{each}") for each in prose if each.strip()]

    def _add(self, names: str, text: str) -> None:
        if "\n" in text:  # Wrapped lines are joined. The items of a list stay on their own.
            text = re.sub(r"\s*\n\s*(?![\s*-])", " ", inspect.cleandoc(text))
        if text.strip():
            for name in _split_names(names):
                self.parameters[name] = text.strip()


def _split_off_prose(entry: re.Match[str], text: str) -> tuple[str, str]:
    """Split the `text` after `entry` into its own, and any prose that is no longer under it."""
    if "\n" not in text:
        return text, ""
    margin = f" {{0,{len(entry['indent'])}}}"
    start_of_prose = rf"\n\n+(?={margin}\S)"
    if entry["dash"]:  # A list ends at a sentence, with or without a blank line.
        start_of_prose += rf"|\n(?={margin}[A-Z])"
    own, *prose = re.split(start_of_prose, text, maxsplit=1)
    return own, "".join(prose)


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _split_names(names: str) -> list[str]:
    return [name.strip(" *-`\\") for name in names.split(",")]


def without_signature(text: str, function: object) -> str:
    """Drop the signature with which a docstring written in C often starts."""
    name = re.escape(str(getattr(function, "__name__", "")))
    return re.sub(rf"\A\s*{name}\((?:.+\n)*?.*\)(?: *->.*)?\n\s*\n", "", text) or text


def read_class_docstring(cls: type) -> Docstring:
    """Read the description of `cls`, and those of its fields from its bases as well."""
    description, parameters = _read_own_docstring(cls)
    for base in cls.__mro__[1:]:
        if base.__module__.partition(".")[0] not in _LIBRARIES:
            parameters = _read_own_docstring(base).parameters | parameters
    return Docstring(description, parameters)


def _read_own_docstring(cls: type) -> Docstring:
    text = class_docstring(cls)
    return read_docstring(text, own_annotations(cls) if text else (), of_class=True)


def class_docstring(cls: type) -> str | None:
    """Give the docstring written on `cls` itself, unless a library generated it."""
    text = vars(cls).get("__doc__")
    generated = isinstance(text, str) and text.startswith(f"{cls.__name__}(") and "\n" not in text
    return None if generated or text == "An enumeration." else text
