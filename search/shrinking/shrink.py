"""Gives a stored study the pick `shrunk`."""

from contextlib import ExitStack
from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from bpsearch.model.errors import InputError
from bpsearch.model.inputs.features import Features
from bpsearch.model.model import Model
from bpsearch.model.stop import Stop, Stopped
from bpsearch.model.study.pick import Pick
from bpsearch.search.data.validation import Validation
from bpsearch.search.identity import check_same
from bpsearch.search.picks.leaders import Leaders
from bpsearch.search.picks.picker import Picker
from bpsearch.search.picks.spreads import with_spreads
from bpsearch.search.picks.test_scores import Examiner
from bpsearch.search.preparation import Preparation, prepare, stored_study
from bpsearch.search.running.interrupts import deferred_interrupts
from bpsearch.search.running.job import load_kernels
from bpsearch.search.running.observer import Observer
from bpsearch.search.settings.keys import Settings
from bpsearch.search.shrinking.course import Course, Progress
from bpsearch.search.shrinking.drafting import Drafter, flash_bytes
from bpsearch.search.space.sampler import quiet_optuna
from bpsearch.storage.database.connection import Database
from bpsearch.storage.database.locks import study_lock
from bpsearch.storage.database.results import Study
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
        by_fold = _fold_drafters(study, writer)
        _check_room([last, *by_fold], max_bytes)
        load_kernels()
        with deferred_interrupts() as stop:
            course = Course(max_bytes, seconds, settings.seed, study.workers, observer.note, stop)
            try:
                course.run(study.dataset.validation, by_fold, last)
            except Stopped:
                observer.note(_keep_after_stop(course.progress, study, stored, writer))
                raise
            assert course.progress
            _store(*_pick(course.progress, study), study, writer)


def _fold_drafters(study: Preparation, writer: StudyWriter) -> list[Drafter]:
    """Each fold's teacher is those of the ensemble's networks that did not train on its validation rows."""
    schema, head, validation = study.problem.table, study.problem.head, study.dataset.validation
    picker = Picker(schema, head, validation, study.settings.search.tolerance)
    leaders = Leaders(picker.ranking, *writer.load())
    ensemble = next(pick for pick in picker.choose(leaders) if pick.name == "ensemble")
    drafters = []
    for k, fold in enumerate(validation.folds):
        own = {key: share for key, share in ensemble.sources.items() if validation.fold_of(key[1]) == k}
        members = leaders.members({key: share / sum(own.values()) for key, share in own.items()})
        drafters.append(Drafter(Model(schema, ensemble.model.head, members), fold.training, study.settings.seed))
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


def _keep_after_stop(progress: Progress | None, study: Preparation, stored: Study, writer: StudyWriter) -> str:
    """Returns what to say."""
    if not progress:
        return "Stopped before the first student was taught, so nothing was stored."
    pick, validation = _pick(progress, study)
    earlier, sign = stored.picks().get("shrunk"), study.problem.head.sign
    if earlier and sign * earlier["validation"] <= sign * pick.validation:
        return f"Stopped. The earlier shrunk, of {earlier['n_bytes']:,} bytes, scores better, and so it stays."
    _store(pick, validation, study, writer)
    return "Stopped. The best student so far is stored as shrunk."


def _pick(progress: Progress, study: Preparation) -> tuple[Pick, Validation]:
    """With the folds that its design was validated on, which are all of them unless shrinking was stopped."""
    outputs, every_fold = np.concatenate(progress.outputs), study.dataset.validation
    validation = replace(every_fold, folds=every_fold.folds[: len(progress.outputs)])
    head = study.problem.head.tuned(outputs, validation.truth)
    model = replace(progress.student.model, head=head)
    return Pick("shrunk", model, {}, None, validation.score(head, outputs), outputs, refit=True), validation


def _store(pick: Pick, validation: Validation, study: Preparation, writer: StudyWriter) -> None:
    (pick,) = with_spreads([pick], validation, Stop())
    test, model = study.dataset.test, pick.model
    if len(test):
        outcome = model.head.outcome(model.outputs(_as_floats(test.features)), test.truth)
    else:
        outcome = model.head.outcome(pick.outputs, validation.truth)
    figures = Examiner(study.dataset, study.problem.head).figures(outcome)
    writer.replace_pick(pick, figures | {"n_bytes": flash_bytes(model)})


def _as_floats(features: Features) -> Features:
    """Rounded as C's caller has to round them."""
    with np.errstate(over="ignore"):
        return replace(features, numbers=features.numbers.astype(np.float32).astype(np.float64))
