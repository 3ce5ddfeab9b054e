"""Runs or resumes a study, from its settings to its stored picks."""

import time
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from functools import partial

from threadpoolctl import threadpool_limits

from bpsearch.model.errors import BPSearchError, InputError
from bpsearch.model.network.kernels.jit import on_first_compile
from bpsearch.model.stop import Stop, Stopped
from bpsearch.model.study.trial import StudyState, Trial
from bpsearch.search.budget import Budget
from bpsearch.search.finishing.finisher import Finisher
from bpsearch.search.identity import changes, check_same, describe_settings, library_versions
from bpsearch.search.memory import check_memory
from bpsearch.search.picks.picker import Picker
from bpsearch.search.picks.refitting import Refitter
from bpsearch.search.picks.teaching import Tutor
from bpsearch.search.preparation import Preparation, prepare, stored_study
from bpsearch.search.retraining.comparison import compare_with_parent
from bpsearch.search.retraining.footprint import Footprint
from bpsearch.search.running.executors import Executor, Threads
from bpsearch.search.running.interrupts import deferred_interrupts, stop_after
from bpsearch.search.running.job import JobRunner, load_kernels
from bpsearch.search.running.ledger import Ledger
from bpsearch.search.running.loop import search, train_again
from bpsearch.search.running.observer import Observer
from bpsearch.search.settings.edits import stated_keys
from bpsearch.search.settings.keys import Settings
from bpsearch.search.space.dashboard import for_dashboard
from bpsearch.search.space.proposals import quiet_optuna
from bpsearch.search.space.sampler import Sampler
from bpsearch.storage.database.connection import Database
from bpsearch.storage.database.lineage import write_footprint
from bpsearch.storage.database.locks import study_lock
from bpsearch.storage.database.mirror import Mirror
from bpsearch.storage.database.writer import StudyWriter, create_study, find_study

_GRACE_SECONDS = 0.7  # For scoring the picks after Ctrl-C.
_COMPILING = "Compiling the trainer. This happens once, and takes about 30 s."


def run_study(settings: Settings, observer: Observer, *, restart: bool = False, scheduler: str | None = None) -> None:
    """Trains on threads, or on the Dask cluster at the address `scheduler`.

    On KeyboardInterrupt, the study is left ready to export or resume, and the interrupt is raised again.
    """
    began = time.monotonic()
    study = prepare(settings, None if restart else stored_study(settings))
    check_memory(study)
    reading_seconds = time.monotonic() - began
    observer.prepared(study.problem)
    head, dataset = study.problem.head, study.dataset
    jobs = JobRunner(head, dataset.validation)
    with ExitStack() as stack:
        stack.enter_context(quiet_optuna())
        stack.enter_context(threadpool_limits(1))  # Choosing the ensemble calls BLAS, whose threads would crowd ours.
        with on_first_compile(partial(observer.note, _COMPILING)):
            # The first trial shows up an impossible space, before anything is written.
            Sampler(settings, study.space, jobs.training_sets, dataset.validation).ask(0)
            load_kernels(study.space.admits_second_order)
        executor = stack.enter_context(closing(_executor(jobs, study.workers, scheduler, observer)))
        database = stack.enter_context(Database(settings.database, create=True))
        stack.enter_context(study_lock(database, settings.name))
        stack.callback(_checkpoint, database, observer)
        mirror = stack.enter_context(closing(Mirror(database, settings.name, observer.note)))
        writer = _start_or_resume(study, database, mirror, observer, restart)
        write_footprint(database, writer.progress()["study_id"], Footprint.of(dataset).stored())
        run = _Run(study, writer, jobs, observer, reading_seconds)
        convert = partial(for_dashboard, study.space)
        mirror.mend("maximize" if head.sign < 0 else "minimize", run.ledger.trials, convert, run.described["space"])
        with deferred_interrupts() as stop:
            run.search_and_finish(executor, partial(mirror.add, convert=convert), stop)


def _executor(jobs: JobRunner, workers: int, scheduler: str | None, observer: Observer) -> Executor:
    if scheduler is None:
        return Threads(jobs, workers)
    from bpsearch.search.running.dask import Cluster

    return Cluster(scheduler, jobs, observer.note)


def _checkpoint(database: Database, observer: Observer) -> None:
    with suppress(BPSearchError):  # Whatever is wrong has ended the run with its own message, or has lost nothing.
        if not database.checkpoint():
            observer.note(f"A reader is busy with the database. Until it closes, keep {database.name}-wal beside it.")


