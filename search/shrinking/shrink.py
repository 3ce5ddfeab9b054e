"""Gives a stored study the pick `shrunk`."""

from contextlib import ExitStack
from dataclasses import replace

from threadpoolctl import threadpool_limits

from bpsearch.model.errors import InputError
from bpsearch.model.stop import Stopped
from bpsearch.model.study.pick import Pick
from bpsearch.search.data.validation import Validation
from bpsearch.search.identity import check_same
from bpsearch.search.picks.leaders import Leaders
from bpsearch.search.picks.picker import Picker
from bpsearch.search.preparation import prepare, stored_study
from bpsearch.search.running.interrupts import deferred_interrupts
from bpsearch.search.running.job import load_kernels
from bpsearch.search.running.observer import Observer
from bpsearch.search.settings.keys import Settings
from bpsearch.search.shrinking.course import Course
from bpsearch.search.shrinking.drafting import Drafter
from bpsearch.search.shrinking.outcome import Keeper
from bpsearch.search.space.proposals import quiet_optuna
from bpsearch.storage.database.connection import Database
from bpsearch.storage.database.locks import study_lock
from bpsearch.storage.database.writer import StudyWriter


def shrink_study(settings: Settings, max_bytes: int, seconds: float, observer: Observer) -> None:
    """Takes the place of an earlier `shrunk`.

    On KeyboardInterrupt, the best student so far is stored unless that one is better. The interrupt is raised again.
    """
    if not (stored := stored_study(settings)):
        raise InputError(f"Study {settings.name!r} has no model to shrink yet. Run it first.")
    study = prepare(settings, stored)
    check_same(stored.name, stored.identity, study.identity)
    with ExitStack() as stack:
        stack.enter_context(quiet_optuna())
        stack.enter_context(threadpool_limits(1))
        database = stack.enter_context(Database(settings.database, create=True))
        stack.enter_context(study_lock(database, settings.name))
        stack.callback(database.checkpoint)
        stack.callback(stored.database.close)
        writer = StudyWriter(database, stored.id)
        last = Drafter(stored.model("ensemble"), study.dataset.all_but_test(), settings.seed)
        picker = Picker(study.problem.table, study.problem.head, study.dataset.validation, settings.search.tolerance)
        leaders = Leaders(picker.ranking, *writer.load())
        picks = {pick.name: pick for pick in picker.choose(leaders)}
        by_fold = _fold_drafters(picks["ensemble"], leaders, study.dataset.validation, settings.seed)
        _check_room([last, *by_fold], max_bytes)
        keeper = Keeper(stored, [picks["best"], picks["smallest"]], study.dataset, writer, max_bytes, observer.note)
        observer.note(f"Looking for the best network in {max_bytes:,} bytes, for {seconds:g} s.")
        load_kernels()
        with deferred_interrupts() as stop:
            course = Course(max_bytes, seconds, settings.seed, study.workers, observer.note, stop)
            try:
                course.run(study.dataset.validation, by_fold, last)
            except Stopped:
                keeper.keep_after_stop(course.progress)
                raise
            assert course.progress
            keeper.keep(course.progress)


def _fold_drafters(ensemble: Pick, leaders: Leaders, validation: Validation, seed: int) -> list[Drafter]:
    """Each fold's teacher is those of the ensemble's networks that did not train on its validation rows."""
    drafters = []
    for k, fold in enumerate(validation.folds):
        own = {key: share for key, share in ensemble.sources.items() if validation.fold_of(key[1]) == k}
        members = leaders.members({key: share / sum(own.values()) for key, share in own.items()})
        drafters.append(Drafter(replace(ensemble.model, members=members), fold.training, seed))
    return drafters


def _check_room(drafters: list[Drafter], max_bytes: int) -> None:
    if not all(drafter.candidates for drafter in drafters):
        raise InputError("No column of this study can go into C, which takes numbers and categories but no free text.")
    if not all(any(size <= max_bytes for size in drafter.least_sizes()) for drafter in drafters):
        least = max(min(drafter.least_sizes()) for drafter in drafters)
        raise InputError(
            f"No model fits in {max_bytes:,} bytes. The least that would do is {least} bytes, "
            "for one that reads a single column.",
            "max_size",
        )
