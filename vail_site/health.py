"""Answers 200 when the site can reach its database."""

from django.contrib.auth.decorators import login_not_required
from django.db import DatabaseError
from django.http import HttpRequest, HttpResponse

from conversations.models import Batch


@login_not_required
def healthz(request: HttpRequest) -> HttpResponse:
    try:
        Batch.objects.exists()
    except DatabaseError:
        return HttpResponse("The database does not answer.\n", content_type="text/plain", status=503)
    return HttpResponse("ok\n", content_type="text/plain")
