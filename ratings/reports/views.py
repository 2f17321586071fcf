"""The report's pages."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from ratings.access import for_researchers, load_study
from ratings.analysis.file_writing import to_csv
from ratings.reports import headline
from ratings.reports.report import Report
from ratings.reports.results import Pending, parts_of, stored_results
from ratings.table import counting, for_export, study_table


@for_researchers
def summary(request: HttpRequest, pk: int) -> HttpResponse:
    study = load_study(request, pk)
    part = parts_of(study)[0]
    found = stored_results(study, part)
    if isinstance(found, Pending):
        return render(request, "notice.html", {"title": "Working out the statistics", "text": found.error}, status=202)
    report = Report(study, part, found)
    tables = [headline.among_clinicians(report), *([headline.against_clinicians(report)] if report.judge else [])]
    return render(request, "reports/summary.html", {"study": study, "tables": tables})


@for_researchers
def ratings(request: HttpRequest, pk: int) -> HttpResponse:
    table = for_export(counting(study_table(load_study(request, pk))))
    headers = {"Content-Disposition": f'attachment; filename="study-{pk}-ratings.csv"'}
    return HttpResponse(to_csv(table), content_type="text/csv", headers=headers)
