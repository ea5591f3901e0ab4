"""What to tell a model whose arguments are not JSON, by what stands where the reading stopped."""

import json
import re
from typing import NamedTuple


class _Sign(NamedTuple):
    before: str
    """A regex for the end of the text that could be read."""
    after: str
    """A regex for the start of the rest."""
    advice: str


_ARITHMETIC = "JSON has no arithmetic. Work out the result, and send it as one number."
_CODE = "JSON has no code. Work out each value, and write it out."
_START_OF_VALUE = r"[:,\[]\s*"
_SIGNS = (
    _Sign("", r"//|/\*|#", "JSON has no comments. Send it without them."),
    _Sign("", r"\.\.\.|…", "JSON has no ellipsis. Write out every item."),
    _Sign(r"[:,\[]\s*\d{4}", r"-\d\d-\d\d", "Put a date in double quotes."),
    _Sign(r"[^\d.]0", r"\d", "A number has no leading zero. Drop it, or send a string in quotes."),
    _Sign(r"\d", r"_\d", "Send the number as digits alone, with no separator."),
    _Sign(r"\d\s*", r"[-+*/^×÷]|%\s*\d", _ARITHMETIC),
    _Sign(_START_OF_VALUE, r"-?\([\d.\s]+[-+*/^]|-?(math|np|Math)\.|-?(sqrt|pi)\b", _ARITHMETIC),
    _Sign(_START_OF_VALUE, r"\(", "JSON has no tuples. Send an array, in square brackets."),
    _Sign(_START_OF_VALUE, r"-?\.\d|\+\d", "Write a number like 5 or 0.5, starting with a digit."),
    _Sign(r'["\]]\s*', r"[+*]\s|\.\w+\(", _CODE),
    _Sign(_START_OF_VALUE, r"[\w.]+\(|lambda\b|\w+[^,\]}]* for \w+ in ", _CODE),
    _Sign(r"[{,]\s*", r"[\w-]+\s*[:=]", 'Put each key in double quotes, as in {"key": value}.'),
    _Sign(_START_OF_VALUE, r"[^\W\d]", "Put text in double quotes. JSON has no variables."),
    _Sign(r'["\]}\del]\s+', r'["{\[]', "Put a comma between one item and the next."),
    _Sign(r"\d\s*", r"[^\W\d]|[%:]", "Send the number alone, or else text in double quotes."),
    _Sign(r'"\s*', r"\w", 'Inside a string, write each double quote as \\".'),
    _Sign("", r"[\]}]", "Close each { with one }, and each [ with one ]."),
)


def advice_for(error: json.JSONDecodeError) -> str:
    """Say what to send in place of the text that `error` is about."""
    if "escape" in error.msg:
        return "Inside a string, write each backslash as \\\\."
    before, after = error.doc[: error.pos][-40:], error.doc[error.pos : error.pos + 80]
    for sign in _SIGNS if error.doc.lstrip()[:1] in "{[" else ():
        if re.search(rf"(?:{sign.before})\Z", before) and re.match(sign.after, after):
            return sign.advice
    return 'Send only one JSON object, in the form {"key": value}.'
