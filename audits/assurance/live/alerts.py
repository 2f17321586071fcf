"""Raises alerts, and decides when each is sent.

If Vail stops before a receiver has answered, nobody can know whether the alert arrived. Sending it again could page
someone twice for one event, and saying nothing could hide the event. So it is followed by a notice of the doubt.
"""

from datetime import date, timedelta

from django.db.models import F, Q
from django.utils import timezone

from audits.assurance.live.delivery import AlertMessage, ways_to_send
from audits.assurance.live.weeks import monday_of
from ratings.models import Finding, LiveAlert, LiveReview
from ratings.models.live import Delivery

BETWEEN_TRIES = timedelta(minutes=2)
"""Longer than a try takes, so one that has recorded no answer by the next was cut short."""
TRIED_FOR = timedelta(days=7)


def raise_alert(review: LiveReview, kind: LiveAlert.Kind, monday: date) -> None:
    """Once for each week and kind, however often it is called."""
    LiveAlert.objects.get_or_create(review=review, kind=kind, monday=monday)


def alert_reopened(finding: Finding) -> None:
    """Call it in the transaction that reopens the finding. Housekeeping sends it later."""
    # A review keeps the chatbot's alerts. With no judge and no weeks, it does nothing else.
    review, _ = LiveReview.objects.get_or_create(chatbot=finding.chatbot)
    review.alerts.create(kind=LiveAlert.Kind.REOPENED, monday=monday_of(timezone.now()), finding=finding)


def send_unsent(review: LiveReview, site: str) -> None:
    """It gives up only after a last try, so an alert outlasts a stop of any length."""
    is_unsent = Q(by_email=Delivery.UNSENT) | Q(by_webhook=Delivery.UNSENT)
    has_tries_left = Q(tried_at=None) | Q(tried_at__lt=F("created_at") + TRIED_FOR)
    is_unconfirmed = Q(by_email=Delivery.UNCONFIRMED) | Q(by_webhook=Delivery.UNCONFIRMED)
    for alert in review.alerts.filter(is_unconfirmed | (is_unsent & has_tries_left)).order_by("id"):
        send(alert, site)


def send(alert: LiveAlert, site: str) -> None:
    """By each way that has not yet worked. A failure is kept for the page, and is tried again."""
    if not _claim(alert):
        return
    alert.refresh_from_db()
    stored = LiveAlert.objects.filter(pk=alert.pk)
    faults = []
    for way, deliver in ways_to_send(alert).items():
        state = getattr(alert, way)
        if state == Delivery.UNSENT:
            stored.update(**{way: Delivery.UNCONFIRMED})
            state, fault = deliver(AlertMessage(alert, site))
        elif state == Delivery.UNCONFIRMED:
            outcome, fault = deliver(AlertMessage(alert, site, is_notice=True))
            if outcome == Delivery.SENT:
                state = Delivery.DOUBT_TOLD
        else:
            continue
        stored.update(**{way: state})
        faults.append(fault)
    stored.update(fault=" ".join(filter(None, faults)))


def _claim(alert: LiveAlert) -> bool:
    """False if it is too soon, or another process has tried since `alert` was read."""
    now = timezone.now()
    if alert.tried_at:
        wait = BETWEEN_TRIES
        # A receiver that is only slow to answer gets every notice, so they grow rarer. A crash leaves no fault.
        if alert.is_unconfirmed and alert.fault:
            wait = max(wait, (alert.tried_at - alert.created_at) / 4)
        if now < alert.tried_at + wait:
            return False
    return bool(LiveAlert.objects.filter(pk=alert.pk, tried_at=alert.tried_at).update(tried_at=now, fault=""))
