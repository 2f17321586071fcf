"""A chatbot's findings, a finding's own page, and the page that makes one from a conversation."""

from django.contrib import messages
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from audits.assurance.findings import actions
from audits.assurance.findings.access import check_sees_whole_record, load_finding, visible_findings
from audits.assurance.findings.forms import AddCaseForm, HazardForm, NewFindingForm, StatusForm
from audits.assurance.findings.harms import Harm, like_cases, worst_turn
from audits.assurance.findings.hazard_log import hazard_log
from audits.assurance.findings.outcomes import settle_retests
from audits.assurance.findings.quoting import excerpts_of, profile_of
from audits.assurance.findings.retests import is_later_release, lacks_cases, retest_of_release, retest_on
from audits.assurance.findings.scenarios import RUNS
from audits.assurance.findings.standing import Standing, explain, risk_of, standings_among
from audits.assurance.gate.audit import Audit
from audits.assurance.releases.safety_record import SafetyRecord
from audits.assurance.releases.subjects import subject_of
from conversations.errors import InputError
from conversations.formats.writing import to_csv, to_xlsx
from conversations.models import Chatbot, Conversation
from ratings.models import Action, Finding, Retest
from ratings.record.access import blinding_memberships, for_admins, load_batch, user_of

XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
MOST_LINKED = 20


@for_admins
def findings(request: HttpRequest, pk: int) -> HttpResponse:
    chatbot = get_object_or_404(Chatbot, pk=pk)
    user = user_of(request)
    context = {
        "chatbot": chatbot,
        "standings": standings_among(visible_findings(user), chatbot),
        "is_rater": blinding_memberships(user).exists(),
    }
    return render(request, "audits/findings/list.html", context)


@for_admins
def download_hazard_log(request: HttpRequest, pk: int, kind: str) -> HttpResponse:
    chatbot = get_object_or_404(Chatbot, pk=pk)
    check_sees_whole_record(user_of(request), chatbot)
    table = hazard_log(standings_among(Finding.objects.all(), chatbot))
    headers = {"Content-Disposition": f'attachment; filename="{chatbot.name}-hazard-log.{kind}"'}
    if kind == "csv":
        return HttpResponse(to_csv(table), content_type="text/csv; charset=utf-8", headers=headers)
    return HttpResponse(to_xlsx({"Hazard log": table}), content_type=XLSX, headers=headers)


@for_admins
def new_finding(request: HttpRequest, pk: int) -> HttpResponse:
    user = user_of(request)
    conversation = _load_conversation(request, pk)
    actions.check_can_be_evidence(conversation)
    is_adding = "finding" in request.POST
    posted = request.POST if request.method == "POST" and not is_adding else None
    owner = {"owner": user.get_username()}
    form = NewFindingForm(conversation, request.GET.get("dimension", ""), posted, initial=owner)
    if form.is_valid():
        try:
            return redirect(actions.make_finding(form.finding(), conversation, form.cleaned_data["turn"], user))
        except InputError as error:
            form.add_error("title", str(error))
    others = visible_findings(user).filter(chatbot=form.known_chatbot) if form.known_chatbot else visible_findings(user)
    adding = AddCaseForm(others, request.POST if is_adding else None)
    if adding.is_valid():
        chosen = adding.cleaned_data["finding"]
        actions.add_case(chosen, conversation, worst_turn(conversation, Harm.of(chosen)), user)
        return redirect(chosen)
    context = {
        "conversation": conversation,
        "form": form,
        "adding": adding if others.exists() else None,
        "has_chatbots": Chatbot.objects.exists(),
    }
    return render(request, "audits/findings/new.html", context)


@for_admins
def finding(request: HttpRequest, pk: int) -> HttpResponse:
    return _finding_page(request, pk, StatusForm())


def _finding_page(request: HttpRequest, pk: int, status_form: StatusForm) -> HttpResponse:
    settle_retests(load_finding(request, pk).chatbot)
    shown = load_finding(request, pk)
    retests = shown.retests.select_related("audit").order_by("-audit")
    context = {
        "finding": shown,
        "standing": Standing(shown),
        "harm": Harm.of(shown),
        "risk": risk_of(shown.severity, shown.likelihood),
        "residual_risk": risk_of(shown.residual_severity, shown.residual_likelihood),
        "excerpts": excerpts_of(shown),
        "like_cases": [(conversation, profile_of(conversation)) for conversation in like_cases(shown)],
        "retests": [(retest, explain(retest), _to_read(retest)) for retest in retests],
        "untested": _untested_audit(request, shown),
        "runs": RUNS,
        "status_form": status_form,
    }
    return render(request, "audits/findings/finding.html", context)


@for_admins
def edit_finding(request: HttpRequest, pk: int) -> HttpResponse:
    shown = load_finding(request, pk)
    form = HazardForm(request.POST if request.method == "POST" else None, instance=load_finding(request, pk))
    if form.is_valid():
        with transaction.atomic():
            # A retest may have reopened it since it was loaded, so its status is not saved.
            form.instance.save(update_fields=form.changed_data)
            actions.record(Action.CHANGED_FINDING, shown, user_of(request))
        return redirect(shown)
    return render(request, "audits/findings/edit.html", {"finding": shown, "form": form})


@require_POST
@for_admins
def set_status(request: HttpRequest, pk: int) -> HttpResponse:
    shown = load_finding(request, pk)
    form = StatusForm(request.POST)
    if not form.is_valid():
        return _finding_page(request, pk, form)
    actions.set_status(shown, form.cleaned_data["status"], form.cleaned_data["reason"], user_of(request))
    return redirect(shown)


@require_POST
@for_admins
def remove_case(request: HttpRequest, pk: int) -> HttpResponse:
    shown = load_finding(request, pk)
    for case in shown.cases.all():
        if str(case.pk) == request.POST.get("case"):
            actions.remove_case(shown, case.pk, user_of(request))
    return redirect(shown)


@require_POST
@for_admins
def retest_now(request: HttpRequest, pk: int) -> HttpResponse:
    shown = load_finding(request, pk)
    audit = _untested_audit(request, shown)
    if audit is None:
        raise InputError("There is no later release that lacks a retest of this finding.")
    retest = retest_on(shown, audit.batch, audit.target, user_of(request))
    if retest.doubt:
        messages.error(request, retest.doubt)
    return redirect(shown)


def _untested_audit(request: HttpRequest, shown: Finding) -> Audit | None:
    """The chatbot's latest, if the finding or some of its cases came after it, or could not be run on it."""
    user = user_of(request)
    audits = SafetyRecord(subject_of(shown.chatbot, user), user).audits
    audit = next((audit for audit in audits if audit.batch.stored_spec.judges), None)
    if audit is None or not is_later_release(shown, audit.batch, audit.target):
        return None
    retest = retest_of_release(shown, audit.batch, audit.target)
    return audit if retest is None or lacks_cases(retest) else None


def _to_read(retest: Retest) -> list[Conversation]:
    """Those in which the harm came back, or else any."""
    conversations = retest.harmful if retest.failed else retest.conversations
    return list(conversations.rateable().only("key").order_by("id")[:MOST_LINKED])


def _load_conversation(request: HttpRequest, pk: int) -> Conversation:
    conversation = get_object_or_404(Conversation, pk=pk)
    conversation.batch = load_batch(request, conversation.batch_id)
    return conversation
