"""Making other people's text safe and short enough to show."""

import re
from collections.abc import Iterable

_BEYOND_PRINTABLE_ASCII = re.compile(r"[^ -~]")


def shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def encodable(text: str) -> str:
    """Write lone surrogates as escapes, so that the text is valid UTF-8."""
    return text if text.isascii() else text.encode("utf-8", "backslashreplace").decode()


def printable(text: str, keep: str = "") -> str:
    """Escape control and invisible characters, except those in `keep`."""

    if text.isprintable():
        return text

    def escape(match: re.Match[str]) -> str:
        character = match[0]
        return character if character.isprintable() or character in keep else repr(character)[1:-1]

    return _BEYOND_PRINTABLE_ASCII.sub(escape, text)


def safe_str(value: object) -> str:
    """Give `str(value)`, even if that raises."""
    try:
        return str(value)
    except Exception:
        return f"<unprintable {type(value).__name__}>"


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """Write a clause that names the choice nearest to `word`, or nothing if none is near."""
    import difflib

    folded = {choice.casefold(): choice for choice in choices}
    near = difflib.get_close_matches(word[:128].casefold(), folded, n=1)
    return f' (did you mean "{shorten(folded[near[0]], 128)}"?)' if near else ""
