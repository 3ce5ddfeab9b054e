"""Trials and networks with chosen scores, for testing the search's decisions without training."""

import numpy as np
import samples

from bpsearch.model.network.hyperparameters import Hyperparameters
from bpsearch.model.study.trial import NetworkScore, Trial
from bpsearch.search.preparation import Preparation
from bpsearch.search.running.job import JobRunner
from bpsearch.search.settings.loading import load_settings
from bpsearch.search.space.sampler import Sampler


def trial(number, losses, *, params=None, proposal=None, size=100, kept=1.0, work=1.0, state="complete"):
    """Each network's score is its loss. `kept` is the share of the epochs after which it had its best one."""
    params = params or Hyperparameters(units=(8,))
    epochs, kept_epoch = params.epochs, max(round(kept * params.epochs), 1)
    networks = tuple(
        NetworkScore(position, position, position, loss, loss, epochs, kept_epoch, 0.1, 1.0, 0.0, None)
        for position, loss in enumerate(np.atleast_1d(losses).tolist())
    )
    return Trial(number, state, 0, params, proposal or {}, size, networks, 0, work, 0.0)


def study(n_rows=240, space=(), data=(), seed=0, **search):
    """A prepared regression study, and its jobs."""
    data = {"train": samples.columns("regression", n_rows), "target": "y", **dict(data)}
    prepared = Preparation(load_settings({"seed": seed, "data": data, "search": search, "space": dict(space)}))
    return prepared, JobRunner(prepared.problem.head, prepared.dataset.validation)


def sampler(**options):
    prepared, jobs = study(**options)
    return Sampler(prepared.settings, prepared.space, jobs.training_sets, prepared.dataset.validation)


def tell(sampler, plan, loss, kept=0.1):
    work = plan.epoch_work * plan.params.epochs * len(plan.seeds)
    losses = [loss] * len(plan.seeds)
    about = {"params": plan.params, "proposal": plan.proposal, "size": plan.n_parameters}
    sampler.tell(trial(plan.number, losses, kept=kept, work=work, **about))


def search(sampler, count, loss_of, kept=0.1):
    """The plans of a search in which each configuration's loss is known."""
    plans = []
    for number in range(count):
        plans.append(plan := sampler.ask(number))
        tell(sampler, plan, loss_of(plan.params), kept)
    return plans
