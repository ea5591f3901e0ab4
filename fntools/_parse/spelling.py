"""Telling a misspelling from another word. A model takes what is proposed, so no guess may be."""

import re
from collections.abc import Iterable

_MAX_LENGTH = 128
_LETTER = r"[^\W\d_]"
# Not a sign, as in "-created", nor what stands between digits, as in "1.5".
_SEPARATOR = re.compile(rf"(?<=[^\W_])[\s_.-]+(?={_LETTER})|(?<={_LETTER})[\s_.-](?=\d)")
_WORD = re.compile(f"{_LETTER}+")
_LABEL = re.compile("..?|[ivx]+")


def _fold(word: str) -> str:
    return _SEPARATOR.sub("", word.strip(" \t\n_").casefold())


class Spellings:
    """Some words, ready for finding the one that another word misspells."""

    def __init__(self, words: Iterable[str]) -> None:
        # A misspelling keeps the first letter, digits and signs, unlike "atypical" or "gpt-5".
        self._alike: dict[tuple[str, str], list[tuple[str, str]]] = {}
        for word in words:
            folded = _fold(word)
            self._alike.setdefault(_group(folded), []).append((folded, word))

    def meant_by(self, sent: str) -> str | None:
        """Find the only word that `sent` differs from in separators, case or else one slip."""
        if len(sent) > _MAX_LENGTH:
            return None
        folded = _fold(sent)
        if not folded:
            return None
        alike = [
            (other, word) for other, word in self._alike.get(_group(folded), ()) if word != sent
        ]
        found = [word for other, word in alike if other == folded]
        if not found:
            found = [
                word
                for other, word in alike
                if _is_one_slip(folded, other) and not _has_other_label(sent, word)
            ]
        return found[0] if len(found) == 1 else None


def _group(folded: str) -> tuple[str, str]:
    return folded[:1], " ".join(_WORD.sub(" ", folded).split())


def _has_other_label(first: str, second: str) -> bool:
    """Tell whether the two differ as "Class A" and "Class C" do, or "Type II" and "Type III"."""
    pairs = zip(_WORD.findall(first.casefold()), _WORD.findall(second.casefold()), strict=False)
    for one, other in pairs:
        if one != other and _LABEL.fullmatch(one) and _LABEL.fullmatch(other):
            return True
    return False


def _is_one_slip(first: str, second: str) -> bool:
    """Tell whether a letter is added, swapped or changed. In a short word, that is another word."""
    shorter, longer = sorted((first, second), key=len)
    if len(longer) - len(shorter) > 1 or len(longer) < 4:
        return False
    at = 0  # Where they first differ.
    while at < len(shorter) and shorter[at] == longer[at]:
        at += 1
    if len(shorter) < len(longer):
        return shorter[at:] == longer[at + 1 :]
    is_swapped = shorter[at:] == longer[at : at + 2][::-1] + longer[at + 2 :]
    is_changed = shorter[at + 1 :] == longer[at + 1 :]
    return is_swapped or (is_changed and len(longer) > 5)
