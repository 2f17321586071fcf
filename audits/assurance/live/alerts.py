"""Tells the lead, by e-mail and by webhook. A message is made of a fixed sentence, names, a date and a link.

If Vail stops before a receiver has answered, nobody can know whether the message arrived. Sending it again could page
someone twice for one event, and saying nothing could hide the event. So the doubt is told, in an alert of its own.
"""

from datetime import date, timedelta
from email.utils import format_datetime, parseaddr
from uuid import NAMESPACE_OID, UUID, uuid5

import httpx2
from django.conf import settings
from django.core.mail import EmailMessage
from django.db.models import F, Q
from django.utils import timezone

from audits.assurance.live.weeks import monday_of
from conversations.address_guard import GuardedTransport, networks_open_to_browsers
from conversations.errors import InputError
from conversations.secrets import read_secret
from ratings.models import Finding, LiveAlert, LiveReview
from ratings.models.live import Delivery, week_in_words
from ratings.studies.reminders import address_of

SECONDS_TO_ANSWER = 10
BETWEEN_TRIES = timedelta(minutes=2)
"""Longer than a try takes, so one that has recorded no answer by the next was cut short."""
TRIED_FOR = timedelta(days=7)


def webhook_secret(review: LiveReview) -> str:
    return f"live/{review.pk}/webhook"


def raise_alert(review: LiveReview, kind: LiveAlert.Kind, monday: date) -> LiveAlert:
    """Once for each week and kind, however often it is called."""
    alert, _ = LiveAlert.objects.get_or_create(review=review, kind=kind, monday=monday)
    return alert


def alert_reopened(finding: Finding) -> None:
    """Once for each finding and week. Housekeeping sends it later, so a transaction may call this."""
    # A review keeps the chatbot's alerts. With no judge and no weeks, it does nothing else.
    review, _ = LiveReview.objects.get_or_create(chatbot=finding.chatbot)
    monday = monday_of(timezone.now())
    LiveAlert.objects.get_or_create(review=review, kind=LiveAlert.Kind.REOPENED, monday=monday, finding=finding)


def send_unsent(review: LiveReview, site: str) -> None:
    """It gives up only after a last try, so an alert outlasts a stop of any length."""
    has_tries_left = Q(tried_at=None) | Q(tried_at__lt=F("created_at") + TRIED_FOR)
    unfinished = review.alerts.exclude(by_email=Delivery.SENT, by_webhook=Delivery.SENT)
    for alert in unfinished.filter(has_tries_left).order_by("id"):
        send(alert, site)


def send(alert: LiveAlert, site: str) -> None:
    """By each way that is known not to have worked. A failure is kept for the page, and is tried again."""
    now = timezone.now()
    stored = LiveAlert.objects.filter(pk=alert.pk)
    is_due = Q(tried_at=None) | Q(tried_at__lt=now - BETWEEN_TRIES)
    if not stored.filter(is_due).update(tried_at=now):
        return
    alert.refresh_from_db()
    if alert.is_unconfirmed:
        notice = raise_alert(alert.review, LiveAlert.Kind.IN_DOUBT, alert.monday)
        send(notice, site)
    ways = {}
    if _addresses(alert):
        ways["by_email"] = _email
    if alert.review.webhook_host:
        ways["by_webhook"] = _post
    link = site + (alert.finding or alert.review).get_absolute_url()
    faults = []
    for way, deliver in ways.items():
        if stored.filter(**{way: Delivery.UNSENT}).update(**{way: Delivery.UNCONFIRMED}):
            fault = deliver(alert, link)
            stored.update(**{way: Delivery.UNSENT if fault else Delivery.SENT})
            faults.append(fault)
    stored.update(fault=" ".join(filter(None, faults)))


def _lasting_id(alert: LiveAlert) -> UUID:
    """Made of what it is about. After a restore, its row's number could be that of another alert that was sent."""
    about = [alert.review.created_at.timestamp(), alert.kind, alert.monday, alert.finding_id, alert.assignment_id]
    return uuid5(NAMESPACE_OID, " ".join(map(str, about)))


def _addresses(alert: LiveAlert) -> list[str]:
    """Whoever closed a finding hears that it reopened, since its chatbot may have no address for alerts."""
    addresses = {alert.review.alert_email}
    if alert.finding:
        closing = alert.finding.history.filter(status=Finding.Status.CLOSED).order_by("id").last()
        closer = closing.actor if closing else None
        if closer and closer.is_active and closer.is_superuser:
            addresses.add(address_of(closer))
    if alert.kind == LiveAlert.Kind.IN_DOUBT:
        in_doubt = alert.review.alerts.filter(monday=alert.monday, by_email=Delivery.UNCONFIRMED)
        for doubted in in_doubt.exclude(pk=alert.pk):
            addresses.update(_addresses(doubted))
    return sorted(addresses - {""})


def _sentence(alert: LiveAlert) -> str:
    return f"{alert.review.chatbot.name}, {week_in_words(alert.monday)}: {alert.get_kind_display()}."


def _email(alert: LiveAlert, link: str) -> str:
    """Returns what went wrong, if anything did."""
    if not settings.SENDS_MAIL:
        return "This Vail has no mail server."
    sentence = _sentence(alert)
    _, sender = parseaddr(settings.DEFAULT_FROM_EMAIL)
    try:
        domain = sender.rpartition("@")[2].encode("idna").decode()
        # A mailbox that drops repeats knows them by these two.
        headers = {"Message-ID": f"<{_lasting_id(alert)}@{domain}>", "Date": format_datetime(alert.created_at)}
        EmailMessage(f"Vail: {sentence}", f"{sentence}\n\n{link}\n", to=_addresses(alert), headers=headers).send()
    except (OSError, ValueError) as error:
        return f"The mail server did not take it ({type(error).__name__})."
    return ""


def _post(alert: LiveAlert, link: str) -> str:
    """Returns what went wrong, if anything did. That never holds the address, which may be a key."""
    review = alert.review
    address = read_secret(webhook_secret(review), review.webhook_host)
    if not address:
        return "The webhook’s address was stored by another installation: type it again."
    body = {
        "id": str(_lasting_id(alert)),
        "kind": alert.kind,
        "chatbot": review.chatbot.name,
        "week": str(alert.monday),
        "link": link,
        "text": f"{_sentence(alert)} {link}",
    }
    try:
        transport = GuardedTransport(networks_open_to_browsers())
        with (
            httpx2.Client(transport=transport, timeout=SECONDS_TO_ANSWER) as client,
            client.stream("POST", address, json=body) as response,
        ):
            return "" if response.is_success else f"The webhook answered {response.status_code}."
    except InputError as error:
        return str(error)
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        return f"The webhook could not be reached ({type(error).__name__})."
