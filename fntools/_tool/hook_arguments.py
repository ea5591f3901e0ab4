"""Repairing arguments before a hook sees them, so that it judges what the function would get."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from fntools._parse.input import as_text
from fntools._parse.parser import Parser
from fntools._records import Arguments
from fntools._schema.shape import ValidationFailure
from fntools._support.json_data import decode_object
from fntools._tool.invocation import Invocation
from fntools.errors import InvalidArguments


def repair_for_hook(parser: Parser, invocation: Invocation) -> Invocation:
    """Give the call with its arguments repaired, or else as one that must not be repaired."""
    if parser.takes_text:
        invocation = _with_text_as_object(parser, invocation)
    if not (parser.can_repair and invocation.may_repair):
        return invocation
    call, parsed = invocation.call, invocation.trace.parsed
    try:
        text = as_text(call.arguments)
        input, repairs, validated = parsed.get(text) or parser.validate(text)
    except Exception as error:  # Any but a refusal comes again when the call is made.
        if isinstance(error, InvalidArguments):
            invocation.trace.refusals[text] = error
        return replace(invocation, may_repair=False)
    if repairs:
        call = replace(call, arguments=_in_form_of(call.arguments, validated))
        text = as_text(call.arguments)
        invocation = replace(invocation, call=call, repairs=invocation.repairs + repairs)
    parsed[text] = input, (), validated
    return invocation


def _with_text_as_object(parser: Parser, invocation: Invocation) -> Invocation:
    """Write a text tool's bare text as `{"input": ...}`, so that a hook has one form to check."""
    sent = invocation.call.arguments
    if sent is None or isinstance(sent, Mapping):
        return invocation
    try:
        text = parser.as_object(as_text(sent))
    except (ValidationFailure, RecursionError):  # The parser refuses it in the same way.
        return invocation
    arguments = text if isinstance(sent, str) else text.encode()
    return replace(invocation, call=replace(invocation.call, arguments=arguments))


def parse_after_hooks(parser: Parser, invocation: Invocation) -> Any:
    """Fill in the input of `invocation`, and give what has passed.

    If the call was parsed for a hook, which has left it as it was, that parse is taken.
    """
    arguments, trace, earlier = invocation.call.arguments, invocation.trace, None
    if trace.parsed or trace.refusals:
        try:
            text = as_text(arguments)
        except ValidationFailure:  # The parser refuses it below.
            text = None
        if text in trace.refusals:
            raise trace.refusals[text]
        # It is taken only once, as the function may change its input.
        earlier = trace.parsed.pop(text, None)
    parsed = earlier or parser.validate(arguments, repair=invocation.may_repair)
    invocation.input, repairs, validated = parsed
    invocation.repairs += repairs
    return validated


def _in_form_of(sent: Arguments, validated: Any) -> Arguments:
    from fntools._parse.repair.values import encode

    if isinstance(sent, Mapping):
        return decode_object(encode(validated))
    return encode(validated).decode() if isinstance(sent, str) else encode(validated)