def _start_or_resume(
    study: Preparation, database: Database, mirror: Mirror, observer: Observer, restart: bool
) -> StudyWriter:
    name, versions = study.settings.name, library_versions()
    stored = find_study(database, name)
    described = describe_settings(study.stated, study.space)
    is_unchanged = stored and (stored["identity"], stored["settings"]["space"]) == (study.identity, described["space"])
    if stored and not restart and (stored["has_complete_trial"] or is_unchanged):
        check_same(name, stored["identity"], study.identity)
        if changed := [f"{key} {was}" for key, was in stored["versions"].items() if versions.get(key) != was]:
            observer.note(f"The study began on {', '.join(changed)}. Further trials may differ from an unbroken run's.")
        return StudyWriter(database, stored["study_id"])
    mirror.check_free()
    row = {
        "identity": study.identity,
        "versions": versions,
        "problem": study.problem.model_dump(),
        "settings": described,
        "stated": stated_keys(study.stated),
    }
    return StudyWriter(database, create_study(database, name, **row))


class _Run:
    """One run of a study, which may have had others before it."""

    def __init__(
        self, study: Preparation, writer: StudyWriter, jobs: JobRunner, observer: Observer, seconds: float
    ) -> None:
        """`seconds` have gone on this run so far."""
        dataset, head, settings = study.dataset, study.problem.head, study.settings
        self._window, self._writer, self._observer = settings.search.window, writer, observer
        self.described, self._before = describe_settings(study.stated, study.space), writer.progress()
        picker = Picker(study.problem.table, head, dataset.validation, settings.search.tolerance)
        self.ledger = Ledger(writer, picker, study.space)
        self._budget = Budget(settings, self._before["seconds"] + seconds, self.ledger.trials)
        self._study = study
        self._refuse_space_without_trials()
        refitter = Refitter(dataset, head, settings.search.refit, settings.search.max_parameters, study.workers)
        tutor = Tutor(dataset, head, settings.teaches, settings.seed, study.workers)
        self._finisher = Finisher(dataset, picker, refitter, tutor, self._budget)
        self._sampler = Sampler(settings, study.space, jobs.training_sets, dataset.validation)
        for trial in self.ledger.trials:
            self._sampler.tell(trial)

    def search_and_finish(self, executor: Executor, mirror: Callable[[Trial], None], stop: Stop) -> None:
        ledger, n_trials = self.ledger, len(self.ledger.trials)
        self._note_idle_workers(executor.workers)
        self._observer.started(ledger.trials, ledger.picks, self._budget)
        was_finished, stated = self._before["state"] == "finished", stated_keys(self._study.stated)
        changed = changes(self._before["settings"], self.described, [*self._before["stated"], *stated])

        def picks_are_outdated() -> bool:
            return len(ledger.trials) > n_trials or not was_finished or changed.space or changed.finishing

        try:
            ledger.follow_space(train_again(ledger.lost_leaders(), executor, stop))
            self._writer.record_stated(stated)
            if not was_finished or changed.budget or changed.space:
                self._search(executor, mirror, stop)
            if picks_are_outdated():
                finished = self._finisher.finish(ledger.leaders, ledger.trials, stop, self._observer.finishing)
                finished.findings["parent"] = compare_with_parent(self._study, finished.picks, stop)
                self._writer.finish(*finished)
                self._mark("interrupted" if stop.flag[0] else "finished")
            else:
                self._writer.mark("finished", settings=self.described)
        except (Stopped, KeyboardInterrupt):
            if picks_are_outdated():  # Or else the finished study stands, with its refitted and taught picks.
                self._mark("interrupted")
                with suppress(Stopped), stop_after(_GRACE_SECONDS) as soon:
                    self._writer.finish(*self._finisher.finish_at_once(ledger.leaders, ledger.trials, soon))
            else:
                self._writer.mark("finished")
            raise
        if not ledger.picks:
            last = ledger.trials[-1]
            raise InputError(f"All {len(ledger.trials)} trials failed. {last.reason} Lower space.learning_rate.")

    def _search(self, executor: Executor, mirror: Callable[[Trial], None], stop: Stop) -> None:
        ledger, budget = self.ledger, self._budget
        budget.set_aside(self._finisher.seconds_needed(ledger.picks, ledger.trials))
        with closing(executor):
            for trial in search(self._sampler, executor, ledger, budget, self._window, stop):
                mirror(trial)
                self._observer.stored(trial, ledger.picks)
                budget.set_aside(self._finisher.seconds_needed(ledger.picks, ledger.trials))

    def _refuse_space_without_trials(self) -> None:
        is_spent = len(self.ledger.trials) >= self._budget.trials or self._budget.is_out_of_time()
        if self.ledger.lacks_eligible_trials and is_spent:
            raise InputError(
                "No stored trial lies within [space], and the budget is used up. Raise trials or time.", "search.trials"
            )

    def _mark(self, state: StudyState) -> None:
        self._writer.mark(state, seconds=self._budget.elapsed, settings=self.described)

    def _note_idle_workers(self, workers: int) -> None:
        busy = self._window * max(self._sampler.n_networks // 2, 1)
        if workers > busy and not self._budget.by_clock:
            advice = "A larger search.window would use more."
            self._observer.note(f"About {busy} of the {workers} workers will be busy. {advice}")
