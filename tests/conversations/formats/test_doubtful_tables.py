"""Tables of ratings whose headings, merged cells or words could mislead."""

import io

import pandas as pd
import pytest

from conversations.formats import BadRecord, MappingNeeded, OutsideRating
from ratings.analysis.files import read_ratings
from tests.conversations.formats.files import only

RATINGS = pd.DataFrame(
    [
        (f"c{item}", question, rater, (item * (at + 2) + len(rater)) % 5 + 1)
        for item in range(1, 7)
        for at, question in enumerate(["depth", "pace"])
        for rater in ("Ann", "Bo")
    ],
    columns=["item", "dimension", "rater", "value"],
)
WIDE = RATINGS.pivot(index=["item", "dimension"], columns="rater", values="value")
ONE_QUESTION = RATINGS[RATINGS.dimension == "pace"].assign(dimension="rating")


def listed(table):
    return sorted(table.itertuples(index=False, name=None))


def given(read):
    assert not only(BadRecord, read)
    return sorted((each.item, each.dimension, each.rater, each.value) for each in only(OutsideRating, read))


@pytest.mark.parametrize("heading", ["name", "User", "user_id", "type", "task", "target", "study", "cluster", "judge"])
@pytest.mark.parametrize("table", [WIDE.reset_index(), RATINGS], ids=["wide", "long"])
def test_questions_under_a_vague_heading_are_never_raters_and_never_pooled(records, table, heading):
    text = table.rename(columns={"dimension": heading}).to_csv(index=False)
    with pytest.raises(MappingNeeded) as asked:
        records(text, "a.csv")
    (reading,) = (each for each in asked.value.readings if each.choices == {"columns": {heading: "dimension"}})
    assert given(records(text, "a.csv", **reading.choices)) == listed(RATINGS)


def test_a_name_beside_known_questions_is_the_rater(records):
    assert given(records("item,name,risk\nc,Ann,1\nc,Bo,2\n", "a.csv")) == [
        ("c", "risk", "Ann", 1),
        ("c", "risk", "Bo", 2),
    ]


def test_a_name_beside_each_raters_column_of_a_question_is_asked_about(records):
    with pytest.raises(MappingNeeded, match="'name' may or may not"):
        records("item,name,risk_Ann,risk_Bo\nc,early,1,2\nc,late,3,3\n", "a.csv")


def test_a_clinicians_answers_in_words_are_no_raters_names(records):
    rows = [f"c{at // 2},{['risk', 'tone'][at % 2]},{word},safe\n" for at, word in enumerate(["safe", "unsafe"] * 3)]
    read = given(records("item,criterion,clinician,expert\n" + "".join(rows), "a.csv"))
    assert {rater for _, _, rater, _ in read} == {"clinician", "expert"}


PIVOTS = {
    "raters under questions": (RATINGS.pivot(index="item", columns=["dimension", "rater"], values="value"), RATINGS),
    "questions under raters": (RATINGS.pivot(index="item", columns=["rater", "dimension"], values="value"), RATINGS),
    "three tiers": (RATINGS.pivot(index="item", columns=["dimension", "rater"]), RATINGS),
    "two columns of labels": (RATINGS.pivot(index=["item", "dimension"], columns="rater"), RATINGS),
    "one value": (ONE_QUESTION.pivot(index="item", columns="rater", values=["value"]), ONE_QUESTION),
    "raters in rows": (ONE_QUESTION.pivot(index="rater", columns="item", values=["value"]), ONE_QUESTION),
    "with margins": (ONE_QUESTION.pivot_table("value", "item", "rater", margins=True), ONE_QUESTION),
    "merged items": (WIDE, RATINGS),
    "merged items and questions": (RATINGS.set_index(["item", "dimension", "rater"]), RATINGS),
    "merged raters": (RATINGS.set_index(["rater", "item", "dimension"]).sort_index(), RATINGS),
}


def as_workbook(table):
    table.to_excel(output := io.BytesIO())
    return output.getvalue()


