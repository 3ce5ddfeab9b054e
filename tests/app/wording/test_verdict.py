from bpsearch.wording.verdict import recommended_pick


def test_validation_chooses_and_size_breaks_a_tie():
    picks = {
        "best": {"validation": 0.8, "test": 0.99, "n_parameters": 100},
        "ensemble": {"validation": 0.9, "test": 0.5, "n_parameters": 900},
        "smallest": {"validation": 0.8, "test": 0.7, "n_parameters": 10},
    }
    assert recommended_pick(picks, sign=-1) == "ensemble"
    assert recommended_pick(picks, sign=1) == "smallest"
