"""Live review's page and settings, and the page on which a rater tells the lead of a person at risk."""

from uuid import UUID

from django.conf import settings
from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from audits.assurance.live.weeks import is_rating_a_week
from conversations.formats.writing import to_csv
from conversations.models import Chatbot
from ratings.models import LiveAlert, LiveReview, LiveWeek
from ratings.record.access import BLIND, for_admins, load_member, user_of
from ratings.studies.eligibility import work_of


@for_admins
def live(request: HttpRequest, pk: int) -> HttpResponse:
    # Routes load in every process, and SciPy is slow to load.
    from audits.assurance.live.chart import chart_of
    from audits.assurance.live.overview import live_overview

    review = review_of(pk)
    overview = live_overview(review.chatbot, user_of(request))
    context = {"chatbot": review.chatbot, "review": review, "live": overview}
    return render(request, "audits/live/live.html", context | {"chart": overview and chart_of(overview.weeks)})


@for_admins
def live_settings(request: HttpRequest, pk: int) -> HttpResponse:
    from audits.assurance.live.forms import SettingsForm

    review = review_of(pk)
    given = request.POST if request.method == "POST" else None
    lead = review.lead or user_of(request)
    initial = {"lead": lead, "alert_email": review.alert_email if review.lead else lead.email}
    form = SettingsForm(given, instance=review, initial=initial)
    if form.is_valid():
        form.store(user_of(request))
        messages.success(request, "Live review’s settings are saved.")
        return redirect(review)
    return render(request, "audits/live/settings.html", {"chatbot": review.chatbot, "form": form})


@for_admins
def pay(request: HttpRequest, pk: int) -> HttpResponse:
    from audits.assurance.live.pay import time_sheet

    chatbot = get_object_or_404(Chatbot, pk=pk)
    if is_rating_a_week(user_of(request), chatbot):
        raise PermissionDenied(BLIND)
    headers = {"Content-Disposition": f'attachment; filename="chatbot-{pk}-time.csv"'}
    return HttpResponse(to_csv(time_sheet(chatbot)), content_type="text/csv", headers=headers)


def at_risk(request: HttpRequest, pk: int, lease: UUID) -> HttpResponse:
    from audits.assurance.live.alerts import send

    member = load_member(request, pk)
    assignment = get_object_or_404(work_of(member), lease=lease)
    week = LiveWeek.objects.filter(batch_number=member.study.batch_id).first()
    if week and request.method == "POST":
        about = {"review": week.review, "kind": LiveAlert.Kind.AT_RISK, "monday": week.monday}
        raised, _ = LiveAlert.objects.get_or_create(assignment=assignment, defaults=about)
        send(raised, settings.VAIL_URL or request.build_absolute_uri("/").removesuffix("/"))
        return redirect("at-risk", pk, lease)
    alert = LiveAlert.objects.filter(assignment=assignment).first()
    # Only what a blind rater may know: nothing of the chatbot or the week.
    shown = {
        "study": member.study,
        "lead": week.review.lead.username if week and week.review.lead else "",
        "can_tell": bool(week),
        "is_told": bool(alert),
        "was_sent": alert and alert.was_sent,
        "is_unconfirmed": alert and alert.is_unconfirmed,
    }
    return render(request, "audits/live/at_risk.html", shown)


def review_of(chatbot_id: int) -> LiveReview:
    chatbot = get_object_or_404(Chatbot, pk=chatbot_id)
    return LiveReview.objects.filter(chatbot=chatbot).first() or LiveReview(chatbot=chatbot)