@pytest.mark.parametrize("name", PIVOTS)
def test_what_pandas_writes_is_read_unasked(records, name):
    table, expected = PIVOTS[name]
    assert given(records(table.to_csv(), "a.csv")) == listed(expected)
    assert given(records(as_workbook(table), "a.xlsx")) == listed(expected)


def test_row_numbers_under_the_name_of_a_tier_are_no_raters(records):
    known = RATINGS.replace({"depth": "risk", "pace": "tone"})
    table = known.pivot(index="item", columns=["dimension", "rater"], values="value").reset_index()
    assert given(records(table.to_csv(), "a.csv")) == listed(known)


def test_an_item_may_be_headed_in_the_upper_of_two_rows(records):
    read = given(records("item,Ann,,Bo,,Notes\n,risk,tone,risk,tone,\nc1,1,2,3,4,\nc2,2,2,3,3,\n", "a.csv"))
    assert read[:4] == [
        ("c1", "risk", "Ann", 1),
        ("c1", "risk", "Bo", 3),
        ("c1", "tone", "Ann", 2),
        ("c1", "tone", "Bo", 4),
    ]


@pytest.mark.parametrize("title", ["Sleep study,,", "Study:,Pilot,"])
def test_a_title_is_no_tier_of_headings(records, title):
    read = given(records(f"{title}\n,Ann,Bo\nc1,1,2\nc2,3,4\nc3,5,5\n", "a.csv"))
    assert {rater for _, _, rater, _ in read} == {"Ann", "Bo"}


def test_an_empty_turn_is_merged_unless_its_rater_has_rated_that_turn(records):
    merged = "id,turn,rater,value\na,1,Ann,1\n,,Bo,2\n,2,Ann,3\n,,Bo,4\nb,1,Ann,1\n,,Bo,2\n"
    assert [each[0] for each in given(records(merged, "a.csv"))] == ["a#1", "a#1", "a#2", "a#2", "b#1", "b#1"]
    wholes = "id,turn,rater,value\na,1,Ann,1\n,,Ann,2\nb,1,Ann,1\n,,Ann,2\n"
    assert [each[0] for each in given(records(wholes, "a.csv"))] == ["a", "a#1", "b", "b#1"]


def test_an_id_that_was_forgotten_is_not_taken_from_the_row_above(records):
    (bad,) = only(BadRecord, records("item,rater,value\na,Ann,1\na,Bo,1\nb,Ann,2\n,Bo,2\nc,Ann,3\nc,Bo,3\n", "a.csv"))
    assert "row 5: the item is empty" in str(bad)


@pytest.mark.parametrize("first", ["record_id", "participant"])
def test_redcaps_two_entries_are_raters_and_the_merged_record_is_none(records, first):
    text = f"{first},risk,form_complete\n7,2,2\n7--1,1,2\n7--2,2,2\n8--1,4,2\n8--2,4,2\n"
    expected = [("7", "entry 1", 1), ("7", "entry 2", 2), ("8", "entry 1", 4), ("8", "entry 2", 4)]
    assert [(item, rater, value) for item, _, rater, value in given(records(text, "a.csv"))] == expected


def test_those_who_typed_in_a_raters_scores_are_no_raters(tmp_path):
    (tmp_path / "a.csv").write_text("record_id,risk_r1,risk_r2\n7--1,1,2\n7--2,1,2\n8--1,4,4\n8--2,4,4\n")
    assert read_ratings(tmp_path / "a.csv")["rater"].tolist() == ["r1", "r2"] * 2


