"""A description, and one for each parameter, from a Google, NumPy or Sphinx docstring."""

import functools
import inspect
import re
from typing import NamedTuple

_ENTRIES = "Args|Arguments|Parameters|Params|Keyword Args|Keyword Arguments|Attributes|Fields"
_FIELDS = "param|parameter|arg|argument|key|keyword|[ic]?var"
_OTHERS = "Returns?|Yields?|Raises|Exceptions|Examples?"
_BLOCK = r"(?:\n(?:[ \t]*\n)*[ \t]+\S.*)*"  # The indented lines that follow.
# The same, with lines that have lost their indentation between two that have kept theirs.
_UNINDENTED = r"(?:\n(?:[^\sa-z][^:\n]*|[a-z].*)){1,3}(?<!:)(?=\n[ \t]+\S)"
_LOOSE_BLOCK = rf"(?:\n(?:[ \t]*\n)*[ \t]+\S.*(?:{_UNINDENTED})?)*"
_UNDERLINE = r":?[ \t]*\n-{3,}[ \t]*$"

# The sections to take out of the description. The rest, notes and warnings too, is for the model.
_SECTIONS = {
    "numpydoc": rf"^({_ENTRIES}|Other Parameters|{_OTHERS}|See Also|References){_UNDERLINE}"
    rf"(?:\n(?!.*{_UNDERLINE}).*)*",
    "rest": rf"^:({_FIELDS}|\w*type|returns?|raises?|yields?)\b.*{_BLOCK}",
    "google": rf"^(?:({_ENTRIES}):[ \t]*${_LOOSE_BLOCK}|(?<=\n)(?:{_OTHERS}):.*{_BLOCK})",
}
_HAS_ENTRIES = rf"{_ENTRIES}|Other Parameters|{_FIELDS}"
_NAME = r"(?:[-*] )?[-*`\\\w.]+"
_GOOGLE_ENTRY = rf"({_NAME}(?:, ?{_NAME})*) *(?:\(.*?\) *|\[.*?\] *)?:(?!//)(.*)"
_RETURNS = rf"(?::returns?:|Returns?:|Returns{_UNDERLINE})(.*(?:\n.+)*)"
_LIBRARIES = ("builtins", "typing", "msgspec", "pydantic", "abc", "enum")


class Docstring(NamedTuple):
    description: str
    parameters: dict[str, str]


def read_docstring(text: object) -> Docstring:
    """Split a docstring into its description and its parameters' descriptions."""
    if not isinstance(text, str):
        return Docstring("", {})
    # A section that starts on the first line would lose its indentation.
    first, _, rest = text.partition("\n")
    text = inspect.cleandoc(text)
    if re.fullmatch(rf"\s*({_ENTRIES}):\s*", first) and not re.match(r".*\n\s", text):
        text = first.strip() + "\n" + re.sub(r"(?m)^", "  ", inspect.cleandoc("\n" + rest))
    parameters: dict[str, str] = {}
    whole = text
    for style, pattern in _SECTIONS.items():
        telltale = "---" if style == "numpydoc" else ":"
        if telltale in text:  # Skipping the search saves time when a tool is made.
            text = re.sub(
                pattern, functools.partial(_read_section, style, parameters), text, flags=re.M
            )
    description = re.sub(r"\n{3,}", "\n\n", text).strip()
    return Docstring(description or _what_is_returned(whole), parameters)


def _what_is_returned(text: str) -> str:
    """Make a description from the section on the return value, for want of any other."""
    section = re.search(f"^{_RETURNS}", text, flags=re.M)
    said = re.split(r"\n:|\n\w+:$", section[1], flags=re.M)[0].split() if section else []
    return " ".join(["Returns", *said]) if said else ""


def _tidy_google(source: str) -> tuple[str, list[str]]:
    """Rewrite a section in the form that docstring-parser needs: it gives up on one odd line.

    Types are dropped, as they may hold colons, and a line that starts no entry is indented. The
    prose before the first entry is given apart.
    """
    heading, *lines = source.strip("\n").split("\n")
    margin = next((len(line) - len(line.lstrip()) for line in lines if line.strip()), 0)
    tidied, prose = [heading], []
    for line in lines:
        entry = None if line[: margin + 1].isspace() else re.fullmatch(_GOOGLE_ENTRY, line.strip())
        if entry or len(tidied) > 1:
            tidied.append(f"  {entry[1]}:{entry[2]}" if entry else f"    {line.strip()}")
        elif line.strip():
            prose.append(line.strip())
    return ("\n" + "\n".join(tidied), prose) if len(tidied) > 1 else (source, [])


def _read_section(style: str, parameters: dict[str, str], section: re.Match[str]) -> str:
    """Add the entries of `section` to `parameters`, and give what stays in the description."""
    if not re.fullmatch(_HAS_ENTRIES, section[1] or ""):
        return ""
    import docstring_parser

    heading = {"google": "Args", "numpydoc": "Parameters", "rest": "param"}[style]
    source = "\n" + section[0].replace(section[1], heading, 1)
    prose: list[str] = []
    if style == "numpydoc":
        source = re.sub(_UNDERLINE, "\n" + "-" * len(heading), source, count=1, flags=re.M)
    elif style == "google":
        source, prose = _tidy_google(source)
    else:  # A role in the type, as in ":param :class:`int` x:", would end the field's name.
        source = re.sub(r"^(\n:param [^:\n]*)(?::\w+)+:`[^`]*`", r"\1type", source)
    try:
        entries = getattr(docstring_parser, style).parse(source).params
    except docstring_parser.ParseError:
        entries = []
    for entry in entries:
        # Wrapped lines are joined; the items of a list stay on their own.
        description = re.sub(r"\s*\n\s*(?![\s*-])", " ", entry.description or "").strip()
        for name in entry.arg_name.split(",") if description else ():
            parameters[name.strip(" *-`\\")] = description
    # NumPy's style has no end to a section, so the prose after one is read as entries.
    prose += [each.arg_name for each in entries if " " in each.arg_name and not each.description]
    return "\n".join(prose) if entries else section[0]


def without_signature(text: str, function: object) -> str:
    """Drop the signature with which a docstring written in C often starts."""
    name = re.escape(str(getattr(function, "__name__", "")))
    return re.sub(rf"\A\s*{name}\((?:.+\n)*?.*\)(?: *->.*)?\n\s*\n", "", text) or text


def read_class_docstring(cls: type) -> Docstring:
    """Read the description of `cls`, and those of its fields from its bases as well."""
    own = read_docstring(class_docstring(cls))
    parameters = own.parameters
    for base in cls.__mro__[1:]:
        if base.__module__.partition(".")[0] not in _LIBRARIES:
            parameters = read_docstring(class_docstring(base)).parameters | parameters
    return Docstring(own.description, parameters)


def class_docstring(cls: type) -> str | None:
    """Give the docstring written on `cls` itself, unless a library generated it."""
    text = vars(cls).get("__doc__")
    generated = isinstance(text, str) and text.startswith(f"{cls.__name__}(") and "\n" not in text
    return None if generated or text == "An enumeration." else text
