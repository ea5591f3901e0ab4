"""Servers from the JSON that desktop clients and editors are configured with.

A file may hold keys, so no error here quotes a value, or is raised from one that does.
"""

import io
import json
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import mcp
import msgspec

from fntools._support.extras import require
from fntools._support.text import did_you_mean, printable
from fntools.errors import DefinitionError
from fntools.mcp._endpoint import Endpoint
from fntools.mcp._transports import check_headers

_MAX_BYTES = 1_000_000
_MAX_DEPTH = 200
_VARIABLE = re.compile(r"\$\{(?P<inside>[^}]*)(?P<end>\}?)")
_ESCAPE = re.compile(r'(?P<valid>\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})|\\')
_MANGLED_PATH = re.compile(r"\x00|^(?:[A-Za-z]:|\.\.?|\$\{\w+\})[\b\f\n\r\t]")
r"""What is left of single backslashes: our mark for an invalid escape, or the tab of `C:\tools`."""

_Scalar = str | bool | int | float


class _Entry(msgspec.Struct, rename="camel"):
    """The keys of a server's entry that mean something here."""

    command: str = ""
    args: list[_Scalar] = []
    env: dict[str, _Scalar | None] = {}
    cwd: str = ""
    url: str = ""
    server_url: str = ""
    http_url: str = ""
    headers: dict[str, _Scalar | None] = {}
    disabled: bool = False
    enabled: bool = True
    include_tools: list[str] | None = None
    exclude_tools: list[str] = []
    disabled_tools: list[str] = []
    sandbox_enabled: Any = False
    env_file: Any = None


def read_configuration(
    source: Mapping[str, Any] | str | os.PathLike[str], names: Iterable[str] | None
) -> list[Endpoint]:
    """Give the servers of a mapping or a file that are enabled, and among `names` if given.

    Raises:
        DefinitionError: If the file, or an entry that is used, has a mistake.
    """
    if isinstance(source, Mapping):
        title, folder, content = "The configuration", Path.cwd(), source
    else:
        path = Path(os.path.abspath(os.path.expanduser(source)))
        title, folder = os.fspath(source), path.parent
        content = _read_file(path, title)
        if folder.name in (".vscode", ".cursor"):
            folder = folder.parent
    endpoints = []
    for name, written in _chosen_entries(content, names, title).items():
        if str(name).startswith(("//", "_comment")):
            continue
        where = printable(f"{title}, server {name!r}: ")
        try:
            entry = _read_entry(written)
            if entry is not None:
                endpoints.append(_endpoint(str(name), entry, _Filler(folder), where))
        except (DefinitionError, msgspec.ValidationError) as error:
            raise DefinitionError(where + printable(str(error))) from None
    return endpoints


def _read_file(path: Path, title: str) -> Any:
    json5 = require("pyjson5", "pyjson5", "mcp")
    try:
        with path.open("rb") as file:
            data = file.read(_MAX_BYTES + 1)
        if len(data) > _MAX_BYTES:
            raise DefinitionError(f"{title} is over 1 MB. Put the servers in a file of their own.")
        text = io.TextIOWrapper(io.BytesIO(data), json.detect_encoding(data)).read()
        # JSON5 would drop the backslashes of C:\Program Files, so they are marked, and refused.
        text = _ESCAPE.sub(lambda escape: escape["valid"] or r"\u0000", text)
        return json5.decode(text + "\n", maxdepth=_MAX_DEPTH)
    except OSError as error:
        problem = f" cannot be read: {error.strerror}."
    except UnicodeDecodeError:
        problem = " is not UTF-8. Save it as UTF-8."
    except json5.Json5Exception as error:
        position = re.search(r"near (\d+)", error.message or "")
        line = text[: int(position[1]) if position else None].rstrip().count("\n") + 1
        problem = f", line {line}: this is not valid JSON. Check its commas, quotes and brackets."
    raise DefinitionError(title + problem)


