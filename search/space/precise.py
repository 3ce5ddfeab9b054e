"""Trials for a table with almost no noise, such as a simulator's: small smooth networks under Levenberg-Marquardt.

On such a table, first-order training stalls hundreds of times above the error that these reach.
"""

from collections.abc import Iterator, Sequence

from bpsearch.model.network.cost import second_order_steps
from bpsearch.model.network.hyperparameters import Hyperparameters
from bpsearch.model.study.trial import Trial
from bpsearch.search.space.sizing import Folds

QUIET = 0.03
"""The share of the baseline's squared error below which the leader's is a sign that there may be no noise."""
PROBE_STEPS, FEWEST_STEPS, MOST_STEPS = 30, 60, 160
_SMOOTH = Hyperparameters(
    optimiser="levenberg_marquardt", loss="squared", activation="silu", scaling="standard", patience=0.3
)
_SHAPES = [(16, 12), (24, 16), (32, 24), (24, 20, 16), (40, 28), (26, 26, 26)]
_LADDER = [
    _SMOOTH.model_copy(update={"units": units, "activation": activation})
    for pair in zip(_SHAPES[::2], _SHAPES[1::2], strict=True)
    for activation in ("silu", "tanh")
    for units in pair
]


def precise_trials(
    leaders: Sequence[Trial], baseline_loss: float, folds: Folds, allowance: float
) -> Iterator[Hyperparameters]:
    """A brief probe if the leader's error is small. Then, if that takes the lead, ever larger networks."""
    if not leaders or leaders[0].loss > QUIET * baseline_loss:
        return
    has_led = leaders[0].params.is_second_order
    fewest, most = (FEWEST_STEPS, MOST_STEPS) if has_led else (PROBE_STEPS, PROBE_STEPS)
    for params in _LADDER if has_led else _LADDER[:1]:
        data = folds(params)[0]
        steps_per_epoch = second_order_steps(data.architecture(params), len(data.rows.targets))
        epochs = min(int(allowance / data.epoch_work(params)), max(most // steps_per_epoch, 1))
        if epochs >= max(fewest // steps_per_epoch, 1):
            yield params.model_copy(update={"epochs": epochs})
