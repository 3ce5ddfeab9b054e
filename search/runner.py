"""Runs or resumes a study, from its settings to its stored picks."""

from contextlib import ExitStack, closing, suppress
from functools import partial

from threadpoolctl import threadpool_limits

from bpsearch.model.errors import BPSearchError, InputError
from bpsearch.model.network.kernels.jit import on_first_compile
from bpsearch.model.stop import Stop, Stopped
from bpsearch.search.identity import check_same, describe_settings, library_versions
from bpsearch.search.memory import check_memory
from bpsearch.search.picks.finishing import Finisher
from bpsearch.search.preparation import Preparation
from bpsearch.search.running.budget import Budget
from bpsearch.search.running.interrupts import deferred_interrupts, stop_after
from bpsearch.search.running.job import Workload, load_kernels
from bpsearch.search.running.ledger import Ledger
from bpsearch.search.running.loop import search
from bpsearch.search.running.observer import Observer
from bpsearch.search.running.threads import Executor, Threads
from bpsearch.search.settings.keys import Settings
from bpsearch.search.space.sampler import Sampler, for_dashboard, quiet_optuna
from bpsearch.storage.database.connection import Database
from bpsearch.storage.database.locks import study_lock
from bpsearch.storage.database.mirror import Mirror
from bpsearch.storage.database.writer import StudyWriter, create_study, find_study

_GRACE_SECONDS = 0.7  # For scoring the picks after Ctrl-C.
_COMPILING = "Compiling the trainer. This happens once, and takes about 15 s."


def run_study(settings: Settings, observer: Observer, *, restart: bool = False, scheduler: str | None = None) -> None:
    """Trains on threads, or on the Dask cluster at the address `scheduler`.

    On KeyboardInterrupt, the study is left ready to export or resume, and the interrupt is raised again.
    """
    study = Preparation(settings)
    check_memory(study)
    observer.prepared(study.problem)
    with ExitStack() as stack:
        stack.enter_context(quiet_optuna())
        stack.enter_context(threadpool_limits(1))  # Choosing the ensemble calls BLAS, whose threads would crowd ours.
        with on_first_compile(partial(observer.note, _COMPILING)):
            workload = Workload.encode(study.dataset, study.problem.objective, study.space.dimensions["scaling"].grid())
            # The first trial shows up an impossible space, before anything is written.
            Sampler(settings, study.space, workload.training_sets).ask(0)
            load_kernels()
        executor = stack.enter_context(closing(_executor(workload, study.workers, scheduler, observer)))
        database = stack.enter_context(Database(settings.database, create=True))
        stack.enter_context(study_lock(database, settings.name))
        stack.callback(_checkpoint, database, observer)
        mirror = stack.enter_context(closing(Mirror(database, settings.name, observer.note)))
        writer = _start_or_resume(study, workload, database, mirror, observer, restart)
        ledger = Ledger(writer, workload, settings.search.tolerance)
        convert = partial(for_dashboard, study.space)
        mirror.mend("maximize" if workload.objective.sign < 0 else "minimize", ledger.trials, convert)
        ledger.listeners += [partial(mirror.add, convert=convert), lambda trial: observer.stored(trial, ledger.picks)]
        with deferred_interrupts() as stop:
            _search_and_finish(study, ledger, executor, observer, stop)


def _executor(workload: Workload, workers: int, scheduler: str | None, observer: Observer) -> Executor:
    if scheduler is None:
        return Threads(workload, workers)
    from bpsearch.search.running.dask import Cluster

    return Cluster(scheduler, workload, observer.note)


def _checkpoint(database: Database, observer: Observer) -> None:
    with suppress(BPSearchError):  # Whatever is wrong has ended the run with its own message, or has lost nothing.
        if not database.checkpoint():
            observer.note(f"A reader is busy with the database. Until it closes, keep {database.name}-wal beside it.")


def _start_or_resume(
    study: Preparation, workload: Workload, database: Database, mirror: Mirror, observer: Observer, restart: bool
) -> StudyWriter:
    name, versions = study.settings.name, library_versions()
    stored = find_study(database, name)
    if stored and not restart and (stored["has_complete_trial"] or stored["identity"] == study.identity):
        check_same(name, stored["identity"], study.identity)
        if changed := [f"{key} {was}" for key, was in stored["versions"].items() if versions.get(key) != was]:
            observer.note(f"The study began on {', '.join(changed)}. Further trials may differ from an unbroken run's.")
        return StudyWriter(database, stored["study_id"])
    mirror.check_free()
    encoders = {key: fold.training.encoder for key, fold in workload.folds.items()}
    row = {
        "identity": study.identity,
        "versions": versions,
        "problem": study.problem.model_dump(),
        "settings": describe_settings(study.settings, study.space),
    }
    return StudyWriter(database, create_study(database, name, encoders, **row))


def _search_and_finish(study: Preparation, ledger: Ledger, executor: Executor, observer: Observer, stop: Stop) -> None:
    settings, writer, finisher = study.settings, ledger.writer, Finisher(study, ledger)
    before = writer.progress()
    described, n_trials = describe_settings(settings, study.space), len(ledger.trials)
    sampler = Sampler(settings, study.space, ledger.workload.training_sets)
    for trial in ledger.trials:
        sampler.tell(trial)
    budget = Budget(*settings.search.budget, before["seconds"], finisher.seconds_needed)
    if (workers := executor.workers) > (busy := settings.search.window * max(settings.search.networks // 2, 1)):
        observer.note(f"About {busy} of the {workers} workers will be busy. A larger search.window would use more.")
    observer.started(ledger.trials, ledger.picks, budget)
    try:
        with closing(executor):
            search(settings, sampler, executor, ledger, budget, stop)
        if len(ledger.trials) > n_trials or before["state"] != "finished" or before["settings"] != described:
            used = max(budget.elapsed, budget.seconds) if budget.is_out_of_time(ledger) else budget.elapsed
            finisher.finish(stop)
            writer.mark("interrupted" if stop.flag[0] else "finished", seconds=used, settings=described)
    except (Stopped, KeyboardInterrupt):
        writer.mark("interrupted", seconds=budget.elapsed, settings=described)
        with suppress(Stopped), stop_after(_GRACE_SECONDS) as soon:
            finisher.finish(soon, refit=False)
        raise
    if not ledger.picks:
        raise InputError(
            f"All {len(ledger.trials)} trials failed. {ledger.trials[-1].reason} Lower space.learning_rate."
        )
