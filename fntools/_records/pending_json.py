"""The JSON of a paused turn. It is a stored format: keys may be added, but none may change.

JSON has no bytes, so they are written as base64, and the key "bytes" lists the path of each. A tag
beside the value would not do, as a model could imitate one in its arguments.
"""

from __future__ import annotations

import base64
import json
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import msgspec
from msgspec.structs import asdict

from fntools._records.paused_turn import PausedTurn
from fntools._support.json_data import is_model, to_data
from fntools._support.text import safe_str, shorten
from fntools.errors import DefinitionError

VERSION = 1

Path: TypeAlias = list[str | int]


def write_json(provider: str, requests: Sequence[Any], turn: PausedTurn) -> str:
    """Write a paused turn. The text is ASCII, so any database column can hold it."""
    paths: list[Path] = []
    document = {"version": VERSION, "provider": provider, "requests": requests, **asdict(turn)}
    try:
        _check_positions(turn, requests)  # What could not be read again must not be stored.
        data = _encode(document, [], paths)
        data["bytes"] = paths
        return json.dumps(data, separators=(",", ":"), allow_nan=False)
    except (TypeError, ValueError, RecursionError) as error:
        raise DefinitionError(f"The paused turn cannot be written as JSON: {error}.") from None


def _encode(value: Any, path: Path, paths: list[Path]) -> Any:
    """Turn `value` into JSON data, and add the path of all bytes in it to `paths`."""
    if isinstance(value, bytes | bytearray | memoryview):
        paths.append(path)
        return base64.b64encode(value).decode()
    if is_model(type(value)):  # An SDK's object in the history.
        value = value.model_dump(mode="json", by_alias=True, exclude_none=True)
    elif isinstance(value, msgspec.Struct):
        value = asdict(value)
    if isinstance(value, Mapping):
        return {str(key): _encode(item, [*path, str(key)], paths) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_encode(item, [*path, index], paths) for index, item in enumerate(value)]
    if isinstance(value, str | int | float | None):
        return value
    return to_data(value)


def read_json(text: str | bytes, request_type: Any) -> tuple[str, tuple[Any, ...], PausedTurn]:
    """Read the provider, the requests and the turn that `write_json` wrote."""
    try:
        document = json.loads(text)
        _check_version(document)
        for path in msgspec.convert(document["bytes"], list[Path]):
            _decode_bytes(document, path)
        requests = msgspec.convert(document["requests"], tuple[request_type, ...])
        turn = msgspec.convert(document, PausedTurn)
        _check_positions(turn, requests)
        return msgspec.convert(document["provider"], str), requests, turn
    except (ValueError, TypeError, LookupError, RecursionError, msgspec.DecodeError) as error:
        reason = shorten(safe_str(error), 200)
        raise DefinitionError(
            f"This text is damaged, or is not from Pending.to_json(): {reason}."
        ) from None


def _check_version(document: Any) -> None:
    version = document.get("version") if isinstance(document, dict) else None
    if type(version) is not int or version < 1:
        raise ValueError("it has no valid version")
    if version > VERSION:
        raise DefinitionError(
            f"This paused turn has the newer format version {version}, and this fntools reads up "
            f"to version {VERSION}. Upgrade fntools."
        )


def _decode_bytes(document: Any, path: Path) -> None:
    *parents, last = path
    for key in parents:
        document = document[key]
    document[last] = base64.b64decode(document[last], validate=True)


def _check_positions(turn: PausedTurn, requests: Sequence[Any]) -> None:
    """Raise unless each request has a call of its own, in the order of the calls."""
    positions = turn.positions
    valid_positions = sorted({each for each in positions if 0 <= each < len(turn.calls)})
    has_one_for_each = len(positions) == len(requests) and positions == valid_positions
    if not requests or not has_one_for_each:
        raise ValueError("its requests do not match its calls")
    call_ids = [turn.calls[position].id for position in positions]
    if call_ids != [request.call_id for request in requests]:
        raise ValueError("its requests have other ids than its calls")
    if not turn.echo or not all(turn.echo):
        raise ValueError("it lacks the model's turn")
