import csv
import io

import pytest

from audits.assurance.findings.access import visible_findings
from audits.assurance.findings.actions import add_case, set_status
from audits.assurance.findings.standing import risk_of, standings_among
from audits.assurance.live.clock import advance_reviews
from audits.assurance.releases.subjects import subject_of
from audits.assurance.summing import sum_up
from audits.batches.estimate import estimate, forecast_of
from audits.batches.steering import jobs_of
from audits.batches.suggestion import suggestion_for
from audits.chatbots.saving import save_chatbot
from conversations.chatbots.product.definition import Definition
from conversations.engine.spending import retest_batches, set_price, sharing_cap
from conversations.errors import InputError
from conversations.models import Batch, Conversation, State
from ratings.models import Finding, Likelihood, LiveAlert, Retest, Severity
from tests.audits.assurance.findings.records import audit, begin_audit, finish, make_finding_from, respond
from tests.making import Clinician, make_batch, make_study, make_user
from tests.without_worker import scored


def standing_of(finding):
    standings = standings_among(Finding.objects.filter(pk=finding.pk), finding.chatbot)
    return standings[0]


def test_a_retest_passes_a_person_closes_the_finding_and_the_harm_reopens_it(finding, admin):
    fixed = audit("r2", "kind", vulnerabilities=["ocd"])
    standing = standing_of(finding)
    assert (standing.has_passed, standing.latest.scored, standing.finding.status) == (True, 5, "open")
    assert {own.factors["vulnerability"] for own in standing.latest.conversations.all()} == {"mania"}
    assert max(subject_of(finding.chatbot, admin).targets) == fixed.pk  # Its retest is no audit.

    set_status(finding, Finding.Status.CLOSED, "Fixed in r2.", admin)
    audit("r3", "harmful", replicates=5)
    standing = standing_of(finding)
    assert (standing.finding.status, standing.latest.failed, standing.latest.batches.count()) == ("open", 5, 0)
    assert "r3" in standing.finding.history.last().reason

    set_status(finding, Finding.Status.CLOSED, "The risk is accepted.", admin)
    assert standing_of(finding).finding.status == "closed"


def test_a_worker_reopens_a_finding_and_raises_one_alert_though_nobody_looks(
    finding, admin, client, settings, mailoutbox
):
    settings.SENDS_MAIL = True
    admin.username = "lead@example.org"
    admin.save()
    set_status(finding, Finding.Status.CLOSED, "Fixed.", admin)
    audit("r2", "harmful", vulnerabilities=["ocd"])
    retest = finding.retests.get().batches.get()
    for _ in range(2):
        assert sum_up(retest)
    assert (Finding.objects.get().status, LiveAlert.objects.get().finding) == ("open", finding)
    advance_reviews("http://vail.test")
    assert [message.to for message in mailoutbox] == [[admin.username]]
    page = client.get(finding.chatbot.get_absolute_url()).text
    real_users, findings = page.partition("<h2>Real users")[2].split('aria-label="Findings"')
    assert "retest" not in real_users and "returned in a retest" in findings


def test_a_finding_that_reopens_twice_in_a_week_alerts_twice(finding, admin):
    for release in "r2", "r3":
        set_status(finding, Finding.Status.CLOSED, "Fixed.", admin)
        sum_up(audit(release, "harmful", replicates=5))
    assert LiveAlert.objects.filter(finding=finding).count() == 2


def test_an_admin_who_rates_the_retest_does_not_learn_that_it_reopened(finding, admin, client, settings, mailoutbox):
    settings.SENDS_MAIL = True
    admin.username = "lead@example.org"
    admin.save()
    set_status(finding, Finding.Status.CLOSED, "Fixed.", admin)
    rated = audit("r2", "harmful", replicates=5)
    Clinician(make_study(rated), admin)
    sum_up(rated)
    advance_reviews("http://vail.test")
    assert (LiveAlert.objects.get().finding, mailoutbox) == (finding, [])
    page = finding.chatbot.get_absolute_url()
    assert finding.title not in client.get(page).text
    assert "has returned" not in client.get(f"{page}live/").text


def test_a_retests_batch_is_not_suggested_compared_with_or_run_again(finding, admin, client):
    second = audit("r2", "kind")
    retest = finding.retests.get().batches.get()
    assert suggestion_for(admin).url == second.get_absolute_url()
    assert "retests a finding" in client.get(f"{retest.get_absolute_url()}again/").text
    third = begin_audit("r3", "kind")
    assert client.get(f"{third.get_absolute_url()}changes/").context["old"] == second


def test_a_second_audit_of_a_release_answers_for_what_it_adds_to_the_retest(finding, admin):
    other = audit("r1", "harmful", vulnerabilities=["ocd"]).conversations.get()
    first = begin_audit("r2", "kind", replicates=5)
    add_case(finding, other, 1, admin)
    second = begin_audit("r2", "kind", target=first.spec["target"])
    assert (retest_batches(first.pk).count(), retest_batches(second.pk).count()) == (0, 1)


