"""`replace(descriptions=...)`: other words for top-level arguments, which change no rule."""

from collections.abc import Mapping

from msgspec.structs import replace

from fntools._define.binding.plan import Plan
from fntools._schema.walk import declared, same_level
from fntools._support.json_data import copy
from fntools._support.text import did_you_mean
from fntools.errors import DefinitionError


def by_key(descriptions: object, plan: Plan) -> dict[str, str]:
    """Check `descriptions`, and give them by their arguments' keys. A Python name will do too."""
    if not isinstance(descriptions, Mapping):
        raise DefinitionError('descriptions must be a mapping, such as {"city": "Its name."}.')
    arguments = declared(plan.contract.advertised)
    aliases = {name: key for key, name in plan.names.items()}
    checked = {}
    for name, text in descriptions.items():
        key = name if name in arguments else aliases.get(name)
        if key not in arguments:
            raise DefinitionError(
                f"There is no argument {name!r} to describe{did_you_mean(str(name), arguments)}. "
                f"Its arguments: {', '.join(arguments) or 'none'}."
            )
        if not isinstance(text, str):
            raise DefinitionError(f"The description of {name!r} must be a string, not {text!r}.")
        checked[key] = text
    return checked


def with_descriptions(plan: Plan, descriptions: Mapping[str, str]) -> Plan:
    """Advertise these descriptions. That of an argument which has since been bound is ignored."""
    notes = getattr(plan.contract.advertised.get("properties"), "notes", {})
    schema = copy(plan.contract.advertised)
    for key in descriptions.keys() & declared(schema):
        text = " ".join([descriptions[key], *notes.get(key, ())]).strip()
        holders = [node for node in same_level(schema) if key in node.get("properties", ())]
        if not holders:  # A given schema may require a key, and say no more of it.
            schema.setdefault("properties", {})[key] = schema.get("additionalProperties", True)
            holders = [schema]
        for holder in holders:
            own = holder["properties"][key]
            if own is not False:
                holder["properties"][key] = ({} if own is True else own) | {"description": text}
    return replace(plan, contract=replace(plan.contract, described=schema))
