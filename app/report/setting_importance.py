"""Which settings set the leading trials apart, by Optuna's PED-ANOVA (Watanabe et al. 2023, arXiv 2304.10255)."""

import statistics
import warnings
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution
from optuna.importance import PedAnovaImportanceEvaluator, get_param_importances

from bpsearch.model.network.hyperparameters import Hyperparameters
from bpsearch.search.space.proposals import quiet_optuna
from bpsearch.storage.database.results import Row

MIN_TRIALS, _MAX_TRIALS = 10, 500
_LEADING_SHARE = 0.2
_FEW_VALUES = 5


def setting_importance(trials: list[Row], n_rows: int) -> dict[str, float]:
    """Shares that sum to 1, largest first. The method needs only the order of `trials`, which is best first."""
    points = [_in_effect(trial["params"], n_rows) for trial in trials[:: len(trials) // _MAX_TRIALS + 1]]
    names = sorted({name for point in points for name in point})
    values = {name: {point[name] for point in points if name in point} for name in names}
    distributions = {name: _distribution(sorted(seen)) for name, seen in values.items() if len(seen) > 1}
    if len(points) < MIN_TRIALS or not distributions:
        return {}
    with quiet_optuna(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Some regimes")  # A setting that had an effect in only one trial.
        study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
        for rank, point in enumerate(points):
            own = {name: distribution for name, distribution in distributions.items() if name in point}
            study.add_trial(optuna.create_trial(value=rank, params={n: point[n] for n in own}, distributions=own))
        evaluator = PedAnovaImportanceEvaluator(target_quantile=_LEADING_SHARE)
        return get_param_importances(study, evaluator=evaluator, params=list(distributions))


def _in_effect(params: Row, n_rows: int) -> Row:
    settings = Hyperparameters.model_validate(params).in_effect()
    settings["batch_size"] = min(params["batch_size"], n_rows)
    widths = settings["units"]
    settings |= {"hidden_layers": len(widths), "units": statistics.fmean(widths) if widths else None}
    return {name: value for name, value in settings.items() if value is not None}


def _distribution(values: list[Any]) -> BaseDistribution:
    if len(values) <= _FEW_VALUES or isinstance(values[0], str):
        return CategoricalDistribution(values)
    return FloatDistribution(values[0], values[-1], log=values[0] > 0)
