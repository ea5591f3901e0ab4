"""Text repair: reading text that is almost JSON, where what it means is unambiguous."""

from __future__ import annotations

import json
import re
import sys
from collections.abc import Collection
from typing import Any

import msgspec

from fntools._parse.input import MAX_DEPTH, check_depth
from fntools._schema.shape import ValidationFailure
from fntools._support.json_data import Number, identity

_SPACE = " \t\r\n"
_NOT_SPACE = re.compile(f"[^{_SPACE}]")
_WRAPPERS = ("arguments", "parameters", "properties")
_MAX_REPEATS = 1000
_SEVERAL = "there are several JSON values in a row. Send one object, and one call for each."
_AFTER_FENCE = "there is text after the code fence. Send only the JSON object."
CUT_OFF = (
    "the arguments are cut off before their end. Send them again whole, or send less in one call."
)


_decode = json.JSONDecoder(parse_float=Number, parse_constant=Number).raw_decode
_decode_strictly = msgspec.json.Decoder(float_hook=Number).decode

# Strings come first, so that nothing inside one is ever touched. An unclosed one runs to the end.
# Their `*+` keeps no state for backtracking, which would cost 100 times the text in memory.
_TOKEN = re.compile(
    r"""(?P<quote>")(?P<double>[^"\\]*(?:\\.?[^"\\]*)*+)(?P<closed>"?)"""
    r"""|'(?P<single>[^'\\]*(?:\\.?[^'\\]*)*+)(?P<shut>'?)"""
    r"|\b(?P<word>True|False|None)\b"
    r"|[\[{][ \t\r\n]*,"
    r"|(?P<comma>,)(?=[ \t\r\n]*[\]}])",
    re.DOTALL,
)
_IN_STRING = re.compile(
    r'\\(?:x[0-9a-fA-F]{2}|U00(?:0[0-9a-fA-F]|10)[0-9a-fA-F]{4}|.)|["\n\r\t]', re.DOTALL
)
_WORDS = {"True": "true", "False": "false", "None": "null"}
_BREAKS = {"\n": r"\n", "\r": r"\r", "\t": r"\t"}
_UNFINISHED = re.compile(r"[\w.+-]{0,12}\s*\Z")
_FENCE = re.compile(r"(`{3,})[ \t]*(?:json[5c]?|python|javascript|js)?", re.IGNORECASE)


def read_json(text: str, repairs: list[str], *, repair: bool, depth: int = MAX_DEPTH) -> Any:
    """Read the value in `text`. With `repair`, slips are repaired and noted in `repairs`."""
    check_depth(text, depth)
    try:
        return _decode_strictly(text)
    except (msgspec.DecodeError, UnicodeError):
        pass  # The slower reader takes NaN and several values, and tells where a mistake is.
    try:
        try:
            values = _values(text, depth)
        except json.JSONDecodeError:
            if not repair:
                raise
            values = _values(_as_json(text, repairs), depth)
    except json.JSONDecodeError as error:
        raise _unreadable(error) from None
    except ValueError:
        raise ValidationFailure(
            f"a number has too many digits: at most {sys.get_int_max_str_digits()} are read. "
            "Send a shorter one, or a string where text is wanted."
        ) from None
    if len(values) == 1:
        return values[0]
    filled = [value for value in values if value != {}] or values[:1]
    if repair and isinstance(filled[0], dict) and len(set(map(identity, filled))) == 1:
        repairs.append("took the one object that was repeated or stood beside an empty one")
        return filled[0]
    raise ValidationFailure(_SEVERAL)


def _values(text: str, depth: int) -> list[Any]:
    check_depth(text, depth)
    values: list[Any] = []
    position = len(text) - len(text.lstrip(_SPACE))
    while len(values) < _MAX_REPEATS:
        value, end = _decode(text, position)
        values.append(value)
        following = _NOT_SPACE.search(text, end)
        if following is None:
            return values
        position = following.start()
    raise ValidationFailure(_SEVERAL)


def _as_json(text: str, repairs: list[str]) -> str:
    """Rewrite Python's spellings, trailing commas and raw line breaks as JSON."""
    notes: dict[str, None] = {}

    def escape(match: re.Match[str], python: bool = False) -> str:
        found = match[0]
        if found in _BREAKS:
            notes["escaped raw line breaks or tabs in a string"] = None
            return _BREAKS[found]
        # Between double quotes, \x64 is more likely the end of a Windows path.
        if found == "\\'" or (len(found) > 2 and python):
            notes["read a Python literal as JSON"] = None
            return "'" if found == "\\'" else json.dumps(chr(int(found[2:], 16)))[1:-1]
        return r"\"" if found == '"' else found

    def token(match: re.Match[str]) -> str:
        if match["quote"]:
            return f'"{_IN_STRING.sub(escape, match["double"])}{match["closed"]}'
        if match["comma"]:
            notes["removed a trailing comma"] = None
            return ""
        if match["single"] is None and not match["word"]:
            return match[0]
        notes["read a Python literal as JSON"] = None
        if match["word"]:
            return _WORDS[match["word"]]
        inside = _IN_STRING.sub(lambda found: escape(found, python=True), match["single"])
        closing = '"' if match["shut"] else ""
        return f'"{inside}{closing}'

    repaired = _TOKEN.sub(token, text)
    repairs.extend(notes)
    return repaired


