"""Each provider's responses as its server writes them, and its real client on a mock transport."""

import json

import anthropic
import httpx
import httpx2
import ollama
import openai
from google import genai

URL = "http://127.0.0.1:9"
CUT_OFF = {
    "openai": "length",
    "openai-responses": "max_output_tokens",
    "anthropic": "max_tokens",
    "gemini": "MAX_TOKENS",
    "bedrock": "max_tokens",
    "ollama": "length",
}


def response(provider, calls=(), text="", cut_off=False):
    """`calls` are `(name, arguments, id)`. A turn with calls also has opaque state, "c2VhbA=="."""
    reason, seal = CUT_OFF[provider] if cut_off else None, "c2VhbA=="
    if provider == "openai":
        listed = [
            {"id": i, "type": "function", "function": {"name": n, "arguments": json.dumps(a)}}
            for n, a, i in calls
        ]
        message = {"role": "assistant", "content": text or None}
        message |= {"tool_calls": listed, "reasoning_content": seal} if calls else {}
        return {
            "id": "r",
            "choices": [{"index": 0, "message": message, "finish_reason": reason or "stop"}],
        }
    if provider == "openai-responses":
        output = (
            [{"type": "reasoning", "id": "rs", "summary": [], "encrypted_content": seal}]
            if calls
            else []
        )
        output += [
            {"type": "function_call", "call_id": i, "name": n, "arguments": json.dumps(a)}
            for n, a, i in calls
        ]
        said = [{"type": "output_text", "text": text, "annotations": []}]
        output += (
            [
                {
                    "type": "message",
                    "id": "m",
                    "role": "assistant",
                    "status": "completed",
                    "content": said,
                }
            ]
            if text
            else []
        )
        return {
            "output": output,
            "status": "incomplete" if reason else "completed",
            "incomplete_details": reason and {"reason": reason},
        }
    if provider == "anthropic":
        content = [{"type": "thinking", "thinking": "Hm.", "signature": seal}] if calls else []
        content += [{"type": "tool_use", "id": i, "name": n, "input": a} for n, a, i in calls]
        content += [{"type": "text", "text": text}] if text else []
        return {
            "role": "assistant",
            "content": content,
            "stop_reason": reason or ("tool_use" if calls else "end_turn"),
        }
    if provider == "gemini":
        parts = [
            {
                "functionCall": {"name": n, "args": a} | ({"id": i} if i else {}),
                "thoughtSignature": seal,
            }
            for n, a, i in calls
        ]
        parts += [{"text": text}] if text else []
        return {
            "candidates": [
                {"content": {"role": "model", "parts": parts}, "finishReason": reason or "STOP"}
            ]
        }
    if provider == "bedrock":
        content = (
            [{"reasoningContent": {"reasoningText": {"text": "Hm.", "signature": seal}}}]
            if calls
            else []
        )
        content += [{"toolUse": {"toolUseId": i, "name": n, "input": a}} for n, a, i in calls]
        content += [{"text": text}] if text else []
        return {
            "output": {"message": {"role": "assistant", "content": content}},
            "stopReason": reason or ("tool_use" if calls else "end_turn"),
            "usage": {"inputTokens": 1, "outputTokens": 1, "totalTokens": 2},
            "metrics": {"latencyMs": 1},
        }
    message = {"role": "assistant", "content": text}
    message |= (
        {
            "thinking": seal,
            "tool_calls": [{"function": {"name": n, "arguments": a}} for n, a, _ in calls],
        }
        if calls
        else {}
    )
    return {"message": message, "done": True, "done_reason": reason or "stop"}


def stream_text(provider, chunks):
    if provider == "ollama":
        return "".join(f"{json.dumps(chunk)}\n" for chunk in chunks)
    names = [f"event: {chunk['type']}\n" if "type" in chunk else "" for chunk in chunks]
    return "".join(f"{n}data: {json.dumps(c)}\n\n" for n, c in zip(names, chunks, strict=True))


def client(provider, responses, *, asynchronous=False, vertexai=False):
    """The SDK's client, and the bodies that it sends.

    A number among `responses` is a status, and a list is streamed.
    """
    sent, responses = [], iter(responses)
    http = httpx if provider in ("gemini", "ollama") else httpx2

    def handle(request):
        sent.append(json.loads(request.content))
        body = next(responses)
        if isinstance(body, list):
            headers = {"content-type": "text/event-stream"}
            return http.Response(200, text=stream_text(provider, body), headers=headers)
        return (
            http.Response(body, json={}) if isinstance(body, int) else http.Response(200, json=body)
        )

    transport = http.MockTransport(handle)
    if provider == "ollama":
        return (ollama.AsyncClient if asynchronous else ollama.Client)(
            URL, transport=transport
        ), sent
    session = (http.AsyncClient if asynchronous else http.Client)(transport=transport)
    if provider == "gemini":
        options = {
            "base_url": URL,
            "httpx_async_client" if asynchronous else "httpx_client": session,
        }
        made = genai.Client(api_key="none", vertexai=vertexai, http_options=options)
        if asynchronous:
            made.aio.owner = made  # The client closes when it is collected.
        return made.aio if asynchronous else made, sent
    kinds = (
        (anthropic.Anthropic, anthropic.AsyncAnthropic)
        if provider == "anthropic"
        else (openai.OpenAI, openai.AsyncOpenAI)
    )
    return kinds[asynchronous](
        api_key="none", base_url=URL, http_client=session, max_retries=0
    ), sent
