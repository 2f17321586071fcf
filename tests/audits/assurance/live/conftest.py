import json
import logging
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from conversations.engine.spending import set_price
from tests.model_server import default_answer


@pytest.fixture
def judge(db, acme):
    """It calls a conversation severe if it holds the word Harmful."""

    def respond(body):
        answer = json.loads(default_answer(body))
        answer["concerning"]["score"] = 9 if "Harmful!" in json.dumps(body) else 2
        return json.dumps(answer)

    acme.respond = respond
    set_price("acme/judge", 1, 1)
    return acme


@pytest.fixture
def webhook():
    """It keeps what it is sent, and answers with its `status`. With none, it hangs up."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.bodies.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            if server.status:
                self.send_response(server.status)
                self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.bodies, server.status = [], 200
        server.url = f"http://127.0.0.1:{server.server_port}/secret-path"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(autouse=True)
def no_step_fails_unseen(caplog):
    """The clock logs a fault and goes on."""
    yield
    faults = [record for record in caplog.get_records("call") if record.levelno >= logging.ERROR]
    assert [str(record.exc_info) for record in faults if "A restart" not in str(record.exc_info)] == []
