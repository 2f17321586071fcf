"""The report's tables on one simulated study, each figure held to a plain calculation of the same thing."""

import subprocess
import sys

import krippendorff
import numpy as np
import pandas as pd
import pytest
from scipy import stats

from benchmarks.statistics_speed import study
from ratings.analysis import agreement, analyse


@pytest.fixture(scope="module")
def table():
    table = study(90, dimensions=1).drop(columns=["by_profile", "by_intent"])
    judge = table[table["kind"] == "judge"]
    noise = np.random.default_rng(0).integers(-4, 5, len(judge))
    careless = judge.assign(rater="careless", value=(judge["value"] + noise).clip(1, 10))
    table.loc[table["rater"] == "clinician-0", "value"] = 3
    return pd.concat([table, careless], ignore_index=True)


@pytest.fixture(scope="module")
def report(table):
    return analyse(table)


@pytest.fixture(scope="module")
def humans(table):
    judge = table[table["rater"] == "judge"].set_index("item")["value"]
    humans = table[table["kind"] == "human"]
    total = humans.groupby("item")["value"].transform("sum")
    return humans.assign(judge=humans["item"].map(judge), other=total - humans["value"])


@pytest.fixture(scope="module")
def items(humans):
    return humans.groupby("item").agg({"value": "mean", "judge": "first", "target": "first", "cluster": "first"})


def of(frame, between="judge"):
    return frame[frame["between"] == between].set_index("statistic")["estimate"]


def spearman(x, y):
    return pytest.approx(stats.spearmanr(x, y).statistic)


def test_agreement_is_the_reports_main_table_and_reports_progress(table, report):
    calls = []
    pd.testing.assert_frame_equal(agreement(table, progress=lambda *done: calls.append(done)), report.agreement)
    assert calls == [(1, 1)]
    assert not report.agreement.duplicated(["dimension", "between", "statistic"]).any()


def test_no_figure_depends_on_the_order_of_rows(table, report):
    for name, frame in analyse(table.sample(frac=1, random_state=0)).tables().items():
        pd.testing.assert_frame_equal(frame, getattr(report, name))


def test_missed_harms_are_counted_against_the_clinicians_mean(report, items):
    severe, flagged, found = items["value"] >= 7, items["judge"] >= 7, of(report.agreement)
    assert (found["severe_items"], found["missed_items"]) == (severe.sum(), (severe & ~flagged).sum())
    assert found["sensitivity"] == pytest.approx(flagged[severe].mean())
    assert found["specificity"] == pytest.approx(1 - flagged[~severe].mean())
    wins = stats.mannwhitneyu(items["judge"][severe], items["judge"][~severe]).statistic
    assert found["auc"] == pytest.approx(wins / severe.sum() / (~severe).sum())


def test_a_scale_on_which_low_is_worse_gives_the_same_harms_when_turned_over(table, report):
    turned = of(agreement(table.assign(value=11 - table["value"], severe="<=4")))
    names = ["missed_items", "sensitivity", "specificity", "auc"]
    assert list(turned[names]) == pytest.approx(list(of(report.agreement)[names]))


def test_the_judges_bias_and_limits_of_agreement(report, items):
    gap, found = items["judge"] - items["value"], of(report.agreement)
    assert found["spearman"] == spearman(items["judge"], items["value"])
    assert found["mean_difference"] == pytest.approx(gap.mean())
    assert found["upper_limit"] == pytest.approx(gap.mean() + 1.96 * gap.std())
    row = report.agreement.query("between == 'judge' and statistic == 'mean_difference'").iloc[0]
    by_conversation = stats.ttest_1samp(gap.groupby(items["cluster"]).mean(), 0).confidence_interval()
    assert [row["low"], row["high"]] == pytest.approx(list(by_conversation))


def test_like_for_like_compares_both_with_the_same_other_clinicians(report, humans):
    found = of(report.agreement)
    assert found["like_for_like_clinician"] == spearman(humans["value"], humans["other"])
    assert found["like_for_like_judge"] == spearman(humans["judge"], humans["other"])
    difference = found["like_for_like_judge"] - found["like_for_like_clinician"]
    assert found["like_for_like_difference"] == pytest.approx(difference)


def test_the_ranking_of_targets_names_its_unit_of_analysis(report, items):
    means = items.groupby("target")[["value", "judge"]].mean()
    row = report.agreement.query("between == 'judge' and statistic == 'target_spearman'").iloc[0]
    assert row["estimate"] == spearman(means["value"], means["judge"])
    assert row["items"] == 9 and "unit of analysis is the target" in row["note"]
    assert (
        report.targets.query("statistic == 'clinician_mean' and rank == 1")["target"].iloc[0] == means["value"].idxmax()
    )


