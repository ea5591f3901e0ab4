"""Asking the client's user to approve a call, by elicitation."""

from __future__ import annotations

import hashlib
from typing import Any

from mcp import MCPError, ServerSession, types
from mcp.server.context import ServerRequestContext
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from fntools._records import ConfirmationRequest
from fntools._registry.dispatch import Route
from fntools._run.confirm import fingerprint, format_question, not_asked
from fntools.errors import DefinitionError

_EMPTY_FORM: dict[str, Any] = {"type": "object", "properties": {}}
"""Accepting the form is the approval, so it has no field."""


def ask_client(request: ConfirmationRequest) -> bool:
    """Ask the MCP client's user for approval. Give it to a server as `confirm=ask_client`.

    The server asks once, before any hook runs, and the approval holds for one run of the arguments
    shown. If the client or the transport cannot ask, the call is refused. The client's answer is
    trusted, so this is no access control.

    Args:
        request: The call that needs approval.

    Raises:
        DefinitionError: Whenever it is called, which denies the call. A server recognises this
            function and asks in its place, so do not wrap it.
    """
    raise DefinitionError(
        f"ask_client cannot ask about {request.name!r} here. It works only in an MCP server, "
        "given as confirm=ask_client and not wrapped in another function."
    )


async def get_clients_answer(
    route: Route, context: ServerRequestContext[Any], params: types.CallToolRequestParams
) -> types.InputRequiredResult | None:
    """Bind `route` to the user's answer, if its `confirm` is `ask_client` and it needs one.

    Returns:
        In the 2026 era, the question, if the client has yet to answer it. The client then repeats
        the call with the answer, so nothing may run before that.
    """
    invocation = route.invocation
    if invocation.confirm is None or invocation.confirm.function is not ask_client:
        return None
    if route.result is not None:  # Its context could not be made.
        return None
    invocation.confirm = None  # What a hook makes of the call later has no one to ask.
    answers = params.input_responses
    if answers:
        request = route.parse_to_request()
        if request is not None and _question_id(request) in answers:
            route.decide(_is_approval(answers[_question_id(request)]), request)
            return None
    request = await route.approval_request()
    if request is None:
        return None
    session = context.session
    is_modern = context.protocol_version in MODERN_PROTOCOL_VERSIONS
    if not is_modern and not session.can_send_request:
        invocation.decision = not_asked("this transport cannot carry a question to the client")
    elif not _shows_forms(session):
        invocation.decision = not_asked("the client cannot ask for it (it has no elicitation)")
    elif is_modern:
        form = types.ElicitRequestFormParams(
            message=_question(request), requested_schema=_EMPTY_FORM
        )
        questions: Any = {_question_id(request): types.ElicitRequest(params=form)}
        return types.InputRequiredResult(input_requests=questions)
    else:
        try:
            answer = await session.elicit_form(_question(request), _EMPTY_FORM, context.request_id)
        except (MCPError, ValueError) as error:
            invocation.decision = not_asked(f"the client failed to ask for it ({error})")
        else:
            route.decide(_is_approval(answer), request)
    return None


def _shows_forms(session: ServerSession) -> bool:
    capabilities = session.client_capabilities
    if capabilities is None or capabilities.elicitation is None:
        return False
    modes = capabilities.elicitation
    return modes.form is not None or modes.url is None  # To name no mode means forms.


def _question_id(request: ConfirmationRequest) -> str:
    """Name the question after its call, so that its answer fits no other."""
    return f"approve-{hashlib.sha256(fingerprint(request).encode()).hexdigest()}"


def _question(request: ConfirmationRequest) -> str:
    ending = " with these arguments?" if request.arguments else "?"
    return format_question(f"Allow {request.name} to run{ending}", request)


def _is_approval(answer: object) -> bool:
    return isinstance(answer, types.ElicitResult) and answer.action == "accept"
