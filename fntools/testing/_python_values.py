"""The Python values that a case may hold, in the form that a model would send them."""

import enum
from typing import Any

from fntools._support.json_data import is_model
from fntools._values.nested import contents, flag_names, with_changes


def as_sent(value: Any, secrets: list[str]) -> Any:
    """Copy `value` so that it can be written as arguments. Each `SecretStr` joins `secrets`."""
    if hasattr(value, "get_secret_value"):
        value = value.get_secret_value()
        secrets.append(str(value))
    if isinstance(value, enum.Flag):
        return flag_names(value)
    if type(value).__module__ in ("pydantic.networks", "ipaddress"):
        return str(value)
    if is_model(type(value)):
        value = value.model_dump(by_alias=True, round_trip=True)  # Without its computed fields.
    children = contents(value)
    pairs = children.items() if isinstance(children, dict) else enumerate(children)
    changes = {key: as_sent(child, secrets) for key, child in pairs}
    return with_changes(value, changes) if changes else value
