"""The routes of a study's report."""

from django.urls import path

from ratings.reports import views

urlpatterns = [
    path("studies/<int:pk>/report/", views.summary, name="report"),
    path("studies/<int:pk>/report/dimension/", views.summary, name="report-dimension"),
    path("studies/<int:pk>/ratings.csv", views.ratings, name="study-ratings"),
]
