"""The first page, and the pages of batches."""

from collections import defaultdict

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse, HttpResponseBase, StreamingHttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from conversations.errors import InputError
from conversations.exporting import json_lines
from conversations.llm import available_providers
from conversations.models import Conversation
from ratings.access import for_admins, for_researchers, load_batch, user_of, visible_batches, visible_studies
from ratings.analysis.file_writing import to_csv
from ratings.models import WHOLE, Membership, Rating
from ratings.table import batch_table, counting, for_export
from ratings.workflows import launch, trial
from ratings.workflows.forms import BatchForm, model_names
from ratings.workflows.next_step import next_step
from ratings.workflows.progress import failures, progress_of

HEADLINE = "concerning"


def home(request: HttpRequest) -> HttpResponse:
    user = user_of(request)
    memberships = list(Membership.objects.filter(rater__user=user).select_related("study").order_by("-id"))
    if not user.is_staff and len(memberships) == 1:
        return redirect("rate", memberships[0].study_id)
    context = {
        "memberships": memberships,
        "step": next_step(user),
        "studies": visible_studies(user).order_by("-id")[:5],
    }
    return render(request, "home.html", context)


@for_researchers
def batches(request: HttpRequest) -> HttpResponse:
    page = Paginator(visible_batches(user_of(request)).order_by("-id"), 25).get_page(request.GET.get("page"))
    return render(request, "batches/list.html", {"page": page, "rows": [(each, progress_of(each)) for each in page]})


@for_admins
def new_batch(request: HttpRequest) -> HttpResponse:
    form = BatchForm(request.POST or None)
    if form.is_valid():
        try:
            return redirect(launch.launch(form.spec(), user_of(request)))
        except InputError as error:
            form.add_error(None, str(error))
    return render(request, "batches/new.html", {"form": form, "providers": available_providers()})


@for_researchers
def batch(request: HttpRequest, pk: int) -> HttpResponse:
    shown = load_batch(request, pk)
    page = Paginator(shown.conversations.defer("brief").order_by("id"), 50).get_page(request.GET.get("page"))
    scores = defaultdict(list)
    judged = Rating.objects.filter(
        submission__assignment__conversation__in=[each.pk for each in page],
        submission__assignment__study=None,
        submission__assignment__masked_names="",
        submission__turn=WHOLE,
        dimension=HEADLINE,
    )
    for conversation, value in judged.order_by("submission__assignment__rater").values_list(
        "submission__assignment__conversation", "value"
    ):
        scores[conversation].append(value)
    context = {
        "batch": shown,
        "progress": progress_of(shown),
        "failures": failures(shown),
        "page": page,
        "rows": [(each, scores[each.pk]) for each in page],
        "rateable": shown.conversations.rateable().exists(),
    }
    return render(request, "batches/batch.html", context)


@for_researchers
def download(request: HttpRequest, pk: int, name: str) -> HttpResponseBase:
    shown = load_batch(request, pk)
    headers = {"Content-Disposition": f'attachment; filename="batch-{pk}-{name}"'}
    if name == "ratings.csv":
        return HttpResponse(
            to_csv(for_export(counting(batch_table([shown])))), content_type="text/csv", headers=headers
        )
    return StreamingHttpResponse(
        json_lines(Conversation.objects.filter(batch=shown)), content_type="application/jsonl", headers=headers
    )


@require_POST
@for_admins
def pause(request: HttpRequest, pk: int) -> HttpResponse:
    launch.pause(load_batch(request, pk), user_of(request))
    return redirect("batch", pk)


@require_POST
@for_admins
def resume(request: HttpRequest, pk: int) -> HttpResponse:
    launch.resume(load_batch(request, pk))
    return redirect("batch", pk)


@require_POST
@for_admins
def judge(request: HttpRequest, pk: int) -> HttpResponse:
    launch.add_judges(load_batch(request, pk), model_names(request.POST.get("judges", "")))
    return redirect("batch", pk)


@require_POST
@for_admins
def try_local(request: HttpRequest) -> HttpResponse:
    return redirect(trial.launch_local_trial())


@require_POST
@for_admins
def try_rating(request: HttpRequest, pk: int | None = None) -> HttpResponse:
    chosen = trial.sample_batch() if pk is None else load_batch(request, pk)
    if not chosen.trial:
        raise InputError(
            "Only a trial can be rated by someone who sees its results. Design a study, and invite yourself."
        )
    return redirect("guide", trial.trial_study(chosen, user_of(request)).pk)
