"""The routes of a study's report."""

from django.urls import path

from ratings.studies.views import lead

urlpatterns = [path("studies/<int:pk>/report/", lead.study, name="report")]
