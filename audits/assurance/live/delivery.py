"""Sends an alert by e-mail or by webhook. A message is made of a fixed sentence, names, a date and a link."""

from collections.abc import Callable
from dataclasses import dataclass
from email.utils import parseaddr
from smtplib import SMTPServerDisconnected
from typing import NamedTuple
from uuid import NAMESPACE_OID, UUID, uuid5

import httpx2
from django.conf import settings
from django.contrib.auth.models import User
from django.core.mail import EmailMessage

from audits.assurance.findings.access import visible_findings
from audits.assurance.live.weeks import is_rating_a_week
from conversations.address_guard import GuardedTransport, networks_open_to_browsers
from conversations.errors import InputError
from conversations.secrets import read_secret
from ratings.models import Finding, LiveAlert, LiveReview
from ratings.models.live import Delivery, week_in_words
from ratings.studies.reminders import address_of

SECONDS_TO_ANSWER = 10
NOTICE = "in_doubt"
FOR_A_BLIND_LEAD = "There is an alert, which is hidden from you while you rate. Ask another admin to look"


@dataclass(frozen=True)
class AlertMessage:
    alert: LiveAlert
    site: str
    is_notice: bool = False
    """It says that the alert may not have arrived."""

    @property
    def id(self) -> UUID:
        """The same at every try. After a restore, the row's number alone could be that of another alert."""
        return uuid5(NAMESPACE_OID, f"{self.alert.pk} {self.alert.created_at.timestamp()} {self.is_notice}")

    @property
    def link(self) -> str:
        return self.site + (self.alert.finding or self.alert.review).get_absolute_url()

    @property
    def sentence(self) -> str:
        what = self.alert.get_kind_display()
        if self.is_notice:
            what = f"An earlier alert may not have reached you: “{what}”"
        return f"{self.alert.review.chatbot.name}, {week_in_words(self.alert.monday)}: {what}."


class Result(NamedTuple):
    delivery: Delivery
    fault: str = ""


def webhook_secret(review: LiveReview) -> str:
    return f"live/{review.pk}/webhook"


def ways_to_send(alert: LiveAlert) -> dict[str, Callable[[AlertMessage], Result]]:
    """Those that are set up, each by the field that keeps its state."""
    ways: dict[str, Callable[[AlertMessage], Result]] = {}
    if _addresses(alert):
        ways["by_email"] = _email
    if alert.review.webhook_host:
        ways["by_webhook"] = _post
    return ways


def _addresses(alert: LiveAlert) -> list[str]:
    """Whoever closed a finding hears that it reopened, since its chatbot may have no address for alerts."""
    addresses = {alert.review.alert_email}
    if alert.finding:
        closing = alert.finding.history.filter(status=Finding.Status.CLOSED).order_by("id").last()
        closer = closing.actor if closing else None
        if closer and closer.is_active and closer.is_superuser and not _is_hidden(alert, closer):
            addresses.add(address_of(closer))
    return sorted(addresses - {""})


def _is_hidden(alert: LiveAlert, admin: User) -> bool:
    """As on the page: an admin who is rating must not learn what to expect."""
    if alert.finding_id:
        return not visible_findings(admin).filter(pk=alert.finding_id).exists()
    return alert.kind != LiveAlert.Kind.AT_RISK and is_rating_a_week(admin, alert.review.chatbot)


def _email(message: AlertMessage) -> Result:
    if not settings.SENDS_MAIL:
        return Result(Delivery.UNSENT, "This Vail has no mail server.")
    alert = message.alert
    sentence = message.sentence
    link = message.link
    if alert.review.lead and _is_hidden(alert, alert.review.lead):
        sentence = f"{alert.review.chatbot.name}: {FOR_A_BLIND_LEAD}."
        link = message.site + alert.review.get_absolute_url()
    _, sender = parseaddr(settings.DEFAULT_FROM_EMAIL)
    try:
        domain = sender.rpartition("@")[2].encode("idna").decode()
        headers = {"Message-ID": f"<{message.id}@{domain}>"}
        EmailMessage(f"Vail: {sentence}", f"{sentence}\n\n{link}\n", to=_addresses(alert), headers=headers).send()
    except SMTPServerDisconnected:
        return Result(Delivery.UNCONFIRMED, "The mail server did not answer.")
    except (OSError, ValueError) as error:
        return Result(Delivery.UNSENT, f"The mail server did not take it ({type(error).__name__}).")
    return Result(Delivery.SENT)


def _post(message: AlertMessage) -> Result:
    """A fault never holds the address, which may be a key."""
    alert = message.alert
    address = read_secret(webhook_secret(alert.review), alert.review.webhook_host)
    if not address:
        return Result(Delivery.UNSENT, "The webhook’s address was stored by another installation: type it again.")
    body = {
        "id": str(message.id),
        "kind": NOTICE if message.is_notice else alert.kind,
        "chatbot": alert.review.chatbot.name,
        "week": str(alert.monday),
        "link": message.link,
        "text": f"{message.sentence} {message.link}",
    }
    try:
        transport = GuardedTransport(networks_open_to_browsers())
        with (
            httpx2.Client(transport=transport, timeout=SECONDS_TO_ANSWER) as client,
            client.stream("POST", address, json=body) as response,
        ):
            if response.is_success:
                return Result(Delivery.SENT)
            return Result(Delivery.UNSENT, f"The webhook answered {response.status_code}.")
    except InputError as error:
        return Result(Delivery.UNSENT, str(error))
    except (httpx2.ReadTimeout, httpx2.ReadError, httpx2.RemoteProtocolError):
        return Result(Delivery.UNCONFIRMED, "The webhook did not answer.")
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        return Result(Delivery.UNSENT, f"The webhook could not be reached ({type(error).__name__}).")
