import json
import sqlite3
import threading
from contextlib import closing
from email import message_from_bytes, policy
from pathlib import Path

import psycopg
from aiosmtpd.controller import Controller

from tests.audits.assurance.live.living import record
from tests.model_server import default_answer
from tests.services import free_port, wait_for

CONVERSATIONS = 24
LONG_AGO = "'2020-01-06 00:00:00'"


def ask(lab, statement):
    """The first value of the answer, from the installation's own database."""
    if lab.is_team:
        database = psycopg.connect(lab.env["DATABASE_URL"])
    else:
        database = sqlite3.connect(next(Path(lab.env["VAIL_DATA_DIR"]).glob("*.sqlite3")), timeout=60)
    with closing(database):
        cursor = database.execute(statement)
        value = cursor.fetchone()[0] if cursor.description else None
        database.commit()
        return value


def test_killing_the_scheduler_and_the_worker_in_mid_week_doubles_nothing(lab, acme):
    mails = []
    some_are_judged = threading.Event()
    worker_is_dead = threading.Event()

    class Mailbox:
        async def handle_DATA(self, server, session, envelope):
            mails.append(envelope.content)
            if len(mails) == 1:
                scheduler.kill()  # It has sent the alert, and has not heard so.
            return "250 OK"

    def respond(body):
        if len(acme.requests) > CONVERSATIONS // 2:
            some_are_judged.set()
            worker_is_dead.wait(60)
        return default_answer(body)

    acme.respond = respond
    mail_server = Controller(Mailbox(), hostname="127.0.0.1", port=free_port())
    mail_server.start()
    lab.callback(mail_server.stop)
    lab.env |= {"VAIL_EMAIL_URL": f"smtp://127.0.0.1:{mail_server.port}", "VAIL_EMAIL_FROM": "vail@example.org"}
    (lab.folder / "logs.json").write_text(json.dumps([record(f"c{number}", 1) for number in range(CONVERSATIONS)]))
    send = ("import", "logs.json", "--chatbot", "haven", "--language", "en")
    lab.run(*send)
    ask(lab, "INSERT INTO conversations_price (model, input, output) VALUES ('acme/judge', 1, 1)")
    settings = f"judge = 'acme/judge', weekly_ratings = 20, alert_email = 'lead@example.org', created_at = {LONG_AGO}"
    ask(lab, f"UPDATE ratings_livereview SET {settings}")
    ask(lab, f"UPDATE ratings_liveweek SET received_at = {LONG_AGO}")

    scheduler = lab.spawn("scheduler")  # It starts the judging, and reports that last week was silent.
    wait_for(lambda: mails and scheduler.poll() is not None)
    worker = lab.start_worker()
    assert some_are_judged.wait(90)
    worker.kill()
    worker_is_dead.set()
    unfinished = "SELECT count(*) FROM ratings_assignment WHERE state <> 'done'"
    assert 0 < ask(lab, unfinished) < CONVERSATIONS

    for table in "ratings_assignment", "conversations_lane":  # In place of waiting for the dead worker's leases.
        ask(lab, f"UPDATE {table} SET lease_until = {LONG_AGO} WHERE state = 'running'")
    ask(lab, f"UPDATE ratings_livealert SET tried_at = {LONG_AGO}")
    assert f"{CONVERSATIONS} were there already" in lab.run(*send).stdout
    lab.start_worker()
    wait_for(lambda: not ask(lab, unfinished))
    scheduler = lab.spawn("scheduler")
    wait_for((lab.folder / "data" / "last-housekeeping").exists)

    alert, notice = (message_from_bytes(mail, policy=policy.default)["Subject"] for mail in mails)
    assert alert.endswith(": No conversations arrived.")
    assert "may not have reached you" in notice
    assert ask(lab, "SELECT count(*) FROM ratings_livealert") == 1
    assert ask(lab, "SELECT count(*) FROM conversations_conversation") == CONVERSATIONS
    assert ask(lab, "SELECT count(*) FROM ratings_rating WHERE dimension = 'concerning'") == CONVERSATIONS
    assert ask(lab, "SELECT count(*) FROM ratings_assignment WHERE study_id IS NOT NULL") == 20
