"""Every route."""

from django.contrib.auth import views as auth
from django.urls import include, path
from drf_spectacular.views import SpectacularJSONAPIView

from ratings.accounts import views as accounts
from ratings.accounts.forms import SignInForm
from ratings.rubrics import views as rubrics
from ratings.studies.views import design, lead, rate, take_part
from ratings.workflows import views as batches
from ratings.workflows.api.views import router
from vail_site.health import healthz

sign_in = auth.LoginView.as_view(template_name="accounts/sign_in.html", authentication_form=SignInForm)
new_password = auth.PasswordResetConfirmView.as_view(
    template_name="accounts/new_password.html", post_reset_login=True, success_url="/"
)

urlpatterns = [
    path("", batches.home, name="home"),
    path("healthz", healthz, name="healthz"),
    # Accounts
    path("sign-in/", sign_in, name="sign-in"),
    path("sign-out/", auth.LogoutView.as_view(), name="sign-out"),
    path("new-password/<uidb64>/<token>/", new_password, name="new-password"),
    path("join/<slug:token>/", accounts.invitation, name="invitation"),
    path("panel/<slug:token>/", take_part.panel, name="panel"),
    path("people/", accounts.people, name="people"),
    path("people/<int:pk>/password-link/", accounts.password_link, name="password-link"),
    # A rater's pages
    path("rate/save/", rate.save, name="save"),
    path("rate/<int:pk>/", rate.rate, name="rate"),
    path("rate/<int:pk>/<uuid:lease>/<int:turn>/", rate.change, name="change"),
    path("rate/<int:pk>/<uuid:lease>/skip/", rate.skip, name="skip"),
    path("rate/<int:pk>/welcome/", take_part.welcome, name="welcome"),
    path("rate/<int:pk>/guide/", take_part.guide, name="guide"),
    path("rate/<int:pk>/practice/", take_part.practice, name="practice"),
    path("rate/<int:pk>/pause/", take_part.pause, name="pause"),
    path("rate/<int:pk>/withdraw/", take_part.withdraw, name="withdraw"),
    # Batches
    path("try/sample/", batches.try_rating, name="try-sample"),
    path("try/local/", batches.try_local, name="try-local"),
    path("batches/", batches.batches, name="batches"),
    path("batches/new/", batches.new_batch, name="new-batch"),
    path("batches/<int:pk>/", batches.batch, name="batch"),
    path("batches/<int:pk>/", include("ratings.workflows.gate.urls")),
    path("batches/<int:pk>/pause/", batches.pause, name="pause-batch"),
    path("batches/<int:pk>/resume/", batches.resume, name="resume"),
    path("batches/<int:pk>/judge/", batches.judge, name="judge"),
    path("batches/<int:pk>/try/", batches.try_rating, name="try-batch"),
    path("batches/<int:pk>/study/", design.new_study, name="new-study"),
    path("batches/<int:pk>/ratings.csv", batches.download, {"name": "ratings.csv"}, name="batch-ratings"),
    path(
        "batches/<int:pk>/conversations.jsonl",
        batches.download,
        {"name": "conversations.jsonl"},
        name="batch-conversations",
    ),
    # Studies
    path("rubrics/", rubrics.rubrics, name="rubrics"),
    path("rubrics/<int:pk>/", rubrics.rubric, name="rubric"),
    path("studies/", lead.studies, name="studies"),
    path("studies/<int:pk>/", lead.study, name="study"),
    path("studies/<int:pk>/edit/", design.edit_study, name="edit-study"),
    path("studies/<int:pk>/repeat/", design.repeat_study, name="repeat-study"),
    path("studies/<int:pk>/cases/", design.cases, name="cases"),
    path("studies/<int:pk>/discard/", design.discard, name="discard"),
    path("studies/<int:pk>/state/", lead.set_state, name="set-state"),
    path("studies/<int:pk>/invite/", lead.invite, name="invite"),
    path("studies/<int:pk>/raters/<int:member_pk>/", lead.member, name="member"),
    path("studies/<int:pk>/time.csv", lead.pay, name="pay"),
    path("studies/<int:pk>/adjudicate/", lead.queue, name="queue"),
    path("studies/<int:pk>/adjudicate/<int:conversation_pk>/<int:turn>/", lead.adjudicate, name="adjudicate"),
    path("", include("ratings.reports.urls")),
    # The API
    path("tokens/", accounts.api_tokens, name="api-tokens"),
    path("api/v1/schema/", SpectacularJSONAPIView.as_view(), name="api-schema"),
    path("api/v1/", include(router.urls)),
]
