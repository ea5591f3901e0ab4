"""Folding a stream from Gemini, in which each chunk looks like a whole response."""

import functools
import itertools
import json
import re
from typing import Any, Literal

from fntools._records import Event
from fntools.providers._deltas import BaseFolder, append_text, chunk_data, joined, keep_latest
from fntools.providers._echo import arguments_to_show, drop_output_keys
from fntools.providers._protocol import StreamError
from fntools.providers._reply import Data, without_none

_PATH_STEP = re.compile(
    r"""\[(\d+)\]|\['((?:[^'\\]|\\.)*)'\]|\["((?:[^"\\]|\\.)*)"\]|\.([^.\[]+)"""
)
_AS_IN_JSON = {"\\'": "'", '"': '\\"'}


@functools.lru_cache(256)
def _camel_case(key: str) -> str:
    return re.sub(r"_(.)", lambda letter: letter[1].upper(), key)


def camel_cased(data: Data | None) -> Data:
    """Spell the top-level keys of `data` as REST does, and leave out those that are None."""
    return {_camel_case(key): value for key, value in (data or {}).items() if value is not None}


def reason_in(data: Data | None, key: str) -> str | None:
    """Give the reason under `key`, unless it is Gemini's word for none."""
    reason: str = camel_cased(data).get(key, "")
    if not reason or reason.endswith("_UNSPECIFIED"):
        return None
    return reason


class GeminiStreamFolder(BaseFolder):
    open_call: Data | None = None
    """A call whose arguments are still arriving, as Vertex can be asked to send them."""

    def add(self, chunk: Any) -> list[Event] | None:
        data = camel_cased(chunk_data(chunk))
        if not data.keys() & {"candidates", "usageMetadata", "promptFeedback"}:
            return None
        keep_latest(self.usage, camel_cased(data.get("usageMetadata")))
        keep_latest(self.message, data)
        first = (each for each in data.get("candidates", ()) if not each.get("index"))
        candidate = camel_cased(next(first, None))
        events = []
        for part in candidate.get("content", {}).get("parts") or ():
            events += self._add_part(without_none(part))
        blocked = reason_in(data.get("promptFeedback"), "blockReason")
        self.note_reason(blocked or reason_in(candidate, "finishReason"), has_more=bool(events))
        return events

    def _add_part(self, part: Data) -> list[Event]:
        kind: Literal["reasoning", "text"] = "reasoning" if part.get("thought") else "text"
        events = [Event(kind, part["text"])] if part.get("text") else []
        last = self.blocks.get(len(self.blocks) - 1, {})
        call = camel_cased(part).get("functionCall")
        if call is not None:
            events.append(self._add_call(part, call))
        elif _goes_on(last, part):
            append_text(last, "text", part["text"])
        else:
            self.add_block(part)
        return events

    def _add_call(self, part: Data, call: Data) -> Event:
        """Show the arguments once they are whole: they do not stream as text."""
        fields = camel_cased(call)
        if self.open_call is None or fields.get("name"):
            self.add_block(part)
            self.open_call = call
        whole = drop_output_keys(self.open_call)
        arguments = [camel_cased(each) for each in fields.get("partialArgs", ())]
        for argument in arguments:
            _set_argument(whole, argument)
        last_argument = arguments[-1] if arguments else {}
        goes_on = bool(fields.get("willContinue") or last_argument.get("willContinue"))
        whole["willContinue"] = goes_on  # If it never does, this keeps the call from running.
        if goes_on:
            self.open_call, text = whole, ""
        else:
            self.open_call, text = None, arguments_to_show(joined(whole.get("args")))
        return self.arguments_event(id(whole), text, whole, whole.get("id"))

    def response(self) -> Data:
        candidate = {"content": {"parts": self.whole_blocks()}, "finishReason": self.reason}
        return self.message | {"candidates": [candidate], "usageMetadata": self.usage}


def _goes_on(last: Data, part: Data) -> bool:
    """Tell whether `part` is more of the text in `last`. A signature must stay on its own part."""
    are_texts = all(each.keys() - {"thought"} == {"text"} for each in (last, part))
    return are_texts and bool(last.get("thought")) == bool(part.get("thought"))


def _unescaped(name: str) -> Any:
    """Read a name that stood in quotes. Its escapes are JSON's, and one for the single quote."""
    text = re.sub(r'\\.|"', lambda found: _AS_IN_JSON.get(found[0], found[0]), name)
    return json.loads(f'"{text}"', strict=False)


def _steps_of(path: str) -> list[Any]:
    """Give the keys and indexes of a JSON path, such as `$.boxes[0].label`."""
    if _PATH_STEP.sub("", path) not in ("$", ""):
        raise StreamError(f"The path {path!r:.200} of an argument cannot be read.")
    steps = []
    for index, single_quoted, double_quoted, plain in _PATH_STEP.findall(path):
        if index:
            steps.append(int(index))
        else:
            steps.append(plain or _unescaped(single_quoted or double_quoted))
    return steps


def _make_room(holder: Any, step: str | int) -> None:
    if isinstance(holder, list) and step == len(holder):
        holder.append(None)
    elif isinstance(holder, dict):
        holder.setdefault(step, None)


def _set_argument(call: Data, argument: Data) -> None:
    """Put one streamed value at its path, and make the lists and objects on the way."""
    steps = _steps_of(argument["jsonPath"])
    holder: Any = call
    _make_room(call, "args")
    for step, following in itertools.pairwise(["args", *steps]):
        if holder[step] is None:
            holder[step] = [] if isinstance(following, int) else {}
        holder = holder[step]
        _make_room(holder, following)
    if "stringValue" in argument:
        append_text(holder, steps[-1], argument["stringValue"])
    elif "numberValue" in argument:
        number = argument["numberValue"]  # The SDK makes a float of every number.
        holder[steps[-1]] = int(number) if float(number).is_integer() else number
    elif "boolValue" in argument:
        holder[steps[-1]] = argument["boolValue"]
