"""What happens once the search has ended: refitting the picks, and their one look at the test rows."""

import statistics
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import numpy as np

from bpsearch.model.assessment import assess, two_class_figures
from bpsearch.model.calibration import Calibration
from bpsearch.model.design import TrainingSet
from bpsearch.model.hyperparameters import Scaling
from bpsearch.model.layout import Floats
from bpsearch.model.model import Member, Model
from bpsearch.model.stop import Stop
from bpsearch.model.trainer import Diverged, train
from bpsearch.search.ledger import Ledger
from bpsearch.search.preparation import Preparation
from bpsearch.search.workload import Workload, training_set
from bpsearch.storage.database.records import Pick
from bpsearch.storage.database.writer import StudyWriter
from bpsearch.storage.model_file import model_to_bytes

Key = tuple[int, int]
"""A network: its trial and position."""


class Finisher:
    def __init__(self, study: Preparation, workload: Workload, ledger: Ledger, workers: int) -> None:
        self._study, self._workload, self._ledger, self._workers = study, workload, ledger, workers
        self._objective, self._test = study.problem.objective, study.dataset.test

    def seconds_needed(self) -> float:
        """An estimate from the picks' own training times, which the time budget sets aside."""
        sizes, trials = self._study.problem.sizes, self._ledger.trials
        refits = [
            trials[t].networks[p].seconds * (1 + sizes["validation"] / sizes["train"]) for t, p in self._to_refit()
        ]
        members = [trials[t].networks[p] for pick in self._ledger.picks for t, p in pick.members]
        scoring = sum(network.seconds / network.epochs for network in members) * sizes["test"] / sizes["train"] / 2
        return max([sum(refits) / self._workers, *refits]) + scoring

    def finish(self, writer: StudyWriter, stop: Stop, refit: bool = True) -> None:
        refitted = self._refit(stop) if refit else {}
        results: dict[str, dict[str, Any]] = {}
        for pick in self._ledger.picks:
            is_refit = self._refits(pick) and pick.members.keys() <= refitted.keys()
            model = self._model(pick, refitted if is_refit else {})
            results[pick.name] = {
                "refit": model_to_bytes(model) if is_refit else None,
                "n_parameters": model.n_parameters,
            }
            results[pick.name] |= self._on_test(model, stop) or self._on_validation(pick)
        findings = {"baseline": self._baseline()}
        leaders = self._ledger.leaders
        if linear := [trial for trial in leaders.trials if not trial.settings.units]:
            pick = self._ledger.picker.single("best", min(linear, key=leaders.ranking.of_trial), leaders)
            findings["linear"] = self._on_test(self._model(pick, {}), stop)
        writer.finish(self._ledger.picks, results, findings)

    def _model(self, pick: Pick, refitted: dict[Key, Member]) -> Model:
        members = [
            (refitted.get(key) or self._member(key))._replace(weight=w) for key, w in sorted(pick.members.items())
        ]
        objective = self._objective.model_copy(update={"threshold": pick.threshold})
        return Model(self._study.problem.table, objective, tuple(members))

    def _member(self, key: Key) -> Member:
        trial, position = self._ledger.trials[key[0]], key[1]
        encoder = self._workload.folds[trial.networks[position].fold, trial.settings.scaling].training.encoder
        return Member(self._ledger.leaders.weights[trial.number][position].network, encoder, 1.0)

    def _on_test(self, model: Model, stop: Stop) -> dict[str, Any]:
        if not len(self._test):
            return {}
        outcome = model.objective.outcome(model.outputs(self._test.features, stop), self._test.truth)
        a = assess(model.objective.definition, outcome, self._study.dataset.test_clusters())
        return {"test": a.score, "test_low": a.low, "test_high": a.high} | a.model_dump(
            include={"precision", "recall", "roc_auc"}
        )

    def _on_validation(self, pick: Pick) -> dict[str, Any]:
        """Without test rows, two classes still get their precision, recall and AUC."""
        if self._objective.positive is None:
            return {}
        picker, objective = self._ledger.picker, self._objective.model_copy(update={"threshold": pick.threshold})
        return two_class_figures(objective.outcome(picker.outputs(pick, self._ledger.leaders), picker.truth))

    def _baseline(self) -> dict[str, Any]:
        """The score of the best answer that ignores the inputs."""
        (targets, weights), labels = self._study.dataset.seen.truth, self._study.problem.table.labels
        answer: Floats
        if labels:
            answer = np.bincount(targets, weights, len(labels)) / weights.sum()
            # F1 has no use for a model that never finds the positive class.
            always = self._objective.positive if self._objective.metric == "f1" else None
            threshold, says = (None, labels[answer.argmax()]) if always is None else (0.0, labels[always])
        else:
            centre = np.median(targets) if self._objective.metric == "mae" else np.average(targets, weights=weights)
            answer, threshold, says = np.array([centre]), None, f"{centre:.4g}"
        objective = self._objective.model_copy(update={"threshold": threshold, "class_factors": None})
        baseline: dict[str, Any] = {"prediction": says}
        for name, truth in {"validation": self._ledger.picker.truth, "test": self._test.truth}.items():
            n = len(truth.targets)
            score = objective.score(np.broadcast_to(answer, (n, len(answer))), truth) if n else np.nan
            baseline[name] = score if np.isfinite(score) else None
        return baseline

    def _refits(self, pick: Pick) -> bool:
        """By default, where the latest rows would otherwise go unused, or one fold's network would stand alone."""
        dataset, stated = self._study.dataset, self._study.settings.search.refit
        if stated is not None:
            return stated
        if len(dataset.folds) > 1:
            return len(pick.members) == 1
        return dataset.is_ordered and dataset.folds[0][1].table is dataset.table

    def _to_refit(self) -> list[Key]:
        return sorted({key for pick in self._ledger.picks if self._refits(pick) for key in pick.members})

    def _refit(self, stop: Stop) -> dict[Key, Member]:
        """Each network again, from its seed, on training and validation rows. One that diverges is left out."""

        @cache
        def rows(scaling: Scaling) -> TrainingSet:
            return training_set(self._study.dataset.all_but_test(), self._objective, scaling)

        def again(key: Key, data: TrainingSet) -> Member | None:
            trial = self._ledger.trials[key[0]]
            # With no validation rows left, the epoch to stop at and the calibration come from the search.
            guides = trial.networks if self._ledger.leaders.ranking.folds else [trial.networks[key[1]]]
            last_epoch = statistics.median_high(network.kept_epoch for network in guides)
            calibration = Calibration(*np.mean([network.calibration for network in guides], axis=0).tolist())
            rng, no_rows = np.random.default_rng(trial.networks[key[1]].seed), data.rows.emptied()
            try:
                trained = train(
                    data.initialise(trial.settings, rng),
                    trial.settings,
                    data.rows,
                    no_rows,
                    rng,
                    last_epoch=last_epoch,
                    stop=stop,
                )
            except Diverged:
                return None
            return Member(calibration.apply(trained.network), data.encoder, 1.0)

        keys = self._to_refit()
        with ThreadPoolExecutor(self._workers) as pool:
            try:
                members = list(pool.map(again, keys, [rows(self._ledger.trials[t].settings.scaling) for t, _ in keys]))
            except BaseException:
                stop.set()
                raise
        return {key: member for key, member in zip(keys, members, strict=True) if member}
