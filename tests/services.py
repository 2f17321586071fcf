"""Throwaway Postgres and Redis servers on loopback. Needs only Python itself."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

LOCALE = "C.UTF-8" if sys.platform == "linux" else "en_US.UTF-8"


def chromium():
    names = [os.environ.get("VAIL_TEST_BROWSER"), "chromium", "chromium-browser", "google-chrome"]
    return next(filter(None, map(shutil.which, filter(None, names))), None)


def postgres_folder():
    found = [*filter(None, [shutil.which("initdb")]), *sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))]
    return Path(found[-1]).resolve().parent if found else None


def missing():
    found = {"Postgres": postgres_folder(), "Redis": shutil.which("redis-server"), "Chromium": chromium()}
    return [name for name, place in found.items() if not place]


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"still waiting after {seconds} s")
        time.sleep(0.05)
    return result


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def running(command, stop=signal.SIGTERM, **options):
    process = subprocess.Popen(command, **{"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL} | options)
    try:
        yield process
    finally:
        process.send_signal(stop)
        process.wait()


@contextmanager
def postgres():
    programs, port = postgres_folder(), free_port()
    with tempfile.TemporaryDirectory() as folder:
        owner = {"cwd": folder}
        if hasattr(os, "geteuid") and os.geteuid() == 0:  # Postgres will not run as root.
            shutil.chown(folder, "nobody")
            owner["user"] = "nobody"
        create = [
            programs / "initdb",
            "-D",
            "data",
            "-U",
            "vail",
            "-A",
            "trust",
            "-E",
            "UTF8",
            "--locale",
            LOCALE,
            "-N",
        ]
        subprocess.run(create, check=True, stdout=subprocess.DEVNULL, **owner)
        serve = [programs / "postgres", "-D", "data", "-h", "127.0.0.1", "-p", str(port), "-k", ""]
        with running(serve, signal.SIGINT, **owner):
            wait_for(lambda: not subprocess.call([programs / "pg_isready", "-q", "-h", "127.0.0.1", "-p", str(port)]))
            yield f"postgres://vail@127.0.0.1:{port}/postgres"


@contextmanager
def redis():
    port = free_port()
    with running(["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", "", "--databases", "256"]):
        wait_for(lambda: is_listening(port))
        yield f"redis://127.0.0.1:{port}"
