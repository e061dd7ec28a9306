"""A scripted loopback mock of the Anthropic Messages and OpenAI Responses APIs.

A script has one step for each request to the model. The last step repeats.
  {"text": "..."}                          the model's final text
  {"tool": NAME, "input": ...}             a tool call: an object for Messages, JavaScript for Responses
  {"http": 429, "type": T, "message": M}   an HTTP error
  {"hang": True}                           no response
Every reply counts 1,000 uncached and 200 cached input tokens, and 50 output tokens.
"""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def build_messages_events(step, number, model):
    if "tool" in step:
        block = {"type": "tool_use", "id": f"toolu_{number}", "name": step["tool"], "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(step["input"])}
    else:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": step["text"]}
    usage = {"input_tokens": 1000, "cache_read_input_tokens": 200, "cache_creation_input_tokens": 0, "output_tokens": 1}
    message = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": model, "content": []}
    stop_fields = {"stop_reason": "tool_use" if "tool" in step else "end_turn", "stop_sequence": None}
    return [
        {"type": "message_start", "message": {**message, "stop_reason": None, "stop_sequence": None, "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "usage": {"output_tokens": 50}, "delta": stop_fields},
        {"type": "message_stop"},
    ]


def build_responses_events(step, number, model):
    if "tool" in step:
        call = {"call_id": f"call_{number}", "name": step["tool"], "namespace": "functions", "input": step["input"]}
        item = {"type": "custom_tool_call", "id": f"ctc_{number}", **call}
    else:
        content = [{"type": "output_text", "text": step["text"]}]
        item = {"type": "message", "id": f"msg_{number}", "role": "assistant", "content": content}
    usage = {
        "input_tokens": 1200,
        "input_tokens_details": {"cached_tokens": 200},
        "output_tokens": 50,
        "output_tokens_details": {"reasoning_tokens": 10},
        "total_tokens": 1250,
    }
    return [
        {"type": "response.created", "response": {"id": f"resp_{number}", "model": model}},
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {"type": "response.completed", "response": {"id": f"resp_{number}", "usage": usage}},
    ]


ROUTES = {"/v1/messages": build_messages_events, "/v1/responses": build_responses_events}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"  # Codex honours the 426 below only over HTTP/1.1.

    def log_message(self, *arguments):
        pass

    def send_text(self, status, text, kind="application/json"):
        content = text.encode()
        self.send_response(status)
        self.send_header("content-type", kind)
        self.send_header("content-length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def do_GET(self):
        # 426 makes a WebSocket client fall back to plain HTTP at once.
        self.send_text(426 if self.headers.get("upgrade") else 404, "{}")

    def do_HEAD(self):
        self.send_text(200, "")

    def do_POST(self):
        api = self.server
        body = self.rfile.read(int(self.headers.get("content-length", 0))).decode()
        make_events = ROUTES.get(self.path.partition("?")[0])
        if make_events is None:
            self.send_text(404, "{}")
            return
        number = len(api.bodies)
        api.bodies.append(body)
        api.headers.append(str(self.headers))
        step = api.script[min(number, len(api.script) - 1)]
        if "hang" in step:
            self.close_connection = True
            api.stopped.wait()
        elif "http" in step:
            error = {"type": step["type"], "code": step["type"], "message": step["message"]}
            self.send_text(step["http"], json.dumps({"type": "error", "error": error}))
        else:
            events = make_events(step, number, json.loads(body)["model"])
            stream = "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)
            self.send_text(200, stream, "text/event-stream")


class MockApi(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.script, self.bodies, self.headers = [], [], []
        self.stopped = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def handle_error(self, *arguments):
        """Ignore errors, because the CLIs drop their open connections when they exit."""

    def stop(self):
        self.stopped.set()
        self.shutdown()
        self.server_close()
