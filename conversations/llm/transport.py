"""Send one request over HTTP, within bounds of time and size."""

import json
import ssl
import threading
import time
import weakref
from typing import Any

import httpx

from conversations.llm.providers import Endpoint
from conversations.llm.reply import Reply
from conversations.llm.responses import Fault, read_response

LARGEST_RESPONSE = 8_000_000

_thread = threading.local()
_tls_lock = threading.Lock()
_tls: ssl.SSLContext | None = None


def post(endpoint: Endpoint, body: dict[str, Any], timeout: float) -> Reply | Fault:
    headers = {"Content-Type": "application/json", "Accept": "application/json", "User-Agent": "vail"}
    if endpoint.key:
        headers["Authorization"] = f"Bearer {endpoint.key}"
    # Built apart from the client, so no cookie can carry one conversation's state into another.
    request = httpx.Request(
        "POST",
        endpoint.url,
        headers=headers,
        content=json.dumps(body).encode(),
        extensions={"timeout": httpx.Timeout(timeout, connect=min(timeout, 10)).as_dict()},
    )
    deadline = time.monotonic() + timeout
    content = bytearray()
    try:
        response = _client().send(request, stream=True, follow_redirects=False)
        try:
            for chunk in response.iter_bytes():
                content += chunk
                if len(content) > LARGEST_RESPONSE:
                    return Fault("final", f"the response was larger than {LARGEST_RESPONSE // 10**6} MB")
                if time.monotonic() > deadline:
                    raise httpx.ReadTimeout("the response kept trickling in")
        finally:
            response.close()
    except (httpx.ConnectError, httpx.ConnectTimeout) as error:
        return Fault("passing", f"{endpoint.url.netloc.decode()} could not be reached", said=str(error))
    except httpx.TimeoutException:
        return Fault("passing", f"no answer came within {timeout:g} seconds")
    except httpx.HTTPError as error:
        return Fault("passing", "the connection broke", said=str(error))
    return read_response(endpoint.provider, response.status_code, response.headers, bytes(content))


def _client() -> httpx.Client:
    """This thread's client. Threads contend for the pool of a shared one, and a TLS context is slow to build."""
    global _tls
    if not hasattr(_thread, "client"):
        with _tls_lock:
            _tls = _tls or httpx.create_ssl_context()
        never_proxied = dict.fromkeys(("all://127.0.0.1", "all://localhost", "all://[::1]"))
        _thread.client = httpx.Client(verify=_tls, mounts=never_proxied)
        weakref.finalize(threading.current_thread(), _thread.client.close)
    return _thread.client
