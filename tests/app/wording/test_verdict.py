import pytest

from bpsearch.wording.verdict import beats, recommended_pick


def test_validation_chooses_and_size_breaks_a_tie():
    picks = {
        "best": {"validation": 0.8, "test": 0.99, "n_parameters": 100},
        "ensemble": {"validation": 0.9, "test": 0.5, "n_parameters": 900},
        "smallest": {"validation": 0.8, "test": 0.7, "n_parameters": 10},
    }
    assert recommended_pick(picks, sign=-1) == "ensemble"
    assert recommended_pick(picks, sign=1) == "smallest"


@pytest.mark.parametrize(
    ("validation", "test", "expected"),
    [
        (0.51, 0.8, True),
        (0.9, 0.55, True),
        (0.9, None, True),
        (0.9, 0.5, False),
        (0.52, 0.55, False),
        (0.52, None, False),
    ],
)
def test_a_lead_counts_if_the_test_rows_confirm_it_or_validation_is_clear(validation, test, expected):
    pick = {"validation": validation, "test": test, "test_low": test and test - 0.1, "n_parameters": 1}
    trials = [{"state": "complete", "score_mean": validation, "score_std": 0.02, "n_networks": 4}]
    assert beats({"best": pick}, trials, {"validation": 0.5, "test": test and 0.5}, sign=-1) == expected
