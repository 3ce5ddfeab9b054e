"""Ends a trial whose first network is hopeless, by Optuna's percentile pruner."""

from collections.abc import Sequence

import numpy as np
import optuna
from optuna.trial import create_trial

from bpsearch.model.study.trial import Trial

RIVALS, MIN_RIVALS = 8, 3
PERCENTILE = 60.0
DOUBT = 1.0
"""Standard deviations of luck that a first network is forgiven. Without it, noise would end most good trials."""
RIVAL_SIZE = 4
"""Far larger networks are no rivals, or a small one that is nearly as good could never become `smallest`."""


class Judge:
    """Compares a trial's first network with those of the leading trials, which were scored on the same rows."""

    def __init__(self, leaders: Sequence[Trial], n_parameters: int) -> None:
        rivals = [trial for trial in leaders if trial.n_parameters <= RIVAL_SIZE * n_parameters]
        self._losses = np.array([[network.loss for network in trial.networks] for trial in rivals[:RIVALS]])
        """(rivals, networks)"""

    @property
    def can_decide(self) -> bool:
        return len(self._losses) >= MIN_RIVALS

    def is_hopeless(self, first_loss: float) -> bool:
        pruner = optuna.pruners.PercentilePruner(PERCENTILE, n_startup_trials=MIN_RIVALS)
        study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0), pruner=pruner)
        study.add_trials(create_trial(value=loss, intermediate_values={0: loss}) for loss in self._losses[:, 0])
        trial = study.ask()
        trial.report(first_loss - DOUBT * self._luck(), step=0)
        return trial.should_prune()

    def _luck(self) -> float:
        """How much the rivals' losses vary in ways that neither the trial nor the fold explains."""
        within_folds = self._losses - self._losses.mean(axis=0)
        return float(np.sqrt(within_folds.var(axis=1, ddof=1).mean()))
