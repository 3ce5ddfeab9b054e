import math
from itertools import pairwise
from statistics import median

import pretend
import pytest

from bpsearch.search.budget import Outlook
from bpsearch.search.space.proposals import quiet_optuna
from bpsearch.search.space.pruning import Judge
from bpsearch.search.space.rematches import family


@pytest.fixture(autouse=True)
def quiet():
    with quiet_optuna():
        yield


def work(plan):
    return plan.epoch_work * plan.params.epochs


def bowl(params):
    """Lowest far from every start."""
    return math.log(params.learning_rate / 3e-5) ** 2 + 100 * (params.dropout - 0.7) ** 2


def test_tpe_comes_nearer_to_a_known_optimum_than_random_sampling():
    space = {"learning_rate": {"min": 1e-6, "max": 0.1}, "dropout": {"min": 0.0, "max": 0.9}, "shapes": [[8]]}
    space |= {"epochs": 2, "embedding": "none", "weight_decay": 0.1, "activation": "relu", "derived": "none"}
    space |= {"level_dropout": 0.0, "averaging": 0.0}

    def late_losses(name):
        plans = pretend.search(pretend.sampler(space=space, sampler=name, trials=70, window=1), 70, bowl)
        return median(bowl(plan.params) for plan in plans[-20:])

    assert late_losses("tpe") < late_losses("random") / 4


def test_the_judge_spares_good_first_networks_and_ends_bad_ones():
    leaders = [pretend.trial(number, [loss, 9.0]) for number, loss in enumerate([0.10, 0.11, 0.12, 0.13, 0.14])]
    judge = Judge(leaders, n_parameters=100)
    assert [judge.is_hopeless(loss) for loss in (0.01, 0.10, 0.12, 0.15, 5.0)] == [False, False, False, True, True]


def test_a_small_network_is_not_judged_by_far_larger_ones():
    leaders = [pretend.trial(number, 0.1, size=10_000) for number in range(5)]
    assert Judge(leaders, n_parameters=5000).can_decide
    assert not Judge(leaders, n_parameters=100).can_decide


def test_allowances_grow_with_the_work_that_has_been_done():
    space = {"shapes": [[256, 256]], "epochs": {"min": 1, "max": 1_000_000}}
    plans = pretend.search(pretend.sampler(space=space, sampler="random", trials=99, seed=1), 40, lambda params: 50.0)
    assert max(map(work, plans[:4])) < 4e10
    assert max(map(work, plans[-10:])) > 5 * max(map(work, plans[:4]))


def test_a_leader_that_is_still_improving_gets_ever_more_work():
    sampler = pretend.sampler(n_rows=3000, trials=99)
    plans = pretend.search(sampler, 24, lambda params: 50 + 1 / (1 + params.epochs * sum(params.units)), kept=1.0)
    champion = max(plans, key=lambda plan: plan.params.epochs * sum(plan.params.units))
    line = [plan for plan in plans if family(plan.params) == family(champion.params)]
    assert len(line) >= 3
    assert all(work(later) > 1.2 * work(earlier) for earlier, later in pairwise(line))
    assert all(plan.judge is None for plan in line[1:])


def test_a_leader_that_stopped_early_gets_no_rematch():
    plans = pretend.search(pretend.sampler(n_rows=3000, trials=99), 12, lambda params: 50.0, kept=0.2)
    assert len({family(plan.params) for plan in plans}) == len(plans)


def test_by_the_clock_trials_are_screened_and_then_the_leaders_are_promoted():
    sampler, whole, spent, plans = pretend.sampler(n_rows=20_000, time=30), 1.5e12, 0.0, []
    while plan := sampler.ask(len(plans), Outlook(spent / whole, whole, whole - spent)):
        pretend.tell(sampler, plan, 50 + 1e9 / work(plan), kept=1.0)
        plans.append(plan)
        spent += work(plan)
    assert 0.9 * whole < spent <= whole
    assert max(map(work, plans[:5])) < 0.05 * whole
    assert 0.12 * whole < max(map(work, plans)) < 0.22 * whole


def test_a_top_trial_is_tried_at_half_its_width():
    plans = pretend.search(pretend.sampler(trials=99, window=1), 17, lambda params: 60 if params.units == () else 50)
    smallest = min((plan for plan in plans[:12] if plan.params.units), key=lambda plan: plan.n_parameters)
    assert plans[12].params.units == tuple(width // 2 for width in smallest.params.units)


@pytest.mark.parametrize(("first_order", "second_order", "expected"), [(50.0, 0, 0), (0.1, 0.2, 1), (0.1, 1e-6, 3)])
def test_second_order_trials_follow_only_a_small_error_and_go_on_only_if_they_win(first_order, second_order, expected):
    sampler = pretend.sampler(trials=99, window=1)
    plans = pretend.search(sampler, 8, lambda params: second_order if params.is_second_order else first_order)
    assert min(sum(plan.params.is_second_order for plan in plans), 3) == expected


def test_a_stated_space_keeps_second_order_trials_out():
    plans = pretend.search(pretend.sampler(space={"activation": "relu"}, trials=99, window=1), 6, lambda params: 1e-6)
    assert not any(plan.params.is_second_order for plan in plans)
