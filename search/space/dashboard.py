"""A trial as Optuna's tools should show it: its score, and the settings that were trained."""

import optuna
from optuna.trial import FrozenTrial, TrialState, create_trial

from bpsearch.model.study.trial import Trial
from bpsearch.search.space.sampler import SEED_LIMIT
from bpsearch.search.space.space import Space


def for_dashboard(space: Space, trial: Trial) -> FrozenTrial:
    distributions = space.distributions | {"seed": optuna.distributions.IntDistribution(0, SEED_LIMIT - 1)}
    params = space.proposal_of(trial.params) | {"seed": trial.seed}
    if isinstance(epochs := distributions.get("epochs"), optuna.distributions.FloatDistribution):
        most = max(epochs.high, trial.params.epochs)
        distributions["epochs"] = optuna.distributions.FloatDistribution(1, most, log=True)  # They can be cut.
        params["epochs"] = float(trial.params.epochs)
    return create_trial(
        state={"complete": TrialState.COMPLETE, "pruned": TrialState.PRUNED, "failed": TrialState.FAIL}[trial.state],
        value=None if trial.state == "failed" else trial.score,
        params=params,
        distributions={name: distributions[name] for name in params},
        user_attrs={"n_parameters": trial.n_parameters} | ({"reason": trial.reason} if trial.reason else {}),
    )
