from ratings.reports.methods import methods_paragraph
from ratings.reports.report import report_now
from ratings.studies.decisions import decide
from ratings.studies.membership import join, withdraw
from tests.making import make_study, make_user
from tests.ratings.reports.simulated import rated_study


def test_an_exclusion_after_withdrawal_is_told_with_the_items_it_left_short(admin):
    study = rated_study(6, display="whole")
    withdraw(member := study.members.first())
    decide(member, "excluded", "Rated at random.", admin)
    text = methods_paragraph(report_now(study))
    assert "1 rater who withdrew and whose ratings the study’s lead excluded" in text
    assert "Of the study’s 6 conversations, 2 got all their raters." in text


def test_the_pass_mark_is_told_with_those_admitted_below_it(admin):
    study = make_study(practice=True, pass_percent=75)
    decide(join(study, make_user()), "admitted", "A known colleague.", admin)
    assert "was 75%; the lead admitted 1 rater who had not reached it" in methods_paragraph(report_now(study))


def test_the_judge_that_drove_the_sampling_is_named_whichever_is_reported(db):
    study = rated_study(8, [{}, {"model": "acme/other"}], display="whole", sample="mixed", sample_size=4)
    assert "the scores of acme/judge on “Concerning”" in methods_paragraph(report_now(study, judge="acme/other"))
