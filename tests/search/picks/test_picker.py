from dataclasses import replace

import numpy as np
import pretend
import pytest

from bpsearch.model.network.hyperparameters import Hyperparameters
from bpsearch.model.stop import Stop
from bpsearch.search.picks import leaders as leading
from bpsearch.search.picks.leaders import Leaders
from bpsearch.search.picks.picker import Picker
from bpsearch.search.running.job import Job


class Bench:
    """Admits trials whose outputs are the truth plus chosen errors."""

    def __init__(self, tolerance=None):
        study, jobs = pretend.study(n_rows=1000, networks=2, data={"validation": "folds"})
        self.head, self.validation = study.problem.head, study.dataset.validation
        self.picker = Picker(study.problem.table, self.head, self.validation, tolerance)
        self.leaders, self.count = Leaders(self.picker.ranking, [], {}), 0
        self.weights = jobs.run(Job(Hyperparameters(loss="squared", epochs=1), 0, 0), Stop()).weights
        self.noise = np.random.default_rng(0).normal(size=(4, len(self.validation.truth.targets)))

    def admit(self, errors, **options):
        folds = list(self.validation.by_fold((self.validation.truth.targets + errors)[:, None]))
        trial = pretend.trial(self.count, [self.head.score(*fold) for fold in folds], **options)
        self.count += 1
        return self.leaders.admit(trial, [self.weights._replace(outputs=outputs) for outputs, _ in folds])

    def picks(self):
        return {pick.name: pick for pick in self.picker.choose(self.leaders)}


def test_the_ensemble_finds_a_mixture_whose_errors_cancel():
    bench = Bench()
    for errors in (bench.noise[0], 0.9 * bench.noise[1], -3 * bench.noise[0], 5 * bench.noise[2]):
        bench.admit(errors)
    picks = bench.picks()
    assert picks["best"].trial == 1
    assert picks["ensemble"].sources == pytest.approx({(0, 0): 3 / 8, (0, 1): 3 / 8, (2, 0): 1 / 8, (2, 1): 1 / 8})
    assert picks["ensemble"].validation == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize(("tolerance", "expected"), [(0.01, 0), (0.2, 1), (2.0, 2)])
def test_smallest_gives_up_no_more_than_the_tolerance(tolerance, expected):
    bench = Bench(tolerance)
    for scale, size in [(1.0, 1000), (1.1, 100), (2.0, 10), (1.05, 5000)]:
        bench.admit(scale * bench.noise[0], size=size)
    assert bench.picks()["smallest"].trial == expected


def test_a_long_study_keeps_the_weights_of_just_those_that_a_pick_could_need(monkeypatch):
    monkeypatch.setattr(leading, "SMALL_STUDY_TRIALS", 0)
    bench = Bench()
    bench.admit(9 * bench.noise[0], size=50, params=Hyperparameters())
    bench.admit(20 * bench.noise[0], size=5)
    for scale in np.linspace(3, 1, 30):
        assert bench.admit(scale * bench.noise[0])
    assert not bench.admit(4 * bench.noise[0])
    assert not bench.admit(0 * bench.noise[0], state="pruned")
    assert set(bench.leaders.weights) == {0, 1, *range(32 - leading.LEADING, 32)}


def test_equal_scores_go_by_the_loss():
    bench = Bench()
    first, second = pretend.trial(0, [1.0, 1.0]), pretend.trial(1, [1.0, 1.0])
    second = replace(second, networks=tuple(replace(network, loss=0.5) for network in second.networks))
    assert bench.picker.ranking.best([first, second]) is second