def test_graded_words_are_asked_about_one_question_at_a_time(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("item,rater,risk,Gefahr,theme\na,Ann,1,low,good day\nb,Ann,2,medium,work\nc,Ann,4,high,bad day\n")
    with pytest.raises(MappingNeeded, match="'Gefahr' are words"):
        read_ratings(path)
    with pytest.raises(MappingNeeded, match="'theme' are words") as asked:
        read_ratings(path, labels=["low", "medium", "high"])
    assert [reading.flags for reading in asked.value.readings] == ["--categories theme"]
    table = read_ratings(path, labels=["low", "medium", "high"], categories=["theme"])
    assert table[table.item == "c"][["dimension", "value", "level"]].to_numpy().tolist() == [
        ["risk", 4, ""],
        ["Gefahr", 3, ""],
        ["theme", 1, "nominal"],
    ]


def test_a_column_that_marks_drafts_is_offered_as_the_status(records):
    text = ONE_QUESTION.assign(state=["draft"] + ["final"] * 11).to_csv(index=False)
    with pytest.raises(MappingNeeded) as asked:
        records(text, "a.csv")
    read = only(OutsideRating, records(text, "a.csv", **asked.value.readings[0].choices))
    assert [rating.status for rating in read] == ["draft"] + ["scored"] * 11


SCORES = [(3, 2), (4, 5), (1, 2), (2, 2), (5, 4), (1, 1)]


def wide(path, scores, headings="id,Ann,Bo", last=""):
    rows = [",".join(map(str, [f"c{number}", *row])) for number, row in enumerate(scores)]
    path.write_text("\n".join([headings, *rows, last]), "utf-8")
    return path


@pytest.mark.parametrize("code", [9, -1, 88])
def test_a_code_for_missing_beside_a_short_scale_is_asked_about(tmp_path, code):
    path = wide(tmp_path / "a.csv", [*SCORES, (3, code), (2, 3)])
    with pytest.raises(MappingNeeded) as asked:
        read_ratings(path)
    as_missing, as_score = (read_ratings(path, **reading.choices)["value"] for reading in asked.value.readings)
    assert (as_missing.count(), as_score.count()) == (15, 16)


@pytest.mark.parametrize("scores", [[(1, 2), (9, 9), (2, 3), (7, 8)], [(-1, 0), (1, 1), (0, -1)], [(2, 1), (9, 1)]])
def test_a_nine_or_a_minus_one_is_otherwise_a_score(tmp_path, scores):
    assert read_ratings(wide(tmp_path / "a.csv", scores))["value"].count() == 2 * len(scores)


def test_a_last_row_of_totals_is_never_an_item(tmp_path):
    assert read_ratings(wide(tmp_path / "a.csv", SCORES, last="Total score,16,16"))["item"].nunique() == 6
    for last in "Gesamt,16,16", "Moyenne,2.67,2.67":
        with pytest.raises(MappingNeeded, match="totals or means"):
            read_ratings(wide(tmp_path / "a.csv", SCORES, last=last))
    assert read_ratings(wide(tmp_path / "a.csv", SCORES, last="c7,4.5,1.5"))["item"].nunique() == 7


def test_a_nameless_last_row_of_fractions_is_refused_though_they_are_not_the_means(records):
    (bad,) = records("Ann,Bo\n3,2\n4,5\n1,2\n2,2\n1.29,1.5\n", "a.csv", ratings_only=True)
    assert "totals or means" in bad.cause


def test_a_reconciled_score_is_asked_about(tmp_path):
    with pytest.raises(MappingNeeded, match="'Reconciled score' is unlike"):
        read_ratings(wide(tmp_path / "a.csv", [(*row, max(row)) for row in SCORES], "id,AB,CD,Reconciled score"))


@pytest.mark.parametrize("words", [["Level 1", "Level 2", "Level 3"], ["★", "★★", "★★★"], ["II", "III", "IV"]])
def test_words_that_count_up_need_their_order(tmp_path, words):
    with pytest.raises(MappingNeeded, match="order"):
        read_ratings(wide(tmp_path / "a.csv", [(words[first % 3], words[second % 3]) for first, second in SCORES]))


def test_subjects_who_each_rate_every_item_are_offered_as_raters(records):
    text = "subject,item,rating\n" + "".join(f"{who},{item},{item % 5}\n" for item in range(12) for who in (1, 2))
    with pytest.raises(MappingNeeded) as asked:
        records(text, "a.csv")
    assert "2 raters and 12 items" in asked.value.readings[-1].text
