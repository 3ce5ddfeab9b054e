"""What happens once the search has ended: the picks take their final form, and their one look at the test rows."""

from contextlib import suppress
from typing import Any

import numpy as np

from bpsearch.model.arrays import Floats
from bpsearch.model.model import Member, Model
from bpsearch.model.scoring.intervals import assess, two_class_figures
from bpsearch.model.scoring.metrics import Outcome
from bpsearch.model.stop import Stop, Stopped
from bpsearch.model.study.trial import Pick
from bpsearch.search.picks.diagnostics import column_importance, decision_map, describe_errors
from bpsearch.search.picks.refitting import Key, Refitter
from bpsearch.search.preparation import Preparation
from bpsearch.search.running.ledger import Ledger
from bpsearch.storage.exports.model_file import model_to_bytes


class Finisher:
    def __init__(self, study: Preparation, ledger: Ledger) -> None:
        self._study, self._ledger = study, ledger
        self._objective, self._test = study.problem.objective, study.dataset.test
        self._refitter = Refitter(study, ledger)

    def seconds_needed(self) -> float:
        """An estimate from the picks' own training times, which the time budget sets aside."""
        sizes, trials = self._study.problem.sizes, self._ledger.trials
        members = [trials[t].networks[p] for pick in self._ledger.picks for t, p in pick.members]
        scoring = sum(network.seconds / network.epochs for network in members) * sizes["test"] / sizes["train"] / 2
        return self._refitter.seconds_needed() + scoring

    def finish(self, stop: Stop, refit: bool = True) -> None:
        refitted = self._refitter.refit(stop) if refit else {}
        findings: dict[str, Any] = {"baseline": self._baseline()}
        results: dict[str, dict[str, Any]] = {}
        best = None
        for pick in self._ledger.picks:
            is_refit = self._refitter.applies_to(pick) and pick.members.keys() <= refitted.keys()
            model = self._model(pick, refitted if is_refit else {})
            outcome = self._outcome(pick, model, stop)
            stored = model_to_bytes(model) if is_refit else None
            results[pick.name] = {"refit": stored, "n_parameters": model.n_parameters} | self._figures(outcome)
            if pick.name == "best":
                best, findings["errors"] = (pick, model), describe_errors(outcome)
        if linear := self._refitter.linear():
            findings["linear"] = self._linear(linear, refitted if self._refitter.applies_to(linear) else {}, stop)
        if best:
            with suppress(Stopped):  # The test scores are worth keeping without these.
                findings["columns"] = self._column_importance(best[0], stop)
                findings["map"] = decision_map(best[1], self._study.dataset.seen, stop)
        self._ledger.writer.finish(self._ledger.picks, results, findings)

    def _model(self, pick: Pick, refitted: dict[Key, Member]) -> Model:
        members = [
            (refitted.get(key) or self._member(key))._replace(weight=w) for key, w in sorted(pick.members.items())
        ]
        objective = self._objective.model_copy(update={"threshold": pick.threshold})
        return Model(self._study.problem.table, objective, tuple(members))

    def _member(self, key: Key) -> Member:
        trial, position = self._ledger.trials[key[0]], key[1]
        encoder = self._ledger.workload.folds[trial.networks[position].fold, trial.settings.scaling].training.encoder
        return Member(self._ledger.leaders.weights[trial.number][position].network, encoder, 1.0)

    def _outcome(self, pick: Pick, model: Model, stop: Stop) -> Outcome:
        """On the test rows or, if there are none, on the validation rows."""
        if len(self._test):
            return model.objective.outcome(model.outputs(self._test.features, stop), self._test.truth)
        picker = self._ledger.picker
        return model.objective.outcome(picker.outputs(pick, self._ledger.leaders), picker.truth)

    def _figures(self, outcome: Outcome) -> dict[str, Any]:
        """Without test rows, two classes still get their precision, recall and AUC."""
        if not len(self._test):
            return {} if outcome.positive is None else two_class_figures(outcome)
        a = assess(self._objective.definition, outcome, self._study.dataset.test_clusters())
        scores = {"test": a.score, "test_low": a.low, "test_high": a.high}
        return scores | a.model_dump(include={"precision", "recall", "roc_auc"})

    def _column_importance(self, pick: Pick, stop: Stop) -> list[dict[str, Any]]:
        """On validation rows, since users drop columns on seeing it. So it takes the networks from before a refit."""
        ((number, position),), folds = pick.members, self._study.dataset.folds
        table, positions = self._study.problem.table, range(len(folds)) if len(folds) > 1 else [position]
        models = [Model(table, self._objective, (self._member((number, p)),)) for p in positions]
        return column_importance(models, [validation for _, validation in folds], stop)

    def _linear(self, pick: Pick, refitted: dict[Key, Member], stop: Stop) -> dict[str, Any]:
        trial = self._ledger.trials[min(pick.members)[0]]
        figures = self._figures(self._outcome(pick, self._model(pick, refitted), stop))
        return {"trial": trial.number, "n_parameters": trial.n_parameters, "validation": trial.score} | figures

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
