"""The one rule for which defaults may be secret, and so are shown to no model and no person.

Leaving a default out costs little, as it still applies. So the rule errs towards secrecy.
"""

import re
from collections.abc import Collection, Iterator
from typing import Any

from fntools._schema.walk import Schema, descend, map_children, resolve, transform

_SECRET_WORD = re.compile("key|token|secret|pass|pwd|auth|credential")
# But no port before a path, as in "http://host:80/@ann".
_URL_WITH_PASSWORD = r"://[^\s/:]*:(?!\d+/(?:[^\s@]*/)?@)\S+@"
# As in "?token=abc", "Authorization: abc" or '{"key": "abc"}'.
_NAME_OF_SETTING = r"""(?<![\w-])([\w-]++)["']?\s*+[=:]\s*+(?=[^&;])"""
_LONG_RUN = r"[A-Za-z0-9]{16,}"


def is_secret_name(name: str) -> bool:
    return _SECRET_WORD.search(name.lower()) is not None


def looks_secret(text: str) -> bool:
    """Tell whether `text` may be or hold a secret, whatever name it is under."""
    if "://" in text and re.search(_URL_WITH_PASSWORD, text):
        return True
    if is_secret_name(text) and any(map(is_secret_name, re.findall(_NAME_OF_SETTING, text))):
        return True
    return len(text) >= 16 and any(not run.isalpha() for run in re.findall(_LONG_RUN, text))


def secrets_in(data: Any, name: str, schema: Schema, root: Schema | None = None) -> set[str]:
    """Find the texts that may be secret in the JSON `data`, which has `name` and `schema`.

    A choice of the schema, or of the `root` that it refers to, is no secret: it is listed anyway.
    """
    nodes = [schema] if schema.get("type") == "string" else descend(schema)  # For speed.
    is_password = any(node.get("format") == "password" for node in nodes)
    found = set(_secret_texts(data, is_password or is_secret_name(name)))
    return found - _choices_in(root or schema) if found else found


def _secret_texts(data: Any, has_secret_name: bool) -> Iterator[str]:
    if isinstance(data, str):
        if data and (has_secret_name or looks_secret(data)):
            yield data
    elif isinstance(data, list):
        for item in data:
            yield from _secret_texts(item, has_secret_name)
            if len(data) == 2 and isinstance(item, str):  # It may be a name before its value.
                has_secret_name = has_secret_name or is_secret_name(item)
    elif isinstance(data, dict):
        for key, item in data.items():
            if looks_secret(key):
                yield key
            yield from _secret_texts(item, has_secret_name or is_secret_name(key))


def _choices_in(schema: Schema) -> set[str]:
    choices = []
    for node in descend(schema):
        choices += [*node.get("enum", ()), node.get("const")]
    return {choice for choice in choices if isinstance(choice, str)}


def without_secret_defaults(schema: Schema) -> Schema:
    """Copy a schema that another library wrote, without the defaults that may be secret."""
    root, followed = transform(schema, dict), set()

    def clean(node: Schema, names: str) -> None:
        if "default" in node and secrets_in(node["default"], names, node, root):
            del node["default"]
        if "$ref" in node and node["$ref"] not in followed and is_secret_name(names):
            followed.add(node["$ref"])
            clean(resolve(root, node["$ref"]) or {}, names)

        def clean_child(child: Schema, keyword: str, name: str | None) -> None:
            clean(child, f"{names} {name}" if keyword == "properties" else names)

        map_children(node, clean_child)

    clean(root, "")
    return root


def masked(data: Any, secrets: dict[str, set[str]], under: Collection[str] = ()) -> Any:
    """Copy the JSON `data` without the `secrets` of each key, at any depth below that key."""
    if isinstance(data, list):
        return [masked(item, secrets, under) for item in data]
    if isinstance(data, dict):
        return {
            masked(key, secrets, under): masked(item, secrets, {*under, *secrets.get(key, ())})
            for key, item in data.items()
        }
    return "(as in the default)" if data in under else data
