"""Making other people's text safe and short enough to show."""

import re
from collections.abc import Iterable

_WORD = r"[A-Z]*[^\WA-Z_]+|[A-Z]+"


def shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def encodable(text: str) -> str:
    """Write lone surrogates as escapes, so that the text is valid UTF-8."""
    return text if text.isascii() else text.encode("utf-8", "backslashreplace").decode()


def printable(text: str, keep: str = "") -> str:
    """Escape control and invisible characters, except those in `keep`."""
    if text.isprintable():
        return text
    hidden = [each for each in set(text) if not each.isprintable() and each not in keep]
    return text.translate({ord(each): repr(each)[1:-1] for each in hidden})


def safe_str(value: object) -> str:
    """Give `str(value)`, even if that raises."""
    try:
        return str(value)
    except Exception:
        return f"<unprintable {type(value).__name__}>"


def did_you_mean(word: str, choices: Iterable[str], *, keep_words: bool = False) -> str:
    """Write a clause that names the choice nearest to `word`, or nothing if none is near.

    With `keep_words`, a choice may add, lack or respell words of `word`, but not exchange one:
    "delete_user" is then not proposed for "find_user".
    """
    import difflib

    word = word[:128]
    by_folded = {choice.casefold(): choice for choice in choices}
    for match in difflib.get_close_matches(word.casefold(), by_folded, n=5):
        choice = by_folded[match]
        if not keep_words or _has_words_of(choice, word) or _has_words_of(word, choice):
            return f' (did you mean "{shorten(choice, 128)}"?)'
    return ""


def _has_words_of(name: str, other: str) -> bool:
    import difflib

    own = [each.casefold() for each in re.findall(_WORD, name)]
    joined = "".join(own)
    for word in map(str.casefold, re.findall(_WORD, other)):
        one_slip = max(0.75, 1 - 1.2 / len(word))  # The similarity that one wrong letter leaves.
        if word not in joined and not difflib.get_close_matches(word, [*own, joined], 1, one_slip):
            return False
    return True