def _unreadable(error: json.JSONDecodeError) -> ValidationFailure:
    text, position = error.doc, error.pos
    if not text.strip():
        return ValidationFailure("the arguments are empty. Send a JSON object.")
    ends_early = error.msg.startswith("Unterminated") or _UNFINISHED.match(text, position)
    if ends_early and text.lstrip()[0] in '{["' and not _is_complete(text[:position]):
        return ValidationFailure(CUT_OFF)
    near = json.dumps(text[max(position - 30, 0) : position + 30], ensure_ascii=False)
    reason = error.msg.removesuffix(" at").removesuffix(" starting")
    return ValidationFailure(
        f"this is not a valid JSON object: {reason[0].lower()}{reason[1:]}, near {near}. "
        + _advice_for(error)
    )


def _is_complete(text: str) -> bool:
    try:
        return bool(_values(text, MAX_DEPTH))
    except json.JSONDecodeError:
        return False


def read_arguments(text: str, repairs: list[str], *, repair: bool) -> Any:
    """Do as `read_json`, with the repairs that concern the arguments as a whole."""
    if not repair or (text.startswith("{") and text.endswith("}")):
        return read_json(text, repairs, repair=repair)
    if text.startswith("\ufeff"):
        repairs.append("removed a byte order mark")
        text = text[1:]
    text = text.strip(_SPACE)
    fence = _FENCE.match(text)
    if fence:
        text = text[fence.end() :]
        if not text.endswith(fence[1]):
            raise ValidationFailure(CUT_OFF if fence[1] not in text else _AFTER_FENCE)
        repairs.append("removed a code fence")
        text = text.removesuffix(fence[1])
    value = read_json(text, repairs, repair=True) if text.strip() else None
    if value is None:
        repairs.append("took no arguments as {}")
        return {}
    return _decode_if_string(value, repairs)


def _decode_if_string(value: Any, repairs: list[str]) -> Any:
    if not (isinstance(value, str) and value.lstrip().startswith("{")):
        return value
    repairs.append("decoded an object that was sent as a string")
    return read_json(value, repairs, repair=True)


def remove_wrapper(
    value: Any, declared: Collection[str], names: Collection[str], repairs: list[str]
) -> Any:
    """Take the object out of `{"arguments": ...}` and the like, which may also name the tool."""
    if not isinstance(value, dict) or len(value) > 2 or value.keys().isdisjoint(_WRAPPERS):
        return value
    keys = [key for key, item in value.items() if not (key == "name" and item in tuple(names))]
    if len(keys) != 1 or keys[0] not in _WRAPPERS or keys[0] in declared:
        return value
    inner = _decode_if_string(value[keys[0]], repairs)
    if not isinstance(inner, dict):
        return value
    # Where `name` is an argument of the tool's own, it may be meant as one, and must not be lost.
    if "name" in value and "name" in declared and "name" not in inner:
        return value
    repairs.append(f'removed the wrapper "{keys[0]}"')
    return inner


_ARITHMETIC = "JSON has no arithmetic. Work out the result, and send it as one number."
_CODE = "JSON has no code. Work out each value, and write it out."
_START_OF_VALUE = r"[:,\[]\s*"
# A regex for the end of the text that could be read, one for the start of the rest, and advice.
_SIGNS = (
    ("", r"//|/\*|#", "JSON has no comments. Send it without them."),
    ("", r"\.\.\.|…", "JSON has no ellipsis. Write out every item."),
    (r"[:,\[]\s*\d{4}", r"-\d\d-\d\d", "Put a date in double quotes."),
    (r"[^\d.]0", r"\d", "A number has no leading zero. Drop it, or send a string in quotes."),
    (r"\d", r"_\d", "Send the number as digits alone, with no separator."),
    (r"\d\s*", r"[-+*/^×÷]|%\s*\d", _ARITHMETIC),
    (_START_OF_VALUE, r"-?\([\d.\s]+[-+*/^]|-?(math|np|Math)\.|-?(sqrt|pi)\b", _ARITHMETIC),
    (_START_OF_VALUE, r"\(", "JSON has no tuples. Send an array, in square brackets."),
    (_START_OF_VALUE, r"-?\.\d|\+\d", "Write a number like 5 or 0.5, starting with a digit."),
    (r'["\]]\s*', r"[+*]\s|\.\w+\(", _CODE),
    (_START_OF_VALUE, r"[\w.]+\(|lambda\b|\w+[^,\]}]* for \w+ in ", _CODE),
    (r"[{,]\s*", r"[\w-]+\s*[:=]", 'Put each key in double quotes, as in {"key": value}.'),
    (_START_OF_VALUE, r"[^\W\d]", "Put text in double quotes. JSON has no variables."),
    (r'["\]}\del]\s+', r'["{\[]', "Put a comma between one item and the next."),
    (r"\d\s*", r"[^\W\d]|[%:]", "Send the number alone, or else text in double quotes."),
    (r'"\s*', r"\w", 'Inside a string, write each double quote as \\".'),
    ("", r"[\]}]", "Close each { with one }, and each [ with one ]."),
)


def _advice_for(error: json.JSONDecodeError) -> str:
    """Say what to send in place of the text that `error` is about."""
    if "escape" in error.msg:
        return "Inside a string, write each backslash as \\\\."
    read, rest = error.doc[: error.pos][-40:], error.doc[error.pos : error.pos + 80]
    if error.doc.lstrip()[:1] in "{[":
        for before, after, advice in _SIGNS:
            if re.search(rf"(?:{before})\Z", read) and re.match(after, rest):
                return advice
    return 'Send only one JSON object, in the form {"key": value}.'