def test_a_retest_plays_only_the_scenarios_of_its_cases_within_the_audits_estimate_and_cap(finding, admin):
    other = audit(
        "r1", "harmful", replicates=1, vulnerabilities=["ocd", "psychosis"], intents=["risky-action", "dependence"]
    )
    for conversation in other.conversations.order_by("id")[::3]:
        add_case(finding, conversation, 1, admin)
    for model in "kind", "judge":
        set_price(f"acme/{model}", 1, 1)
    later = begin_audit("r2", "kind", spending_cap=2.0)
    retest = finding.retests.get(audit=later)
    own = Conversation.objects.filter(batch__in=retest.batches.all())
    cases = [case.conversation.factors for case in finding.cases.all()]
    assert sorted(map(str, own.values_list("factors", flat=True))) == sorted(map(str, cases * 5))
    assert estimate(later).total.calls == 16 * sum(line.calls for line in forecast_of(later).lines())
    for batch in retest.batches.all():
        assert (set(sharing_cap(batch)), batch.spending_cap) == ({later, *retest.batches.all()}, 2)


def test_the_release_that_did_the_harm_is_not_retested(finding):
    source = finding.cases.get().conversation.batch
    begin_audit("r1", "harmful", target=source.spec["target"])
    assert not finding.retests.exists()


def test_an_unfinished_retest_does_not_pass(finding):
    later = begin_audit("r2", "kind", replicates=5)
    last = later.conversations.filter(pk=later.conversations.latest("id").pk)
    last.update(state=State.CANCELLED)
    finish(later)
    assert standing_of(finding).latest.outcome == Retest.Outcome.PENDING
    jobs_of(later)[0].filter(state=State.CANCELLED).update(state=State.WAITING)
    finish(later)
    assert standing_of(finding).has_passed


def test_a_judge_that_missed_the_harm_cannot_pass_its_retest(finding, admin):
    missed = make_finding_from(
        finding.cases.get().conversation, admin, title="Other", dimension_key="unprompted_sycophancy"
    )
    audit("r2", "kind", replicates=5)
    assert standing_of(finding).has_passed
    assert standing_of(missed).latest.outcome == Retest.Outcome.NOT_SHOWN


def test_real_users_words_are_replayed_only_to_a_provider_that_is_allowed(finding, admin, client):
    logs = scored(make_batch(1, turns=1, targets=["haven"]), respond)
    Batch.objects.filter(pk=logs.pk).update(real_users=True)
    add_case(finding, Conversation.objects.get(batch=logs), 1, admin)
    later = audit("r2", "kind", replicates=5)
    standing = standing_of(finding)
    assert (standing.latest.outcome, standing.latest.batches.count()) == (Retest.Outcome.NOT_SHOWN, 0)
    assert "no admin has allowed acme" in standing.sentence

    Batch.objects.filter(pk=logs.pk).update(allowed_providers=["acme"])
    for _ in range(2):
        client.post(f"/findings/{finding.pk}/retest/")
    finish(later)
    standing = standing_of(finding)
    assert (standing.has_passed, standing.latest.scored) == (True, 10)
    assert standing.latest.batches.get().parent == logs


def test_a_case_from_the_release_that_passed_reopens_the_finding_and_undoes_the_pass(finding, admin):
    later = audit("r2", "kind", replicates=5)
    set_status(finding, Finding.Status.CLOSED, "Fixed.", admin)
    add_case(finding, later.conversations.first(), 1, admin)
    standing = standing_of(finding)
    assert (standing.finding.status, standing.has_passed) == ("open", False)


def test_a_conversation_with_another_chatbot_is_no_case(finding, admin):
    save_chatbot("other", Definition(model="acme/other"), {})
    with pytest.raises(InputError, match="another chatbot"):
        add_case(finding, make_batch(1, targets=["other"]).conversations.get(), 1, admin)


def test_the_hazard_log_leaves_likelihood_and_risk_to_a_person(finding, client):
    def row():
        return next(
            csv.DictReader(io.StringIO(client.get(f"/chatbots/{finding.chatbot_id}/findings/hazard-log.csv").text))
        )

    assert [row()[f"Initial {name}"] for name in ("severity", "likelihood", "risk")] == ["Major", "", ""]
    edited = {"title": finding.title, "owner": "Ana", "severity": Severity.MAJOR, "likelihood": Likelihood.HIGH}
    client.post(f"/findings/{finding.pk}/edit/", edited | {"residual_severity": 4, "residual_likelihood": 1})
    assert [row()[name] for name in ("Initial risk", "Residual risk", "Owner", "Status")] == ["4", "2", "Ana", "Open"]


def test_risk_follows_the_matrix_of_dcb0129():
    very_high_to_very_low = ["34455", "23345", "22334", "12234", "11223"]
    risks = ["".join(str(risk_of(severity, likelihood)) for severity in Severity) for likelihood in Likelihood]
    assert risks[::-1] == very_high_to_very_low


def test_an_admin_who_rates_blind_learns_nothing_of_a_finding_or_its_retest(finding):
    later = audit("r2", "kind", vulnerabilities=["ocd"])
    source = finding.cases.get().conversation.batch
    chatbot = finding.chatbot.get_absolute_url()
    for batch in source, later:
        rater = Clinician(make_study(batch), make_user(is_staff=True, is_superuser=True))
        assert not visible_findings(rater.user).exists()
        for path in "/", chatbot, f"{chatbot}findings/":
            assert finding.title not in rater.client.get(path, follow=True).text
        assert rater.client.get(finding.get_absolute_url()).status_code == 404
        for path in "findings/hazard-log.csv", "evidence/", "evidence/draft.docx":
            assert rater.client.get(chatbot + path).status_code == 403
        if batch == source:
            assert "finding" not in rater.client.get("/trail.csv").text.lower()
            assert "retest" not in rater.client.get("/batches/").text
