"""A provider on loopback, for programs that run in a process of their own with a real SDK."""

import contextlib
import http.server
import json
import os
import re
import threading

from tests.providers import streams, wire

PROVIDERS_BY_PATH = {"messages": "anthropic", "converse": "bedrock"}


def server_sent_events(provider, whole):
    text = wire.stream_text(provider, streams.chunks(provider, whole))
    return text + "data: [DONE]\n\n" if provider == "openai" else text


def add_then_answer(body):
    """Call `add` once, then say "It is 5."."""
    if re.search("tool_result|tool_call_id|toolResult", str(body["messages"])):
        return {"text": "It is 5."}
    return {"calls": [("add", {"a": 2, "b": 3}, "c1")]}


class Provider(http.server.BaseHTTPRequestHandler):
    """OpenAI's chat, also as Azure's, Anthropic's messages and Bedrock's `converse`.

    Each response, streamed or not, reports its usage. A turn that is a number is an error's status.
    """

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        provider = PROVIDERS_BY_PATH.get(self.path.partition("?")[0].rpartition("/")[2], "openai")
        turn = self.server.next_turn(body)
        if isinstance(turn, int):
            self.reply("application/json", json.dumps({"error": {"message": "Down."}}), turn)
            return
        whole = {"id": "r", "model": body.get("model"), **streams.response(provider, **turn)}
        if body.get("stream"):
            self.reply("text/event-stream", server_sent_events(provider, whole))
        else:
            self.reply("application/json", json.dumps(whole))

    def reply(self, content_type, text, status=200):
        self.send_response(status)
        self.send_header("content-type", content_type)
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_): ...


def variables_for(url):
    """Send every client to `url`, and keep boto3 and litellm from looking anything up."""
    return {
        "OPENAI_BASE_URL": url,
        "OPENAI_API_KEY": "none",
        "ANTHROPIC_BASE_URL": url,
        "ANTHROPIC_API_BASE": url,
        "ANTHROPIC_API_KEY": "none",
        "AZURE_OPENAI_ENDPOINT": url,
        "AZURE_OPENAI_API_KEY": "none",
        "AWS_ENDPOINT_URL_BEDROCK_RUNTIME": url,
        "AWS_ACCESS_KEY_ID": "none",
        "AWS_SECRET_ACCESS_KEY": "none",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_EC2_METADATA_DISABLED": "true",
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    }


@contextlib.contextmanager
def serving(next_turn):
    """Give the environment for a provider that answers a request's body with `next_turn(body)`."""
    with http.server.HTTPServer(("127.0.0.1", 0), Provider) as server:
        server.next_turn = next_turn
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        try:
            yield os.environ | variables_for(url)
        finally:
            server.shutdown()