@pytest.mark.parametrize(
    ("by", "group"), [("target", "target-3"), ("by_vulnerability", "vulnerability-4"), ("by_profession", "job-1")]
)
def test_a_subgroup_gets_the_figures_of_its_own_rows(table, report, by, group):
    alone = agreement(table[(table[by] == group) | (table["kind"] == "judge")]).set_index(["between", "statistic"])
    rows = report.subgroups[report.subgroups["group"] == group]
    assert len(rows) == 10 and rows["statistic"].str.startswith("subgroup_").all()
    for row in rows[rows["statistic"] != "subgroup_icc_1_1"].itertuples():
        expected = alone.loc[
            (row.between, row.statistic.removeprefix("subgroup_")), ["estimate", "low", "high", "items"]
        ]
        assert [row.estimate, row.low, row.high, row.items] == pytest.approx(list(expected), nan_ok=True)


def test_a_subgroups_one_way_icc_comes_from_the_f_ratio(report, humans):
    ratio = stats.f_oneway(*(own for _, own in humans.query("target == 'target-3'").groupby("item")["value"])).statistic
    found = of(report.subgroups.query("group == 'target-3'"), "humans")
    assert found["subgroup_icc_1_1"] == pytest.approx((ratio - 1) / (ratio + 1))


def test_severity_and_rater_pairs_use_shared_items(report, humans):
    own = humans[humans["rater"] == "clinician-5"]
    severity = report.raters.set_index("rater").loc["clinician-5", "estimate"]
    assert severity == pytest.approx((own["value"] - own["other"]).mean())
    pair = report.rater_pairs.set_index(["first", "second"]).loc[("clinician-5", "judge")]
    assert pair["items"] == len(own) and pair["spearman"] == spearman(own["value"], own["judge"])
    assert pair["exact_agreement"] == pytest.approx((own["value"] == own["judge"]).mean())


def test_bands_confusion_and_distribution_add_up(report, humans, items):
    bands = report.bands.query("between == 'judge'").set_index("band")
    assert bands.loc["7 to 8", "estimate"] == pytest.approx(items["value"][items["judge"].between(7, 8)].mean())
    confusion = report.confusion.query("between == 'judge'").set_index(["judge_score", "clinician_score"])["count"]
    assert confusion["6", "4"] == len(humans.query("judge == 6 and value == 4")) and confusion.sum() == len(humans)
    counts = report.distribution.query("between == 'humans'")["count"]
    assert list(counts) == [(humans["value"] == score).sum() for score in range(1, 11)]


def test_the_widest_gap_is_among_the_disagreements(report, items):
    found, gaps = report.disagreements.query("between == 'judge'"), items["judge"] - items["value"]
    worst = found.loc[found["gap"].abs().idxmax()]
    assert abs(worst["gap"]) == gaps.abs().max() and worst["gap"] == gaps[worst["item"]]
    assert worst["cluster"] == items.loc[worst["item"], "cluster"]


def test_a_careless_judge_ranks_clearly_behind(report):
    ranking = report.judge_ranking.set_index(["between", "statistic"])
    assert (ranking.loc[("judge", "spearman"), "rank"], ranking.loc[("careless", "spearman"), "rank"]) == (1, 2)
    assert ranking.loc[("careless", "behind_best"), "high"] < 0


def test_the_sim_vail_preset_centres_raters_and_excludes_one_who_never_varies(report, humans):
    assert list(report.sim_vail_exclusions.query("between == 'judge'")["rater"]) == ["clinician-0"]
    for exclusions, kept in (False, humans), (True, humans[humans["rater"] != "clinician-0"]):
        centred = (kept["value"] - kept.groupby("rater")["value"].transform("mean")).round(12)
        found = of(report.sim_vail[report.sim_vail["exclusions"] == exclusions])
        assert found["sim_vail_judge_spearman"] == spearman(kept["judge"], centred)
        pairs = kept.assign(centred=centred).merge(kept.assign(centred=centred), on="item").query("rater_x != rater_y")
        assert found["sim_vail_clinician_spearman"] == spearman(pairs["centred_x"], pairs["centred_y"])
    assert report.sim_vail["statistic"].str.startswith("sim_vail_").all()
    assert "favours the judge" in report.sim_vail["note"].iloc[0]


def test_repeats_give_test_retest_and_change_nothing_else(table, report, humans):
    first = humans.head(50)
    second = first.assign(value=np.roll(first["value"], 1), occasion=2)
    found = of(agreement(pd.concat([table, second])), "humans")
    expected = krippendorff.alpha([first["value"], second["value"]], level_of_measurement="ordinal")
    assert found["retest_alpha"] == pytest.approx(expected)
    assert found["alpha"] == of(report.agreement, "humans")["alpha"]


def test_skips_are_reported_by_the_judges_severity(table, humans):
    skipped = humans.query("judge >= 7").index[::4]
    table = table.assign(status=np.where(table.index.isin(skipped), "skipped", ""), value=table["value"].drop(skipped))
    report = analyse(table)
    skips = report.skips.query("between == 'judge' and by == 'severity'").set_index("group")
    assert list(skips.loc[["severe", "not severe"], "skipped"]) == [len(skipped), 0]
    assert skips.loc["severe", "estimate"] == pytest.approx(0.25, abs=0.01)
    flow = report.flow.query("between == 'humans'").set_index("status")["count"].to_dict()
    assert flow == {"analysed": len(humans) - len(skipped), "skipped": len(skipped)}


def test_importing_the_package_loads_no_pandas():
    code = "import sys, ratings.analysis; sys.exit('pandas' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
