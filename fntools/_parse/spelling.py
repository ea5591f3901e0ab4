"""Telling a misspelling from another word. A model takes what is proposed, so no guess may be."""

import re
from collections.abc import Iterable

_MAX_LENGTH = 128


def _fold(word: str) -> str:
    return re.sub(r"[\s_.-]", "", word.casefold())


class Spellings:
    """Some words, ready for finding the one that another word misspells."""

    def __init__(self, words: Iterable[str]) -> None:
        # A misspelling has the same first letter and digits: "atypical" and "gpt-5" are none.
        self._alike: dict[tuple[str, str], list[tuple[str, str]]] = {}
        for word in words:
            folded = _fold(word)
            self._alike.setdefault(_group(folded), []).append((folded, word))

    def meant_by(self, sent: str) -> str | None:
        """Find the only word that `sent` differs from in separators, case or else one slip."""
        if len(sent) > _MAX_LENGTH or not (folded := _fold(sent)):
            return None
        alike = self._alike.get(_group(folded), ())
        found = [word for other, word in alike if other == folded]
        found = found or [word for other, word in alike if _is_one_slip(folded, other)]
        return found[0] if len(found) == 1 else None


def _group(folded: str) -> tuple[str, str]:
    return folded[:1], " ".join(re.findall(r"\d+", folded))


def _is_one_slip(first: str, second: str) -> bool:
    """Tell whether a letter is added, swapped or changed. In a short word, that is another word."""
    shorter, longer = sorted((first, second), key=len)
    if len(longer) - len(shorter) > 1 or len(longer) < 4:
        return False
    at = next((i for i, (a, b) in enumerate(zip(shorter, longer, strict=False)) if a != b), None)
    if at is None:
        return True
    if len(shorter) < len(longer):
        return shorter[at:] == longer[at + 1 :]
    is_swap = shorter[at : at + 2] == longer[at : at + 2][::-1]
    if is_swap and shorter[at + 2 :] == longer[at + 2 :]:
        return True
    return len(longer) > 5 and shorter[at + 1 :] == longer[at + 1 :]