def _chosen_entries(content: Any, names: Iterable[str] | None, title: str) -> Mapping[str, Any]:
    match content:
        case {"mcpServers": _, "servers": _}:
            raise DefinitionError(f'{title} has "mcpServers" and "servers". Put all under one.')
        case {"mcpServers": Mapping() as entries} | {"servers": Mapping() as entries}:
            pass
        case _:
            raise DefinitionError(
                f'{title} names no servers. Write {{"mcpServers": {{"name": {{"command": …}}}}}}.'
            )
    if names is None:
        return entries
    wanted = [names] if isinstance(names, str) else list(names)
    for name in wanted:
        if name not in entries:
            hint = did_you_mean(str(name), map(str, entries))
            raise DefinitionError(printable(f"{title} has no server {name!r}{hint}."))
    return {name: entry for name, entry in entries.items() if name in wanted}


def _read_entry(written: Any) -> _Entry | None:
    """Check an entry. One that is switched off gives None, whatever else it holds."""
    if not isinstance(written, Mapping):
        raise DefinitionError('It must be an object with a "command" or a "url".')
    if written.get("disabled") is True or written.get("enabled") is False:
        return None
    given = {key: value for key, value in written.items() if value is not None}
    entry = msgspec.convert(msgspec.to_builtins(given, enc_hook=_as_data), _Entry)
    if entry.sandbox_enabled:
        raise DefinitionError("It asks for sandboxEnabled, and fntools has no sandbox.")
    if entry.env_file:
        raise DefinitionError('An envFile is not read. Name its variables in "env", as "${NAME}".')
    return entry


def _as_data(value: Any) -> Any:
    """A mapping that is written in Python may hold a `Path`, or `os.environ`."""
    return dict(value) if isinstance(value, Mapping) else str(value)


class _Filler:
    """Turns the values of one entry into text, and remembers those that may be secret."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.secrets: list[tuple[str, str]] = []

    def text(self, value: _Scalar) -> str:
        if not isinstance(value, str):
            return json.dumps(value).removesuffix(".0")
        if _MANGLED_PATH.search(value):
            raise DefinitionError(
                r"It has a single backslash, or a NUL. In JSON, write a backslash as \\."
            )
        return _VARIABLE.sub(self._value_of, value)

    def secret_texts(self, values: dict[str, _Scalar | None]) -> dict[str, str]:
        texts = {name: self.text(value) for name, value in values.items() if value is not None}
        self.secrets += texts.items()
        return texts

    def _value_of(self, variable: re.Match[str]) -> str:
        if not variable["end"]:
            return variable[0]
        written, has_default, default = variable["inside"].partition(":-")
        if written == "workspaceFolder":
            return str(self.folder)
        if written == "userHome":
            return str(Path.home())
        name = written.removeprefix("env:")
        if not name.isidentifier() or "${" in default:
            shown = variable[0] if written.startswith("input:") and not default else "A ${…}"
            raise DefinitionError(
                f"{shown} cannot be filled in. Write ${{NAME}}, for an environment variable."
            )
        value = os.environ.get(name)
        if has_default and not value:
            value = default
        if value is None:
            raise DefinitionError(f"The environment variable {name} is not set.")
        self.secrets.append((name, value))
        return value


def _endpoint(name: str, entry: _Entry, filler: _Filler, where: str) -> Endpoint:
    url = entry.http_url or entry.url or entry.server_url
    if bool(url) == bool(entry.command):
        raise DefinitionError('It must have either a "command" or a "url".')
    if not (0 < len(name) <= 100 and "".join(name.split()).isprintable()):
        raise DefinitionError("Its name must be 1 to 100 printable characters.")
    target: str | mcp.StdioServerParameters
    if url:
        target = filler.text(url).strip()
        headers = check_headers(filler.secret_texts(entry.headers))
        if not target.lower().startswith(("http://", "https://")):
            raise DefinitionError("Its URL must start with https:// or http://.")
    else:
        headers = {}
        target = mcp.StdioServerParameters(
            command=os.path.expanduser(filler.text(entry.command)),
            args=[filler.text(argument) for argument in entry.args],
            env=filler.secret_texts(entry.env),
            cwd=str(filler.folder / os.path.expanduser(filler.text(entry.cwd))),
        )
    excluded = entry.exclude_tools + entry.disabled_tools
    return Endpoint(target, headers, filler.secrets, name, where, entry.include_tools, excluded)
