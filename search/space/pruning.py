"""Ends a trial whose first network is hopeless, by Optuna's percentile pruner."""

from collections.abc import Sequence

import optuna
from optuna.trial import create_trial

from bpsearch.model.study.trial import Trial

RIVALS, MIN_RIVALS = 8, 3
PERCENTILE = 75.0
RIVAL_SIZE = 4
"""Far larger networks are no rivals, or a small one that is nearly as good could never become `smallest`."""


class Judge:
    """Compares a trial's first network with those of the leading trials, which were scored on the same rows."""

    def __init__(self, leaders: Sequence[Trial], n_parameters: int) -> None:
        rivals = [trial for trial in leaders if trial.n_parameters <= RIVAL_SIZE * n_parameters]
        self._first_losses = [trial.networks[0].loss for trial in rivals[:RIVALS]]

    @property
    def can_decide(self) -> bool:
        return len(self._first_losses) >= MIN_RIVALS

    def is_hopeless(self, first_loss: float) -> bool:
        pruner = optuna.pruners.PercentilePruner(PERCENTILE, n_startup_trials=MIN_RIVALS)
        study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0), pruner=pruner)
        study.add_trials(create_trial(value=loss, intermediate_values={0: loss}) for loss in self._first_losses)
        trial = study.ask()
        trial.report(first_loss, step=0)
        return trial.should_prune()
