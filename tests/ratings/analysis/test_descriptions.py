import pandas as pd

from ratings.analysis import analyse


def test_a_narrow_miss_comes_before_any_number_of_wider_gaps():
    scores = [(7, 6)] * 25 + [(1, 9)] * 30
    rows = [
        {"item": f"c{item}", "rater": kind, "kind": kind, "value": value}
        for item, pair in enumerate(scores)
        for kind, value in zip(("human", "judge"), pair, strict=True)
    ]
    found = analyse(pd.DataFrame(rows), scale="1:10", severe=">=7").disagreements
    assert found["missed"].tolist() == [True] * 25 + [False] * 20
